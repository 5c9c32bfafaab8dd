package relay

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
)

// A relay serves one run, or if it lingers, every run until none has come for that long.
type relay struct {
	logins   *logins
	payloads resident.Payloads
	changes  changes

	mu       sync.Mutex
	runs     map[int]*run
	linger   time.Duration
	lingered bool
	// idleSince is when the last run ended.
	idleSince time.Time
}

// A run is one Ansible process and its workers.
type run struct {
	pid int

	mu       sync.Mutex
	working  int
	idle     sync.Cond
	warnings []string
}

func (r *relay) runOf(pid int) *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.runs[pid] == nil {
		each := &run{pid: pid}
		each.idle.L, r.runs[pid] = &each.mu, each
	}
	return r.runs[pid]
}

// inBackground does work that nobody waits for. Its failure is shown with a later reply.
func (r *run) inBackground(work func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.working++
	go func() {
		err := work()
		r.mu.Lock()
		defer r.mu.Unlock()
		if err != nil {
			r.warnings = append(r.warnings, err.Error())
		}
		r.working--
		r.idle.Broadcast()
	}()
}

func (r *run) awaitBackground(ctx context.Context) {
	defer context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.idle.Broadcast()
	})()
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.working > 0 && ctx.Err() == nil {
		r.idle.Wait()
	}
}

func (r *run) takeWarnings() (warnings []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	warnings, r.warnings = r.warnings, nil
	return warnings
}

func (r *relay) endRun(ctx context.Context, ended *run) {
	ended.awaitBackground(ctx)
	r.logins.forget(ended.pid)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.runs, ended.pid)
	r.idleSince = time.Now()
}

// serve returns when the relay is stopped or no longer needed.
func (r *relay) serve(listener net.Listener, stopped <-chan struct{}) {
	go func() {
		for {
			socket, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(50 * time.Millisecond) // it has run out of files, until a worker is done
				continue
			}
			go r.serveWorker(socket)
		}
	}()
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for r.isNeeded() {
		select {
		case <-ticker.C:
		case <-stopped:
			return
		}
	}
}

// lastCleanup is how long hosts get to remove the temporary folders of a killed Ansible. A silent host may be why it was killed.
const lastCleanup = 3 * time.Second

// isNeeded first ends the runs whose Ansible has gone without a word, as a killed one does.
func (r *relay) isNeeded() bool {
	var gone []*run
	r.mu.Lock()
	for pid, each := range r.runs {
		if syscall.Kill(pid, 0) != nil {
			gone = append(gone, each)
		}
	}
	r.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), lastCleanup)
	defer cancel()
	for _, each := range gone {
		r.endRun(ctx, each)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.runs) > 0 || time.Since(r.idleSince) < r.linger
}

// close ends the logins, and gives them a moment to close in good order. Any that are left end with this process.
func (r *relay) close() {
	r.logins.each(func(l *login, _ []string) {
		if r.lingered {
			go l.end(context.Background())
		} else { // Ansible's own login stays for as long as it would have
			l.retire()
		}
	})
	closed := make(chan struct{})
	go func() {
		r.logins.all.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
}
