package relay

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/route"
	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
	"github.com/eetune/eetune/remote"
)

// maxAge is the age at which a resident gets no more tasks. So no task runs on a become older than this,
// which bounds the lag of policy that is not kept in files, as in LDAP.
const maxAge = 5 * time.Minute

// maxResidents keeps a login below sshd's default of ten sessions.
const maxResidents = 6

// A residentKey has all that decides how a resident starts out.
type residentKey struct {
	// run is 0 for the login user's helper, which alone may outlast a run.
	run    int
	become string
	python resident.Python
}

// A login is one connection to a host, with its residents.
type login struct {
	spec  loginSpec
	route *route.Route
	// suspect says that something has run outside this login, and may have ended it.
	suspect atomic.Bool
	// users counts the residents and shells, for which the connection stays open.
	users       sync.WaitGroup
	close       func()
	helperAsked sync.Once

	mu        sync.Mutex
	retired   bool
	residents map[residentKey]*slot
	// refusals has the reasons why residents did not start. A key without a Python stands for its become.
	refusals map[residentKey]plain
	// answers has the output of commands whose answer does not change.
	answers map[string]string
}

// A slot holds a resident from the moment that it is asked for.
type slot struct {
	began, used time.Time
	started     chan struct{} // closed once the next two are set
	resident    *resident.Resident
	err         error
}

// errLoginEnded means that nothing was started, and that a new login may do.
var errLoginEnded = resident.NotStarted{Reason: "the login has ended", Stale: true}

func (l *login) timeout() time.Duration {
	return time.Duration(max(l.spec.SSH.Timeout, 1)) * time.Second
}

// helper is the key of the resident that handles the login user's commands and files.
func (l *login) helper() residentKey { return residentKey{python: anyPython(l.spec.Fallback)} }

// startHelper starts the helper without waiting, so that the first task which copies a file finds it ready.
func (l *login) startHelper() {
	if l.spec.Kind() == "ssh" {
		l.helperAsked.Do(func() { _, _, _ = l.slot(l.helper(), nil) }) // a failure shows when the helper is needed
	}
}

// resident returns a resident that has lately been heard from, and starts one if need be. It takes spare, which may be nil.
func (l *login) resident(ctx context.Context, key residentKey, spare *shell) (*resident.Resident, error) {
	s, isNew, err := l.slot(key, spare)
	if !isNew {
		spare.close()
	}
	if err != nil {
		return nil, err
	}
	select {
	case <-s.started:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if s.err != nil {
		return nil, s.err
	}
	// A task that is sent into a dead session cannot be sent again, so a doubtful one is tried first.
	if !isNew && (l.suspect.Load() || s.resident.Late()) {
		if err := l.probe(ctx, s.resident); err != nil {
			return nil, err
		}
	}
	return s.resident, nil
}

func (l *login) probe(ctx context.Context, r *resident.Resident) error {
	wait, err := r.Do()
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, l.timeout())
	defer cancel()
	if err = wait(limited); err == nil {
		l.suspect.Store(false)
		return nil
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	l.retire()
	return errLoginEnded
}

func (l *login) slot(key residentKey, spare *shell) (_ *slot, isNew bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.retired {
		return nil, false, errLoginEnded
	}
	if why := l.refusal(key); why != "" {
		return nil, false, why
	}
	now := time.Now()
	if s := l.residents[key]; s != nil && s.usable() {
		s.used = now
		return s, false, nil
	}
	l.retireWhere(func(k residentKey, s *slot) bool { return k == key || !s.usable() })
	if len(l.residents) >= maxResidents {
		oldest := now
		for _, s := range l.residents {
			if s.used.Before(oldest) {
				oldest = s.used
			}
		}
		l.retireWhere(func(_ residentKey, s *slot) bool { return s.used.Equal(oldest) })
	}
	s := &slot{began: now, used: now, started: make(chan struct{})}
	l.residents[key] = s
	l.users.Go(func() { l.keep(key, s, spare) })
	return s, true, nil
}

// refusal must be called with the lock held.
func (l *login) refusal(key residentKey) plain {
	if why := l.refusals[residentKey{run: key.run, become: key.become}]; why != "" {
		return why
	}
	return l.refusals[key]
}

func (s *slot) usable() bool {
	select {
	case <-s.started:
		return s.err == nil && s.resident.Usable() && time.Since(s.began) < maxAge
	default:
		return true
	}
}

// keep starts a slot's resident, and returns when that is done.
func (l *login) keep(key residentKey, s *slot, sh *shell) {
	if sh == nil {
		sh, s.err = l.startShell(key)
	}
	if s.err == nil {
		s.resident, s.err = l.startPython(key, sh)
	}
	if close(s.started); s.err != nil {
		return
	}
	<-s.resident.Done()
	if errors.Is(s.resident.Err(), remote.ErrLost) {
		l.retire()
	}
}

func (l *login) refuse(key residentKey, reason string) plain {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusals[key] = plain(strings.ToValidUTF8(reason, "?"))
	return l.refusals[key]
}

// retireWhere must be called with the lock held. It returns the residents that end at once, being idle.
func (l *login) retireWhere(match func(residentKey, *slot) bool) (ending []*resident.Resident) {
	for key, s := range l.residents {
		if !match(key, s) {
			continue
		}
		delete(l.residents, key)
		select {
		case <-s.started:
			if s.err == nil && s.resident.Retire() {
				ending = append(ending, s.resident)
			}
		default:
			go func() {
				if <-s.started; s.err == nil {
					s.resident.Retire()
				}
			}()
		}
	}
	return ending
}

// endUnprivileged ends the residents of become users other than root, ahead of what may run as root.
// They cannot read sudoers to see it change, and userdel refuses a user who has a process.
func (l *login) endUnprivileged(ctx context.Context) {
	l.mu.Lock()
	ending := l.retireWhere(func(key residentKey, s *slot) bool {
		select {
		case <-s.started:
			return key.become != "" && s.err == nil && !s.resident.Root
		default:
			return false
		}
	})
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, l.timeout())
	defer cancel()
	for _, r := range ending {
		select {
		case <-r.Exited():
		case <-ctx.Done():
		}
	}
}

// plainCommandRuns prepares for a command that Ansible's own plugin runs. It may install Python, or reboot.
func (l *login) plainCommandRuns(ctx context.Context) {
	l.endUnprivileged(ctx)
	l.suspect.Store(true)
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.refusals {
		if key.python != (resident.Python{}) {
			delete(l.refusals, key)
		}
	}
}

// forget ends what belongs to a run, and gives the next one's helper a new chance.
func (l *login) forget(run int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retireWhere(func(key residentKey, _ *slot) bool { return key.run == run })
	for key := range l.refusals {
		if key.run == run || key.run == 0 {
			delete(l.refusals, key)
		}
	}
	clear(l.answers)
}

// retire lets the work under way finish, and then closes the connection.
func (l *login) retire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.retired {
		return
	}
	l.retired = true
	l.retireWhere(func(residentKey, *slot) bool { return true })
	go func() {
		l.users.Wait()
		l.close()
	}()
}

func (l *login) isRetired() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.retired
}
