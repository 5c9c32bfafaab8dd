package plugins

import (
	"context"

	"github.com/eetune/eetune/facts/play"
)

// A PlaybookDiagnoser finds causes of slowness in a recorded run of a playbook. It reaches no host.
type PlaybookDiagnoser interface {
	// DiagnosePlaybook may return several findings of one cause, at different places.
	DiagnosePlaybook(ctx context.Context, p Playbook) ([]PlaybookFinding, error)
}

// A Playbook is what a [PlaybookDiagnoser] is asked about.
type Playbook struct {
	play.Summary
	Options Options `json:"options,omitempty"`
}

// A PlaybookFinding is one cause of slowness in a playbook. It states no cost: eetune
// finds that by replaying the run with the cure, and drops a finding that saves too little.
type PlaybookFinding struct {
	Cause   string `json:"cause"`
	Summary string `json:"summary"`
	// Where is the FILE:LINE to look at, if there is one.
	Where string   `json:"where,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
	// Advice is a sentence. Any lines after it are shown as a block, to be pasted.
	Advice string `json:"advice"`
	// Cure is how the run would differ if the advice were taken.
	Cure play.WhatIf `json:"cure"`
	// General marks a cause that others are special cases of. It costs only what is left once those are cured.
	General bool `json:"general,omitempty"`
	// AtMost says that no cure is known, so that the cost is only the most that one could save.
	AtMost bool `json:"at_most,omitempty"`
	// CheckHosts says that the cause lies on Hosts, where `eetune check` may find it.
	CheckHosts bool `json:"check_hosts,omitempty"`
	// TakesList says that the task at Where loops over a module that would take
	// the whole list, so that eetune can offer the patch.
	TakesList bool `json:"takes_list,omitempty"`
}
