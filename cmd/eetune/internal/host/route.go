package host

import (
	"cmp"
	"context"
	"fmt"
	"os/user"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bridge"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/tune"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

// A link is one connection to a host, with a runner for each identity.
type link struct {
	route plugins.Route
	task  remote.Runner // as a task runs
	plain remote.Runner // the same, without become
	root  remote.Runner // the way to root, should task not be it
	// login has the handshake's times. It is nil where the route cannot be timed.
	login *setup.Login
	close func()
}

const notPOSIX = "eetune tunes hosts with a POSIX shell, not Windows or network devices"

// connect enters a host as its connection plugin does.
func (h *Host) connect(ctx context.Context, spec *inventory.Host) (*link, error) {
	kind := spec.Kind()
	l := &link{login: new(setup.Login), route: plugins.Route{
		Connection: kind, LoginUser: value(spec.User), Pipelining: spec.Pipelining,
		PipeliningSetBy: spec.SSH.PipeliningSetBy, PipeliningBlocker: spec.SSH.PipeliningBlocker,
		SSHArgs: spec.SSH.Args, SSHArgsSetBy: spec.SSH.ArgsSetBy, GatherSubset: spec.Setup().GatherSubset,
	}}
	switch kind {
	case "winrm", "psrp", "network_cli", "netconf", "httpapi", "libssh", "grpc":
		return nil, tune.Skip(notPOSIX)
	}
	if h.site.Bridge != nil {
		return h.site.borrow(ctx, l, spec)
	}

	if err := checkBecome(spec.Escalation); err != nil {
		return nil, err
	}

	outer := remote.Local()
	if options, overSSH := h.site.sshOptions(spec); overSSH {
		endpoint, err := h.site.Dialer.Resolve(ctx, options)
		if err != nil {
			return nil, err
		}
		conn, err := h.site.Dialer.Dial(ctx, options)
		if err != nil {
			return nil, err
		}
		outer, l.route.LoginUser, l.route.Multiplexed = conn, endpoint.User, endpoint.Multiplexed
		took, ms := conn.Timing, setup.ToMillis
		l.login = &setup.Login{Connect: ms(took.Connect), KeyExchange: ms(took.KeyExchange), Auth: ms(took.Auth), Session: ms(took.Session), RoundTrip: ms(took.RoundTrip)}
	} else if me, err := user.Current(); err == nil && kind == "local" {
		l.route.LoginUser = me.Username
	}
	l.close = func() { outer.Close() }

	become := remote.Become{
		Method: spec.Escalation.Method, Exe: spec.Escalation.Exe, Flags: spec.Escalation.Flags, Prompt: spec.Escalation.Prompt, Dir: spec.Escalation.Dir,
		Password: h.site.password(spec.Escalation.Password, h.site.Inventory.BecomePassword),
	}
	becomes := spec.Escalation.Runs
	asRoot := func(t remote.Transport) remote.Transport {
		if l.route.LoginUser == "root" {
			return t
		}
		return become.Wrap(t)
	}
	enterJail := func(host remote.Transport, jail remote.Jail) (inner, root remote.Transport) {
		l.route.Jail, l.route.LoginUser, l.route.Relogin = jail.Name, jail.User, jail.User != ""
		// Root goes by plain jexec, which works however broken the jail's login.conf is.
		inner, jail.User = jail.Wrap(host), ""
		return inner, jail.Wrap(host)
	}

	var inner, root remote.Transport
	switch address := value(spec.Address); {
	case h.jail != "":
		l.route.Connection, becomes = "jail", false
		inner, root = enterJail(asRoot(outer), remote.Jail{Name: h.jail, User: "root"})
	case kind == "ssh", kind == "local":
		inner, root, l.route.Relogin = outer, asRoot(outer), kind == "ssh"
	case kind == "jail", kind == "iocage":
		inner, root = enterJail(outer, remote.Jail{Name: address, User: cmp.Or(spec.Inner.User, value(spec.User)), Iocage: kind == "iocage"})
	case kind == "sshjail":
		name, _, _ := strings.Cut(address, "@")
		host := outer
		if becomes { // on the jail's host
			host, becomes = become.Wrap(outer), false
		}
		inner, root = enterJail(host, remote.Jail{Name: name, ByHostname: true})
	case kind == "jailexec":
		host := outer
		if method := cmp.Or(spec.Inner.Escalation, "doas"); method != "none" {
			host = remote.Become{Method: method}.Wrap(outer)
		}
		jail := remote.Jail{Name: cmp.Or(spec.Inner.Name, spec.Name)}
		if spec.Inner.User != "root" {
			jail.User = spec.Inner.User
		}
		inner, root = enterJail(host, jail)
	case kind == "docker", kind == "podman":
		container := remote.Container{
			Engine: kind, Exe: spec.Inner.Exe, ExtraArgs: spec.Inner.ExtraArgs,
			Name: cmp.Or(spec.Inner.Name, address), User: cmp.Or(spec.Inner.User, value(spec.User)),
		}
		inner, container.User = container.Wrap(outer), "0"
		root = container.Wrap(outer)
	case kind == "chroot":
		inner = remote.Chroot{Exe: spec.Inner.Exe, Dir: address}.Wrap(outer)
		root = inner
	default:
		return nil, tune.Skip(fmt.Sprintf("eetune has no %s connection; the module eetune.host.tune reaches this host from a play", spec.Connection))
	}

	l.plain, l.root = remote.Shell(inner), remote.Shell(root)
	l.task = l.plain
	if becomes {
		become.User, l.route.Become, l.route.BecomeArgs = value(spec.BecomeUser), become.Method, becomeArgs(spec.Escalation)
		l.task = remote.Shell(become.Wrap(inner))
	}
	return l, nil
}

// checkBecome skips a host on which eetune cannot change user as a task would.
func checkBecome(e inventory.Escalation) error {
	const useModule = "; the module eetune.host.tune reaches this host from a play"
	switch {
	case !e.Runs:
	case e.Method != "sudo" && e.Method != "doas" && e.Method != "su":
		return tune.Skip("eetune has no become method " + e.Method + useModule)
	case e.UnknownOption != "":
		return tune.Skip(fmt.Sprintf("eetune does not know the option %s of %s", e.UnknownOption, e.Method) + useModule)
	}
	return nil
}

func becomeArgs(e inventory.Escalation) []string {
	args, _ := shellquote.Split(e.Exe + " " + e.Flags) // become itself reports a mistake in them
	return args
}

// borrow links to the host through a play's connection. There is only one, so
// a new link replaces the login under all earlier ones.
func (s *Site) borrow(ctx context.Context, l *link, spec *inventory.Host) (*link, error) {
	l.login, l.close = nil, func() {}
	l.task, l.plain, l.root = s.Bridge.As(bridge.AsTask), s.Bridge.As(bridge.AsLogin), s.Bridge.As(bridge.AsRoot)
	if spec.Escalation.Runs {
		l.route.Become, l.route.BecomeArgs = spec.Escalation.Method, becomeArgs(spec.Escalation)
	}
	switch spec.Kind() {
	case "ssh":
		l.route.Relogin = true
	case "jail", "iocage":
		l.route.Jail, l.route.Relogin = value(spec.Address), spec.User != nil
	case "sshjail", "jailexec":
		l.route.Jail, l.route.LoginUser, l.route.Become = spec.Name, "", ""
	}
	return l, s.Bridge.Reconnect(ctx)
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
