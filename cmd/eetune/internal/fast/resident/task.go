package resident

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/frame"
	"github.com/eetune/eetune/remote"
)

// maxPrinted is the most that one task may print.
const maxPrinted = 512 << 20

// ErrDetached, as the cause of a cancellation, lets the task run on.
var ErrDetached = errors.New("nobody waits for the task any more")

// A Task is a module, or else a command for /bin/sh.
type Task struct {
	Module *Module
	// Checked is when the host was last seen to be unchanged. Modules with the same may share what their imports read of it.
	Checked time.Time
	// Script is the path that the module would have been run by, if it would not have been Python's input.
	Script string
	// Environment has a name and a value for each variable that a module gets.
	Environment [][2]string

	Command string
	Stdin   []byte

	// Terminal gives the task one, which hangs up if the task is cancelled or its session ends.
	// Interrupt sends SIGINT at that point to a task without one, which otherwise runs on.
	Terminal, Interrupt bool
	// SparesChildren lets those that a task with a terminal leaves behind live on, as sudo does with use_pty.
	SparesChildren bool
	// After, if set, holds the task back.
	After *Condition

	Stdout, Stderr io.Writer
}

// A Condition is work of another resident on the same target. The task starts as soon as
// Path is there, which spares the round trip that Wait takes.
type Condition struct {
	Path string
	Wait func() error
}

// An Exit is how a task ended.
type Exit struct {
	Status int
	Took   time.Duration // on the target
}

type taskRequest struct {
	request
	*zipPlace
	Checked        time.Time   `json:"checked,omitzero"`
	Script         string      `json:"script,omitempty"`
	Environment    [][2]string `json:"environment,omitempty"`
	Command        string      `json:"command,omitempty"`
	Path           string      `json:"path,omitempty"`
	Terminal       bool        `json:"terminal,omitempty"`
	SparesChildren bool        `json:"spares_children,omitempty"`
	Interrupt      bool        `json:"interrupt,omitempty"`
	After          string      `json:"after,omitempty"`
}

// Run runs a task. If its Condition fails, it returns that error, and the task has not started.
func (r *Resident) Run(ctx context.Context, task Task) (Exit, error) {
	return r.run(ctx, task, "", maxPrinted)
}

// Expect lets the resident get ready for modules with this Checked.
func (r *Resident) Expect(checked time.Time) {
	r.send(frame.Append(nil, taskRequest{request: request{Op: "expect"}, Checked: checked}, nil))
}

// run sends the file at path, if the task has neither a module nor a command.
func (r *Resident) run(ctx context.Context, task Task, path string, maxOutput int64) (Exit, error) {
	if ctx.Err() != nil {
		return Exit{}, context.Cause(ctx)
	}
	c, err := r.begin()
	if err != nil {
		return Exit{}, err
	}
	defer r.finish(c)
	if err := r.sendTask(c, task, path); err != nil {
		return Exit{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if task.After != nil {
		go func() {
			if err := task.After.Wait(); err != nil {
				cancel(err)
			} else {
				r.send(frame.Append(nil, request{"go", c.id}, nil))
			}
		}()
	}
	for left := maxOutput; ; {
		m, err := r.next(ctx, c)
		switch left -= int64(max(len(m.body), 1<<10)); {
		case err != nil:
		case left < 0:
			err = fmt.Errorf("%w: the task has printed more than %d MiB; "+
				"have it write to a file, or run without the fast connection", remote.ErrLost, maxOutput>>20)
			r.end(err)
		case m.Op == "stdout":
			_, err = task.Stdout.Write(m.body)
		case m.Op == "stderr":
			_, err = task.Stderr.Write(m.body)
		case m.Stale != "":
			return Exit{}, NotStarted{Reason: m.Stale + " has changed", Stale: true}
		case m.Refused != "":
			return Exit{}, NotStarted{Reason: "the resident Python cannot fork: " + m.Refused}
		case m.Op == "done":
			return Exit{m.Status, time.Duration(m.Seconds * float64(time.Second))}, nil
		}
		if errors.Is(err, ErrDetached) {
			r.hasDetached.Store(true)
			c.ignore() // the resident reads nothing while its output waits
			r.send(frame.Append(nil, request{"detach", c.id}, nil))
			return Exit{}, err
		} else if err != nil {
			go r.send(frame.Append(nil, request{"cancel", c.id}, nil))
			return Exit{}, err
		}
	}
}

func (r *Resident) sendTask(c *call, task Task, path string) error {
	header := taskRequest{
		request: request{"task", c.id}, Script: task.Script, Environment: task.Environment, Command: task.Command, Path: path,
		Checked: task.Checked, Terminal: task.Terminal, Interrupt: task.Interrupt, SparesChildren: task.SparesChildren,
	}
	if task.After != nil {
		header.After = task.After.Path
	}
	if task.Module == nil {
		r.send(frame.Append(nil, header, task.Stdin))
		return nil
	}
	return r.sendModule(task.Module, func(zip *zipPlace) any {
		header.zipPlace = zip
		return header
	})
}
