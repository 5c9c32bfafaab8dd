package relay

import (
	"bufio"
	"bytes"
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
	// current is the request that is being answered, or the last one.
	current *request
	// afterPlain is set while Ansible's own plugin is at work, and is called when that is done.
	afterPlain func()
	// whyNotPut is the reason why the last file was left for Ansible to copy.
	whyNotPut plain
	temp      tempFiles
}

var operations = map[string]func(*worker, context.Context, *request, []byte) (reply, error){
	"exec": (*worker).exec, "put": (*worker).put, "fetch": (*worker).fetch,
	"plain": (*worker).prepareForPlain, "reset": (*worker).reset, "finish": (*worker).finish,
}

func (r *relay) serveWorker(socket net.Conn) {
	defer socket.Close()
	w := &worker{relay: r, socket: socket}
	// The socket is read all the time, since its end means that the task was stopped.
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	type received struct {
		*request
		body []byte
	}
	requests := make(chan received)
	go func() {
		defer close(requests)
		defer cancel(nil)
		for in := bufio.NewReader(socket); ; {
			req := new(request)
			body, err := frame.Read(in, req, limits)
			if err != nil {
				return
			} else if req.Op == "detach" {
				cancel(resident.ErrDetached)
				return
			}
			requests <- received{req, body}
		}
	}()
	for req := range requests {
		_ = w.send(w.answer(ctx, req.request, req.body), nil) // a worker that has gone ends the loop
	}
	w.plainEnded()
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
		return reply{Plain: "this eetune does not know the request " + req.Op}
	}
	w.plainEnded()
	w.run, w.current = w.relay.runOf(req.Run), req
	defer w.relay.beginRequest()()
	result, err := operation(w, ctx, req, body)
	if why, isPlain := errors.AsType[plain](err); isPlain {
		if req.Op == "put" {
			w.whyNotPut = why
		}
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

// stream returns a writer for a task's stdout or stderr. It never fails, since a worker that has gone may have detached first.
func (w *worker) stream(name string) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		_ = w.send(reply{Stream: name}, p)
		return len(p), nil
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// attempts bounds how often work that has not started is offered again.
const attempts = 4

// withLogin calls do again for as long as it says that its work has not started, and could.
func (w *worker) withLogin(ctx context.Context, req *request, do func(*login) error) error {
	for attempt := 1; ; attempt++ {
		l, err := w.login(ctx, req)
		if err == nil {
			l.use(req)
			err = do(l)
			l.release()
		}
		refusal, notStarted := errors.AsType[resident.NotStarted](err)
		if !notStarted {
			return err
		} else if !refusal.Stale || attempt == attempts {
			return plain(refusal.Reason)
		}
	}
}

// login returns the login for a request, which may be an earlier one whose temporary files are still to be written.
func (w *worker) login(ctx context.Context, req *request) (*login, error) {
	if bytes.Equal(req.Login, w.current.Login) {
		req = w.current
	} else { // the plugin can log in only to the host that it is at
		req = &request{Run: req.Run, Name: req.Name, Task: req.Task, Login: req.Login}
	}
	if l := w.relay.logins.existing(req); l != nil {
		l.catchUp(ctx, req, w.relay.changes.all())
	}
	l, err := w.relay.logins.get(ctx, req)
	if err == nil {
		l.catchUp(ctx, req, w.relay.changes.all())
	}
	return l, err
}

// prepareForPlain prepares for Ansible's own plugin, which must find the files that it was promised.
func (w *worker) prepareForPlain(ctx context.Context, req *request, _ []byte) (reply, error) {
	if err := w.flush(ctx); err != nil {
		return reply{}, err
	}
	l := w.relay.logins.existing(req)
	if l != nil && l.hasNoSession() {
		w.relay.logins.leaveToAnsible(ctx, l)
	} else if l != nil && req.Sudoable {
		l.clearWayFor(ctx, residentKey{})
	}
	// The change is noted at both ends, as Ansible may begin the next task before this worker has gone.
	note := func() {
		if req.Sudoable {
			w.relay.noteChange(l, req.Task)
		}
	}
	note()
	if w.afterPlain = note; l != nil {
		l.use(req)
		w.afterPlain = func() { l.release(); note() }
	}
	return reply{}, nil
}

// plainEnded takes note that Ansible's own plugin is done, as the worker has spoken again or has gone.
func (w *worker) plainEnded() {
	if w.afterPlain != nil {
		w.afterPlain()
		w.afterPlain = nil
	}
}

func (w *worker) reset(ctx context.Context, req *request, _ []byte) (reply, error) {
	err := w.flush(ctx)
	w.relay.logins.reset(req)
	return reply{}, err
}

// finish is the last that Ansible's main process says.
func (w *worker) finish(ctx context.Context, _ *request, _ []byte) (reply, error) {
	w.relay.endRun(ctx, w.run)
	return reply{}, nil
}
