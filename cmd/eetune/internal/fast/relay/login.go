package relay

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/route"
	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
	"github.com/eetune/eetune/remote/ssh"
)

// A login is one connection to a host, with its residents.
type login struct {
	spec  loginSpec
	route *route.Route
	// master is set if the connection is the one that Ansible's ssh shares.
	master *master
	// users counts the residents and their candidates, for which the connection stays open.
	users sync.WaitGroup
	close func()
	// catchingUp keeps a worker from going on while another has counted a change, and has yet to act on it.
	catchingUp sync.Mutex

	mu        sync.Mutex
	retired   bool
	residents map[residentKey]*slot
	// refusals has the reasons why residents did not start. A key without a Python stands for its become.
	refusals map[residentKey]plain
	// answers has the output of commands about the temporary folders, by the path that they are about.
	answers map[string]string

	// doubts counts the times that the host may have changed.
	doubts int
	// ran has the tasks that it has had a part in, and caughtUp counts the relay's changes that it has taken note of.
	ran      map[string]bool
	caughtUp int
	// jobs has the async jobs that have not been seen to end.
	jobs map[string]bool

	// Ansible's own connection would have a session for each of inUse, and would have been without one since lastUsed.
	inUse    int
	lastUsed time.Time
	lastRun  int
}

// A master is the ControlMaster of Ansible's ssh.
type master struct {
	dialer  *ssh.Dialer
	options ssh.Options
	// isAnsibles is false of one that the user has opened.
	isAnsibles bool
}

func newLogin(spec string) *login {
	return &login{
		spec: loginSpec{text: spec}, residents: map[residentKey]*slot{}, refusals: map[residentKey]plain{},
		answers: map[string]string{}, ran: map[string]bool{}, jobs: map[string]bool{},
	}
}

// errLoginEnded means that nothing was started, and that a new login may do.
var errLoginEnded = resident.NotStarted{Reason: "the login has ended", Stale: true}

func (l *login) timeout() time.Duration {
	return time.Duration(max(l.spec.SSH.Timeout, 1)) * time.Second
}

// runsBelowAnsible reports whether Ansible's own plugin runs a task as its own child, which Ctrl-C reaches.
func (l *login) runsBelowAnsible() bool {
	kind := l.spec.Kind()
	return kind == "local" || kind == "jail" || kind == "chroot"
}

// use counts a command of Ansible's as under way, until release.
func (l *login) use(req *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inUse, l.lastRun = l.inUse+1, req.Run
}

func (l *login) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inUse, l.lastUsed = l.inUse-1, time.Now()
}

func (l *login) answer(about string) (string, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	output, known := l.answers[about]
	return output, known
}

func (l *login) remember(about, output string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answers[about] = output
}

func (l *login) refuse(key residentKey, reason string) plain {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusals[key] = plain(strings.ToValidUTF8(reason, "?"))
	return l.refusals[key]
}

func (l *login) hasNoSession() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusals[residentKey{}] == errNoSession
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
	clear(l.ran)
	clear(l.jobs)
	l.doubts++
}

// retire lets the work under way finish, and then closes the connection. It returns what retireWhere does.
func (l *login) retire() (ending []<-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.retired {
		return nil
	}
	l.retired = true
	ending = l.retireWhere(func(residentKey, *slot) bool { return true })
	go func() {
		l.users.Wait()
		l.close()
	}()
	return ending
}

// end retires the login, and with it Ansible's master, which the residents' sessions have kept from ending by itself.
func (l *login) end(ctx context.Context) {
	if m := l.master; m != nil && m.isAnsibles && !l.isRetired() {
		_ = m.dialer.StopMaster(ctx, m.options) // it then ends in its own time
	}
	l.retire()
}

func (l *login) isRetired() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.retired
}
