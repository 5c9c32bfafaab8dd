package tune

import (
	"cmp"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// SavedPlan turns the result that [Plan.Result] gave back into the plan, without its subject. It also
// reports whether the changes are those that the diffs show, as the file may have been edited.
func SavedPlan(r result.Host) (p Plan, faithful bool) {
	p = Plan{
		Diagnosis: Diagnosis{
			State:  State{Facts: r.Facts, Fingerprint: r.Fingerprint, History: r.Changes},
			Before: r.Before, Profile: r.Profile, Notes: r.Notes,
		},
		Fixes: map[string]Fix{}, PassedOver: map[string][]result.Passed{},
	}
	for _, f := range r.Findings {
		p.Causes, p.PassedOver[f.Cause] = append(p.Causes, f.Finding), f.PassedOver
		if f.Fix == nil {
			continue
		}
		if f.Fix.Candidate == nil {
			return p, false
		}
		fix := Fix{
			Cause: f.Finding, Backend: f.Backend, Candidate: *f.Fix.Candidate,
			Trial: f.Fix.Trial, LostFacts: f.Fix.LostFacts, Notes: f.Fix.Notes, Recovery: f.Fix.Recovery,
		}
		if !f.Is(result.Planned) {
			fix.Withheld = cmp.Or(f.Fix.Why, "it was only offered")
		} else if fix.Candidate.Change.Validate() != nil || validText(fix.Diff()) != validText(f.Fix.Diff) {
			return p, false
		}
		p.Fixes[f.Cause] = fix
	}
	return p, true
}

// validText leaves out the bytes that JSON cannot carry, and the character that it puts in their place.
func validText(s string) string { return strings.ToValidUTF8(strings.ReplaceAll(s, "\uFFFD", ""), "") }
