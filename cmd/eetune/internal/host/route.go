package host

import (
	"context"
	"errors"

	"github.com/kballard/go-shellquote"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/route"
	"github.com/eetune/eetune/cmd/eetune/internal/host/bridge"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/ssh"
)

// A link is one connection to a host, with a runner for each identity.
type link struct {
	route plugins.Route
	task  remote.Runner // as a task runs
	plain remote.Runner // the same, without become
	root  remote.Runner // the way to root, should task not be it
	// login has the handshake's times. It is nil where the route cannot be timed.
	login *setup.Login
	// overOpenMaster says that no new login works, and that the link uses the user's ControlMaster.
	overOpenMaster bool
	close          func()
}

const notPOSIX = "eetune tunes hosts with a POSIX shell, not Windows or network devices"

// connect enters a host as its connection plugin does.
func (h *Host) connect(ctx context.Context, spec *inventory.Host) (*link, error) {
	l := &link{route: plugins.Route{
		Connection: spec.Kind(), LoginUser: value(spec.User), Pipelining: spec.Pipelining,
		PipeliningSetBy: spec.SSH.PipeliningSetBy, PipeliningBlocker: spec.SSH.PipeliningBlocker, RemoteTmp: spec.SSH.RemoteTmp,
		SSHArgs: spec.SSH.Args, SSHArgsSetBy: spec.SSH.ArgsSetBy, GatherSubset: spec.Setup().GatherSubset,
	}}
	if route.KindOf(spec).NoShell {
		return nil, tune.Skip(notPOSIX)
	}
	if h.site.Bridge != nil {
		return h.site.borrow(ctx, l, spec)
	}

	connector := h.site.connector()
	err := route.CheckBecome(spec.Escalation)
	var r *route.Route
	if err == nil {
		r, err = connector.Open(ctx, spec, h.jail)
	}
	if missing, ok := errors.AsType[route.Unsupported](err); ok {
		return nil, tune.Skip(missing + "; the module eetune.host.tune reaches this host from a play")
	} else if err != nil {
		return nil, err
	}

	if took, ms := r.Timing, setup.ToMillis; r.Sharing == ssh.OwnLogin {
		l.login = &setup.Login{
			Connect: ms(took.Connect), KeyExchange: ms(took.KeyExchange), Auth: ms(took.Auth),
			Session: ms(took.Session), RoundTrip: ms(took.RoundTrip),
		}
	}
	l.overOpenMaster = r.Sharing == ssh.OpenMaster
	l.route.LoginUser, l.route.Multiplexed, l.route.Jail, l.route.Relogin = r.User, r.Endpoint.Multiplexed, r.Jail, r.Relogin
	if h.jail != "" {
		l.route.Connection = "jail"
	}
	l.plain, l.root, l.close = remote.Shell(r.Login), remote.Shell(r.Root), r.Close
	l.task = l.plain
	if spec.Escalation.Runs && !r.BecomeIsUsed {
		l.route.Become, l.route.BecomeArgs = spec.Escalation.Method, becomeArgs(spec.Escalation)
		l.task = remote.Shell(connector.Become(spec.Escalation, value(spec.BecomeUser)).Wrap(r.Login))
	}
	return l, nil
}

func becomeArgs(e inventory.Escalation) []string {
	args, _ := shellquote.Split(e.Exe + " " + e.Flags) // become itself reports a mistake in them
	return args
}

// borrow links to the host through a play's connection. There is only one, so
// a new link replaces the login under all earlier ones.
func (s *Site) borrow(ctx context.Context, l *link, spec *inventory.Host) (*link, error) {
	l.close = func() {}
	l.task, l.plain, l.root = s.Bridge.As(bridge.AsTask), s.Bridge.As(bridge.AsLogin), s.Bridge.As(bridge.AsRoot)
	if spec.Escalation.Runs {
		l.route.Become, l.route.BecomeArgs = spec.Escalation.Method, becomeArgs(spec.Escalation)
	}
	switch kind := route.KindOf(spec); {
	case kind.Jail && kind.OverSSH():
		l.route.Jail, l.route.LoginUser, l.route.Become = spec.Name, "", ""
	case kind.Jail:
		l.route.Jail, l.route.Relogin = value(spec.Address), spec.User != nil
	case kind.OverSSH():
		l.route.Relogin = true
	}
	return l, s.Bridge.Reconnect(ctx)
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
