package plugins

import "github.com/eetune/eetune/facts/setup"

// A Finding is one cause of slowness on one subject.
type Finding struct {
	Cause   string `json:"cause"`
	Summary string `json:"summary"`
	// Cost is the time that the cause was measured to take in one run of setup, or in what Measure names.
	Cost setup.Millis `json:"cost_ms"`
	// PerTask is what every task pays for the cause, where that is known.
	PerTask  setup.Millis `json:"per_task_ms,omitempty"`
	Evidence []string     `json:"evidence,omitempty"`
	// Advice says what a person can do about it.
	Advice string `json:"advice,omitempty"`
	// Proof makes this a suspicion: it stands only if the trial is faster, and
	// then costs what the trial gained.
	Proof *Trial `json:"proof,omitempty"`
	// Measure is [MeasureTask] for a cause outside the module, and else empty.
	Measure string `json:"measure,omitempty"`
	// Shared marks a cause that lies with the controller. It is reported once for
	// the run, and its fix is timed on a few hosts only.
	Shared bool `json:"shared,omitempty"`
	// Unmeasured makes this a note, for which nothing is ever planned.
	Unmeasured bool `json:"unmeasured,omitempty"`
	// Data carries details from a diagnoser to planners.
	Data map[string]string `json:"data,omitempty"`
}

// MeasureTask is the time of a whole task, as real Ansible runs it.
const MeasureTask = "task"

// A Trial is a way to run setup that changes nothing on the host.
type Trial struct {
	Nofile       int64    `json:"nofile,omitempty"` // the module's soft limit
	GatherSubset []string `json:"gather_subset,omitempty"`
}

// A Candidate is one way to fix a finding.
type Candidate struct {
	Change Change `json:"change"`
	// Trial has the change's effect. If it is given, the candidate is proposed
	// only when the trial is faster, and the facts that the trial loses may go.
	Trial *Trial `json:"trial,omitempty"`
	// Baseline has the effect of taking the change back. If it is given, eetune
	// can time the old and the new state in turn, which evens out noise.
	Baseline *Trial `json:"baseline,omitempty"`
	// Expect lists what must be true over a new login, or the change is reverted.
	Expect []Expectation `json:"expect,omitempty"`
	// ChangesFacts names top-level facts, such as ansible_dns, that may differ afterwards.
	ChangesFacts []string `json:"changes_facts,omitempty"`
}
