package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/journal"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// Check times a subject, finds the causes and plans their cures. It changes nothing.
func (t *Tuner) Check(ctx context.Context, subject Subject) Result {
	return t.visit(ctx, subject, func(session Session, r *Result) error {
		c := &check{Tuner: t, session: session, result: r, trials: map[string]*series{}}
		return c.run(ctx)
	})
}

// A check is one subject's examination.
type check struct {
	*Tuner
	session  Session
	result   *Result
	history  []journal.Entry
	baseline *series
	trials   map[string]*series
	// faults are backends' failures. The others go on, and the subject fails if nothing came of them.
	faults []error
}

func (c *check) run(ctx context.Context) error {
	r, traits := c.result, c.session.Traits()
	var err error
	if c.history, err = c.session.Journal().List(ctx); err != nil {
		r.Notes = append(r.Notes, "earlier changes are unknown: "+err.Error())
	}
	if r.describe(c.history); r.Status == Interrupted {
		return nil
	}
	c.noteLostFacts()
	r.Settled = r.Status == OK && c.settled(c.session, r)
	r.Status = OK
	if r.Settled {
		return c.gather(ctx)
	}

	c.baseline = sampling(c.session, Way{WithRoute: true})
	crowded, err := c.firstLook(ctx)
	if err != nil {
		return err
	}
	r.Findings = c.diagnose(ctx)

	suspects := slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Shared })
	if len(suspects) > 0 && c.mayRepeat() {
		alone := slices.ContainsFunc(suspects, func(f Finding) bool { return contested(f, r.Before) })
		c.step(r.Name, "confirming")
		leave, _, err := c.machines.enter(ctx, r.Name, traits, alone)
		if err != nil {
			return err
		}
		defer leave()
		if crowded && alone && !c.baseline.stopped() {
			c.baseline.samples = nil // it was taken beside others
		}
		if err := c.confirm(ctx); err != nil {
			return err
		}
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return cmp.Compare(b.Cost, a.Cost) })
	for i := range r.Findings {
		if err := c.plan(ctx, &r.Findings[i]); err != nil {
			return err
		}
	}
	r.Before = c.baseline.timing()
	return c.conclude(ctx)
}

func (c *check) mayRepeat() bool { return !c.NoTrials && !c.session.Traits().Disrupts }

// gather gets a settled subject's facts, if they are wanted.
func (c *check) gather(ctx context.Context) error {
	if !c.KeepFacts {
		return nil
	}
	c.step(c.result.Name, "gathering facts")
	leave, _, err := c.machines.enter(ctx, c.result.Name, c.session.Traits(), false) // others on its machine may be timed
	if err != nil {
		return err
	}
	defer leave()
	sample, err := c.session.Measure(ctx, Way{FactsOnly: true})
	c.result.Gathered = sample.Facts
	return err
}

// firstLook takes the one sample that a healthy subject needs.
func (c *check) firstLook(ctx context.Context) (crowded bool, err error) {
	if c.session.Traits().Disrupts {
		return false, nil
	}
	c.step(c.result.Name, "timing")
	leave, crowded, err := c.machines.enter(ctx, c.result.Name, c.session.Traits(), false)
	if err != nil {
		return false, err
	}
	defer leave()
	if err := c.baseline.take(ctx); err != nil {
		return false, err
	}
	c.result.Before, c.result.Profile = c.baseline.timing(), c.baseline.last().Profile
	if c.KeepFacts {
		c.result.Gathered = c.baseline.last().Facts
	}
	return crowded, nil
}

func (c *check) view() plugins.Subject {
	view := c.session.View()
	view.Profile, view.Wishes = c.result.Profile, c.Wishes
	return view
}

// diagnose asks every diagnoser about the result's profile. Of two findings of one cause, the costlier stands.
func (c *check) diagnose(ctx context.Context) []Finding {
	findings := []Finding{}
	view := c.view()
	for _, backend := range c.Backends {
		if d := backend.Description(); !d.Diagnoses || !runsOn(d.Info, view) {
			continue
		}
		found, err := backend.Diagnose(ctx, view)
		if declined, ok := errors.AsType[*plugins.Declined](err); ok {
			c.note(declined.Reason)
		} else if err != nil {
			c.faults = append(c.faults, err)
		}
		for _, f := range found {
			switch i := indexOf(findings, f.Cause); {
			case f.Unmeasured:
				c.note("unmeasured: " + f.Summary)
			case i < 0:
				findings = append(findings, Finding{Finding: f})
			case f.Cost > findings[i].Cost:
				findings[i].Finding = f
			}
		}
	}
	return findings
}

func (c *check) note(text string) {
	if !slices.Contains(c.result.Notes, text) {
		c.result.Notes = append(c.result.Notes, text)
	}
}

func indexOf(findings []Finding, cause string) int {
	return slices.IndexFunc(findings, func(f Finding) bool { return f.Cause == cause })
}

// longRun is a time that no hiccup of a busy machine explains twice.
const longRun setup.Millis = 5000

// confirm drops what a busy moment made up. A finding must show in every further
// run, and costs the least that it did; a suspicion must pass its trial.
func (c *check) confirm(ctx context.Context) error {
	r := c.result
	repeats := func(f Finding) bool { return f.Proof == nil && !f.Shared }
	for run := 0; run < 2 && !c.baseline.stopped() && slices.ContainsFunc(r.Findings, repeats); run++ {
		if err := c.baseline.take(ctx); err != nil {
			return err
		}
		r.Profile = c.baseline.last().Profile
		again := c.diagnose(ctx)
		r.Findings = slices.DeleteFunc(r.Findings, func(f Finding) bool { return repeats(f) && indexOf(again, f.Cause) < 0 })
		for i, f := range r.Findings {
			if j := indexOf(again, f.Cause); j >= 0 && again[j].Cost < f.Cost {
				r.Findings[i] = again[j]
			}
		}
		if c.baseline.last().Time > longRun {
			break
		}
	}

	proven := []Finding{}
	for _, f := range r.Findings {
		if f.Proof != nil && !c.baseline.stopped() {
			// Only the time counts here: a cause is a cause even beside a larger one.
			trial, v, err := c.try(ctx, *f.Proof, Gain{Time: c.Wishes.MinGain})
			if err != nil {
				return err
			}
			if trial.stalled() {
				c.faults = append(c.faults, fmt.Errorf("setup stalled during the trial for %s, which is left undecided; check the host again", f.Cause))
			}
			if v != faster {
				continue
			}
			f.Cost = (c.baseline.median() - trial.median()).Round()
		}
		proven = append(proven, f)
	}
	r.Findings = proven
	return nil
}

// try compares a trial with the baseline. Samples are kept, as a proof and a candidate often share a trial.
func (c *check) try(ctx context.Context, trial plugins.Trial, g Gain) (*series, verdict, error) {
	c.step(c.result.Name, "running trials")
	key := fmt.Sprint(trial)
	if c.trials[key] == nil {
		c.trials[key] = sampling(c.session, Way{Trial: trial})
	}
	v, err := compare(ctx, c.baseline, c.trials[key], g)
	return c.trials[key], v, err
}

func (c *check) conclude(ctx context.Context) error {
	r := c.result
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, f := range r.Findings {
		if !f.Shared && f.Is(Planned) {
			r.Status = Tunable
		} else if !f.Shared && r.Status == OK {
			r.Status = Advice
		}
	}
	switch {
	case len(c.faults) > 0 && r.Status != Tunable:
		return c.faults[0]
	case r.Status == OK && c.baseline.stopped():
		return fmt.Errorf("setup was stopped (%s), and no backend could say why; `eetune check -v` shows where it was", c.baseline.last().Profile.Stopped)
	case !r.Has(Planned) && !c.NoTrials && !c.baseline.stopped():
		c.markSettled(ctx, c.session, r, c.MaxAge > 0 && !c.ReadOnly)
	}
	for _, fault := range c.faults {
		c.note(fault.Error())
	}
	return nil
}
