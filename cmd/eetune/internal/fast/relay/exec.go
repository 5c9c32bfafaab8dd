package relay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
)

const (
	// What ssh itself prints is a part of these tasks' results.
	errNoModule = plain("it is raw, or a script")
	errNoShape  = plain("eetune cannot find the command in the line that this Ansible builds around it")
	errNoPath   = plain("eetune cannot find the module's path in the command, as when remote_tmp needs quotes")
)

func (w *worker) exec(ctx context.Context, req *request, input []byte) (reply, error) {
	if req.Line == "" {
		if err := req.readStored(); err != nil {
			return reply{}, err
		}
	}
	if !req.Sudoable && len(req.Become) == 0 {
		return w.housekeeping(ctx, req, input)
	}
	script := input
	if len(input) == 0 {
		script = w.temp.wrapperIn(req.Line)
	}
	switch {
	case len(script) == 0 && strings.Contains(req.Line, "/AnsiballZ_"):
		return reply{}, cmp.Or(w.whyNotPut, errNoPath)
	case len(script) == 0:
		return reply{}, errNoModule
	case req.Shape == shape{}:
		return reply{}, errNoShape
	}

	var slower string
	command, isSimple := parseModuleCommand(req.Line)
	switch module, err := w.relay.payloads.Split(script); {
	case errors.Is(err, resident.ErrNoZip) && !bytes.Contains(bytes.ToLower(script), []byte("ansiballz")): // it is not in Python
	case err != nil:
		slower = err.Error()
	case isSimple:
		result, err := w.runModule(ctx, req, command, module)
		if !errors.As(err, new(plain)) {
			return result, err
		}
		slower = err.Error()
	case !strings.Contains(req.Line, "async_wrapper"):
		slower = "ansible_python_interpreter is a command line, or the task's environment has an odd name"
	}
	result, err := w.runCommand(ctx, req, input, io.Discard)
	result.Slower = slower
	return result, err
}

// runModule has a resident fork for a module.
func (w *worker) runModule(ctx context.Context, req *request, command moduleCommand, module *resident.Module) (reply, error) {
	restore := w.temp.withhold(command.script)
	key := func(*login) residentKey { return residentKey{req.Run, req.Shape, string(req.Become), command.python()} }
	task := resident.Task{Module: module, Script: command.script, Environment: command.environment, Stdout: io.Discard}
	result, err := w.runTask(ctx, req, key, task)
	if errors.As(err, new(plain)) || errors.Is(err, errLogIn) {
		restore()
	}
	return result, err
}

// runCommand has /bin/sh run a request's command. What that prints also goes to stdout.
func (w *worker) runCommand(ctx context.Context, req *request, input []byte, stdout io.Writer) (reply, error) {
	key, command := (*login).helper, req.Command
	if len(req.Become) > 0 {
		key = func(l *login) residentKey {
			return residentKey{req.Run, req.Shape, string(req.Become), l.helper().python}
		}
		command = req.Line
	}
	result, err := w.runTask(ctx, req, key, resident.Task{Command: command, Stdin: input, Stdout: stdout})
	if !req.Sudoable {
		result.ModuleMillis = 0
	}
	return result, err
}

// runTask runs a task once at most, and only after the temporary files that were promised are there.
func (w *worker) runTask(ctx context.Context, req *request, keyOf func(*login) residentKey, task resident.Task) (reply, error) {
	var result reply
	printed := &firstBytes{limit: maxResult}
	task.Stdout, task.Stderr = io.MultiWriter(w.stream("stdout"), printed, task.Stdout), w.stream("stderr")
	task.Terminal = req.Terminal
	err := w.withLogin(ctx, req, func(l *login) error {
		key, need := keyOf(l), upToDate
		if req.Step != nil { // it depends on nothing that a new login would change
			need = asItIs
		}
		if req.Sudoable {
			l.clearWayFor(ctx, key)
		}
		s, err := l.readySlot(ctx, key, need)
		if err != nil {
			return err
		}
		sent, err := w.sendPending(ctx)
		if err != nil {
			return err
		}
		task.After, task.Interrupt, task.SparesChildren = sent.condition(), l.runsBelowAnsible(), key.become != ""
		task.Checked = s.began
		exit, err := s.resident.Run(ctx, task)
		if refusal, ok := errors.AsType[resident.NotStarted](err); ok {
			if refusal.Stale {
				s.resident.Retire()
			}
			if failure := sent.wait(); failure != nil {
				return failure
			}
			return err
		}
		result = reply{Status: exit.Status, ModuleMillis: float64(exit.Took.Microseconds()) / 1000}
		if req.Sudoable && l.mayHaveChanged(req, exit, printed.data) {
			w.relay.noteChange(l, req.Task)
			l.checkAhead(key)
		}
		return err
	})
	return result, err
}

// firstBytes keeps the start of what is written to it.
type firstBytes struct {
	data  []byte
	limit int
}

func (f *firstBytes) Write(p []byte) (int, error) {
	f.data = append(f.data, p[:min(len(p), f.limit-len(f.data))]...)
	return len(p), nil
}
