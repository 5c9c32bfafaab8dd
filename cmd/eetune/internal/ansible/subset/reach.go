package subset

import (
	"maps"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
)

// The variables, as gather_facts.py and the role read them.
const (
	Variable          = "eetune_gather_subset"
	excludeVariable   = "eetune_gather_exclude"
	playbooksVariable = "eetune_gather_playbooks"
)

// Everywhere stands for every playbook.
const Everywhere = "*"

// GatherAll is the environment under which one run of Ansible leaves no facts out.
const GatherAll = "EETUNE_GATHER_ALL=1"

// Extend returns vars with those that make their subset reach the playbooks, which are relative to the project.
func Extend(vars map[string]string, h *inventory.Host, playbooks []string) map[string]string {
	// What the first play leaves out by itself must not be left out of the others.
	var excluded []string
	for part := range strings.SplitSeq(vars[Variable], ",") {
		if name, ok := strings.CutPrefix(part, "!"); ok && !slices.Contains(h.PlaySetup.GatherSubset, part) {
			excluded = append(excluded, name)
		}
	}
	slices.Sort(excluded)
	// Playbooks that were shown safe earlier still are, if nothing more is left out.
	if slices.Equal(excluded, h.Exclude) {
		playbooks = slices.Concat(playbooks, h.ExcludeIn)
	}
	if slices.Contains(playbooks, Everywhere) {
		playbooks = []string{Everywhere}
	}
	vars = maps.Clone(vars)
	vars[excludeVariable] = strings.Join(excluded, ",")
	vars[playbooksVariable] = strings.Join(slices.Compact(slices.Sorted(slices.Values(playbooks))), ":")
	return vars
}

// Reach says in a sentence where a subset is used.
func Reach(playbooks []string) string {
	switch {
	case len(playbooks) == 0:
		return "only the role eetune.host.tune and `eetune run --prefetch` use it; name your playbooks with --playbook, and their plays use it too"
	case slices.Contains(playbooks, Everywhere):
		return "every play of every playbook uses it"
	}
	return "every play of " + strings.Join(playbooks, " and ") +
		" uses it, and other playbooks gather all facts; after you edit one, `eetune check --playbook` looks again"
}
