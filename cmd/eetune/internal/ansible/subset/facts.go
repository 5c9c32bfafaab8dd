// Package subset decides which playbooks may gather fewer facts.
//
// A backend sets the variable eetune_gather_subset, which only eetune's role and --prefetch read.
// For playbooks that are shown to read none of the lost facts, this package adds two more
// variables, which the project's gather_facts plugin reads in every play.
package subset

import (
	"fmt"
	"maps"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/facts/setup"
)

// ReadAmong lists those of the facts that the playbooks read, and where.
func ReadAmong(use *inventory.FactUse, facts []string) string {
	var read []string
	for _, name := range facts {
		if place, ok := use.Read[name]; ok {
			read = append(read, fmt.Sprintf("%s (%s)", name, place))
		}
	}
	return wording.List(read)
}

// Danger says why the playbooks may not work with the facts after, or returns "".
// With complete, before holds every fact that any play could get.
func Danger(use *inventory.FactUse, before, after setup.Facts, complete bool) string {
	if read := ReadAmong(use, before.Lost(after)); read != "" {
		return "not safe: the playbook reads " + read
	}
	const cannotTell = "cannot tell whether the playbook needs the lost facts: "
	if len(use.Unknown) > 0 {
		return cannotTell + "see " + wording.List(use.Unknown)
	}
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(use.Read)), func(name string) bool {
		_, gathered := after[name]
		return gathered || slices.Contains(use.Variables, name)
	})
	if read := ReadAmong(use, missing); read != "" && !complete {
		return "not safe: the playbook reads " + read + ", which setup would not give"
	}
	return ""
}
