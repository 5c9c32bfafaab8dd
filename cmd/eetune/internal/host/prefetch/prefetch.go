// Package prefetch hands the facts that eetune has gathered to one run of a playbook.
package prefetch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/facts/setup"
)

// Obstacle says why handing facts to this playbook would change what it does, or returns "".
func Obstacle(inv *inventory.Inventory) string {
	switch {
	case inv.OwnFactCache:
		return "Ansible already has a fact cache of yours"
	case inv.Gathering == "explicit":
		return "gathering is set to explicit"
	case inv.LateHosts:
		return "a play gathers facts from hosts that are known only once the playbook runs"
	case slices.ContainsFunc(inv.Hosts, func(h inventory.Host) bool { return h.Error == "" && h.Prefetchable == nil }):
		return "several plays gather facts for one host, and prefetching would make Ansible skip all but the first"
	}
	return ""
}

// Suits reports whether the host's play would gather what eetune gathers.
// eetune's subset may only narrow the play's own.
func Suits(h *inventory.Host) bool {
	differs := len(h.Subset) > 0 && slices.ContainsFunc(h.PlaySetup.GatherSubset, func(name string) bool {
		return !slices.Contains(h.Subset, name)
	})
	return h.Prefetchable != nil && *h.Prefetchable && !differs
}

// WriteCache fills dir, which must be private, with a fact cache for one
// run, and returns the environment that makes Ansible use it.
func WriteCache(dir string, inv *inventory.Inventory, byHost map[string]setup.Facts) (env []string, err error) {
	const plugin = "eetune_prefetched"
	for _, facts := range byHost {
		facts["_ansible_facts_gathered"] = true // what smart gathering looks for
	}
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, plugin+".py"), bundle.Prefetch.Files()[plugin+".py"], 0o600),
		os.WriteFile(filepath.Join(dir, "facts.json"), ansible.JSON(byHost), 0o600))
	return []string{
		"ANSIBLE_CACHE_PLUGINS=" + strings.Join(append([]string{dir}, inv.CachePath...), ":"), "ANSIBLE_CACHE_PLUGIN=" + plugin,
		"ANSIBLE_GATHERING=smart",
		"ANSIBLE_INVENTORY_CACHE_PLUGIN=" + inv.InventoryCache, // inventory plugins would follow the fact cache
	}, err
}
