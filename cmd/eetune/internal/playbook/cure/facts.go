package cure

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/subset"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// factNames returns the facts that modules gave in a run. set_fact and include_vars report variables in the same field.
func (r *run) factNames() map[string]bool {
	names := map[string]bool{}
	for _, o := range r.outcomes {
		for _, name := range o.factNames {
			if o.Action != "set_fact" && o.Action != "include_vars" {
				names[name] = true
			}
		}
	}
	return names
}

// factUse joins what the playbook's text reads with what a run gathered.
func factUse(survey *inventory.Survey, r *run) plugins.FactUse {
	use := plugins.FactUse{Read: survey.Read, ReadLater: survey.ReadLater, Unknown: survey.Unknown, Injected: map[string]string{}}
	gathered := r.factNames()
	for name, place := range survey.Names {
		// A host that was not in the run may have a fact that none of these has.
		looksLikeOne := survey.Read[name] != "" && !slices.Contains(survey.Variables, name)
		if (gathered[name] || looksLikeOne) && name != "ansible_local" { // which Ansible always makes a variable
			use.Injected[name] = place
		}
	}
	first, differ := map[string]*outcome{}, map[string]bool{}
	for _, o := range r.outcomes {
		if !o.Implicit {
			continue
		} else if first[o.Host] == nil {
			first[o.Host] = o
			continue
		}
		old := first[o.Host].facts()
		for name, value := range o.facts() {
			if !reflect.DeepEqual(value, old[name]) {
				differ[name] = true
			}
		}
	}
	use.Differ = slices.Sorted(maps.Keys(differ))
	return use
}

// lostFacts lists the facts that a run no longer gathered, and says why the playbook may need them.
// A trial cannot show that: the task that reads one may have been skipped.
func lostFacts(survey *inventory.Survey, before, after *run) (lost []string, danger string) {
	spelt := func(r *run) setup.Facts {
		facts := setup.Facts{}
		for name := range r.factNames() {
			facts[name], facts["ansible_"+strings.TrimPrefix(name, "ansible_")] = nil, nil
		}
		return facts
	}
	old, now := spelt(before), spelt(after)
	gathered := before.factNames()
	lost = slices.DeleteFunc(old.Lost(now), func(name string) bool { return !gathered[name] })
	return lost, subset.Danger(&survey.FactUse, old, now, false)
}
