package ssh

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/internal/child"
	"github.com/eetune/eetune/remote/internal/secret"
	"github.com/eetune/eetune/remote/internal/words"
)

// sshFailure is the status with which ssh reports a failure of its own.
const sshFailure = 255

// ErrUnknownHostKey is the failure of a login at which ssh, on a terminal, may ask whether to accept the key.
var ErrUnknownHostKey = errors.New("the host key is not known; log in once with ssh to check and accept it")

//go:embed master.sh
var masterScript string

// A master is a transport over the system's ssh: a ControlMaster of its own,
// and one more ssh for each process.
type master struct {
	exe         string
	options     []string
	host        string
	dir         string
	environment []string
	process     *child.Process
	stderr      tail
	sessions    limiter
	close       func()
}

func (m *master) socket() string { return filepath.Join(m.dir, "control") }

func (d *Dialer) startMaster(ctx context.Context, c *config, o Options) (conn *Conn, err error) {
	release, err := d.limits.acquire(ctx, c.firstHop())
	if err != nil {
		return nil, err
	}
	defer release()

	m := &master{exe: o.executable(), options: c.args[:len(c.args)-1], host: o.Host}
	if m.dir, err = socketDir(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			os.RemoveAll(m.dir)
		}
	}()
	// These come first because ssh keeps the first value of an option. For -S it keeps the last.
	own := []string{"-N", "-o", "ControlMaster=yes", "-o", "ControlPersist=no", "-o", "ClearAllForwardings=yes"}
	agentVariable, stopAgent := o.agentVariable(), func() {}
	if len(o.KeyText) > 0 {
		socket := filepath.Join(m.dir, "agent")
		if stopAgent, err = serveKey(o, socket); err != nil {
			return nil, err
		}
		defer func() {
			if err != nil {
				stopAgent()
			}
		}()
		own = append(own, "-o", "IdentityAgent="+quoteValue(socket), "-o", "IdentitiesOnly=no")
		if o.Agent == privateAgent {
			agentVariable = socket // a jump host inherits the variable, but not the option
		}
	}
	own = append(own, "-o", "ConnectTimeout="+strconv.Itoa(int(c.timeout().Seconds())),
		"-o", "ServerAliveInterval="+strconv.Itoa(cmp.Or(c.number("serveraliveinterval"), aliveSeconds)))
	ask, err := newAskpass(d, c, o, m.dir)
	if err != nil {
		return nil, err
	}
	defer func() { ask.close(err) }()

	started := time.Now()
	cmd := exec.Command("/bin/sh", slices.Concat([]string{"-c", masterScript, "sh", m.dir, m.exe}, own, m.options, []string{"-S", m.socket(), m.host})...)
	m.environment = append(os.Environ(), "SSH_AUTH_SOCK="+agentVariable)
	cmd.Env, cmd.Stderr = slices.Concat(m.environment, ask.variables()), &m.stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // with a terminal, ssh would ask there
	if m.process, err = child.Start(cmd, false); err != nil {
		return nil, err
	}
	m.close = d.closeWith(func() {
		m.process.Stop()
		<-m.process.Done()
		stopAgent()
		os.RemoveAll(m.dir)
	})
	if err := m.awaitLogin(ctx, ask, c.timeout()+authTimeout); err != nil {
		m.close()
		return nil, err
	}
	return &Conn{Transport: m, Timing: Timing{Auth: time.Since(started)}}, nil
}

// socketDir makes a private folder whose name leaves room for a socket's.
func socketDir() (string, error) {
	const longestParent = 50
	parent := os.TempDir()
	if len(parent) > longestParent || strings.ContainsAny(parent, "%$") {
		parent = "/tmp"
	}
	return os.MkdirTemp(parent, "eetune-ssh")
}

// awaitLogin waits for the control socket, which ssh makes once it has authenticated.
func (m *master) awaitLogin(ctx context.Context, ask *askpass, timeout time.Duration) error {
	deadline := time.NewTimer(timeout)
	defer deadline.Stop()
	poll := time.NewTicker(10 * time.Millisecond)
	defer poll.Stop()
	for {
		select {
		case <-poll.C:
			if _, err := os.Stat(m.socket()); err == nil {
				return m.awaitSession(ctx, deadline.C)
			}
		case question := <-ask.questions:
			if err := ask.respond(ctx, question); err != nil {
				return err
			}
			deadline.Reset(timeout)
		case <-m.process.Done():
			return m.explain(ask)
		case <-deadline.C:
			return fmt.Errorf("%s opened no control socket within %s; check that it logs in and supports ControlMaster", m.exe, timeout)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// awaitSession runs an empty command: sshd opens the PAM session, which sets the
// limits, only after it has let us in.
func (m *master) awaitSession(ctx context.Context, deadline <-chan time.Time) error {
	p, err := m.Start(ctx, remote.Command{Args: []string{"exit"}, Stdout: io.Discard, Stderr: io.Discard})
	if err != nil {
		return err
	}
	defer p.Stop()
	select {
	case <-p.Done():
		return nil // if it failed, the first script gives a clearer error
	case <-deadline:
		return errors.New("the server stalled after authentication; check its PAM stack and the login profile")
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (m *master) explain(ask *askpass) error {
	said := ask.options.Password.Scrub(m.stderr.String())
	has := func(phrase string) bool { return strings.Contains(said, phrase) }
	advice := "see what ssh -v says"
	switch {
	case (has("Permission denied") || has("PKCS#11 login failed")) && ask.report != nil:
		return passwordError(secret.ErrRejected)
	case has("Permission denied"):
		advice = ask.options.refusalAdvice(said)
	case has("IDENTIFICATION HAS CHANGED"):
		return errors.New("the host key has changed; if that is expected, remove the old one with ssh-keygen -R")
	case has("REVOKED HOST KEY"), has("revoked by file"):
		return errors.New("the host key is revoked; give the host a new key")
	case has("Host key verification failed") && has("Certificate"):
		advice = "have the host key signed anew"
	case has("Host key verification failed"):
		return ErrUnknownHostKey
	case has("_exchange_identification") && onlyHungUp(said):
		return errDropped
	}
	return fmt.Errorf("%s failed (%s); %s", m.exe, words.Excerpt(said), advice)
}

func (m *master) Close() error {
	m.close()
	return nil
}

func (m *master) Start(ctx context.Context, c remote.Command) (remote.Process, error) {
	release, err := m.sessions.acquire(ctx, "")
	if err != nil {
		return nil, err
	}
	// If the master has gone, ssh would log in by itself. ProxyCommand=false prevents that.
	args := []string{"-o", "ControlMaster=no", "-o", "ProxyCommand=false", "-o", "ClearAllForwardings=yes", "-o", "PermitLocalCommand=no"}
	for i := 0; i < len(m.options); i++ {
		if m.options[i] == "-J" { // ssh refuses it beside a ProxyCommand
			i++
		} else if !strings.HasPrefix(m.options[i], "-J") {
			args = append(args, m.options[i])
		}
	}
	terminal := "-T"
	if c.TTY {
		terminal = "-tt"
	}
	cmd := exec.Command(m.exe, append(args, "-S", m.socket(), "-e", "none", terminal, m.host, words.Join(c.Args))...)
	cmd.Env, cmd.Stdout, cmd.Stderr = m.environment, c.Stdout, c.Stderr
	if c.TTY {
		cmd.Stderr = io.Discard // on a terminal it has only ssh's "Connection closed"
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p, err := child.Start(cmd, false)
	if err != nil {
		release()
		return nil, lost(err.Error())
	}
	return &muxSession{p, release}, nil
}

// A muxSession is an ssh that runs one process over the master's connection.
type muxSession struct {
	*child.Process
	release func()
}

func (p *muxSession) Err() error {
	err := p.Process.Err()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == sshFailure {
		return lost("ssh's connection closed, or the server refused another session")
	}
	return err
}

func (p *muxSession) Stop() {
	p.Process.Stop()
	p.release()
}

var hangUpLine = regexp.MustCompile(`(?m)^(\w+_exchange_identification|Connection (closed|reset) by|Warning:).*`)

// onlyHungUp reports whether an ssh's stderr blames nothing but an early hang-up.
func onlyHungUp(stderr string) bool {
	return strings.TrimSpace(hangUpLine.ReplaceAllString(stderr, "")) == ""
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const keep = 8 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-keep):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}
