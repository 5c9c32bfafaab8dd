package host

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/journal"
	"github.com/eetune/eetune/cmd/eetune/internal/tune"
	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

// A session is a [tune.Session]. One goroutine uses it.
type session struct {
	host  *Host
	spec  *ansible.Host
	vars  map[string]string // being proven
	link  *link
	facts facts.Facts
	book  *book

	login    *setup.Login
	admin    remote.Runner
	adminErr error
	taskWarm bool
}

func (s *session) Close()                   { s.link.close() }
func (s *session) Journal() journal.Journal { return s.book }

func (s *session) View() plugins.Subject {
	route := s.link.route
	if route.Connection == "ssh" && route.LoginUser == "" { // a play leaves it to ssh_config
		route.LoginUser = cmp.Or(s.facts.Invoker, s.facts.User)
	}
	return plugins.Subject{Name: s.host.Name(), Facts: s.facts, Route: route, Task: s.link.task}
}

func (s *session) Traits() tune.Traits {
	f, route := s.facts, s.View().Route
	subset := strings.Join(route.GatherSubset, ",")
	t := tune.Traits{
		Facts: f, Machine: f.Machine, CPUs: f.CPUs, Backends: s.spec.Backends, NoVars: s.host.jail != "",
		Fingerprint: digest(f.OS, f.Hostname, f.User, f.Limits, f.Interpreter, f.InterpreterStamp,
			route.Connection, route.LoginUser, route.Become, route.Jail, s.spec.ModuleNofile, strings.TrimPrefix(subset, "all")),
		Recovery: func(id string) string {
			command := "sh " + journal.ScriptPath(f.JournalDir(), id)
			if route.Jail != "" {
				return "jexec " + remote.Quote(route.Jail) + " " + command
			}
			return command
		},
	}
	if s.host.jail != "" {
		t.Notes = []string{"entered with jexec -U root, as Ansible's jail connection does with ansible_user=root"}
	}
	if len(s.spec.Subset) > 0 {
		t.Notes = append(t.Notes, "setup runs with the subset "+subset+", as it does through eetune's role and --prefetch; other plays gather more")
	}
	return t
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

func (s *session) Measure(ctx context.Context, way tune.Way) (tune.Sample, error) {
	if way.Measure == plugins.MeasureTask {
		return s.measureTask(ctx)
	}
	site, arguments := s.host.site, s.spec.Setup()
	if way.GatherSubset != nil {
		arguments.GatherSubset = way.GatherSubset
	}
	moduleNofile := s.spec.ModuleNofile
	if way.Nofile > 0 {
		moduleNofile = 0 // or the payload would set it again
	}
	payload, err := site.Ansible.Payload(ctx, site.Inventory, arguments, moduleNofile)
	if err != nil {
		return tune.Sample{}, err
	}
	replay := setup.Replay{Interpreter: s.facts.Interpreter, Payload: payload, Nofile: way.Nofile, Deadline: site.SetupTimeout, FactsOnly: way.FactsOnly}
	profile, gathered, err := replay.Run(ctx, s.link.task)
	if err != nil {
		return tune.Sample{}, err
	}
	if way.WithRoute && s.login == nil && s.link.login != nil {
		if s.login, err = s.timeLogin(ctx, profile); err != nil {
			return tune.Sample{}, err
		}
	}
	profile.Login = s.login
	return tune.Sample{Time: profile.Wall, CPU: profile.CPU, Profile: profile, Facts: gathered}, nil
}

// measureTask times a task in the middle of a play: the first run, which may have to log in, does not count.
func (s *session) measureTask(ctx context.Context) (tune.Sample, error) {
	site := s.host.site
	if site.Bridge != nil {
		return tune.Sample{}, errors.New("a whole task cannot be timed from inside a play; use `eetune apply`")
	}
	settings, err := site.readSettings()
	if err != nil {
		return tune.Sample{}, err
	}
	vars := settings.Vars(site.Ansible.Key(s.spec))
	maps.Copy(vars, s.vars)
	for {
		took, err := site.Ansible.TimeTask(ctx, s.spec, vars, site.Inventory.Password, site.Inventory.BecomePassword)
		if err != nil || s.taskWarm {
			return tune.Sample{Time: took}, err
		}
		s.taskWarm = true
	}
}
