package host

import (
	"context"
	"time"

	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/remote"
)

// quickLogin is a time under which no part of a login is worth a second look.
const quickLogin setup.Millis = 200

// timeLogin splits the way to the module into its parts. If any looks slow beside
// setup's imports, it logs in once more and keeps the better time of each: the
// first login of a run competes with everyone else's.
func (s *session) timeLogin(ctx context.Context, p *setup.Profile) (*setup.Login, error) {
	first, err := s.link.timeCommands(ctx)
	if err != nil {
		return nil, err
	}
	longest := max(first.KeyExchange, first.Auth, first.Session, first.Shell, first.Become)
	slowPart := longest >= max(quickLogin, (p.Imports-p.Compile)/2)
	paidByEachCommand := !s.link.route.Multiplexed && first.PerConnection() >= quickLogin
	if !slowPart && !paidByEachCommand {
		return first, nil
	}
	l, err := s.host.connect(ctx, s.host.spec)
	if err != nil {
		return nil, err
	}
	defer l.close()
	again, err := l.timeCommands(ctx)
	if err != nil {
		return nil, err
	}
	return &setup.Login{
		Connect: min(first.Connect, again.Connect), KeyExchange: min(first.KeyExchange, again.KeyExchange),
		Auth:    min(first.Auth, again.Auth),
		Session: min(first.Session, again.Session), Shell: min(first.Shell, again.Shell), Become: min(first.Become, again.Become),
		RoundTrip: min(first.RoundTrip, again.RoundTrip),
	}, nil
}

// timeCommands adds the times of an empty command, without become and with it, to the handshake's.
func (l *link) timeCommands(ctx context.Context) (*setup.Login, error) {
	login := *l.login
	var err error
	if login.Shell, err = timeNothing(ctx, l.plain); err != nil || l.route.Become == "" {
		return &login, err
	}
	both, err := timeNothing(ctx, l.task)
	login.Become = max(both-login.Shell, 0).Round()
	return &login, err
}

func timeNothing(ctx context.Context, r remote.Runner) (setup.Millis, error) {
	began := time.Now()
	_, err := r.Run(ctx, remote.Script{Text: ":"})
	return setup.ToMillis(time.Since(began)), err
}
