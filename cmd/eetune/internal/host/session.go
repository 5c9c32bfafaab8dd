package host

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

// A session is a [tune.Session]. One goroutine uses it.
type session struct {
	host    *Host
	link    *link
	facts   facts.Facts
	journal *hostJournal

	login    *setup.Login
	admin    remote.Runner
	adminErr error
	taskWarm bool
}

func (s *session) Close()                   { s.link.close() }
func (s *session) Journal() journal.Journal { return s.journal }

func (s *session) View() plugins.Subject {
	route := s.link.route
	if route.Connection == "ssh" && route.LoginUser == "" { // a play leaves it to ssh_config
		route.LoginUser = cmp.Or(s.facts.Invoker, s.facts.User)
	}
	return plugins.Subject{Name: s.host.Name(), Facts: s.facts, Route: route, Task: s.link.task}
}

func (s *session) Info() tune.Info {
	f, route, spec := s.facts, s.View().Route, s.host.spec
	info := tune.Info{
		Facts: f, Machine: f.Machine, CPUs: f.CPUs, AllowedBackends: spec.Backends,
		// Saved plans hold this, so its parts and their order must not change.
		Fingerprint: digest(append([]any{f.OS, f.Hostname, f.User, f.Limits, f.Interpreter, f.InterpreterStamp,
			route.Connection, route.LoginUser, route.Become, route.Jail}, spec.ModuleSettings()...)...),
	}
	if s.host.jail != "" {
		info.Notes = []string{"entered with jexec -U root, as Ansible's jail connection does with ansible_user=root"}
	}
	if s.link.overOpenMaster && route.Jail == "" { // into a jail, each jexec is a new login
		info.Unprovable = "only your open ControlMaster reaches the host, so no new login could prove a change on it"
		info.Notes = append(info.Notes, "reached through your open ControlMaster, as a new login fails")
	}
	return info
}

func digest(parts ...any) string {
	data, _ := json.Marshal(parts) // plain data
	return fmt.Sprintf("%.12x", sha256.Sum256(data))
}

// Admin asks for root only when there is use for it, as a refused sudo may raise an alarm.
func (s *session) Admin(ctx context.Context) (remote.Runner, error) {
	switch {
	case s.admin != nil || s.adminErr != nil:
	case s.facts.UID == 0 && (s.link.route.Jail == "" || s.host.site.Bridge != nil): // else plain jexec is the safer way
		s.admin = s.link.task
	default:
		uid, err := remote.Output(ctx, s.link.root, remote.Script{Text: "id -u"})
		if err == nil && strings.TrimSpace(string(uid)) != "0" {
			err = errors.New("the route does not lead to root; log in as root, or allow become")
		}
		if s.adminErr = err; err == nil {
			s.admin = s.link.root
		}
	}
	return s.admin, s.adminErr
}

func (s *session) Measure(ctx context.Context, m tune.Measurement) (tune.Sample, error) {
	if m.Measure == plugins.MeasureTask {
		return s.measureTask(ctx)
	}
	site := s.host.site
	replay, err := site.Payloads.Replay(ctx, s.host.spec, m.Trial)
	if err != nil {
		return tune.Sample{}, err
	}
	replay.Interpreter, replay.Deadline, replay.FactsOnly = s.facts.Interpreter, site.SetupTimeout, m.FactsOnly
	profile, gathered, err := replay.Run(ctx, s.link.task)
	if err != nil {
		return tune.Sample{}, err
	}
	if m.WithLogin && s.login == nil && s.link.login != nil {
		s.link.route.SilentMaster = site.silentMaster(ctx, s.host.spec)
		if s.login, err = s.timeLogin(ctx, profile); err != nil {
			return tune.Sample{}, err
		}
	}
	profile.Login = s.login
	return tune.Sample{Time: profile.Wall, CPU: profile.CPU, Profile: profile, Facts: gathered}, nil
}

// measureTask times a task as in the middle of a play: the first run, which may have to log in, does not count.
func (s *session) measureTask(ctx context.Context) (tune.Sample, error) {
	h := s.host
	if h.site.Bridge != nil {
		return tune.Sample{}, errors.New("a whole task cannot be timed from inside a play; use `eetune apply`")
	}
	for {
		times, failures := h.site.run(ctx, []*inventory.Host{h.spec}, h.vars, "--module-name=ansible.builtin.setup",
			h.spec.Setup().Flag())
		if failures[0] != nil || s.taskWarm {
			return tune.Sample{Time: times[0]}, failures[0]
		}
		s.taskWarm = true
	}
}
