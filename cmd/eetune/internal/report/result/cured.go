package result

import (
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// Cured is what apply made of a playbook. It holds nothing of the command line but the playbooks' names.
type Cured struct {
	Playbooks []string `json:"playbooks"`
	// Hosts are those that the trials used, of the playbook's HostCount.
	Hosts     []string `json:"hosts"`
	HostCount int      `json:"host_count"`
	CheckMode bool     `json:"check_mode"`
	// StopsAt is the task at which --check makes the playbook fail. The figures end there.
	StopsAt string `json:"stops_at,omitempty"`
	Runs    int    `json:"runs"`
	// Before and After are medians. After is absent unless something was proven.
	Before setup.Millis `json:"before_ms,omitempty"`
	After  setup.Millis `json:"after_ms,omitempty"`
	// SavedOnHosts is the share of the fixes that were made on hosts.
	SavedOnHosts setup.Millis `json:"saved_on_hosts_ms,omitempty"`
	Cures        []Cure       `json:"cures"`
	// Unproven has the tasks whose results could not be compared, of Tasks in all.
	Unproven []Unproven `json:"unproven,omitempty"`
	Tasks    int        `json:"tasks"`

	// Config is the ansible.cfg in force, and Diff what was written to it.
	// Lines are for the user to put there, where eetune may not.
	Config string `json:"config,omitempty"`
	Diff   string `json:"diff,omitempty"`
	Lines  string `json:"lines,omitempty"`
	// Left has the causes that remain, and Patch the edits to the playbook that would cure some of them.
	Left  []PlaybookFinding `json:"left,omitempty"`
	Patch string            `json:"patch,omitempty"`
	// Error is why the trials ended early. Unreachable says that the cause was only that.
	Error       string `json:"error,omitempty"`
	Unreachable bool   `json:"unreachable,omitempty"`

	// The runs from which the two timelines are drawn.
	RecordingBefore *play.Recording `json:"recording_before,omitempty"`
	RecordingAfter  *play.Recording `json:"recording_after,omitempty"`
	// PlaybookHashes has the SHA-256 of each playbook's file, as it was tried.
	PlaybookHashes map[string]string `json:"playbook_hashes,omitempty"`
}

// A Cure is one backend's change to the project's settings.
type Cure struct {
	Backend string    `json:"backend"`
	State   CureState `json:"state"`
	Summary string    `json:"summary,omitempty"`
	// Caution says how it changes behaviour.
	Caution string `json:"caution,omitempty"`
	// Why explains a cure that is offered or refused.
	Why       string       `json:"why,omitempty"`
	Diff      string       `json:"diff,omitempty"`
	Predicted setup.Millis `json:"predicted_ms,omitempty"`
	// Before and After are the runs that it was judged by. Saved is its share of the whole gain.
	Before    []setup.Millis `json:"before_ms,omitempty"`
	After     []setup.Millis `json:"after_ms,omitempty"`
	Saved     setup.Millis   `json:"saved_ms,omitempty"`
	LostFacts []string       `json:"lost_facts,omitempty"`
	// Differences has the results that a faster cure changes.
	Differences []DifferentResult `json:"differences,omitempty"`
	// Change is what is written, and PriorHash stands for the values that its settings must still have.
	// Only saved plans show them.
	Change    *plugins.PlaybookChange `json:"change,omitempty"`
	PriorHash string                  `json:"prior_hash,omitempty"`
}

// A DifferentResult is a part of a task's result that a cure changes. It holds no value.
type DifferentResult struct {
	Name  string `json:"name"`
	Where string `json:"where"`
	// Host is the first on which it differs.
	Host     string `json:"host"`
	Field    string `json:"field"`
	Accepted bool   `json:"accepted"`
}

// A CureState is how far a cure has come.
type CureState string

// The states of a cure.
const (
	CureOffered  CureState = "offered" // it takes more consent than apply has
	CurePlanned  CureState = "planned"
	CureRefused  CureState = "refused"
	CureUnneeded CureState = "unneeded" // the cures that were proven have left it too little to save
	CureProven   CureState = "proven"   // and not written
	CureKept     CureState = "kept"
)

// Has reports whether any cure is in the given state.
func (c *Cured) Has(state CureState) bool {
	return c != nil && slices.ContainsFunc(c.Cures, func(cure Cure) bool { return cure.State == state })
}

// Validate returns why one that was read from a file cannot be used.
func (c *Cured) Validate() (err error) {
	if c != nil {
		for _, r := range []*play.Recording{c.RecordingBefore, c.RecordingAfter} {
			if r != nil && err == nil {
				err = r.Validate()
			}
		}
	}
	return err
}

// Public returns it without what only a saved plan needs.
func (c *Cured) Public() *Cured {
	if c == nil {
		return nil
	}
	shown := *c
	shown.Cures, shown.PlaybookHashes = append([]Cure{}, c.Cures...), nil
	for i := range shown.Cures {
		shown.Cures[i].Change, shown.Cures[i].PriorHash = nil, ""
	}
	return &shown
}

// WithoutPatch returns it as it may be stored. A patch quotes the playbook, which may hold a secret.
func (c *Cured) WithoutPatch() *Cured {
	if c == nil {
		return nil
	}
	stored := *c
	stored.Patch = ""
	return &stored
}

// Unproven is a task of which the trials cannot say that it gave the same.
type Unproven struct {
	Name  string `json:"name"`
	Where string `json:"where"`
	Why   string `json:"why"`
}

// The reasons for which a task is unproven.
const (
	SkippedByCheck = "skipped by --check"
	Hidden         = "no_log"
	Unsteady       = "its status differs from run to run"
)

// SkipsMuch reports whether check mode has left so much out that a real run would prove far more.
func (c *Cured) SkipsMuch() bool {
	skipped := slices.DeleteFunc(slices.Clone(c.Unproven), func(u Unproven) bool { return u.Why != SkippedByCheck })
	return c.CheckMode && (c.StopsAt != "" || 5*len(skipped) > c.Tasks)
}

// ChangePlanned is the state of a [ConfigChange] that the user is asked about.
const ChangePlanned journal.State = "planned"

// A ConfigChange is one of eetune's changes to the project's ansible.cfg or, with ForUser, the loader for all of a user's
// projects.
type ConfigChange struct {
	journal.Entry
	File    string `json:"file"`
	ForUser bool   `json:"for_user,omitempty"`
	// Lines are its settings.
	Lines string `json:"lines"`
	// Outdated says that its files in .eetune are those of an older eetune.
	Outdated bool `json:"outdated,omitempty"`
	// NotInForce says why the fast connection, if this is its change, is not used on this controller.
	NotInForce string `json:"not_in_force,omitempty"`
}
