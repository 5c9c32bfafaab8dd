package play

import (
	"fmt"
	"slices"
)

// FastShare is the part of the connection's time that the fast connection spares. One round trip and a fork are left.
const FastShare = 0.9

// WithFast is how the run would differ under --fast, with no edit. It is empty for a run that had that.
func (s Summary) WithFast() WhatIf {
	var hosts []string
	for _, h := range s.Hosts {
		if !h.Fast && !h.CannotBeFast {
			hosts = append(hosts, h.Name)
		}
	}
	if s.Controller.Fast || len(hosts) == 0 {
		return s.WithSpeedUps()
	} else if len(hosts) == len(s.Hosts) {
		hosts = nil
	}
	return s.WithSpeedUps().And(WhatIf{Without: []Removal{{Hosts: hosts, Kinds: ConnectionKinds(), Share: FastShare}}})
}

// needNoWorker are the actions that the speed-up forks runs in the main process.
var needNoWorker = []string{"assert", "debug", "fail", "include_role", "include_tasks", "set_fact"}

// WithSpeedUps is what the speed-ups on the controller would change. The shares are those of
// two public projects, recorded with and without them.
func (s Summary) WithSpeedUps() WhatIf {
	if s.Controller.Fast {
		return WhatIf{}
	}
	all := []Removal{
		{Kinds: []Kind{Plugins, Compile}, Share: 0.8},
		{Kinds: []Kind{Build, Facts}, Share: 0.9},
		{Kinds: []Kind{FactCache}, Share: 0.9 * s.decodingShare()},
		{Kinds: []Kind{Action}, Share: 0.3},
	}
	if s.Controller.tagsVariables() {
		all = append(all, Removal{Kinds: []Kind{Variables}, Share: 0.5})
	}
	// After a fork, all work is slower in both processes, by the pages of memory that they have to copy.
	withoutWorker := func(r Removal) []Removal {
		fork, rest := r, r
		fork.Kinds, fork.Share, fork.NoWorker = []Kind{Fork}, 1, true
		rest.Kinds, rest.Share = []Kind{OnController, Variables, Template, Compile, Keywords, Plugins, Callback, Action}, 0.5
		return []Removal{fork, rest}
	}
	var pure, skipped []int
	for i, t := range s.Tasks {
		switch {
		case t.Parts.Time(Lookup, Vault) > t.Parts.Time(Template, Compile): // a worker has to do that
		case slices.Contains(needNoWorker, t.Action):
			pure = append(pure, i)
		case t.Skipped > 0:
			skipped = append(skipped, i)
		}
	}
	if len(pure) > 0 {
		all = append(all, withoutWorker(Removal{Tasks: pure})...)
	}
	if len(skipped) > 0 {
		all = append(all, withoutWorker(Removal{Tasks: skipped, Status: Skipped})...)
	}
	return WhatIf{Without: all}
}

// decodingShare is Ansible's own share of the fact cache's time. The rest is the cache plugin's, which no speed-up spares.
func (s Summary) decodingShare() float64 {
	var own, all Millis
	for _, t := range s.Tasks {
		for _, part := range t.Parts {
			if part.Kind != FactCache {
				continue
			}
			if all += part.Time; part.Name == "" {
				own += part.Time
			}
		}
	}
	return float64(own / max(all, 1))
}

// tagsVariables is true since core 2.19, which copies each variable for each task in order to tag it.
func (c Controller) tagsVariables() bool {
	var major, minor int
	_, _ = fmt.Sscanf(c.Ansible, "%d.%d", &major, &minor) // a version that cannot be read counts as an old one
	return major > 2 || minor >= 19
}

// WasFast reports whether the fast connection was on. Version 1.1 said so only of the runs that used it.
func (r *Recording) WasFast() bool {
	return r.Controller.Fast || slices.ContainsFunc(r.Tasks, func(t Task) bool {
		return slices.ContainsFunc(t.Hosts, func(run Run) bool { return run.Fast })
	})
}
