package tune

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/journal"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// unproven is the reason why a change was taken back.
type unproven struct{ reason string }

func (u unproven) Error() string { return u.reason }

// notMade is the reason why a planned change was left out after all.
type notMade string

func (n notMade) Error() string { return string(n) }

// An attempt is one change on one subject, from the baseline to the verdict.
type attempt struct {
	*Tuner
	subject     Subject
	result      *Result
	finding     *Finding
	fingerprint string

	old    Session // stays open, as the way back if a new login fails
	record journal.Record
	timer  time.Duration
	before *series
	// stable holds the facts of two logins before the change.
	stable []setup.Facts
}

func (a *attempt) run(ctx context.Context) (err error) {
	a.step(a.result.Name, "connecting")
	if a.old, err = a.subject.Open(ctx, nil); err != nil {
		return err
	}
	defer a.old.Close()
	if fence := a.old.Traits().Backends; fence != nil && !slices.Contains(fence, a.finding.Backend) {
		return notMade("the host's eetune_backends does not list " + a.finding.Backend)
	}
	a.record = journal.NewRecord(a.Stamp, a.finding.Backend, a.finding.Cause, a.finding.Fix.Candidate.Change)
	a.record.LostFacts = a.finding.Fix.LostFacts
	if a.old.Traits().Fingerprint != a.fingerprint {
		return fmt.Errorf("its identity, route, limits or interpreter have %w", journal.ErrStale)
	}
	if a.finding.Shared && !a.record.Change.OnSubject() {
		return a.runShared(ctx)
	}
	return a.runTimed(ctx)
}

func (a *attempt) runTimed(ctx context.Context) error {
	leave, _, err := a.machines.enter(ctx, a.result.Name, a.old.Traits(), contested(*a.finding, a.result.Before))
	if err != nil {
		return err
	}
	defer leave()
	if !a.record.Change.OnSubject() {
		return a.change(ctx, nil)
	}
	return a.locked(ctx, a.old, func(entries []journal.Entry) error {
		if slices.ContainsFunc(entries, func(e journal.Entry) bool { return e.State.Unfinished() }) {
			return fmt.Errorf("its journal shows interrupted work, so it has %w", journal.ErrStale)
		}
		if slices.ContainsFunc(entries, func(e journal.Entry) bool { return e.ID == a.record.ID }) {
			a.record.ID += "-" + journal.NewID() // a saved plan, applied again
		}
		return a.change(ctx, entries)
	})
}

func (a *attempt) change(ctx context.Context, earlier []journal.Entry) error {
	if err := a.subject.Admit(ctx, a.record.Change.Vars); err != nil {
		return a.inadmissible(ctx, err)
	}
	overwritten := slices.DeleteFunc(earlier, func(e journal.Entry) bool { return !a.replaces(ctx, e) })
	if err := a.baseline(ctx); err != nil {
		return err
	}
	a.step(a.result.Name, "applying "+a.record.Backend)
	// Once writing starts, a cancelled run must still see the change kept or gone.
	steady, book := context.WithoutCancel(ctx), a.old.Journal()
	a.record.Time = time.Now().UTC()
	a.timer = a.RevertAfter + 2*slices.Max(a.before.times()).Duration()

	err := book.Begin(steady, a.record, a.timer)
	switch {
	case errors.Is(err, journal.ErrStale), errors.Is(err, journal.ErrBusy):
		return err
	case err != nil && a.old.Traits().Disrupts:
		return a.revert(steady, unproven{err.Error()})
	case err != nil:
		return a.revert(steady, err)
	}

	now, after, err := a.prove(ctx)
	if now != nil {
		defer now.Close()
	}
	if ctx.Err() != nil && err != nil {
		err = ctx.Err()
	} else if err == nil {
		err = book.Keep(steady, a.record)
	}
	if err != nil {
		if !a.result.Has(FixKept) && after != nil {
			a.result.Before, a.result.After = a.before.timing(), after.timing()
		}
		return a.revert(steady, err)
	}

	for _, e := range overwritten {
		_ = book.End(steady, e.Record, journal.Replaced) // at worst it stays listed as drifted
	}
	a.report(steady, now, after)
	return nil
}

// inadmissible ends a change whose variables would have no effect. Nothing was written.
func (a *attempt) inadmissible(ctx context.Context, why error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return a.revert(ctx, unproven{"it would not take effect: " + why.Error()})
}

// replaces reports whether this change makes an earlier one again, of which nothing is left.
func (a *attempt) replaces(ctx context.Context, e journal.Entry) bool {
	if e.State != journal.Kept || e.Drift == "" || e.Backend != a.record.Backend || e.Summary != a.record.Summary {
		return false
	}
	if !e.Edited {
		return true
	}
	left, err := a.askUndo(ctx, a.old, e)
	return err == nil && left.Empty()
}

// baseline times the subject just before the change, over two logins, which also shows that a second login works.
func (a *attempt) baseline(ctx context.Context) error {
	a.step(a.result.Name, "timing before")
	way := Way{Measure: a.finding.Measure}
	a.before = sampling(a.old, way)
	if err := a.before.take(ctx); err != nil || a.old.Traits().Disrupts {
		return err
	}
	second, err := a.subject.Open(ctx, nil)
	if err != nil {
		return err
	}
	sample, err := second.Measure(ctx, way)
	second.Close()
	if err != nil {
		return err
	}
	a.before.samples = append(a.before.samples, sample)
	if a.before.stopped() {
		a.result.Notes = append(a.result.Notes, "setup never ended before the change, so its facts could not be compared")
		return nil
	}
	// A stall that does not repeat is no baseline to gain on.
	a.before.samples = slices.DeleteFunc(a.before.samples, Sample.stopped)
	a.stable = a.before.facts()

	if a.canInterleave() {
		return nil
	}
	// No more can be taken later, so go on until two thirds of the expected gain would show through this noise.
	for len(a.before.samples) < maxSamples && err == nil {
		hoped := project(a.before.times(), func(t setup.Millis) setup.Millis { return max(t-a.finding.Cost*2/3, t/4) })
		if len(hoped) > minSamples && judge(a.before.times(), hoped, a.Gain) == faster {
			break
		}
		err = a.before.take(ctx)
	}
	a.before.next = nil
	return err
}

// canInterleave reports whether the state before the change can still be timed
// after it: by leaving out its variables, or by raising the soft limit again.
func (a *attempt) canInterleave() bool {
	return len(a.record.Change.Vars) > 0 || a.trial().Nofile > 0 && a.before.last().Profile != nil
}

func (a *attempt) trial() plugins.Trial {
	if trial := a.finding.Fix.Candidate.Trial; trial != nil {
		return *trial
	}
	return plugins.Trial{}
}

// prove logs in afresh and returns an error unless the change works, is faster, and alters nothing else.
func (a *attempt) prove(ctx context.Context) (now Session, after *series, err error) {
	a.step(a.result.Name, "timing after")
	if now, err = a.subject.Open(ctx, a.record.Change.Vars); err != nil {
		a.result.BrokeAccess = a.record.Change.OnSubject() && ctx.Err() == nil
		return nil, nil, unproven{"it did not work over a new connection: " + err.Error()}
	}
	// Renewing over the new login also shows that it can still become root.
	renewed := time.Now()
	if err := now.Journal().Renew(ctx, a.record); err != nil {
		a.result.BrokeAccess = ctx.Err() == nil
		return now, nil, unproven{"root could not be had over a new connection: " + err.Error()}
	}
	after = sampling(now, Way{Measure: a.finding.Measure})
	if a.canInterleave() && len(a.record.Change.Vars) == 0 {
		a.before.next = sampling(now, Way{Trial: plugins.Trial{Nofile: a.before.last().Profile.Nofile}}).next
	}
	for _, s := range []*series{a.before, after} {
		if measure := s.next; measure != nil {
			s.next = func(ctx context.Context) (Sample, error) {
				if time.Since(renewed) > a.RevertAfter/4 {
					renewed = time.Now()
					if err := now.Journal().Renew(ctx, a.record); err != nil {
						return Sample{}, err
					}
				}
				return measure(ctx)
			}
		}
	}
	if err := a.verify(ctx, now, after); err != nil {
		return now, after, unproven{err.Error()}
	}
	return now, after, nil
}

func (a *attempt) verify(ctx context.Context, now Session, after *series) error {
	if err := after.take(ctx); err != nil {
		return err
	}
	if want, p := a.trial().Nofile, after.last().Profile; want > 0 && p != nil && p.Nofile != want {
		return fmt.Errorf("it did not take effect: a new task's open-file limit is %d, not %d, so something else sets it", p.Nofile, want)
	}
	if was, is := a.old.View().Facts.NofileHard, now.View().Facts.NofileHard; was != is {
		return fmt.Errorf("it moved the hard limit from %s to %s", was, is)
	}

	v := judgeOnce(a.before.last().Time, after.last().Time, a.Gain)
	if !now.Traits().Disrupts {
		var err error
		if v, err = compare(ctx, a.before, after, a.Gain); err != nil {
			return err
		}
	}
	if v != faster {
		return fmt.Errorf("it gained too little: %s before and %s after, against a least gain of %s beyond the noise", a.before.median(), after.median(), a.Gain)
	}

	allowed := slices.Concat(a.finding.Fix.LostFacts, a.finding.Fix.Candidate.ChangesFacts)
	changed := slices.DeleteFunc(setup.Changed(a.stable, after.facts()), func(path string) bool {
		top, _, _ := strings.Cut(path, ".")
		return slices.Contains(allowed, top) || slices.Contains(allowed, path)
	})
	if len(changed) > 0 {
		return errors.New("it changed facts that the plan did not name: " + abridge(changed))
	}
	return nil
}

// revert takes the change back through the old session, or else a new one, and returns what to report.
func (a *attempt) revert(ctx context.Context, cause error) error {
	a.step(a.result.Name, "reverting")
	end := journal.Abandoned
	if _, judged := errors.AsType[unproven](cause); judged {
		end = journal.Reverted
	}
	err := a.old.Journal().TakeBack(ctx, a.record, end)
	if err != nil {
		if fresh, openErr := a.subject.Open(ctx, nil); openErr == nil {
			defer fresh.Close()
			err = fresh.Journal().TakeBack(ctx, a.record, end)
		}
	}
	if err == nil {
		return cause
	}
	next := "run `eetune undo`"
	if !a.old.Traits().Disrupts {
		next = fmt.Sprintf("the target's timer reverts it within %s; confirm that with `eetune status`", a.timer.Round(time.Second))
	}
	// Neither error is wrapped: whatever the cause was, the result is a failure.
	return fmt.Errorf("%s; reverting failed too (%s), so %s", cause.Error(), err.Error(), next)
}

func (a *attempt) report(ctx context.Context, now Session, after *series) {
	r := a.result
	if after != nil {
		// Several fixes read as one step from the first baseline, if they were timed alike.
		switch {
		case !r.Has(FixKept) || r.After == nil:
			r.Before, r.After = a.before.timing(), after.timing()
		case r.After.Measure == after.measure:
			r.After = after.timing()
		}
		if a.finding.Shared {
			a.finding.Fix.Why = fmt.Sprintf("%s before, %s after", a.before.median(), after.median())
		}
		if sample := after.last(); a.KeepFacts && sample.Facts != nil {
			r.Gathered = maps.Clone(sample.Facts)
		}
	}
	r.Facts, r.Fingerprint = now.Traits().Facts, now.Traits().Fingerprint
	if entries, err := now.Journal().List(ctx); err == nil {
		r.Changes = active(entries)
	}
	if !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Is(Planned) && f.Fix.Diff != a.finding.Fix.Diff }) {
		a.markSettled(ctx, now, r, true)
	}
}
