// Package connection finds and cures an Ansible that sends several commands, or
// logs in several times, for each task.
package connection

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

// Backend is the diagnoser and the planner.
var Backend plugins.Backend = backend{}

type backend struct{}

func (backend) Info() plugins.Info {
	return plugins.Info{Name: "connection", Summary: "turns on pipelining and ssh connection sharing, on the controller", Fixes: []string{"connection"}, Rank: 10}
}

const sharing = "-o ControlMaster=auto -o ControlPersist=60s"

func (backend) Diagnose(_ context.Context, s plugins.Subject) ([]plugins.Finding, error) {
	route, login := s.Route, s.Profile.Login
	if route.Connection != "ssh" || login == nil {
		return nil, nil
	}
	f := plugins.Finding{Cause: "connection", Shared: true, Measure: plugins.MeasureTask}
	var faults, advice []string
	commands := route.CommandsPerTask()
	// Pipelining is off by default, and on a near host it saves too little to mention.
	floor := max(2.5*s.Wishes.MinGain, s.Profile.Imports/2)
	if !route.Pipelining && route.Become != "su" { // Ansible never pipelines through su
		f.Cost += setup.Millis(commands-1) * login.Shell
		faults, advice = append(faults, "pipelining is off"), append(advice, "set pipelining = true")
		f.Evidence = append(f.Evidence, fmt.Sprintf("a task sends %d commands instead of 1, and each takes about %s", commands, login.Shell))
	}
	if !route.Multiplexed {
		f.Cost, floor = f.Cost+setup.Millis(commands)*login.PerConnection(), s.Wishes.MinGain
		faults, advice = append(faults, "ssh_args has no ControlPersist"), append(advice, "add `"+sharing+"` to ssh_args")
		f.Evidence = append(f.Evidence, fmt.Sprintf("every command logs in anew, which takes about %s", login.PerConnection()))
	}
	if f.Cost = f.Cost.Round(); len(faults) == 0 || f.Cost < floor {
		return nil, nil
	}
	f.Summary = strings.Join(faults, ", and ") + "; the cost is an estimate, and every task pays it"
	f.Advice = "For all hosts at once, under [ssh_connection] in ansible.cfg, " + strings.Join(advice, ", and ") + "."
	return []plugins.Finding{f}, nil
}

// leaveAlone matches ssh arguments that turn sharing off on purpose, or that may hold a secret and so are not copied.
var leaveAlone = regexp.MustCompile(`(?i)Control(Master|Path|Persist)|ProxyCommand|SetEnv|\{[{%#]`)

// needsTerminal succeeds if become was given a terminal, or sudo would want one.
const needsTerminal = `(: </dev/tty) 2>/dev/null || LC_ALL=C sudo -n -l 2>&1 </dev/null | grep -q 'must have a tty'`

func (backend) Plan(ctx context.Context, s plugins.Subject, _ plugins.Finding) ([]plugins.Candidate, error) {
	change := plugins.Change{Vars: map[string]string{}}
	var steps, obstacles []string
	if !s.Route.Pipelining && s.Route.Become != "su" {
		terminal, err := s.Task.Run(ctx, remote.Script{Text: needsTerminal})
		if err != nil {
			return nil, err
		}
		if terminal.Status == 0 {
			obstacles = append(obstacles, "pipelining would break become, which needs a terminal here (requiretty)")
		} else {
			change.Vars["ansible_pipelining"], steps = "true", append(steps, "turn on pipelining")
		}
	}
	if !s.Route.Multiplexed {
		if leaveAlone.MatchString(s.Route.SSHArgs) {
			obstacles = append(obstacles, "ssh_args has Control or proxy options of your own, and is left to you")
		} else {
			change.Vars["ansible_ssh_args"], steps = strings.TrimSpace(s.Route.SSHArgs+" "+sharing), append(steps, "share one ssh connection")
			change.Notes = []string{"this copies ssh_args for the host, so later edits to them will not reach it until you undo; the advice below avoids that"}
		}
	}
	if change.Empty() {
		return nil, plugins.Decline("%s", strings.Join(obstacles, "; "))
	}
	change.Summary, change.Notes = strings.Join(steps, ", and "), append(append(change.Notes, obstacles...), "apply times it with real Ansible on up to three hosts")
	return []plugins.Candidate{{Change: change}}, nil
}
