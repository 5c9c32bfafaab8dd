package queueing

import (
	"fmt"
	"strconv"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// MoreForks is the planner.
var MoreForks = playbook.Planner(plugins.Info{
	Name: "more-forks", Summary: "raises a playbook's forks, as far as the controller's cores and memory allow", OptIn: true,
	AllHosts: true,
}, planForks)

// leastWorkerMemory is what a worker and its ssh take, however small the inventory is.
const leastWorkerMemory = 64 << 20

func planForks(p plugins.Project) (*plugins.PlaybookChange, error) {
	findings := forks(p.Summary)
	if len(findings) == 0 {
		return nil, nil
	}
	wanted := findings[0].Cure.Forks
	switch {
	case wanted == 0:
		return nil, plugins.Decline("%s", findings[0].Summary)
	case p.ForksTyped:
		return nil, plugins.Decline("--forks on the command line overrides ansible.cfg; leave it out, or raise it to %d", wanted)
	}
	// Python's reference counts make a worker copy most of the main process. Half of the memory is left for all else.
	if p.Memory > 0 {
		wanted = min(wanted, int(p.Memory/2/max(p.ProcessMemory, leastWorkerMemory)))
	}
	if wanted <= p.Controller.Forks {
		return nil, plugins.Decline("the controller has no memory for more than %d forks", p.Controller.Forks)
	}
	return &plugins.PlaybookChange{
		Summary:  fmt.Sprintf("work on %d hosts at once", wanted),
		Settings: []plugins.ConfigSetting{{Section: "defaults", Key: "forks", Value: strconv.Itoa(wanted)}},
		Cure:     play.WhatIf{Forks: wanted},
		Caution: fmt.Sprintf("A task then changes up to %d hosts at once, and not %d, unless serial or throttle holds it back.",
			wanted, p.Controller.Forks),
	}, nil
}
