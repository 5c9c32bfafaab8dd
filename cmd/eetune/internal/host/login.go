package host

import (
	"context"
	"time"

	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/remote"
)

// quickLogin is a time under which no part of a login is worth a second look.
const quickLogin setup.Millis = 200

// timeLogin splits the way to the module into its parts. If any looks slow, it
// logs in once more and keeps the better time of each: the first login of a run
// competes with everyone else's.
func (s *session) timeLogin(ctx context.Context) (*setup.Login, error) {
	first, err := s.link.timeParts(ctx, setup.ToMillis(s.firstCommand), true)
	if err != nil || max(first.PerConnection(), first.Shell, first.Become) < quickLogin {
		return first, err
	}
	l, err := s.host.connect(ctx, s.spec)
	if err != nil {
		return nil, err
	}
	defer l.close()
	opening, err := timeNothing(ctx, l.plain)
	if err != nil {
		return nil, err
	}
	again, err := l.timeParts(ctx, opening, false)
	if err != nil {
		return nil, err
	}
	return &setup.Login{
		Connect: min(first.Connect, again.Connect), KeyExchange: min(first.KeyExchange, again.KeyExchange), Auth: min(first.Auth, again.Auth),
		Session: min(first.Session, again.Session), Shell: min(first.Shell, again.Shell), Become: min(first.Become, again.Become),
	}, nil
}

// timeParts is given the time of the link's first command, which alone waits for PAM and the MOTD.
func (l *link) timeParts(ctx context.Context, opening setup.Millis, openedWithBecome bool) (*setup.Login, error) {
	login := *l.login
	var err error
	if login.Shell, err = timeNothing(ctx, l.plain); err != nil {
		return nil, err
	}
	if l.route.Become != "" {
		both, err := timeNothing(ctx, l.task)
		if err != nil {
			return nil, err
		}
		login.Become = max(both-login.Shell, 0).Round()
	}
	if openedWithBecome {
		opening -= login.Become
	}
	login.Session = max(opening-login.Shell, 0).Round()
	return &login, nil
}

func timeNothing(ctx context.Context, r remote.Runner) (setup.Millis, error) {
	began := time.Now()
	_, err := r.Run(ctx, remote.Script{Text: ":"})
	return setup.ToMillis(time.Since(began)), err
}
