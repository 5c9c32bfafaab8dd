// Package result is what eetune says of one host: the part of the JSON output, of saved
// runs and plans, and of the module's return value. It holds no working state.
package result

import (
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// A Status is the one word for what became of a host.
type Status string

// The statuses, as the JSON output spells them.
const (
	OK          Status = "ok"
	Tunable     Status = "tunable"
	Advice      Status = "advice"
	Tuned       Status = "tuned"
	Reverted    Status = "reverted"
	Undone      Status = "undone"
	Drifted     Status = "drifted"
	Interrupted Status = "interrupted"
	Skipped     Status = "skipped"
	Failed      Status = "failed"
	Unreachable Status = "unreachable"
)

// A Host is the result for one host, or for one of a plugin's objects.
type Host struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// SameAs names the host under whose name this target was handled.
	SameAs string `json:"same_as,omitempty"`
	// Settled says that an earlier result still held, so nothing was timed.
	Settled  bool            `json:"settled,omitempty"`
	Facts    any             `json:"facts,omitempty"`
	Before   *Timing         `json:"before,omitempty"`
	After    *Timing         `json:"after,omitempty"`
	Profile  *setup.Profile  `json:"profile,omitempty"`
	Findings []Finding       `json:"findings"`
	Changes  []journal.Entry `json:"changes,omitempty"`
	Notes    []string        `json:"notes,omitempty"`
	// Error is why the host failed, or was skipped or reverted.
	Error       string `json:"error,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
}

// A Timing is a series of samples.
type Timing struct {
	Measure string         `json:"measure,omitempty"` // empty for the module's time
	Median  setup.Millis   `json:"median_ms"`
	Samples []setup.Millis `json:"samples_ms"`
	CPU     setup.Millis   `json:"cpu_ms,omitempty"` // the median
	// AtLeast says that the run was stopped before its end.
	AtLeast bool `json:"at_least,omitempty"`
}

// Runs returns the samples as the verdict takes them.
func (t *Timing) Runs() verdict.Samples {
	if t.AtLeast {
		return verdict.Samples{Times: t.Samples, Stopped: len(t.Samples)}
	}
	return verdict.Samples{Times: t.Samples}
}

// A Finding is a cause, with what eetune would do or did about it.
type Finding struct {
	plugins.Finding
	Backend string `json:"backend,omitempty"`
	Fix     *Fix   `json:"fix,omitempty"`
	// PassedOver says why each other backend was not taken.
	PassedOver []Passed `json:"passed_over,omitempty"`
}

// Passed is a backend that was not taken.
type Passed struct {
	Backend string `json:"backend"`
	Reason  string `json:"reason"`
}

// A Fix is a change, as a person reviews it.
type Fix struct {
	State   FixState `json:"state"`
	Summary string   `json:"summary"`
	Notes   []string `json:"notes,omitempty"`
	Diff    string   `json:"diff"`
	// PriorHashes has the SHA-256 that each file must still have, or "absent".
	PriorHashes map[string]string `json:"prior_hashes,omitempty"`
	Vars        map[string]string `json:"vars,omitempty"`
	Trial       *Timing           `json:"trial,omitempty"`
	LostFacts   []string          `json:"lost_facts,omitempty"`
	// Recovery says how to undo it without eetune.
	Recovery string `json:"recovery,omitempty"`
	// Why explains any state but planned.
	Why string `json:"why,omitempty"`
	// Candidate is what is executed. Only saved plans show it.
	Candidate *plugins.Candidate `json:"candidate,omitempty"`
}

// A FixState is how far a fix has come.
type FixState string

// The states of a fix.
const (
	Offered     FixState = "offered" // it takes more consent than apply has
	Planned     FixState = "planned"
	FixKept     FixState = "kept"
	FixReverted FixState = "reverted"
)

// Is reports whether the finding has a fix in the given state.
func (f Finding) Is(state FixState) bool { return f.Fix != nil && f.Fix.State == state }

// Has reports whether any finding has a fix in the given state.
func (r Host) Has(state FixState) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Is(state) })
}

// Fixed reports whether a fix was kept on the host.
func (r Host) Fixed() bool { return r.Has(FixKept) }

// TakenBack returns the result of a host on which the fixes of a run were kept, and then taken back.
func (r Host) TakenBack(run, why string) Host {
	r.Status, r.Error, r.Findings = Reverted, why, slices.Clone(r.Findings)
	r.Changes = slices.DeleteFunc(slices.Clone(r.Changes), func(e journal.Entry) bool { return e.Run == run })
	for i, f := range r.Findings {
		if f.Is(FixKept) {
			fix := *f.Fix
			fix.State, fix.Why, r.Findings[i].Fix = FixReverted, why, &fix
		}
	}
	return r
}

// Waiting reports whether apply has work to do on the host.
func (r Host) Waiting() bool {
	return r.SameAs == "" && (r.Status == Interrupted || r.Has(Planned) && !r.Bad())
}

// Improved reports whether After is a gain that was kept.
func (r Host) Improved() bool {
	return r.Before != nil && r.After != nil && (r.Status == Tuned || r.Has(FixKept))
}

// Bad reports whether the host failed in any way.
func (r Host) Bad() bool {
	return r.Status == Failed || r.Status == Reverted || r.Status == Unreachable || r.Status == Drifted && r.Error != ""
}
