package overhead

import (
	"regexp"
	"slices"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// The planners.
var (
	Pipelining = playbook.Planner(plugins.Info{Name: "pipelining",
		Summary: "turns pipelining on for a playbook, in ansible.cfg"}, planPipelining)
	Sharing = playbook.Planner(plugins.Info{Name: "connection-sharing",
		Summary: "has a playbook's tasks share one ssh login, in ansible.cfg"}, planSharing)
	FastConnection = playbook.Planner(plugins.Info{Name: "fast-connection",
		Summary: "runs a playbook over eetune's own connection, which keeps one Python on each host", OptIn: true}, planFast)
)

// overridden declines if no ssh host takes the setting from ansible.cfg.
func overridden(routes []plugins.Route, by func(plugins.Route) string) error {
	var name string
	for _, route := range routes {
		if route.Connection == "ssh" {
			if name = by(route); name == "" {
				return nil
			}
		}
	}
	if name == "" {
		return plugins.Decline("no host is reached by ssh")
	}
	return plugins.Decline("%s overrides ansible.cfg for every host; change it there", name)
}

func planPipelining(p plugins.Project) (*plugins.PlaybookChange, error) {
	findings := copiedModules(p.Summary, func(play.TaskSummary) bool { return true })
	if len(findings) == 0 {
		return nil, nil
	}
	if !slices.ContainsFunc(p.Routes, func(r plugins.Route) bool { return r.PipeliningBlocker == "" }) {
		return nil, plugins.Decline("Ansible would not pipeline even with the setting on; `eetune check` says what prevents it")
	}
	const requiretty = "sudo has requiretty there, and pipelining gives it no terminal; take that out of sudoers, " +
		"or turn pipelining on for the other hosts alone, with `eetune apply --backend connection`"
	return &plugins.PlaybookChange{
		Summary:  "run each module without first copying it to the host",
		Settings: []plugins.ConfigSetting{{Section: "ssh_connection", Key: "pipelining", Value: "true"}},
		Cure:     findings[0].Cure, EveryHost: true, EveryRoute: true,
		Failures: map[string]string{"must have a tty": requiretty},
	}, overridden(p.Routes, func(r plugins.Route) string { return r.PipeliningSetBy })
}

var ownControlOptions = regexp.MustCompile(`(?i)Control(Master|Path|Persist)`)

func planSharing(p plugins.Project) (*plugins.PlaybookChange, error) {
	findings := noSharing(p.Summary)
	if len(findings) == 0 {
		return nil, nil
	}
	if slices.ContainsFunc(p.Routes, func(r plugins.Route) bool {
		return r.SSHArgsSetBy == "" && ownControlOptions.MatchString(r.SSHArgs)
	}) {
		return nil, plugins.Decline("ssh_args has Control options of your own, and is left to you")
	}
	return &plugins.PlaybookChange{
		Summary: "log in to each host once, and share that connection",
		Settings: []plugins.ConfigSetting{{Section: "ssh_connection", Key: "ssh_args",
			Value: "-o ControlMaster=auto -o ControlPersist=60s", Add: true}},
		Cure: findings[0].Cure, EveryHost: true,
	}, overridden(p.Routes, func(r plugins.Route) string { return r.SSHArgsSetBy })
}

func planFast(p plugins.Project) (*plugins.PlaybookChange, error) {
	canBeFast := func(h play.HostSummary) bool { return h.Fast || !h.CannotBeFast }
	if len(p.Hosts) > 0 && !slices.ContainsFunc(p.Hosts, canBeFast) {
		return nil, plugins.Decline("it covers no host's connection under this Ansible; `eetune run --fast` says why")
	}
	return &plugins.PlaybookChange{
		Summary: "use eetune's connection where eetune is installed, and plain ssh elsewhere", AddsLoader: true, EveryHost: true,
		Cure:    playbook.Without(play.Removal{Kinds: play.ConnectionKinds(), Share: play.FastShare}).And(p.WithSpeedUps()),
		Caution: "sudo logs one command for many tasks, where it logged one for each. Modules still log to syslog.",
	}, nil
}
