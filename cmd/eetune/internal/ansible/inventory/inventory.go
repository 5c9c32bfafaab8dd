// Package inventory asks Ansible for the selected hosts, each with the settings by which a task would reach it.
package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
)

// An Inventory is the selected hosts, with the settings that concern them all.
type Inventory struct {
	Version string `json:"version"`
	// Install is all that a payload depends on, besides the version and its arguments.
	Install    []string `json:"install"`
	ConfigFile string   `json:"config_file"`
	// IgnoredConfig is an ansible.cfg in the working folder that Ansible refuses to read.
	IgnoredConfig string `json:"ignored_config"`
	Forks         int    `json:"forks"` // zero unless the user has set it
	// Implicit says that there is no inventory, so that the host is this machine.
	Implicit bool     `json:"implicit"`
	Sources  []string `json:"sources"`
	// Unmatched lists the parts of the pattern and the limit that match no host.
	Unmatched []string `json:"unmatched"`
	// LateHosts says that a play gathers facts from hosts that are known only once the playbook runs.
	LateHosts bool `json:"late_hosts"`
	// VarsPath is where Ansible looks for vars plugins; OwnVarsPath says that the user has set it.
	VarsPath    []string `json:"vars_path"`
	OwnVarsPath bool     `json:"own_vars_path"`
	// ReadsSettings says that plain Ansible finds the project's settings.
	ReadsSettings        bool                         `json:"reads_settings"`
	OwnFactCache         bool                         `json:"own_fact_cache"`
	Gathering            string                       `json:"gathering"`
	PythonByDistribution map[string]map[string]string `json:"python_by_distribution"`
	// CachePath is where Ansible looks for cache plugins, and InventoryCache the one that inventory plugins use.
	CachePath      []string `json:"cache_path"`
	InventoryCache string   `json:"inventory_cache"`
	Hosts          []Host   `json:"hosts"`

	// The passwords of hosts that have none of their own, and whether ansible.cfg wants them asked for.
	Password          ansible.Secret `json:"password"`
	BecomePassword    ansible.Secret `json:"become_password"`
	AskPassword       bool           `json:"ask_password"`
	AskBecomePassword bool           `json:"ask_become_password"`
}

// A Source is where hosts and their variables come from.
type Source struct {
	Ansible *ansible.Ansible
	// Playbooks, if any, choose the hosts, and give each the user, become and subset of its play.
	Playbooks []string
	// SettingsDir is the project's folder of variables, which need not exist.
	SettingsDir string
}

// request is what resolve.py is asked.
type request struct {
	Secrets     bool     `json:"secrets"`
	Playbooks   []string `json:"playbooks"`
	SettingsDir string   `json:"settings_dir"`
	// Hosts, unless nil, narrows the selection to these names.
	Hosts []string `json:"hosts"`
	// Vars are taken as if they were in the project's settings.
	Vars map[string]string `json:"vars"`
	// FactUse asks what the playbooks do with facts.
	FactUse bool `json:"fact_use"`
	// Survey asks that, and what else matters before the playbooks are run several times.
	Survey bool `json:"survey"`
	// Task, if given, is run on each host.
	Task *task `json:"task"`
}

// Resolve returns the hosts that pattern selects, in one Ansible process that connects to nothing.
func (s Source) Resolve(ctx context.Context, pattern string, secrets bool) (*Inventory, error) {
	inventory, err := s.resolve(ctx, pattern, request{Secrets: secrets})
	if err != nil {
		return nil, cmp.Or(s.ignoredFile(ctx, unparsed(err)), s.Ansible.CheckInstalledVersion(ctx), err)
	}
	if err := ansible.CheckVersion(inventory.Version); err != nil {
		return nil, err
	}
	for i, h := range inventory.Hosts {
		if h.Error != "" {
			err := ansible.Explain(h.Error)
			if errors.Is(err, ansible.ErrVault) {
				return nil, fmt.Errorf("%s: %w", h.Name, err)
			}
			inventory.Hosts[i].Error = err.Error()
		}
	}
	switch {
	case len(inventory.Hosts) > 0:
		return inventory, nil
	case inventory.Implicit:
		return nil, fmt.Errorf("no host matches %q, as there is no inventory; name one with -i", pattern)
	}
	return nil, cmp.Or(s.ignoredFile(ctx, inventory.Sources),
		fmt.Errorf("no host matches %q in %s; `eetune hosts` lists them all", pattern, strings.Join(inventory.Sources, ", ")))
}

func (s Source) resolve(ctx context.Context, pattern string, r request) (*Inventory, error) {
	q, err := s.question(r, "--module-name=ansible.builtin.debug", "--", pattern)
	if err != nil {
		return nil, err
	}
	inventory := new(Inventory)
	return inventory, s.Ansible.Ask(ctx, q, inventory)
}

func (s Source) question(r request, arguments ...string) (q ansible.Question, err error) {
	if r.Playbooks = s.Playbooks; len(s.Playbooks) > 0 {
		arguments = append([]string{"--playbook-dir=" + filepath.Dir(s.Playbooks[0])}, arguments...)
	}
	if r.SettingsDir, err = filepath.Abs(s.SettingsDir); err != nil {
		return q, err
	}
	return ansible.Question{Module: "resolve", Request: r, Arguments: arguments,
		Env: []string{"_EETUNE_SETTINGS_DIR=" + r.SettingsDir}}, nil
}
