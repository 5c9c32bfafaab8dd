package plugins

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/eetune/eetune/facts/play"
)

// A PlaybookPlanner proposes one cure for a playbook, as a change to the project's ansible.cfg.
// It reaches no host and writes nothing: eetune tries the change on the playbook, and keeps it only if that proves it.
type PlaybookPlanner interface {
	// PlanPlaybook returns nil if it sees nothing to gain, and a [Declined] error if something stands in its way.
	// It is asked again, with a newer run, after another cure has been proven.
	PlanPlaybook(ctx context.Context, p Project) (*PlaybookChange, error)
}

// A Project is what a [PlaybookPlanner] is asked about: a recorded run, and what Ansible says of the playbook.
type Project struct {
	Playbook
	// Routes has one for each of the playbook's hosts, which may be more than the run had.
	// Nothing has logged in, so only their settings are filled in.
	Routes []Route `json:"routes"`
	Facts  FactUse `json:"facts"`
	// ForksTyped says that the command line gives the number of forks, and so overrides ansible.cfg.
	ForksTyped bool `json:"forks_typed,omitempty"`
	// Memory is the controller's, and ProcessMemory what Ansible takes once it has read the inventory, in bytes.
	Memory        int64 `json:"memory"`
	ProcessMemory int64 `json:"process_memory"`
	// InventoryCache is the cache plugin that inventory plugins would use.
	InventoryCache string `json:"inventory_cache"`
}

// FactUse is what a playbook does with facts. Each map gives, for a name, one place that reads it.
type FactUse struct {
	// Read has what may be a fact, under the name that setup gives it, as in ansible_hostname.
	Read map[string]string `json:"read"`
	// ReadLater is the part of that which a play after the first may read.
	ReadLater map[string]string `json:"read_later"`
	// Injected has the facts that are read as variables, and not through ansible_facts.
	Injected map[string]string `json:"injected"`
	// Unknown lists the places that may read any fact, each with the reason.
	Unknown []string `json:"unknown"`
	// Differ lists the facts that were not the same each time that the run gathered them from a host.
	Differ []string `json:"differ"`
}

// A PlaybookChange is a cure for a playbook.
type PlaybookChange struct {
	// Summary is short, as it is also the comment in ansible.cfg.
	Summary  string          `json:"summary"`
	Settings []ConfigSetting `json:"settings,omitempty"`
	// AddsLoader puts eetune's loader into the project, and on Ansible's path.
	AddsLoader bool `json:"fast_connection,omitempty"`
	// LeaveOut names collectors that the playbook's plays no longer gather.
	LeaveOut []string `json:"leave_out,omitempty"`
	// Cure is how the run would differ. eetune works out the saving, and tries the change only if that is enough.
	Cure play.WhatIf `json:"cure,omitzero"`

	// Caution says in a sentence how it changes behaviour. Such a change is tried only if the user agrees to it by name.
	Caution string `json:"caution,omitempty"`
	// Unsafe says why it would break this playbook in a way that a trial may not show. Only --force has it tried.
	Unsafe string `json:"unsafe,omitempty"`
	// MaySkipGathering says that a trial may lack the gatherings of later plays.
	MaySkipGathering bool `json:"gathers_once,omitempty"`
	// WarmUp asks for one run that is not timed, as to fill a cache.
	WarmUp bool `json:"warm_up,omitempty"`
	// EveryHost asks, where trials use a few hosts, for one run on all, as the change may not work on each.
	EveryHost bool `json:"every_host,omitempty"`
	// EveryRoute asks for a test of every login and become that the playbook could use, as the change alters how modules
	// are started.
	EveryRoute bool `json:"every_route,omitempty"`
	// Failures gives, for words in a failed task's message, the reason and the next step.
	// The message itself is in no report, as it may hold a secret.
	Failures map[string]string `json:"failures,omitempty"`
}

// A ConfigSetting is one line of ansible.cfg.
// It must be one of Ansible's own settings, of its ssh plugin or of the inventory cache.
type ConfigSetting struct {
	Section string `json:"section"`
	Key     string `json:"key"`
	Value   string `json:"value"`
	// Add puts Value at the end of the present value, and not in its place.
	Add bool `json:"add,omitempty"`
	// Folder says that Value is a folder which Ansible writes to. A trial gets a temporary one.
	Folder bool `json:"folder,omitempty"`
}

var collectorName = regexp.MustCompile(`^[a-z0-9_]+$`)

// Validate returns why eetune would refuse the change.
func (c PlaybookChange) Validate() error {
	if c.Summary == "" || len(c.Settings)+len(c.LeaveOut) == 0 && !c.AddsLoader {
		return errors.New("a change to a playbook's settings needs a summary, and something to change")
	}
	for _, s := range c.Settings {
		if s.Value == "" {
			return fmt.Errorf("the setting %.40q has no value", s.Key)
		} else if strings.HasPrefix(s.Key, "strategy") {
			return errors.New("eetune never changes the strategy")
		}
	}
	for _, name := range c.LeaveOut {
		if !collectorName.MatchString(name) {
			return fmt.Errorf("%.40q is no collector's name", name)
		}
	}
	return nil
}
