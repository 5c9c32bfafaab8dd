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
	refused map[string]refusal
	dialer  *dialer
}

type refusal struct {
	why  plain
	task string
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
	return &logins{systemSSH: systemSSH, bySpec: map[string]*login{}, names: map[*login][]string{}, refused: map[string]refusal{}}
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
		if errors.Is(result.Err, errLogIn) && !req.CanLogIn { // that was the answer to another worker
			return nil, errLoginEnded
		} else if result.Err != nil {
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
	refused, hosts := ls.refused[key], len(ls.bySpec)
	ls.mu.Unlock()
	if refused.why != "" && (refused.task == "" || refused.task == req.Task) {
		return refused.why
	}
	l := newLogin(key)
	if err := json.Unmarshal(req.Login, &l.spec); err != nil {
		return plain("eetune cannot read the host's settings: " + err.Error())
	}
	if err := checkOpenFiles(hosts); err != nil {
		return err
	}
	d := ls.takeDialer()
	if err := ls.connect(d, l, req); err != nil {
		ls.releaseDialer(d, !errors.Is(err, errLogIn))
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

// connect uses the login that Ansible's ssh shares between its commands, if there is one. So ssh alone decides how to reach
// the host, and a command that falls back needs no second login. Where Ansible logs in for each command, eetune logs in itself.
func (ls *logins) connect(d *dialer, l *login, req *request) (err error) {
	ctx := context.Background() // the dialer has timeouts of its own
	connector := &route.Connector{Dialer: &d.Dialer, SystemSSH: ls.systemSSH}
	options, overSSH := connector.SSHOptions(&l.spec.Host)
	if overSSH {
		endpoint, err := d.Resolve(ctx, options)
		if err != nil {
			return ls.refuse(l, "", "ssh's settings cannot be read: "+err.Error())
		}
		switch conn := d.Join(ctx, options); {
		case conn != nil:
			l.route = &route.Route{Login: conn, User: endpoint.User, Endpoint: endpoint}
			l.master = &master{&d.Dialer, options, options.ControlPath != "" || req.HasLoggedIn}
			return nil
		case endpoint.Multiplexed && req.CanLogIn:
			return errLogIn
		case endpoint.Multiplexed && req.HasLoggedIn:
			return ls.refuse(l, "", "its ssh does not share a login between commands")
		case endpoint.Omitted != "":
			return ls.refuse(l, "", "the ssh option "+endpoint.Omitted+" is set")
		}
	}
	switch l.route, err = connector.Open(ctx, &l.spec.Host, ""); {
	case err == nil:
		return nil
	case errors.Is(err, remote.ErrPasswordRejected): // Ansible's own try would be a second failure on the account
		why := strings.TrimPrefix(err.Error(), remote.ErrUnreachable.Error()+": ")
		return errors.New("Failed to connect to the host via ssh: " + why) // playbooks look for Ansible's words
	case errors.Is(err, ssh.ErrUnknownHostKey):
		return ls.refuse(l, req.Task, "its host key is not known yet")
	case !overSSH, errors.As(err, new(*net.OpError)):
		return ls.refuse(l, req.Task, "eetune cannot log in: "+err.Error())
	// The dialer is shared, so the key may have been another host's.
	case d.wantedPassphrase.Load():
		return ls.refuse(l, "", "its key needs a passphrase; add the key to an agent")
	}
	return ls.refuse(l, "", "eetune cannot log in: "+err.Error()) // a server counts each refusal
}

// refuse leaves a host to Ansible's own plugin for one task or, if that is empty, for the rest of the run.
func (ls *logins) refuse(l *login, task, why string) plain {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.refused[l.spec.text] = refusal{plain(why), task}
	return plain(why)
}

// leaveToAnsible frees the sessions of a login whose server has too few.
func (ls *logins) leaveToAnsible(ctx context.Context, l *login) {
	_ = ls.refuse(l, "", string(errNoSession))
	l.await(ctx, l.retire())
}

func (ls *logins) takeDialer() *dialer {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.dialer == nil || time.Since(ls.dialer.made) > dialerServes {
		d := &dialer{made: time.Now()}
		d.LikeSSH = true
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
		return plain(fmt.Sprintf("the relay has %d of its %d open files in use for %d hosts; "+
			"raise the hard limit, as with ulimit -n, to hold more", inUse, limit.Cur, hosts))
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
