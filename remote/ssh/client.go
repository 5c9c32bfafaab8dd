package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gossh "golang.org/x/crypto/ssh"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/internal/words"
)

// A silent connection is given up after a minute, unless ssh_config says otherwise.
const (
	aliveSeconds = 15
	aliveCount   = 3
)

const keepAliveRequest = "keepalive@openssh.com"

// A client is a transport over Go's SSH client.
type client struct {
	ssh          *gossh.Client
	timing       Timing
	environment  []string
	forwardAgent bool
	likeSSH      bool
	sessions     atomic.Int32 // open now
	dead         chan struct{}
	close        func()
}

func (d *Dialer) newClient(ssh *gossh.Client, c *config, o Options, trusted bool) *client {
	cl := &client{ssh: ssh, environment: c.environment(), dead: make(chan struct{}), likeSSH: d.LikeSSH}
	cl.close = d.closeWith(func() { ssh.Close() })
	cl.forwardAgent = trusted && c.forwardAgent(ssh, o)
	go func() {
		_ = ssh.Wait() // its sessions report the loss
		close(cl.dead)
		cl.close()
	}()
	if seconds := d.aliveInterval(c); seconds > 0 {
		go cl.keepAlive(time.Duration(seconds)*time.Second, cmp.Or(c.number("serveralivecountmax"), aliveCount))
	}
	return cl
}

// aliveInterval returns the seconds between two signs of life, or zero if none are asked for.
func (d *Dialer) aliveInterval(c *config) int {
	if seconds := c.number("serveraliveinterval"); seconds > 0 || d.LikeSSH {
		return seconds
	}
	return aliveSeconds
}

func (c *client) keepAlive(interval time.Duration, count int) {
	for {
		select {
		case <-c.dead:
			return
		case <-time.After(interval):
		}
		giveUp := time.AfterFunc(interval*time.Duration(count), c.close)
		_, _, _ = c.ssh.SendRequest(keepAliveRequest, true, nil) // any answer will do
		giveUp.Stop()
	}
}

func (c *client) Close() error {
	c.close()
	return nil
}

func lost(why string) error {
	return fmt.Errorf("%w (%s); check that the host is up, and try again", remote.ErrLost, words.Excerpt(why))
}

func (c *client) Start(ctx context.Context, cmd remote.Command) (remote.Process, error) {
	// Opening a session takes no context, and blocks on a connection that has silently died.
	var p *session
	result := make(chan error)
	go func() {
		var err error
		p, err = c.start(ctx, cmd)
		select {
		case result <- err:
		case <-ctx.Done():
			if err == nil {
				p.Stop()
			}
		}
	}()
	select {
	case err := <-result:
		if err != nil {
			return nil, err
		}
		return p, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// open waits for a free session on a server that is at its MaxSessions.
func (c *client) open(ctx context.Context) (*gossh.Session, error) {
	const pause, idleTries = 50 * time.Millisecond, 10 // sshd frees a session a little after it closes
	for tries := 0; ; {
		s, err := c.ssh.NewSession()
		if err == nil {
			return s, nil
		}
		if _, refused := errors.AsType[*gossh.OpenChannelError](err); !refused || c.likeSSH {
			return nil, lost(err.Error())
		}
		if c.sessions.Load() == 0 {
			if tries++; tries == idleTries {
				return nil, fmt.Errorf("%w: the server allows no session (%s); check its MaxSessions",
					remote.ErrUnreachable, words.Excerpt(err.Error()))
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (c *client) start(ctx context.Context, cmd remote.Command) (*session, error) {
	s, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	c.sessions.Add(1)
	p := &session{ssh: s, done: make(chan struct{})}
	s.Stdout, s.Stderr = cmd.Stdout, cmd.Stderr
	if p.Writer, err = s.StdinPipe(); err == nil {
		err = c.prepare(s, cmd.TTY)
	}
	if err == nil {
		err = s.Start(words.Join(cmd.Args))
	}
	if err != nil {
		s.Close()
		c.sessions.Add(-1)
		if errors.Is(err, remote.ErrUnreachable) {
			return nil, err
		}
		return nil, lost(err.Error())
	}
	go func() {
		p.err = s.Wait()
		if _, exited := errors.AsType[*gossh.ExitError](p.err); p.err != nil && !exited {
			p.err = lost("the connection closed while a command ran")
		}
		c.sessions.Add(-1)
		close(p.done)
	}()
	return p, nil
}

// prepare sends what ssh sends ahead of a command. Like ssh, it does not wait to
// hear whether the server accepts the variables and the agent.
func (c *client) prepare(s *gossh.Session, terminal bool) error {
	for _, entry := range c.environment {
		name, value, _ := strings.Cut(entry, "=")
		if _, err := s.SendRequest("env", false, gossh.Marshal(struct{ Name, Value string }{name, value})); err != nil {
			return err
		}
	}
	if c.forwardAgent {
		if _, err := s.SendRequest("auth-agent-req@openssh.com", false, nil); err != nil {
			return err
		}
	}
	if terminal && s.RequestPty("dumb", 24, 80, nil) != nil {
		return fmt.Errorf("%w: the server gives no terminal, which this become method needs; "+
			"check PermitTTY and the key's options", remote.ErrUnreachable)
	}
	return nil
}

// A session is a process at the other end of a client.
type session struct {
	io.Writer
	ssh  *gossh.Session
	done chan struct{}
	err  error
	once sync.Once
}

func (s *session) Done() <-chan struct{} { return s.done }

func (s *session) Err() error { return s.err }

func (s *session) Stop() {
	s.once.Do(func() {
		select {
		case <-s.done:
		default:
			go func() { // a write blocks while the connection is congested
				_ = s.ssh.Signal(gossh.SIGTERM) // not every server takes signals
				s.ssh.Close()
			}()
		}
	})
}
