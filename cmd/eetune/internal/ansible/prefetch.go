package ansible

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/eetune/eetune/facts/setup"
)

// CannotPrefetch says why handing facts to this playbook would change what it does, or returns "".
func (inventory *Inventory) CannotPrefetch() string {
	switch {
	case inventory.OwnFactCache:
		return "Ansible already has a fact cache of yours"
	case inventory.Gathering == "explicit":
		return "gathering is set to explicit"
	case inventory.LateHosts:
		return "a play gathers facts from hosts that are known only once the playbook runs"
	case slices.ContainsFunc(inventory.Hosts, func(h Host) bool { return h.Error == "" && h.Prefetchable == nil }):
		return "several plays gather facts for one host, and a cache would skip the later ones"
	}
	return ""
}

// TakesPrefetched reports whether the host's play would gather what eetune gathers.
// eetune's subset may only narrow the play's own.
func (h *Host) TakesPrefetched() bool {
	differs := slices.ContainsFunc(h.PlaySetup.GatherSubset, func(name string) bool { return !slices.Contains(h.Setup().GatherSubset, name) })
	return h.Prefetchable != nil && *h.Prefetchable && !differs
}

// WriteFactCache fills dir, which must be private, with a fact cache for one
// run, and returns the environment that makes Ansible use it.
func WriteFactCache(dir string, byHost map[string]setup.Facts) (env []string, err error) {
	const plugin = "eetune_prefetched"
	for _, facts := range byHost {
		facts["_ansible_facts_gathered"] = true // what smart gathering looks for
	}
	text, err := helperFiles.ReadFile("helper/" + plugin + ".py")
	err = errors.Join(err,
		os.WriteFile(filepath.Join(dir, plugin+".py"), text, 0o600),
		os.WriteFile(filepath.Join(dir, "facts.json"), []byte(mustJSON(byHost)), 0o600))
	return []string{"ANSIBLE_CACHE_PLUGINS=" + dir, "ANSIBLE_CACHE_PLUGIN=" + plugin, "ANSIBLE_GATHERING=smart"}, err
}
