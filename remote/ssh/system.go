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
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/internal/child"
	"github.com/eetune/eetune/remote/internal/secret"
	"github.com/eetune/eetune/remote/internal/words"
)

// sshFailure is the status with which ssh reports a failure of its own.
const sshFailure = 255

//go:embed master.sh
var masterScript string

// A master is a transport over the system's ssh: a ControlMaster of its own,
// and one more ssh for each process.
type master struct {
	exe      string
	options  []string
	host     string
	dir      string
	process  *child.Process
	stderr   tail
	sessions limiter
	close    func()
}

func (m *master) socket() string { return filepath.Join(m.dir, "control") }

func (d *Dialer) startMaster(ctx context.Context, c *config, o Options) (conn *Conn, err error) {
	release, err := d.doors.acquire(ctx, c.door())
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
	// Ours come first, because ssh keeps the first value; -S keeps the last.
	own := []string{"-N", "-o", "ControlMaster=yes", "-o", "ControlPersist=no", "-o", "ClearAllForwardings=yes"}
	if len(o.KeyText) > 0 {
		socket := filepath.Join(m.dir, "agent")
		keyAgent, err := serveKey(o.KeyText, socket)
		if err != nil {
			return nil, err
		}
		defer keyAgent.Close()
		own = append(own, "-o", "IdentityAgent="+quoteValue(socket), "-o", "IdentitiesOnly=no")
	}
	own = append(own, "-o", "ConnectTimeout="+strconv.Itoa(int(c.timeout().Seconds())),
		"-o", "ServerAliveInterval="+strconv.Itoa(cmp.Or(c.number("serveraliveinterval"), aliveSeconds)))
	ask, err := newAskpass(d, c, o.Password, m.dir)
	if err != nil {
		return nil, err
	}
	defer func() { ask.close(err) }()

	started := time.Now()
	cmd := exec.Command("/bin/sh", slices.Concat([]string{"-c", masterScript, "sh", m.dir, m.exe}, own, m.options, []string{"-S", m.socket(), m.host})...)
	cmd.Env, cmd.Stderr = ask.environment(), &m.stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // with a terminal, ssh would ask there
	if m.process, err = child.Start(cmd, false); err != nil {
		return nil, err
	}
	m.close = d.closeWith(func() {
		m.process.Stop()
		<-m.process.Done()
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
		return nil // whatever went wrong, the first script will say it better
	case <-deadline:
		return errors.New("the server stalled after authentication; check its PAM stack and the login profile")
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (m *master) explain(ask *askpass) error {
	said := ask.password.Scrub(m.stderr.String())
	has := func(phrase string) bool { return strings.Contains(said, phrase) }
	advice := "see what ssh -v says"
	switch {
	case has("Permission denied") && ask.report != nil:
		return passwordError(secret.ErrRejected)
	case has("Permission denied"):
		advice = "check the user and --private-key, or load the key with ssh-add"
	case has("IDENTIFICATION HAS CHANGED"):
		return errors.New("the host key has changed; if that is expected, remove the old one with ssh-keygen -R")
	case has("Host key verification failed"):
		return errors.New("the host key is not known; log in once with ssh to check and accept it")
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
	// Without a master ssh would log in by itself, which this proxy prevents.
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
	cmd.Stdout, cmd.Stderr = c.Stdout, c.Stderr
	if c.TTY {
		cmd.Stderr = io.Discard // only ssh's own farewell
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p, err := child.Start(cmd, false)
	if err != nil {
		release()
		return nil, lost(err.Error())
	}
	return &passenger{p, release}, nil
}

// A passenger is an ssh that runs one process over the master's connection.
type passenger struct {
	*child.Process
	release func()
}

func (p *passenger) Err() error {
	err := p.Process.Err()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == sshFailure {
		return lost("ssh's connection closed, or the server refused another session")
	}
	return err
}

func (p *passenger) Stop() {
	p.Process.Stop()
	p.release()
}
