package remote

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/eetune/eetune/remote/internal/child"
)

// A Transport starts processes on one target. Implementations are comparable,
// and safe for concurrent use.
type Transport interface {
	// Start starts a process. The context bounds only the start.
	Start(ctx context.Context, cmd Command) (Process, error)
	// Close ends the connection, which a wrapper shares with what it wraps.
	// It may be called more than once.
	Close() error
}

// A Command is a program to start. Its arguments may show in a process list.
type Command struct {
	Args           []string
	TTY            bool // on a terminal, all output goes to Stdout
	Stdout, Stderr io.Writer
}

// A Process is a started Command. Writes go to its stdin.
type Process interface {
	io.Writer
	// Done is closed once the process has ended and its output is delivered.
	Done() <-chan struct{}
	// Err says how it ended, once it is done: ErrLost if with its connection.
	Err() error
	// Stop closes its streams and asks it to end, without waiting. It must be
	// called, and may be called more than once.
	Stop()
}

// Local returns the transport to this machine. Children get the open-file limit
// with which the program started, and a process group of their own.
func Local() Transport { return &local{} }

// LocalIn is like Local, with dir as the children's working folder. Their environment stays as it is.
func LocalIn(dir string) Transport { return &local{dir} }

type local struct{ dir string }

func (l *local) Start(_ context.Context, c Command) (Process, error) {
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.Dir, cmd.Env = c.Stdout, c.Stderr, l.dir, os.Environ()
	p, err := child.Start(cmd, c.TTY)
	if err != nil {
		return nil, &earlyExit{output: fmt.Sprint(err)}
	}
	return p, nil
}

func (*local) Close() error { return nil }
