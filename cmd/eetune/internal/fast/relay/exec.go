package relay

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
)

// These get a terminal from ssh, and may depend on it.
const errNoModule = plain("it is raw, a script, or a module that is not in Python")

func (w *worker) exec(ctx context.Context, req *request, input []byte) (reply, error) {
	line, err := unwrap(req.Command, req.Marker)
	if err != nil {
		return reply{}, err
	}
	if !req.Sudoable {
		return w.housekeeping(ctx, req, line, input)
	}
	command, isSimple := parseModuleCommand(line)
	wrapper := input
	if len(input) == 0 {
		wrapper = w.temp.wrapperIn(line)
	}
	switch {
	case resident.IsWrapper(wrapper):
	case len(input) > 0:
		return w.runCommand(ctx, req, line, input, nil)
	default:
		return reply{}, errNoModule
	}

	var slower string
	switch module, err := w.relay.payloads.Parse(wrapper); {
	case err != nil:
		slower = err.Error()
	case isSimple:
		result, err := w.runModule(ctx, req, command, module)
		if !errors.As(err, new(plain)) {
			return result, err
		}
		slower = err.Error()
	case !strings.Contains(line, "async_wrapper"):
		slower = "the interpreter is more than a program's name"
	}
	result, err := w.runCommand(ctx, req, line, input, nil)
	result.Slower = slower
	return result, err
}

// runModule has a resident fork for a module.
func (w *worker) runModule(ctx context.Context, req *request, command moduleCommand, module *resident.Module) (reply, error) {
	restore := w.temp.withhold(command.script)
	exit, err := w.runTask(ctx, req, func(*login) residentKey {
		return residentKey{req.Run, string(req.Become), command.python(module.Nofile)}
	},
		resident.Task{Module: module, Environment: command.environment, Stdout: w.stream("stdout")})
	if errors.As(err, new(plain)) {
		restore()
	}
	return reply{Status: exit.Status, ModuleMillis: float64(exit.Took.Microseconds()) / 1000}, err
}

// runCommand has /bin/sh run a line. If also is set, it gets the line's stdout too.
func (w *worker) runCommand(ctx context.Context, req *request, line string, input []byte, also io.Writer) (reply, error) {
	key := func(l *login) residentKey {
		key := l.helper()
		if len(req.Become) > 0 {
			key.run, key.become = req.Run, string(req.Become)
		}
		return key
	}
	task := resident.Task{Command: line, Stdin: input, Stdout: w.stream("stdout")}
	if also != nil {
		task.Stdout = io.MultiWriter(task.Stdout, also)
	}
	exit, err := w.runTask(ctx, req, key, task)
	return reply{Status: exit.Status}, err
}

// runTask runs a task once at most, and only after the temporary files that were promised are there.
func (w *worker) runTask(ctx context.Context, req *request, keyOf func(*login) residentKey, task resident.Task) (exit resident.Exit, err error) {
	task.HangUp, task.Stderr = req.HangUp, w.stream("stderr")
	err = w.withLogin(ctx, req, func(l *login) error {
		key := keyOf(l)
		r, err := l.resident(ctx, key, w.takeSpare(l, key))
		if err != nil {
			return err
		}
		l.startHelper()
		if r.Root && req.Sudoable {
			l.endUnprivileged(ctx)
		}
		sent, err := w.sendPending(ctx)
		if err != nil {
			return err
		}
		task.After = sent.condition()
		exit, err = r.Run(ctx, task)
		if refusal, ok := errors.AsType[resident.NotStarted](err); ok {
			l.retireIfStale(r, refusal)
			if failure := sent.wait(); failure != nil {
				return failure
			}
		}
		return err
	})
	return exit, err
}

// retireIfStale acts on a resident's refusal of a task.
func (l *login) retireIfStale(r *resident.Resident, why resident.NotStarted) {
	if !why.Stale || !r.Usable() {
		return
	}
	r.Retire()
	// Without ControlPersist, Ansible's next task would also see what a new login sees.
	if l.spec.Kind() == "ssh" && !l.route.Endpoint.Multiplexed {
		l.retire()
	}
}
