package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/route"
	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/ssh"
)

// logins holds one login for each way of reaching a host. It is safe for concurrent use.
type logins struct {
	systemSSH bool
	opening   singleflight.Group
	// all counts the logins that have yet to close.
	all sync.WaitGroup

	mu     sync.Mutex
	bySpec map[string]*login
	names  map[*login][]string
	// refused has the hosts that are left to Ansible's own plugin.
	refused map[string]plain
	dialer  *dialer
}

// A dialer remembers ssh_config, keys and known hosts, which a playbook may change. So one serves
// only the logins that begin at about the same time, and those share their way through a bastion.
type dialer struct {
	ssh.Dialer
	made  time.Time
	users int
	// wantedPassphrase says that ssh, on a terminal, would have asked for one.
	wantedPassphrase atomic.Bool
}

const dialerServes = 2 * time.Second

func newLogins(systemSSH bool) *logins {
	return &logins{systemSSH: systemSSH, bySpec: map[string]*login{}, names: map[*login][]string{}, refused: map[string]plain{}}
}

// existing returns nil if there is no login yet.
func (ls *logins) existing(req *request) *login {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.bySpec[string(req.Login)]
	if l == nil || l.isRetired() {
		return nil
	}
	if !slices.Contains(ls.names[l], req.Name) {
		ls.names[l] = append(ls.names[l], req.Name)
	}
	return l
}

func (ls *logins) get(ctx context.Context, req *request) (*login, error) {
	if l := ls.existing(req); l != nil {
		return l, nil
	}
	opened := ls.opening.DoChan(string(req.Login), func() (any, error) {
		if ls.existing(req) != nil {
			return nil, nil
		}
		return nil, ls.open(req)
	})
	select {
	case result := <-opened:
		if result.Err != nil {
			return nil, result.Err
		}
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if l := ls.existing(req); l != nil {
		return l, nil
	}
	return nil, errLoginEnded
}

func (ls *logins) open(req *request) error {
	key := string(req.Login)
	ls.mu.Lock()
	why, hosts := ls.refused[key], len(ls.bySpec)
	ls.mu.Unlock()
	if why != "" {
		return why
	}
	l := &login{spec: loginSpec{text: key}, residents: map[residentKey]*slot{}, refusals: map[residentKey]plain{}, answers: map[string]string{}}
	if err := json.Unmarshal(req.Login, &l.spec); err != nil {
		return plain("eetune cannot read the host's settings: " + err.Error())
	}
	if err := checkOpenFiles(hosts); err != nil {
		return err
	}
	d, err := ls.takeDialer(), error(nil)
	if l.route, err = ls.connect(d, &l.spec); err != nil {
		ls.releaseDialer(d, true)
		return err
	}
	ls.all.Add(1)
	l.close = func() {
		defer ls.all.Done()
		l.route.Close()
		ls.releaseDialer(d, false)
		ls.mu.Lock()
		defer ls.mu.Unlock()
		if delete(ls.names, l); ls.bySpec[key] == l {
			delete(ls.bySpec, key)
		}
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.bySpec[key], ls.names[l] = l, []string{req.Name}
	return nil
}

// connect logs in. A failure is final, and not left to Ansible to repeat, since a server counts
// the refusals and a dead host would take twice the time. The exceptions are those that ssh might get past.
func (ls *logins) connect(d *dialer, spec *loginSpec) (*route.Route, error) {
	ctx := context.Background() // the dialer has timeouts of its own
	connector := &route.Connector{Dialer: &d.Dialer, SystemSSH: ls.systemSSH}
	options, overSSH := connector.SSHOptions(&spec.Host)
	if overSSH {
		endpoint, err := d.Resolve(ctx, options)
		switch {
		case err != nil:
			return nil, plain("ssh's settings cannot be read: " + err.Error())
		case endpoint.Omitted != "":
			return nil, ls.refuse(spec, plain("the ssh option "+endpoint.Omitted+" is set"))
		}
	}
	r, err := connector.Open(ctx, &spec.Host, "")
	switch {
	case err == nil:
		return r, nil
	case errors.Is(err, ssh.ErrUnknownHostKey):
		return nil, plain("its host key is not known yet")
	// The dialer is shared, so the key may have been another host's.
	case d.wantedPassphrase.Load() && !errors.Is(err, remote.ErrPasswordRejected) && !errors.As(err, new(*net.OpError)):
		return nil, ls.refuse(spec, "its key needs a passphrase; add the key to an agent")
	case !overSSH, spec.Retries > 0 && !errors.Is(err, remote.ErrPasswordRejected):
		return nil, plain("eetune cannot log in: " + err.Error())
	}
	return nil, errors.New("Failed to connect to the host via ssh: " + strings.TrimPrefix(err.Error(), remote.ErrUnreachable.Error()+": ")) // playbooks look for Ansible's words
}

func (ls *logins) refuse(spec *loginSpec, why plain) plain {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.refused[spec.text] = why
	return why
}

func (ls *logins) takeDialer() *dialer {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.dialer == nil || time.Since(ls.dialer.made) > dialerServes {
		d := &dialer{made: time.Now()}
		d.Passphrase = func(string) ([]byte, error) {
			d.wantedPassphrase.Store(true)
			return nil, errors.New("there is no terminal to ask on")
		}
		ls.dialer = d
	}
	ls.dialer.users++
	return ls.dialer
}

func (ls *logins) releaseDialer(d *dialer, hasFailed bool) {
	ls.mu.Lock()
	d.users--
	unused := d.users == 0
	if ls.dialer == d && (unused || hasFailed) {
		ls.dialer = nil
	}
	ls.mu.Unlock()
	if unused {
		d.Close()
	}
}

// spareFiles are left for the workers' sockets, and for the sessions of the logins that there are.
const spareFiles = 200

// checkOpenFiles refuses a further login where the relay is near its limit on open files.
func checkOpenFiles(hosts int) error {
	var limit syscall.Rlimit
	file, err := os.Open(os.DevNull) // a new file gets the lowest number that is free
	if err == nil {
		defer file.Close()
		err = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	}
	if err != nil {
		return plain("the relay cannot open a file: " + err.Error())
	}
	if inUse := uint64(file.Fd()); inUse+spareFiles > uint64(limit.Cur) { //nolint:unconvert // FreeBSD's is signed
		return plain(fmt.Sprintf("the relay has %d of its %d open files in use for %d hosts; raise the hard limit, as with ulimit -n, to hold more", inUse, limit.Cur, hosts))
	}
	return nil
}

// reset ends every login of a host, under whatever user.
func (ls *logins) reset(req *request) {
	var spec loginSpec
	_ = json.Unmarshal(req.Login, &spec) // the name still finds them
	ls.each(func(l *login, names []string) {
		if slices.Contains(names, req.Name) || place(&l.spec) == place(&spec) {
			l.retire()
		}
	})
}

func place(spec *loginSpec) string {
	text, _ := json.Marshal([]any{spec.Connection, spec.Address, spec.Port})
	return string(text)
}

// forget ends what belongs to a run.
func (ls *logins) forget(run int) {
	ls.each(func(l *login, _ []string) { l.forget(run) })
	ls.mu.Lock()
	defer ls.mu.Unlock()
	clear(ls.refused)
}

func (ls *logins) each(f func(l *login, names []string)) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for l, names := range ls.names {
		f(l, names)
	}
}
