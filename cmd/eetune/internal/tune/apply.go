package tune

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/journal"
)

// ApplySaved makes exactly the planned changes, and refuses a subject that has drifted.
func (t *Tuner) ApplySaved(ctx context.Context, subject Subject, plan Result) Result {
	r := plan
	r.Findings = slices.Clone(plan.Findings)
	fingerprint := plan.Fingerprint
	for i := range r.Findings {
		f := &r.Findings[i]
		if !f.Is(Planned) {
			continue
		}
		fix := *f.Fix
		f.Fix = &fix
		// Two findings may share one change.
		if j := slices.IndexFunc(r.Findings[:i], func(g Finding) bool { return g.Fix != nil && g.Fix.Diff == fix.Diff }); j >= 0 {
			fix.State, fix.Why = r.Findings[j].Fix.State, r.Findings[j].Fix.Why
			continue
		}
		a := &attempt{Tuner: t, subject: subject, result: &r, finding: f, fingerprint: fingerprint}
		err := a.run(ctx)
		if _, reverted := errors.AsType[unproven](err); reverted {
			fix.State, fix.Why = FixReverted, err.Error()
			r.fail(err)
			continue
		} else if why, passed := errors.AsType[notMade](err); passed {
			fix.State, fix.Why = Offered, why.Error()
			if r.Notes = append(r.Notes, f.Backend+" was left out, as "+fix.Why); r.Status == Tunable && !r.Has(Planned) {
				r.Status = Advice
			}
			continue
		} else if err != nil {
			r.fail(err)
			return r
		}
		fix.State, fingerprint = FixKept, r.Fingerprint
		if r.Status != Reverted {
			r.Status = Tuned
		}
	}
	return r
}

// Apply carries out a plan of this run. Where the subject has moved on, or has
// interrupted work, it checks it again, and goes on only with the changes that were agreed to.
func (t *Tuner) Apply(ctx context.Context, subject Subject, plan Result) Result {
	var agreed []string
	for _, f := range plan.Findings {
		if f.Is(Planned) {
			agreed = append(agreed, f.Fix.Summary)
		}
	}
	if plan.Status == Interrupted {
		recovered := t.visit(ctx, subject, func(session Session, _ *Result) error {
			return t.locked(ctx, session, func(entries []journal.Entry) error {
				for _, e := range slices.Backward(entries) {
					if err := t.finish(ctx, subject, session, e); err != nil {
						return err
					}
					if e.State == journal.Pending || e.State == journal.Reverting {
						agreed = append(agreed, e.Summary)
					}
				}
				return nil
			})
		})
		if recovered.Status != OK {
			return recovered
		}
	} else if r := t.ApplySaved(ctx, subject, plan); r.Status != Drifted || r.Has(FixKept) {
		return r
	}

	fresh := t.Check(ctx, subject)
	if slices.ContainsFunc(fresh.Findings, func(f Finding) bool { return f.Is(Planned) && !slices.Contains(agreed, f.Fix.Summary) }) {
		fresh.Notes = append(fresh.Notes, "this is not the plan that was agreed to; run apply again")
		return fresh
	}
	return t.ApplySaved(ctx, subject, fresh)
}

// finish ends the work of a controller that is gone: an unproven change goes, and so does a half-undone one.
func (t *Tuner) finish(ctx context.Context, subject Subject, session Session, e journal.Entry) error {
	switch {
	case e.State == journal.Pending && e.Unlocked:
		return fmt.Errorf("change %s may still be in flight; wait for it, or take it back with `eetune undo`", e.ID)
	case e.State == journal.Undoing:
		return t.takeBack(ctx, subject, session, e, journal.Undone)
	case e.State.Unfinished():
		return t.takeBack(ctx, subject, session, e, journal.Abandoned)
	}
	return nil
}

// locked runs work on the journal's entries while no other controller can change them.
func (t *Tuner) locked(ctx context.Context, session Session, work func([]journal.Entry) error) error {
	unlock, err := session.Journal().Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	entries, err := session.Journal().List(ctx)
	if err != nil {
		return err
	}
	return work(entries)
}
