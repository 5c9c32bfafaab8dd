package cure

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// mostRuns is how many runs one cure can take.
const mostRuns = 2 * verdict.MaxRuns

// A proof is what the trials of one cure have shown.
type proof struct {
	without, with []*run
	// differences has all results that the cure changes, and refused those of them that the user has not accepted.
	differences, refused []difference
	lostFacts            []string
}

// prove tries one cure, and decides it. An error ends all trials.
func (t *trials) prove(ctx context.Context, c *candidate) error {
	why, err := t.takeTurns(ctx, c)
	c.proof.without = t.latest()
	checks := []func(context.Context, *candidate) (string, error){t.checkFacts, t.checkResults, t.onEveryRoute, t.onEveryHost}
	for _, check := range checks {
		if err == nil && why == "" {
			why, err = check(ctx, c)
		}
	}
	if err != nil {
		why = err.Error()
	}
	if why == "" {
		c.decide(result.CureProven, "")
		t.proven, t.stages = append(t.proven, c), append(t.stages, c.proof.with)
		return nil
	}
	c.decide(result.CureRefused, why)
	if failed, ok := errors.AsType[*failure](err); ok {
		return failed
	}
	return ctx.Err()
}

// takeTurns runs the playbook with and without a cure until it is known whether that is faster. If it is not, takeTurns says why.
func (t *trials) takeTurns(ctx context.Context, c *candidate) (why string, err error) {
	p, change := &c.proof, c.offer.change
	if change.WarmUp {
		if _, err := t.run(ctx, t.base, "to warm up "+c.Name, c.offer); err != nil {
			return "", fmt.Errorf("with it, %w", err)
		}
	}
	compare := func() comparison {
		return comparison{without: t.latest(), with: p.with, gathersOnce: change.MaySkipGathering,
			mayLoseFacts: len(change.LeaveOut) > 0}
	}
	for {
		with, err := t.run(ctx, t.base, "with "+c.Name, c.offer)
		if err != nil {
			return "", fmt.Errorf("with it, %w", err)
		}
		if why := t.newFailure(t.latest(), with, change); why != "" {
			return "with it, " + why, nil
		}
		p.with = append(p.with, with)

		// A gain that no noise could explain spares the second slow run, unless a result needs it.
		if len(t.latest()) == 1 && verdict.Halved(timesOf(t.latest())[0], timesOf(p.with), t.MinGain) {
			if len(p.with) < verdict.MinRuns {
				continue
			} else if len(compare().differences()) == 0 {
				return "", nil
			}
		}
		// A value that changes only now and then, as a date does, has changed in a further run without the cure too.
		v := verdict.JudgeRuns(timesOf(t.latest()), timesOf(p.with), t.MinGain)
		if v == verdict.Undecided || v == verdict.Faster && len(compare().differences()) > len(p.differences) {
			if err := t.runWithout(ctx, "without "+c.Name, p.with...); err != nil {
				return "", err
			}
		}
		if v == verdict.Undecided && len(t.latest()) == len(p.with) {
			v = verdict.JudgeRuns(timesOf(t.latest()), timesOf(p.with), t.MinGain)
		}
		switch p.differences = compare().differences(); v {
		case verdict.Faster:
			return "", nil
		case verdict.NoGain:
			return fmt.Sprintf("the playbook took %s with it and %s without; to be kept, it must save %s, "+
				"and more than the runs differ by chance",
				medianWall(p.with), medianWall(t.latest()), t.MinGain), nil
		}
	}
}

// runWithout adds a run to those with all that is proven. with has the runs so far of the cure that is being tried.
func (t *trials) runWithout(ctx context.Context, what string, with ...*run) error {
	without, err := t.run(ctx, t.base, what)
	if err != nil {
		return fmt.Errorf("in a run %s, %w", what, err)
	}
	// Such a run has another time, and would make its failed task look unsteady, and so excuse a cure that breaks it.
	for _, failed := range without.failures() {
		if t.latest()[0].status(failed.key) != failed.Status {
			t.tellComplaint(failed)
			return fmt.Errorf("nothing is proven, as %s failed in a run %s", without.describe(failed), what)
		}
	}
	t.stages[len(t.stages)-1] = withoutStale(append(t.latest(), without), append(slices.Clone(with), without))
	return nil
}

// checkFacts says why the playbook may need a fact that a cure takes away.
func (t *trials) checkFacts(_ context.Context, c *candidate) (why string, _ error) {
	if len(c.offer.change.LeaveOut) == 0 {
		return "", nil
	}
	if c.proof.lostFacts, why = lostFacts(t.Playbook.Survey, c.proof.without[0], c.proof.with[0]); t.Force {
		return "", nil
	}
	return why, nil
}

// checkResults gives the gain of a cure that is faster, and the results that keep it from being proven.
func (t *trials) checkResults(ctx context.Context, c *candidate) (why string, _ error) {
	p := &c.proof
	gain := fmt.Sprintf("%.1f times as fast", float64(medianWall(p.without)/medianWall(p.with)))
	if p.refused = t.askToAccept(ctx, p.differences, fmt.Sprintf("%s, which is %s", c.Name, gain)); len(p.refused) == 0 {
		return "", nil
	}
	return fmt.Sprintf("the playbook is %s with it, but %s", gain, explainDifferences(p.refused)), nil
}
