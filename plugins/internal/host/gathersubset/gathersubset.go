// Package gathersubset leaves slow collectors out of fact gathering. It never
// unmounts or disables anything on a host.
package gathersubset

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/host/limitcap"
)

// Backend is the planner.
var Backend plugins.Backend = backend{}

type backend struct{}

func (backend) Info() plugins.Info {
	return plugins.Info{
		Name: "gather-subset", Summary: "leaves the slow collectors, and their facts, out of fact gathering",
		Fixes: []string{"dead-mount", "many-mounts", "slow-command", "many-interfaces", "external-facts", "local-facts"},
		Rank:  90, OptIn: true,
	}
}

// neededBy lists, for a collector, those that make Ansible run it although it is excluded.
var neededBy = map[string][]string{
	"distribution": {"network", "pkg_mgr", "service_mgr"},
	"platform":     {"hardware", "network", "service_mgr"},
}

// Plan gives every finding the same change, as a host has only one subset. A
// collector is the narrowest part that Ansible can leave out: "!mounts" skips nothing.
func (backend) Plan(_ context.Context, s plugins.Subject, f plugins.Finding) ([]plugins.Candidate, error) {
	var slow, exclusions, notes []string
	for _, each := range append(s.Findings, f) {
		slow = append(slow, strings.Split(each.Data["collectors"], ",")...)
	}
	slices.Sort(slow)
	for _, collector := range slices.Compact(slow) {
		others := neededBy[collector]
		if len(others) > 0 {
			notes = append(notes, fmt.Sprintf("warning: %s need %s, and so must go too; repairing the cause keeps their facts",
				english.OxfordWordSeries(others, "and"), collector))
		}
		for _, name := range append([]string{collector}, others...) {
			if name != "" && !slices.Contains(s.Route.GatherSubset, "!"+name) {
				exclusions = append(exclusions, "!"+name)
			}
		}
	}
	if len(exclusions) == 0 {
		return nil, plugins.Decline("the collector is already excluded, and another one needs it")
	}
	slices.Sort(exclusions)
	exclusions = slices.Compact(exclusions)

	// Exclusions alone would leave only the minimal set.
	subset := slices.DeleteFunc(slices.Clone(s.Route.GatherSubset), func(name string) bool {
		return slices.Contains(exclusions, "!"+name)
	})
	if len(s.Route.GatherSubset) == 0 {
		subset = []string{"all"}
	}
	subset = append(subset, exclusions...)
	list := strings.Join(subset, ",")
	return []plugins.Candidate{{
		Trial:  &plugins.Trial{GatherSubset: subset},
		Expect: []plugins.Expectation{limitcap.HardLimitStays},
		Change: plugins.Change{
			Summary: "gather the subset " + list,
			Vars:    map[string]string{"eetune_gather_subset": list},
			Notes: append(notes,
				fmt.Sprintf("to do it in a play by hand, add: module_defaults: {ansible.builtin.setup: {gather_subset: ['%s']}}",
					strings.Join(subset, "', '")),
			),
		},
	}}, nil
}
