package tune

import (
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
)

// Approved is a plan that the user has agreed to. Apply writes nothing but the diffs that it showed.
type Approved struct {
	Plan Plan
	// saved marks a plan from a file, whose subject is refused rather than checked again if it has changed.
	saved bool
	diffs []string
	// shared is the same for all the plans of a run.
	shared sharedFixes
}

// Approve is called once the user has seen the plans and agreed.
func Approve(plans []Plan) []Approved {
	approved, shared := make([]Approved, len(plans)), findSharedFixes(plans)
	for i, p := range plans {
		approved[i] = Approved{Plan: p, shared: shared}
		for _, fix := range p.Planned() {
			approved[i].diffs = append(approved[i].diffs, journal.Diff(fix.Candidate.Change))
		}
		// The plan shows an interrupted change too, which apply takes back and starts afresh.
		for _, e := range p.History {
			if e.State == journal.Pending || e.State == journal.Reverting {
				approved[i].diffs = append(approved[i].diffs, journal.Diff(e.Change))
			}
		}
	}
	return approved
}

// ApproveSaved is Approve for plans that were read from a file.
func ApproveSaved(plans []Plan) []Approved {
	approved := Approve(plans)
	for i := range approved {
		approved[i].saved = true
	}
	return approved
}

// covers reports whether a newer plan writes nothing but what was agreed to.
func (a Approved) covers(p Plan) bool {
	return !slices.ContainsFunc(p.Planned(), func(f Fix) bool {
		return !slices.Contains(a.diffs, journal.Diff(f.Candidate.Change))
	})
}
