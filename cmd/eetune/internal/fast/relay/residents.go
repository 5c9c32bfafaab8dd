package relay

import (
	"context"
	"errors"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
	"github.com/eetune/eetune/remote"
)

// maxResidents leaves some of sshd's ten sessions for new Pythons, and for Ansible's own commands.
const maxResidents = 5

// A residentKey has all that decides how a resident starts out.
type residentKey struct {
	// run is 0 for the login user's helper, which alone may outlast a run.
	run    int
	shape  shape
	become string
	python python
}

// A slot holds a resident from the moment that it is asked for. When the host may have changed, a new slot takes its place.
// That one starts a new Python, and takes over the resident only if the two report the same.
type slot struct {
	// The login's lock guards these. began is zero until the slot's Python is started, and doubts is the login's count by then.
	began, used time.Time
	doubts      int

	started  chan struct{} // closed once the rest is set
	resident *resident.Resident
	report   string
	// dismissed, unless it is nil, is closed once the new Python that was not needed has ended.
	dismissed <-chan struct{}
	err       error
}

// A need says whether a resident has to be what a new one would be.
type need bool

const asItIs, upToDate need = false, true

// helper is the key of the resident that handles the login user's commands and files.
func (l *login) helper() residentKey { return residentKey{python: anyPython(l.spec.Fallback)} }

// resident returns a resident that has lately been heard from, and starts one if need be.
func (l *login) resident(ctx context.Context, key residentKey, n need) (*resident.Resident, error) {
	s, err := l.readySlot(ctx, key, n)
	if err != nil {
		return nil, err
	}
	return s.resident, nil
}

func (l *login) readySlot(ctx context.Context, key residentKey, n need) (*slot, error) {
	s, err := l.slot(key, n)
	if err != nil {
		return nil, err
	}
	select {
	case <-s.started:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if s.err != nil {
		return nil, l.explain(ctx, key, s.err)
	}
	// A task that is sent into a dead session cannot be sent again, so a host that may have restarted unseen is tried first.
	if l.mayBeGone(s) && !answers(ctx, s.resident) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, errLoginEnded
	}
	return s, nil
}

func (l *login) mayBeGone(s *slot) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.doubts != l.doubts && s.resident.Silence() > longWait
}

func answers(ctx context.Context, r *resident.Resident) bool {
	wait, err := r.Do()
	return err == nil && wait(ctx) == nil
}

// checkAhead compares a resident with a new Python while Ansible prepares its next task. A become that may ask for a
// password waits for that task, since the password may just have changed, and a wrong one counts against the account.
func (l *login) checkAhead(key residentKey) {
	if neverPrompts(key) {
		_, _ = l.slot(key, upToDate) // the next task meets any failure again
	}
}

func (l *login) slot(key residentKey, n need) (*slot, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.retired {
		return nil, errLoginEnded
	}
	now, last := time.Now(), l.residents[key]
	if last != nil && last.usable() &&
		(n == asItIs || last.began.IsZero() || last.doubts == l.doubts && now.Sub(last.began) < maxUnchecked) {
		last.used = now
		return last, nil
	}
	for _, refused := range []residentKey{{}, {key.run, key.shape, key.become, python{}}, key} {
		if why := l.refusals[refused]; why != "" {
			return nil, why
		}
	}
	delete(l.residents, key)
	l.retireWhere(func(_ residentKey, s *slot) bool { return !s.usable() })
	if len(l.residents) >= maxResidents {
		oldest := now
		for _, s := range l.residents {
			if s.used.Before(oldest) {
				oldest = s.used
			}
		}
		l.retireWhere(func(_ residentKey, s *slot) bool { return s.used.Equal(oldest) })
	}
	s := &slot{used: now, started: make(chan struct{})}
	l.residents[key] = s
	l.users.Go(func() { l.fill(s, key, last) })
	return s, nil
}

func (s *slot) isStarted() bool {
	select {
	case <-s.started:
		return true
	default:
		return false
	}
}

func (s *slot) usable() bool { return !s.isStarted() || s.err == nil && s.resident.Usable() }

// fill gives a slot its resident. If that is a new one, it returns only when the resident is done.
func (l *login) fill(s *slot, key residentKey, last *slot) {
	if last != nil {
		<-last.started
	}
	l.mu.Lock()
	s.began, s.doubts = time.Now(), l.doubts
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), 3*l.timeout())
	defer cancel()

	if last != nil && last.usable() {
		last.resident.Expect(s.began)
	}
	candidate, err := l.launch(ctx, key, last == nil || !last.usable())
	if last != nil && last.err == nil {
		if err == nil && candidate.Report == last.report && last.resident.Usable() {
			s.resident, s.report, s.dismissed = last.resident, last.report, candidate.Dismiss()
			close(s.started)
			return
		}
		last.resident.Retire()
	}
	if s.err = err; err == nil {
		s.report = candidate.Report
		s.resident, s.err = candidate.Keep(ctx)
	}
	if close(s.started); s.err != nil {
		return
	}
	<-s.resident.Done()
	if errors.Is(s.resident.Err(), remote.ErrLost) {
		l.retire()
	}
}

// retireWhere must be called with the lock held.
// For each resident it returns a channel, which is closed once its processes have ended, or it is found to be at work.
func (l *login) retireWhere(match func(residentKey, *slot) bool) (ending []<-chan struct{}) {
	for key, s := range l.residents {
		if !match(key, s) {
			continue
		}
		delete(l.residents, key)
		ended := make(chan struct{})
		ending = append(ending, ended)
		go func() {
			defer close(ended)
			if <-s.started; s.err == nil && s.resident.Retire() {
				<-s.resident.Exited()
			}
			if s.dismissed != nil {
				<-s.dismissed
			}
		}()
	}
	return ending
}

// clearWayFor ends the residents that a task could notice, and that would not be there over plain ssh: those of another
// become user, whom pgrep would find and userdel refuse, and those of another Python of the user's, which holds its volume.
func (l *login) clearWayFor(ctx context.Context, task residentKey) {
	l.mu.Lock()
	ending := l.retireWhere(func(key residentKey, s *slot) bool {
		isOtherUser := key.become != "" && key.become != task.become && !becomesRoot(key)
		return isOtherUser || key.python.own != "" && key.python.own != task.python.own
	})
	l.mu.Unlock()
	l.await(ctx, ending)
}

func (l *login) await(ctx context.Context, ending []<-chan struct{}) {
	ctx, cancel := context.WithTimeout(ctx, l.timeout())
	defer cancel()
	for _, ended := range ending {
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
}
