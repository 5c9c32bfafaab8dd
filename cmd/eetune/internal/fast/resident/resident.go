// Package resident starts a Python on a target that stays for many tasks, and sends it work.
// That Python forks for each task, and keeps each module file that it has been sent, in memory.
package resident

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/frame"
	"github.com/eetune/eetune/remote"
)

// heartbeat is how often a resident is shown that the relay is still there. How long a host may stay silent is left to ssh.
const heartbeat = time.Minute

// grace is how long a resident has to leave when it is asked to.
const grace = 3 * time.Second

// A target is not trusted, so it gets no room beyond what a resident needs.
var limits = frame.Limits{Header: 4 << 10, Body: 64 << 10}

// NotStarted is the error of work that has certainly not begun, and so may be done in another way.
type NotStarted struct {
	Reason string
	// Stale says that a new resident would start out differently from this one, and could do the work.
	Stale bool
}

func (n NotStarted) Error() string { return n.Reason }

var errRetired = NotStarted{Reason: "the resident Python has been ended", Stale: true}

// A Resident is one Python on a target. It is safe for concurrent use.
// Any error of its methods but [NotStarted] and [StepError] means that the work may have been done in part.
type Resident struct {
	process  remote.Process
	terminal bool
	output   *io.PipeReader
	heard    atomic.Pointer[time.Time]
	done     chan struct{}
	// hasDetached says that a task may still run, for which nobody waits.
	hasDetached atomic.Bool

	sending sync.Mutex
	library library // guarded by sending

	mu      sync.Mutex
	calls   map[int]*call
	lastID  int
	retired bool
	err     error
}

// A call is one request that waits for its answer.
type call struct {
	id       int
	messages chan message
	// ended is closed, by ignore, when nobody takes the messages any more.
	ended  chan struct{}
	ignore func()
}

// A message is a frame from the resident.
type message struct {
	Op string
	ID int

	Status         int
	Seconds        float64
	Stale, Refused string
	Error, Step    string

	body []byte
}

// A request is a frame to the resident.
type request struct {
	Op string `json:"op"`
	ID int    `json:"id"`
}

// read notes that the target has been heard from.
func (r *Resident) read(p []byte) (int, error) {
	n, err := r.output.Read(p)
	now := time.Now()
	r.heard.Store(&now)
	return n, err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// frames returns the stream of the resident's frames.
func (r *Resident) frames(output *bufio.Reader) io.Reader {
	if r.terminal {
		return frame.FromTerminal(output)
	}
	return output
}

// maxUnasked is the most frames that may come within three seconds for no call at all. Those of a cancelled task do.
const maxUnasked = 20_000

func (r *Resident) receive(frames io.Reader) error {
	unasked, since := 0, time.Now()
	for {
		var m message
		var err error
		if m.body, err = frame.Read(frames, &m, limits); err != nil {
			return err
		} else if m.Op == "left" { // it had no work, and has read none since
			return errRetired
		}
		r.mu.Lock()
		c := r.calls[m.ID]
		r.mu.Unlock()
		if c != nil {
			select {
			case c.messages <- m:
			case <-c.ended:
			}
		} else if time.Since(since) > 3*time.Second {
			unasked, since = 0, time.Now()
		} else if unasked++; unasked > maxUnasked {
			return fmt.Errorf("%w: it sends without end", frame.ErrBadFrame)
		}
	}
}

func (r *Resident) keepAlive() {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-r.done:
			return
		case <-ticker.C:
			r.send(frame.Append(nil, request{Op: "alive"}, nil))
		}
	}
}

// Silence returns how long ago the resident was last heard from.
func (r *Resident) Silence() time.Duration { return time.Since(*r.heard.Load()) }

func (r *Resident) send(frames []byte) {
	r.sending.Lock()
	defer r.sending.Unlock()
	r.write(frames)
}

func (r *Resident) write(frames []byte) {
	_, _ = r.process.Write(r.encode(frames)) // a failure shows as the end of the process
}

func (r *Resident) encode(frames []byte) []byte {
	if r.terminal {
		return frame.ForTerminal(frames)
	}
	return frames
}

// begin opens a call, which finish must close.
func (r *Resident) begin() (*call, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.retired || r.err != nil {
		return nil, errRetired
	}
	r.lastID++
	c := &call{id: r.lastID, messages: make(chan message, 4), ended: make(chan struct{})}
	c.ignore = sync.OnceFunc(func() { close(c.ended) })
	r.calls[c.id] = c
	return c, nil
}

func (r *Resident) finish(c *call) {
	c.ignore()
	r.mu.Lock()
	delete(r.calls, c.id)
	idle := r.retired && len(r.calls) == 0
	r.mu.Unlock()
	if idle {
		r.end(errRetired)
	}
}

// next waits for a call's next message.
func (r *Resident) next(ctx context.Context, c *call) (message, error) {
	select {
	case m := <-c.messages:
		return m, nil
	case <-ctx.Done():
		return message{}, context.Cause(ctx)
	case <-r.done:
	}
	select {
	case m := <-c.messages: // it came before the end
		return m, nil
	default:
		return message{}, r.Err()
	}
}

// Retire lets the work under way finish, refuses any more, and then ends the resident.
// It reports whether the resident was idle.
func (r *Resident) Retire() (idle bool) {
	r.mu.Lock()
	r.retired, idle = true, len(r.calls) == 0
	r.mu.Unlock()
	if idle {
		r.end(errRetired)
	}
	return idle
}

// Usable reports whether the resident takes work.
func (r *Resident) Usable() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.retired && r.err == nil
}

// end records why the resident ends, and stops its process.
func (r *Resident) end(why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return
	}
	r.err = why
	close(r.done)
	r.output.CloseWithError(why)
	if !errors.Is(why, errRetired) {
		r.process.Stop()
		return
	}
	go r.leave(r.encode(frame.Append(nil, request{Op: "leave"}, nil)))
}

// leave asks the process to end, as signals do not always get past become.
func (r *Resident) leave(words []byte) {
	defer r.process.Stop()
	if !r.hasDetached.Load() {
		defer time.AfterFunc(grace, r.process.Stop).Stop()
	}
	r.sending.Lock()
	_, _ = r.process.Write(words)
	r.sending.Unlock()
	<-r.process.Done()
}

// Done is closed once the resident takes and does no more work.
func (r *Resident) Done() <-chan struct{} { return r.done }

// Exited is closed once its process has ended.
func (r *Resident) Exited() <-chan struct{} { return r.process.Done() }

// Err says why it is done.
func (r *Resident) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}
