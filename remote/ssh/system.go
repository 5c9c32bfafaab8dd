package ssh

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/internal/child"
	"github.com/eetune/eetune/remote/internal/secret"
	"github.com/eetune/eetune/remote/internal/words"
)

// sshFailure is the status with which ssh reports a failure of its own.
const sshFailure = 255

// ErrUnknownHostKey is the failure of a login at which ssh, on a terminal, may ask whether to accept the key.
var ErrUnknownHostKey = errors.New("the host key is not known; log in once with ssh to check and accept it")

// A system is a transport over the system's ssh, with one ssh for each process. Each of those
// uses the master at socket. Without a socket, each logs in by itself.
type system struct {
	dialer  *Dialer
	config  *config
	options Options
	socket  string

	agent    agentSettings
	sessions limiter
	life     context.Context
	close    func()
}

// newSystem returns a transport that calls cleanup when it is closed.
func (d *Dialer) newSystem(c *config, o Options, cleanup func()) *system {
	s := &system{dialer: d, config: c, options: o, agent: agentSettings{variable: o.agentVariable()}}
	var end context.CancelFunc
	s.life, end = context.WithCancel(context.Background())
	s.close = d.closeWith(func() {
		end()
		cleanup()
	})
	return s
}

func (s *system) Close() error {
	s.close()
	return nil
}

// arguments returns own and Ansible's options, without those whose flag is among drop, for an ssh whose
// control socket is socket, or "none". Own options come first, because ssh keeps the first value of each.
func (s *system) arguments(socket string, own []string, drop ...string) []string {
	socket, drop = escapeTokens(socket), append(drop, "-S")
	args := slices.Concat([]string{
		"-o", "ControlPath=" + quoteValue(socket), "-o", "ClearAllForwardings=yes", "-o", "EscapeChar=none",
	}, own)
	theirs := s.config.args[:len(s.config.args)-1]
	for i := 0; i < len(theirs); i++ {
		if slices.Contains(drop, theirs[i]) {
			i++
		} else if !slices.ContainsFunc(drop, func(flag string) bool { return strings.HasPrefix(theirs[i], flag) }) {
			args = append(args, theirs[i])
		}
	}
	// -S also wins over a wrapper's own ControlPath, but only a program that has answered -G is sure to know it.
	if s.config.get("controlmaster") != "" {
		args = append(args, "-S", socket)
	}
	return args
}

func (s *system) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Env = append(os.Environ(), "SSH_AUTH_SOCK="+s.agent.variable)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // with a terminal, ssh would ask there
	return cmd
}

func (s *system) Start(ctx context.Context, c remote.Command) (remote.Process, error) {
	if s.life.Err() != nil {
		return nil, lost("it has been closed")
	}
	release, err := s.sessions.acquire(ctx, "")
	if err != nil {
		return nil, err
	}
	start := s.startOnMaster
	if s.socket == "" {
		start = s.startWithLogin
	}
	p, err := start(ctx, c)
	if err != nil {
		release()
		return nil, err
	}
	forget := context.AfterFunc(s.life, p.Stop)
	return &systemSession{p, func() { forget(); release() }}, nil
}

func (s *system) startOnMaster(_ context.Context, c remote.Command) (*child.Process, error) {
	// If the master has gone, ssh would log in by itself. ProxyCommand=false prevents that, and ssh refuses -J beside it.
	args := s.arguments(s.socket, []string{
		"-o", "ControlMaster=no", "-o", "ProxyCommand=false", "-o", "PermitLocalCommand=no",
	}, "-J")
	terminal := "-T"
	if c.TTY {
		terminal = "-tt"
	}
	cmd := s.command(s.options.executable(), append(args, terminal, s.options.Host, words.Join(c.Args))...)
	cmd.Stdout = c.Stdout
	if !c.TTY { // on a terminal, stderr has only ssh's "Connection closed"
		cmd.Stderr = c.Stderr
	}
	p, err := child.Start(cmd, false)
	if err != nil {
		return nil, lost(err.Error())
	}
	return p, nil
}

// A systemSession is an ssh that runs one process.
type systemSession struct {
	*child.Process
	release func()
}

func (p *systemSession) Err() error {
	err := p.Process.Err()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && (exit.ExitCode() == sshFailure || !exit.Exited()) {
		return lost("ssh's connection closed, or the server refused another session")
	}
	return err
}

func (p *systemSession) Stop() {
	p.Process.Stop()
	p.release()
}

// explain words the failure of an ssh that did not log in.
func (s *system) explain(stderr string, sentPassword bool) error {
	said := s.options.Password.Scrub(stderr)
	has := func(phrase string) bool { return strings.Contains(said, phrase) }
	advice := "see what ssh -v says"
	switch {
	case (has("Permission denied") || has("PKCS#11 login failed") || has("Too many authentication failures")) && sentPassword:
		return passwordError(secret.ErrRejected)
	case has("Permission denied"):
		advice = s.options.refusalAdvice(said)
	case has("Could not resolve hostname"):
		advice = "correct ansible_host, or check the controller's name service"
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
	return fmt.Errorf("%s failed (%s); %s", s.options.executable(), words.Excerpt(said), advice)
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
