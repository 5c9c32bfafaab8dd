// Package connection finds and fixes an Ansible that sends several commands, or
// logs in several times, for each task. It also names an ssh master that has gone silent.
package connection

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/host/limitcap"
)

// Backend is the diagnoser and the planner.
var Backend plugins.Backend = backend{}

type backend struct{}

func (backend) Info() plugins.Info {
	return plugins.Info{Name: "connection", Summary: "turns on pipelining and ssh connection sharing, on the controller",
		Fixes: []string{"connection"}, Rank: 10}
}

const sharing = "-o ControlMaster=auto -o ControlPersist=60s"

func (backend) Diagnose(_ context.Context, s plugins.Subject) ([]plugins.Finding, error) {
	if s.Route.Connection != "ssh" || s.Profile.Login == nil {
		return nil, nil
	}
	return append(silentMaster(s.Route), extraCommands(s)...), nil
}

func silentMaster(route plugins.Route) []plugins.Finding {
	if route.SilentMaster == "" {
		return nil
	}
	return []plugins.Finding{{
		Cause: "silent-master", Summary: "Ansible's ssh master gets no answer from the host, so tasks will hang on it",
		Evidence: []string{"a new login works, and the master at " + route.SilentMaster + " could not open a session"},
		Advice:   fmt.Sprintf("Stop it with `ssh -O stop -S %s host`; `eetune run` does that by itself. ServerAliveInterval in ssh_args makes such a master end.", shellquote.Join(route.SilentMaster)),
	}}
}

func extraCommands(s plugins.Subject) []plugins.Finding {
	route, login := s.Route, s.Profile.Login
	f := plugins.Finding{Cause: "connection", Shared: true, Measure: plugins.MeasureTask}
	commands := route.CommandsPerTask()
	// Pipelining is off by default, and on a near host it saves too little to mention.
	floor := max(2.5*s.Preferences.MinGain, s.Profile.Imports/2)
	faults := pipeliningFaults(route)
	if len(faults) > 0 {
		f.Cost += setup.Millis(commands-1) * login.Shell
		f.Evidence = append(f.Evidence, fmt.Sprintf("a task sends %d commands instead of 1, and each takes about %s",
			commands, login.Shell))
	}
	if !route.Multiplexed {
		f.Cost, floor = f.Cost+setup.Millis(commands)*login.PerConnection(), s.Preferences.MinGain
		faults = append(faults, fault{"ssh_args has no ControlPersist",
			settingAdvice(route.SSHArgsSetBy, "add `"+sharing+"` to ssh_args", "add `"+sharing+"` to %s")})
		f.Evidence = append(f.Evidence, fmt.Sprintf("every command logs in anew, which takes about %s", login.PerConnection()))
	}
	if askedFor(route) && commands > 1 {
		floor = 0
	}
	if f.Cost = f.Cost.Round(); len(faults) == 0 || f.Cost < floor {
		return nil
	}
	var summaries, advice []string
	for _, fault := range faults {
		summaries, advice = append(summaries, fault.summary), append(advice,
			strings.ToUpper(fault.advice[:1])+fault.advice[1:]+".")
	}
	f.Summary = strings.Join(summaries, ", and ") + "; the cost is an estimate, and every task pays it"
	f.Advice = strings.Join(advice, " ")
	return []plugins.Finding{f}
}

// leaveAlone matches ssh arguments that turn sharing off on purpose, or that may hold a secret and so are not copied.
var leaveAlone = regexp.MustCompile(`(?i)Control(Master|Path|Persist)|ProxyCommand|SetEnv|\{[{%#]`)

func (backend) Plan(ctx context.Context, s plugins.Subject, _ plugins.Finding) ([]plugins.Candidate, error) {
	change := plugins.Change{Vars: map[string]string{}}
	var steps, obstacles []string
	switch {
	case s.Route.Become == "su":
		obstacles = append(obstacles, "Ansible never pipelines through su")
	case s.Route.PipeliningBlocker != "":
		obstacles = append(obstacles, blocker(s.Route).summary)
	case !s.Route.Pipelining:
		if why, err := whyPipeliningBreaks(ctx, s); err != nil {
			return nil, err
		} else if why != "" {
			obstacles = append(obstacles, why)
		} else {
			name := "ansible_pipelining"
			if isVariable(s.Route.PipeliningSetBy) {
				name = s.Route.PipeliningSetBy // it may be a name that wins over the usual one
			}
			change.Vars[name], steps = "true", append(steps, "turn on pipelining")
		}
	}
	if !s.Route.Multiplexed {
		if leaveAlone.MatchString(s.Route.SSHArgs) {
			obstacles = append(obstacles, "ssh_args has Control or proxy options of your own, and is left to you")
		} else {
			change.Vars["ansible_ssh_args"], steps = strings.TrimSpace(s.Route.SSHArgs+" "+sharing), append(steps,
				"share one ssh connection")
			change.Notes = []string{"this copies ssh_args for the host, " +
				"so later edits to them will not reach it until you undo; the advice below avoids that"}
		}
	}
	if change.Empty() {
		return nil, plugins.Decline("%s", strings.Join(obstacles, "; "))
	}
	change.Summary, change.Notes = strings.Join(steps, ", and "), append(append(change.Notes, obstacles...),
		"apply times it with real Ansible on up to three hosts")
	return []plugins.Candidate{{Change: change, Expect: []plugins.Expectation{limitcap.HardLimitStays}}}, nil
}
