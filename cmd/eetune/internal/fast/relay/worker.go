package relay

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/frame"
	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
)

// A worker serves one connection object of one of Ansible's workers, which asks one thing at a time.
type worker struct {
	relay  *relay
	socket net.Conn
	run    *run
	// spare has passed become for the module that is being built.
	spare *shell
	temp  tempFiles
}

var operations = map[string]func(*worker, context.Context, *request, []byte) (reply, error){
	"ready": (*worker).ready, "exec": (*worker).exec, "put": (*worker).put, "fetch": (*worker).fetch,
	"plain": (*worker).prepareForPlain, "reset": (*worker).reset, "finish": (*worker).finish,
}

func (r *relay) serveWorker(socket net.Conn) {
	defer socket.Close()
	w := &worker{relay: r, socket: socket}
	// The socket is read all the time, since its end means that the task was stopped.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	type received struct {
		*request
		body []byte
	}
	requests := make(chan received)
	go func() {
		defer close(requests)
		defer cancel()
		for in := bufio.NewReader(socket); ; {
			req := new(request)
			body, err := frame.Read(in, req, limits)
			if err != nil {
				return
			}
			requests <- received{req, body}
		}
	}()
	for req := range requests {
		_ = w.send(w.answer(ctx, req.request, req.body), nil) // a worker that has gone ends the loop
	}
	w.dropSpare()
	if len(w.temp.pending) > 0 {
		w.run.inBackground(func() error { return w.flush(context.Background()) })
	}
}

func (w *worker) answer(ctx context.Context, req *request, body []byte) any {
	if control := controls[req.Op]; control != nil {
		return control(w.relay, req)
	}
	operation := operations[req.Op]
	if operation == nil {
		return reply{Plain: "this eetune is older than its connection plugin"}
	}
	w.run = w.relay.runOf(req.Run)
	result, err := operation(w, ctx, req, body)
	if _, isPlain := errors.AsType[plain](err); isPlain && req.Op != "ready" {
		if _, failure := w.prepareForPlain(ctx, req, nil); failure != nil {
			err = failure
		}
	}
	if err != nil {
		result = replyFor(err)
	}
	result.Warnings = w.run.takeWarnings()
	return result
}

func (w *worker) send(header any, body []byte) error {
	_, err := w.socket.Write(frame.Append(nil, header, body))
	return err
}

// stream returns a writer for a task's stdout or stderr.
func (w *worker) stream(name string) io.Writer {
	return writerFunc(func(p []byte) (int, error) { return len(p), w.send(reply{Stream: name}, p) })
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// attempts bounds how often work that has not started is offered again.
const attempts = 4

// withLogin calls do again for as long as it says that its work has not started, and could.
func (w *worker) withLogin(ctx context.Context, req *request, do func(*login) error) error {
	for attempt := 1; ; attempt++ {
		l, err := w.relay.logins.get(ctx, req)
		if err == nil {
			err = do(l)
		}
		refusal, notStarted := errors.AsType[resident.NotStarted](err)
		if !notStarted {
			return err
		} else if !refusal.Stale || attempt == attempts {
			return plain(refusal.Reason)
		}
	}
}

// ready says whether modules can go this way, before the plugin has Ansible pipeline one. If become lets
// Ansible's commands through but not the resident, a pipelined module could fail where an uploaded one works.
func (w *worker) ready(ctx context.Context, req *request, _ []byte) (reply, error) {
	return reply{}, w.withLogin(ctx, req, func(l *login) (err error) {
		key := residentKey{run: req.Run, become: string(req.Become)}
		if w.spare != nil && w.spare.login == l && w.spare.key == key {
			return nil
		}
		w.dropSpare()
		w.spare, err = l.spareShell(key)
		return err
	})
}

// takeSpare returns the spare shell, if it suits.
func (w *worker) takeSpare(l *login, key residentKey) (spare *shell) {
	if s := w.spare; s != nil && s.login == l && s.key.run == key.run && s.key.become == key.become {
		spare, w.spare = s, nil
	}
	return spare
}

func (w *worker) dropSpare() {
	w.spare.close()
	w.spare = nil
}

// prepareForPlain prepares for Ansible's own plugin, which must find the files that it was promised.
func (w *worker) prepareForPlain(ctx context.Context, req *request, _ []byte) (reply, error) {
	w.dropSpare()
	if l := w.relay.logins.existing(req); l != nil && req.Sudoable {
		defer l.plainCommandRuns(ctx)
	}
	return reply{}, w.flush(ctx)
}

func (w *worker) reset(ctx context.Context, req *request, _ []byte) (reply, error) {
	w.dropSpare()
	err := w.flush(ctx)
	w.relay.logins.reset(req)
	return reply{}, err
}

// finish is the last that Ansible's main process says.
func (w *worker) finish(context.Context, *request, []byte) (reply, error) {
	w.relay.endRun(w.run)
	return reply{}, nil
}
