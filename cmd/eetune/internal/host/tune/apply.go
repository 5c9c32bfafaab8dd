package tune

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
)

// An Outcome is what became of a plan.
type Outcome struct {
	Plan Plan
	// Attempts has the fixes that were tried, in order. It stops at the first that failed.
	Attempts []Attempt
	// Recovered says that interrupted work was taken back first.
	Recovered bool
}

// Now returns the subject and its state after the last change that was kept.
func (o Outcome) Now() (Subject, State) {
	for _, a := range slices.Backward(o.Attempts) {
		if a.Kept() {
			return a.subject, a.state
		}
	}
	return o.Plan.Subject, o.Plan.State
}

// stale reports whether the subject had changed since the plan, so that nothing was written.
func (o Outcome) stale() bool {
	return !slices.ContainsFunc(o.Attempts, Attempt.Kept) &&
		slices.ContainsFunc(o.Attempts, func(a Attempt) bool { return errors.Is(a.Err, journal.ErrStale) })
}

// Apply makes the fixes of an approved plan. A subject that has interrupted work, or has
// changed since the plan, is planned once more, and changed only if the diffs are the same.
func (t *Tuner) Apply(ctx context.Context, approved Approved) Outcome {
	plan := approved.Plan
	if plan.Interrupted() {
		if plan.Err = t.recover(ctx, plan.Subject); plan.Err != nil {
			return Outcome{Plan: plan}
		}
	} else if outcome := t.attemptAll(ctx, plan, approved.shared); !outcome.stale() || approved.saved {
		return outcome
	}

	fresh := t.Plan(ctx, plan.Subject)
	outcome := Outcome{Plan: fresh}
	if approved.covers(fresh) {
		outcome = t.attemptAll(ctx, fresh, approved.shared)
	} else {
		outcome.Plan.note("the host has changed, and this is not the plan that was agreed to; run apply again")
	}
	outcome.Recovered = plan.Interrupted()
	return outcome
}

// attemptAll tries each fix in turn. It goes on after one that was reverted or left out, and stops at any other failure.
func (t *Tuner) attemptAll(ctx context.Context, plan Plan, shared sharedFixes) Outcome {
	outcome, fixes := Outcome{Plan: plan}, plan.Planned()
	for i, fix := range fixes {
		subject, state := outcome.Now()
		c := change{
			Fix: fix, subject: subject, fingerprint: state.Fingerprint, timedInCheck: plan.Before,
			last: i == len(fixes)-1, leavesCauses: plan.leavesCauses() ||
				slices.ContainsFunc(outcome.Attempts, func(a Attempt) bool { return !a.Kept() }),
		}
		var a Attempt
		if group := shared[fix.Diff()]; group != nil {
			a = t.attemptShared(ctx, c, group)
		} else {
			a = t.attempt(ctx, c)
		}
		if outcome.Attempts = append(outcome.Attempts, a); !a.Kept() && !a.Reverted() && !a.leftOut() {
			break
		}
	}
	return outcome
}

// leavesCauses reports whether any cause has no fix that is to be made.
func (p Plan) leavesCauses() bool {
	for _, cause := range p.Causes {
		if fix, ok := p.Fixes[cause.Cause]; !ok || fix.Withheld != "" {
			return true
		}
	}
	return false
}

// recover ends the work of a controller that is gone: an unproven change goes, and so does a half-undone one.
func (t *Tuner) recover(ctx context.Context, subject Subject) error {
	session, err := t.open(ctx, subject)
	if err != nil {
		return err
	}
	defer session.Close()
	entries, unlock, err := lock(ctx, session)
	if err != nil {
		return err
	}
	defer unlock()
	for _, e := range slices.Backward(entries) {
		switch {
		case e.State == journal.Pending && e.Unlocked:
			err = fmt.Errorf("change %s may still be in flight; wait for it, or take it back with `eetune undo`", e.ID)
		case e.State == journal.Undoing:
			err = t.takeBack(ctx, subject, session, e, journal.Undone)
		case e.State.Unfinished():
			err = t.takeBack(ctx, subject, session, e, journal.Abandoned)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lock keeps other controllers from changing a subject, and then reads its journal.
func lock(ctx context.Context, session Session) (entries []journal.Entry, unlock func(), err error) {
	if unlock, err = session.Journal().Lock(ctx); err != nil {
		return nil, nil, err
	}
	if entries, err = session.Journal().List(ctx); err != nil {
		unlock()
		return nil, nil, err
	}
	return entries, unlock, nil
}
