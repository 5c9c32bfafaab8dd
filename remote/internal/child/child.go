// Package child runs a process on the controller, in a process group of its own.
package child

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// grace is how long a process has between TERM and KILL.
const grace = 2 * time.Second

// A Process is a started child. Writes go to its stdin.
type Process struct {
	io.Writer
	done chan struct{}
	err  error
	stop func()
}

// Start starts cmd, whose Stdout and Stderr must be set. On a terminal, all
// output goes to Stdout. A SysProcAttr given by the caller must make a new group.
func Start(cmd *exec.Cmd, terminal bool) (*Process, error) {
	start := startOnPipes
	if terminal {
		start = startOnTerminal
	}
	stdin, wait, err := start(cmd)
	if err != nil {
		return nil, err
	}
	p := &Process{Writer: stdin, done: make(chan struct{})}
	p.stop = sync.OnceFunc(func() { p.terminate(stdin, cmd.Process.Pid) })
	go func() {
		p.err = wait()
		close(p.done)
	}()
	return p, nil
}

func startOnPipes(cmd *exec.Cmd) (io.WriteCloser, func() error, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	}
	cmd.WaitDelay = grace // a descendant may keep the pipes open
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	return stdin, cmd.Wait, cmd.Start()
}

func startOnTerminal(cmd *exec.Cmd) (io.WriteCloser, func() error, error) {
	stdout := cmd.Stdout
	cmd.Stdout, cmd.Stderr = nil, nil
	blocking, err := pty.Start(cmd)
	if err != nil {
		return nil, nil, err
	}
	terminal, err := interruptible(blocking)
	if err != nil {
		_ = cmd.Wait() // closing the terminal has hung it up
		return nil, nil, err
	}
	return terminal, func() error {
		defer terminal.Close()
		_, _ = io.Copy(stdout, terminal) // a terminal ends with an error, not with EOF
		return cmd.Wait()
	}, nil
}

// interruptible replaces f by a file whose Close ends a pending read.
func interruptible(f *os.File) (*os.File, error) {
	defer f.Close()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Dup(int(f.Fd()))
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(fd)
	if err := syscall.SetNonblock(fd, true); err != nil {
		syscall.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), f.Name()), nil
}

// Done is closed once the process has ended and its output is delivered.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err returns how the process ended. It is valid once Done is closed.
func (p *Process) Err() error { return p.err }

// Stop closes the process's input and signals its group, unless it has ended.
func (p *Process) Stop() { p.stop() }

func (p *Process) terminate(stdin io.Closer, group int) {
	stdin.Close()
	select {
	case <-p.done:
		return
	default:
	}
	// Kill fails if the group has ended, or now belongs to root. In that case, the closed input ends it.
	_ = syscall.Kill(-group, syscall.SIGTERM)
	go func() {
		select {
		case <-p.done:
		case <-time.After(grace):
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
	}()
}
