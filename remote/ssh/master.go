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
)

//go:embed master.sh
var masterScript string

// startMaster logs in with the system's ssh, as a ControlMaster of eetune's own.
func (d *Dialer) startMaster(ctx context.Context, c *config, o Options) (conn *Conn, err error) {
	dir, err := socketDir()
	if err != nil {
		return nil, err
	}
	// The master's process group also removes the folder if the controller dies.
	masters := make(chan *child.Process, 1)
	s := d.newSystem(c, o, func() {
		if master := <-masters; master != nil {
			master.Stop()
			<-master.Done()
		}
		os.RemoveAll(dir)
	})
	s.socket = filepath.Join(dir, "control")

	started := time.Now()
	master, err := s.logInAsMaster(ctx, dir)
	masters <- master
	switch {
	case err != nil:
	case isSocket(s.socket):
		err = s.awaitSession(ctx)
		conn = &Conn{Transport: s, Timing: Timing{Auth: time.Since(started)}}
	default: // the idle process stays, as its group guards the folder
		s.socket = ""
		conn = &Conn{Transport: s, Sharing: LoginPerProcess}
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return conn, nil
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

// logInAsMaster returns the process even with an error, if it has started.
func (s *system) logInAsMaster(ctx context.Context, dir string) (*child.Process, error) {
	var err error
	if s.agent, err = serveAgents(s.life, s.config, s.options, dir); err != nil {
		return nil, err
	}
	if err := syscall.Mkfifo(filepath.Join(dir, "input"), 0o600); err != nil {
		return nil, err
	}
	args := s.loginArguments(s.socket, "-o", "ControlMaster=yes", "-o", "ControlPersist=no")
	loggedIn, output := func() bool { return isSocket(s.socket) }, &loginMark{next: io.Discard}
	if s.options.executable() == "ssh" {
		args = append(args, "-N", s.options.Host) // which takes none of the server's MaxSessions
	} else {
		// Another program may ignore the options above, and need not know -N. A command shows when it has logged in.
		args, loggedIn = append(args, s.options.Host, output.before("cat")), output.seen.Load
	}
	cmd := s.command("/bin/sh", slices.Concat([]string{"-c", masterScript, "sh", dir, s.options.executable()}, args)...)
	cmd.Stdout = output
	return s.logIn(ctx, cmd, dir, loggedIn)
}

// loginArguments returns the options of an ssh that logs in.
func (s *system) loginArguments(socket string, own ...string) []string {
	return s.arguments(socket, slices.Concat(own, s.agent.options, []string{
		"-o", "ConnectTimeout=" + strconv.Itoa(int(s.config.timeout().Seconds())),
		"-o", "ServerAliveInterval=" + strconv.Itoa(s.dialer.aliveInterval(s.config)),
	}))
}

// logIn starts an ssh, and answers its questions until it has logged in. It returns
// the process even with an error, if that has started. Its pipes go into dir.
func (s *system) logIn(ctx context.Context, cmd *exec.Cmd, dir string, loggedIn func() bool) (p *child.Process, err error) {
	release, err := s.dialer.limits.acquire(ctx, s.config.firstHop())
	if err != nil {
		return nil, err
	}
	defer release()
	ask, err := newAskpass(s.dialer, s.config, s.options, dir)
	if err != nil {
		return nil, err
	}
	defer func() { ask.close(err) }()
	stderr := new(tail)
	cmd.Env, cmd.Stderr = append(cmd.Env, ask.variables()...), io.MultiWriter(stderr, cmp.Or(cmd.Stderr, io.Discard))
	if p, err = child.Start(cmd, false); err != nil {
		return nil, err
	}

	timeout := s.config.timeout() + authTimeout
	deadline := time.NewTimer(timeout)
	defer deadline.Stop()
	poll := time.NewTicker(10 * time.Millisecond)
	defer poll.Stop()
	for err == nil && !loggedIn() {
		select {
		case <-poll.C:
		case question := <-ask.questions:
			err = ask.respond(ctx, question)
			deadline.Reset(timeout)
		case <-p.Done():
			if !loggedIn() {
				err = s.explain(stderr.String(), ask.report != nil)
			}
		case <-deadline.C:
			err = fmt.Errorf("%s did not log in within %s; see what it waits for with -v", s.options.executable(), timeout)
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-s.life.Done():
			err = errClosed
		}
	}
	return p, err
}

// awaitSession runs an empty command: sshd opens the PAM session, which sets the
// limits, only after it has let us in.
func (s *system) awaitSession(ctx context.Context) error {
	p, err := s.Start(ctx, remote.Command{Args: []string{"exit"}, Stdout: io.Discard, Stderr: io.Discard})
	if err != nil {
		return err
	}
	defer p.Stop()
	select {
	case <-p.Done():
		return nil // if it failed, the first script gives a clearer error
	case <-time.After(s.config.timeout() + authTimeout):
		return errors.New("the server stalled after authentication; check its PAM stack and the login profile")
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
