package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// A State is a subject as one login found it.
type State struct {
	Facts       any
	Fingerprint string
	// History is the journal, oldest first.
	History []journal.Entry
	// Gathered holds setup's facts under Options.KeepFacts. They may be secret.
	Gathered setup.Facts
}

func stateOf(session Session) State {
	info := session.Info()
	return State{Facts: info.Facts, Fingerprint: info.Fingerprint}
}

// Interrupted reports whether a controller stopped, or still is, in the middle of a change.
func (s State) Interrupted() bool {
	return slices.ContainsFunc(s.History, func(e journal.Entry) bool { return e.State.Unfinished() })
}

func (s State) drifted() bool {
	return slices.ContainsFunc(active(s.History), func(e journal.Entry) bool { return e.Drift != "" })
}

// A Diagnosis is what a check found.
type Diagnosis struct {
	Subject Subject
	State
	// Settled, unless zero, says that an earlier result still holds, so nothing was timed.
	Settled Settled
	Before  *result.Timing
	Profile *setup.Profile
	// Causes has the costliest first.
	Causes []plugins.Finding
	Notes  []string
	// Err is why the check could not be finished.
	Err error
	// failures are those of single backends. The other backends go on.
	failures []error
}

func (d *Diagnosis) note(text string) {
	if !slices.Contains(d.Notes, text) {
		d.Notes = append(d.Notes, text)
	}
}

// check times a subject, and finds the causes of its slowness.
func (t *Tuner) check(ctx context.Context, ts *timings) Diagnosis {
	d := Diagnosis{Subject: ts.subject, State: stateOf(ts.session), Notes: slices.Clone(ts.session.Info().Notes)}
	var err error
	if d.History, err = ts.session.Journal().List(ctx); err != nil {
		d.note("earlier changes are unknown: " + err.Error())
	}
	if d.Interrupted() {
		return d
	}
	d.Notes = append(d.Notes, ts.session.Warnings(ctx, active(d.History))...)
	if !d.drifted() {
		d.Settled = t.settled(ts.session)
	}
	if d.Settled == NotSettled {
		d.Err = t.findCauses(ctx, ts, &d)
	} else if t.KeepFacts {
		t.step(ts.subject, "gathering facts")
		facts := newSeries(ts.session, Measurement{FactsOnly: true})
		if _, d.Err = t.takeOne(ctx, ts.subject, facts); d.Err == nil {
			d.Gathered = facts.last().Facts
		}
	}
	return d
}

// takeOne adds a sample to a series, and reports whether other subjects share the machine.
func (t *Tuner) takeOne(ctx context.Context, subject Subject, s *series) (shared bool, err error) {
	release, shared, err := t.machines.reserve(ctx, subject.Name(), s.session.Info(), false)
	if err != nil {
		return false, err
	}
	defer release()
	return shared, s.take(ctx)
}

// findCauses takes one sample, which is all that a healthy subject needs, and more to confirm what that shows.
func (t *Tuner) findCauses(ctx context.Context, ts *timings, d *Diagnosis) (err error) {
	var shared bool
	if !ts.session.Info().Disrupts {
		t.step(ts.subject, "timing")
		if shared, err = t.takeOne(ctx, ts.subject, ts.baseline); err != nil {
			return err
		}
		d.Before, d.Profile = ts.baseline.timing(), ts.baseline.last().Profile
		if t.KeepFacts {
			d.Gathered = ts.baseline.last().Facts
		}
	}
	d.Causes = t.diagnose(ctx, ts.session, d)

	own := slices.DeleteFunc(slices.Clone(d.Causes), func(f plugins.Finding) bool { return f.Shared })
	if len(own) > 0 && ts.mayRepeat() {
		t.step(ts.subject, "confirming")
		quiet := slices.ContainsFunc(own, func(f plugins.Finding) bool { return needsQuietMachine(f, d.Before) })
		// The trials of the plan need the machine too, so it is kept until the session ends.
		if ts.done, _, err = t.machines.reserve(ctx, ts.subject.Name(), ts.session.Info(), quiet); err != nil {
			return err
		}
		if shared && quiet && !ts.baseline.neverEnded() {
			ts.baseline.samples = nil // others may have slowed that one
		}
		if err = t.repeat(ctx, ts, d); err == nil {
			err = t.prove(ctx, ts, d)
		}
	}
	slices.SortStableFunc(d.Causes, func(a, b plugins.Finding) int { return cmp.Compare(b.Cost, a.Cost) })
	return err
}

func (t *Tuner) view(session Session, profile *setup.Profile) plugins.Subject {
	view := session.View()
	view.Profile, view.Preferences = profile, t.Preferences
	return view
}

func runsOn(info plugins.Info, s plugins.Subject) bool {
	return len(info.OS) == 0 || slices.Contains(info.OS, s.Facts.OS)
}

// diagnose asks every diagnoser about the latest profile. Of two findings of one cause, the costlier stands.
func (t *Tuner) diagnose(ctx context.Context, session Session, d *Diagnosis) (causes []plugins.Finding) {
	view := t.view(session, d.Profile)
	for _, backend := range t.Backends {
		if about := backend.Description(); !about.Diagnoses || !runsOn(about.Info, view) {
			continue
		}
		found, err := backend.Diagnose(ctx, view)
		if declined, ok := errors.AsType[*plugins.Declined](err); ok {
			d.note(declined.Reason)
		} else if err != nil {
			d.failures = append(d.failures, err)
		}
		for _, f := range found {
			switch i := indexOf(causes, f.Cause); {
			case f.Unmeasured:
				d.note("unmeasured: " + f.Summary)
			case i < 0:
				causes = append(causes, f)
			case f.Cost > causes[i].Cost:
				causes[i] = f
			}
		}
	}
	return causes
}

func indexOf(causes []plugins.Finding, cause string) int {
	return slices.IndexFunc(causes, func(f plugins.Finding) bool { return f.Cause == cause })
}

// longRun is so long that a busy moment cannot explain it twice.
const longRun setup.Millis = 5000

// repeat drops the findings that a busy moment caused. One must show in every further run, and costs the least that it did.
func (t *Tuner) repeat(ctx context.Context, ts *timings, d *Diagnosis) error {
	mustRepeat := func(f plugins.Finding) bool { return f.Proof == nil && !f.Shared }
	for run := 0; run < 2 && !ts.baseline.neverEnded() && slices.ContainsFunc(d.Causes, mustRepeat); run++ {
		if err := ts.baseline.take(ctx); err != nil {
			return err
		}
		d.Profile = ts.baseline.last().Profile
		again := t.diagnose(ctx, ts.session, d)
		d.Causes = slices.DeleteFunc(d.Causes, func(f plugins.Finding) bool {
			return mustRepeat(f) && indexOf(again, f.Cause) < 0
		})
		for i, f := range d.Causes {
			if j := indexOf(again, f.Cause); j >= 0 && again[j].Cost < f.Cost {
				d.Causes[i] = again[j]
			}
		}
		if ts.baseline.last().Time > longRun {
			break
		}
	}
	return nil
}

// prove drops the findings whose trial is not faster. The others cost what their trial gained.
func (t *Tuner) prove(ctx context.Context, ts *timings, d *Diagnosis) error {
	var proven []plugins.Finding
	for _, f := range d.Causes {
		if f.Proof != nil && !ts.baseline.neverEnded() {
			// No percentage is asked for, as a cause is still one beside a larger one.
			trial, v, err := ts.try(ctx, *f.Proof, verdict.Gain{Time: t.MinGain.Time})
			if err != nil {
				return err
			}
			if trial.runs().Stopped > 0 {
				d.failures = append(d.failures,
					fmt.Errorf("setup stalled during the trial for %s, which is left undecided; check the host again", f.Cause))
			}
			if v == verdict.TooNoisy {
				d.note(f.Cause + " may be a cause, but " + tooNoisy(ts.baseline, trial))
			}
			if v != verdict.Faster {
				continue
			}
			f.Cost = (ts.baseline.median() - trial.median()).Round()
		}
		proven = append(proven, f)
	}
	d.Causes = proven
	return nil
}
