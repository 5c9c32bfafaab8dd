// This file is how one change is kept or reverted:
//
//  1. Log in, lock the subject, and time it. This login stays open, as the way back.
//  2. Write the undo record, start the revert timer on the target, and make the change.
//  3. Over a new login, check that become works, that the backend's expectations
//     hold, that the subject is faster, and that its facts are the same.
//  4. If all that holds, keep the change, which stops the timer. If not, revert it.
//
// Should the controller die between 2 and 4, the timer reverts the change. So does the next boot.

package tune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/facts/setup"
)

// A change is a fix, with the subject that it is to be made on.
type change struct {
	Fix
	subject Subject
	// fingerprint is the one that the subject must still have.
	fingerprint  string
	timedInCheck *result.Timing
	// last says that no fix follows, and leavesCauses that the subject will still have causes then.
	last, leavesCauses bool
}

// An Attempt is what became of one fix.
type Attempt struct {
	Fix Fix
	// Err is nil only if the change was kept.
	Err           error
	Before, After *result.Timing
	// BrokeAccess says that a new login or become failed under the change.
	BrokeAccess bool

	// timedOn names the subjects on which a shared change was timed, if this is not one of them.
	timedOn []string
	note    string
	// subject and state are as a kept change left them.
	subject Subject
	state   State
}

// Kept reports whether the change was proven, and is in force.
func (a Attempt) Kept() bool { return a.Err == nil }

// Reverted reports whether the change was not proven, and is gone again.
func (a Attempt) Reverted() bool { _, ok := errors.AsType[reverted](a.Err); return ok }

func (a Attempt) leftOut() bool { _, ok := errors.AsType[leftOut](a.Err); return ok }

// reverted is the reason why a change was taken back.
type reverted string

func (r reverted) Error() string { return string(r) }

// leftOut is the reason why a planned change was not tried after all.
type leftOut string

func (l leftOut) Error() string { return string(l) }

// attempt makes one change, and keeps it only if it is proven.
func (t *Tuner) attempt(ctx context.Context, c change) Attempt {
	old, err := t.reopen(ctx, c)
	if err != nil {
		return Attempt{Fix: c.Fix, Err: err}
	}
	defer old.Close()
	release, _, err := t.machines.reserve(ctx, c.subject.Name(), old.Info(), needsQuietMachine(c.Cause, c.timedInCheck))
	if err != nil {
		return Attempt{Fix: c.Fix, Err: err}
	}
	defer release()

	record := t.record(c.Fix)
	var history []journal.Entry
	if record.Change.OnSubject() {
		var unlock func()
		if history, unlock, err = lock(ctx, old); err != nil {
			return Attempt{Fix: c.Fix, Err: err}
		}
		defer unlock()
	}
	if (State{History: history}).Interrupted() {
		return Attempt{Fix: c.Fix, Err: fmt.Errorf("its journal shows interrupted work, so it has %w", journal.ErrStale)}
	}
	// A saved plan has the same ID each time. A failed attempt must not take back what an earlier one kept.
	sameID := func(e journal.Entry) bool { return e.ID == record.ID }
	overwritten := t.overwritten(ctx, old, active(history), record)
	if slices.ContainsFunc(active(history), sameID) && !slices.ContainsFunc(overwritten, sameID) {
		return Attempt{
			Fix: c.Fix, Err: fmt.Errorf("this plan's change is in force already, so the host has %w", journal.ErrStale),
		}
	}

	// Asking Ansible about variables may take long, so it is done before any timer runs.
	changed, err := c.subject.With(ctx, record.Change.Vars)
	if err != nil {
		return Attempt{Fix: c.Fix, Err: t.noEffect(ctx, c, old, record, err)}
	}
	before, err := t.measureBefore(ctx, c, old)
	if err != nil {
		return Attempt{Fix: c.Fix, Err: err}
	}
	before.overwritten = slices.DeleteFunc(overwritten, sameID) // Begin ends that one
	return t.makeAndProve(ctx, c, old, changed, record, before)
}

// reopen logs in, and makes sure that the subject is still the one that was planned for.
func (t *Tuner) reopen(ctx context.Context, c change) (Session, error) {
	session, err := t.open(ctx, c.subject)
	switch {
	case err != nil:
		return nil, err
	case !allows(session, c.Backend):
		err = leftOut("the host's eetune_backends does not list " + c.Backend)
	case session.Info().Unprovable != "" && c.Candidate.Change.OnSubject():
		err = leftOut(session.Info().Unprovable)
	case session.Info().Fingerprint != c.fingerprint:
		err = fmt.Errorf("its identity, route, limits or interpreter have %w", journal.ErrStale)
	default:
		return session, nil
	}
	session.Close()
	return nil, err
}

// makeAndProve writes the change. It does not return before the change is kept or gone, even if the run is cancelled.
func (t *Tuner) makeAndProve(
	ctx context.Context, c change, old Session, changed Subject, record journal.Record, before baseline,
) Attempt {
	t.step(c.subject, "applying "+c.Backend)
	uncancelled := context.WithoutCancel(ctx)
	record.Time = time.Now().UTC()
	timeout := t.RevertAfter + 2*slices.Max(before.runs().Times).Duration()

	a := Attempt{Fix: c.Fix}
	switch err := old.Journal().Begin(uncancelled, record, timeout); {
	case errors.Is(err, journal.ErrStale), errors.Is(err, journal.ErrBusy):
		a.Err = err // nothing was written
		return a
	case err != nil && old.Info().Disrupts:
		a.Err = t.revert(uncancelled, c.subject, old, record, timeout, reverted(err.Error()), journal.Reverted)
		return a
	case err != nil:
		a.Err = t.revert(uncancelled, c.subject, old, record, timeout, err, journal.Abandoned)
		return a
	}

	t.step(c.subject, "timing after")
	var after *series
	now, timer, err := t.logInAgain(ctx, changed, record)
	if err != nil {
		a.BrokeAccess = record.Change.OnSubject() && ctx.Err() == nil
	} else {
		defer now.Close()
		after = newSeries(now, Measurement{Measure: c.Cause.Measure})
		err = t.verify(ctx, c, before, after, timer)
	}
	if a.Before, a.After = before.timing(), after.timing(); before.neverEnded() {
		a.note = "setup never ended before the change, so its facts could not be compared"
	}

	switch {
	case err != nil && ctx.Err() != nil:
		a.Err = t.revert(uncancelled, c.subject, old, record, timeout,
			reverted("the run was stopped before the change was proven"), journal.Abandoned)
	case err != nil:
		a.Err = t.revert(uncancelled, c.subject, old, record, timeout, reverted(err.Error()), journal.Reverted)
	default:
		if err := old.Journal().Keep(uncancelled, record); err != nil {
			a.Err = t.revert(uncancelled, c.subject, old, record, timeout, err, journal.Abandoned)
			return a
		}
		for _, e := range before.overwritten {
			_ = old.Journal().End(uncancelled, e.Record, journal.Replaced) // at worst it stays listed as drifted
		}
		if a.subject, a.state = changed, t.stateAfter(uncancelled, c, now); t.KeepFacts {
			a.state.Gathered = after.last().Facts
		}
	}
	return a
}

// logInAgain shows that a new login works under the change. Renewing the timer over it shows that become still works.
func (t *Tuner) logInAgain(ctx context.Context, changed Subject, record journal.Record) (Session, *revertTimer, error) {
	now, err := changed.Open(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("it did not work over a new connection: %w", err)
	}
	timer := &revertTimer{journal: now.Journal(), record: record, every: t.RevertAfter / 4}
	if err := timer.renew(ctx); err != nil {
		now.Close()
		return nil, nil, fmt.Errorf("cannot become root over a new connection: %w", err)
	}
	return now, timer, nil
}

// verify returns an error unless the change took effect, is faster, and alters no fact that the plan did not name.
func (t *Tuner) verify(ctx context.Context, c change, before baseline, after *series, timer *revertTimer) error {
	now := after.session
	if err := after.take(ctx); err != nil {
		return err
	}
	if err := checkExpectations(ctx, now, after.last(), c.Candidate.Expect, before.expected); err != nil {
		return err
	}

	v := verdict.JudgeOnce(before.last().Time, after.last().Time, t.MinGain)
	if !now.Info().Disrupts {
		var err error
		if v, err = compare(ctx, before.continued(c, now), after, t.MinGain, timer); err != nil {
			return err
		}
	}
	if v == verdict.TooNoisy {
		return errors.New(tooNoisy(before.series, after))
	}
	if v != verdict.Faster {
		return fmt.Errorf("it gained too little: %s before and %s after, against a least gain of %s beyond the noise",
			before.median(), after.median(), t.MinGain)
	}

	allowed := slices.Concat(c.LostFacts, c.Candidate.ChangesFacts)
	differing := slices.DeleteFunc(setup.Changed(before.facts, after.facts()), func(path string) bool {
		top, _, _ := strings.Cut(path, ".")
		return slices.Contains(allowed, top) || slices.Contains(allowed, path)
	})
	if len(differing) > 0 {
		return errors.New("it changed facts that the plan did not name: " + wording.List(differing))
	}
	return nil
}

// revert takes the change back through the old login, or else a new one. It returns cause if that worked.
func (t *Tuner) revert(
	ctx context.Context, subject Subject, old Session, record journal.Record,
	timeout time.Duration, cause error, end journal.State,
) error {
	t.step(subject, "reverting")
	err := old.Journal().TakeBack(ctx, record, end)
	if err != nil {
		if fresh, openErr := subject.Open(ctx); openErr == nil {
			defer fresh.Close()
			err = fresh.Journal().TakeBack(ctx, record, end)
		}
	}
	if err == nil {
		return cause
	}
	next := "run `eetune undo`"
	if !old.Info().Disrupts {
		next = fmt.Sprintf("the target's timer reverts it within %s; confirm that with `eetune status`",
			timeout.Round(time.Second))
	}
	// Neither error is wrapped: whatever the cause was, the result is a failure.
	return fmt.Errorf("%s; reverting failed too (%s), so %s", cause.Error(), err.Error(), next)
}

// noEffect ends a change whose variables Ansible would not use. Nothing was written, but the journal notes the attempt.
func (t *Tuner) noEffect(ctx context.Context, c change, session Session, record journal.Record, why error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return t.revert(ctx, c.subject, session, record, 0, reverted("it would not take effect: "+why.Error()), journal.Reverted)
}

// stateAfter reads the subject once a change is kept.
func (t *Tuner) stateAfter(ctx context.Context, c change, now Session) State {
	state := stateOf(now)
	state.History, _ = now.Journal().List(ctx) // the change stands even if it cannot be listed
	if c.last {
		t.markSettled(ctx, now, c.leavesCauses, true)
	}
	return state
}
