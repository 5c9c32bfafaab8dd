package cure

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// How many runs one cure takes. There is always one without it already.
const (
	leastRuns = 2*verdict.MinRuns - 1
	mostRuns  = 2 * verdict.MaxRuns
)

// prove tries one cure, and notes what became of it. An error ends all trials.
func (s *Session) prove(ctx context.Context, o *offer) (proven bool, err error) {
	after, why, err := s.takeTurns(ctx, o)
	c := s.cure(o.backend)
	c.Summary, c.Diff, c.Change, c.PriorHash = o.change.Summary, o.diff, &o.change, o.priorHash
	c.Before, c.After = walls(s.runs()), walls(after)
	if err == nil && why == "" && len(o.change.LeaveOut) > 0 {
		if c.LostFacts, why = lostFacts(s.Survey, s.runs()[0], after[0]); s.Force {
			why = ""
		}
	}
	if err == nil && why == "" && o.change.EveryHost && s.base.Hosts != nil {
		why, err = s.onEveryHost(ctx, o)
	}
	if err != nil {
		why = err.Error()
	}
	if why == "" {
		c.State, s.proven, s.runsByStage = result.CureProven, append(s.proven, o), append(s.runsByStage, after)
		return true, nil
	}
	c.State, c.Why = result.CureRefused, why
	if stopped, ok := errors.AsType[stop](err); ok {
		return false, &Failure{Reason: stopped.Error()}
	}
	return false, ctx.Err()
}

// takeTurns runs the playbook with and without a cure until there is a verdict. It returns the runs with it, and why it is not to be kept.
func (s *Session) takeTurns(ctx context.Context, o *offer) (after []*run, why string, err error) {
	if o.change.WarmUp {
		if _, err := s.run(ctx, s.trial(o), "to warm up "+o.backend); err != nil {
			return nil, "", err
		}
	}
	for lookedAgain := false; ; {
		with, err := s.run(ctx, s.trial(o), "with "+o.backend)
		if err != nil {
			return after, "", fmt.Errorf("with it, %w", err)
		}
		if why := newFailure(s.runs(), with, o.change); why != "" {
			return after, why, nil
		}
		after = append(after, with)
		v, differs := verdict.JudgeRuns(timesOf(s.runs()), timesOf(after), s.MinGain), ""
		if len(s.runs()) > 1 {
			differs = difference(s.runs(), after, o.change)
		}
		if v == verdict.Undecided || differs != "" && !lookedAgain {
			if err := s.runWithout(ctx, o); err != nil {
				return after, "", err
			}
			// A value that changes only now and then, as a date does, has by now changed without the cure too.
			lookedAgain, differs = differs != "", difference(s.runs(), after, o.change)
		}
		switch {
		case differs != "":
			return after, differs, nil
		case v == verdict.Faster:
			return after, "", nil
		case v == verdict.NoGain:
			return after, fmt.Sprintf("the playbook took %s with it and %s without; to be kept, it must save %s, and more than the runs differ by chance",
				verdict.Median(walls(after)), verdict.Median(walls(s.runs())), s.MinGain), nil
		}
	}
}

func (s *Session) runWithout(ctx context.Context, o *offer) error {
	without, err := s.run(ctx, s.trial(), "without "+o.backend)
	if err != nil {
		return fmt.Errorf("without it, %w", err)
	}
	// Such a run has another time, and would make its failed task look unsteady, and so excuse a cure that breaks it.
	for _, failed := range without.failures() {
		if s.runs()[0].status(failed.key) != failed.Status {
			return fmt.Errorf("nothing is proven, as %s failed in a run without it", without.describe(failed))
		}
	}
	s.runsByStage[len(s.runsByStage)-1] = append(s.runs(), without)
	return nil
}

// onEveryHost says on which of the other hosts a cure breaks a task, or returns "".
func (s *Session) onEveryHost(ctx context.Context, o *offer) (why string, err error) {
	t := s.trial(o)
	t.Hosts = nil
	with, err := s.run(ctx, t, "on all hosts with "+o.backend)
	if err != nil {
		return "", fmt.Errorf("on all hosts with it, %w", err)
	}
	t = s.trial()
	t.Hosts = nil
	for _, on := range with.outcomes {
		known := func(earlier *outcome) bool { return earlier.Where == on.Where && earlier.Status == on.Status }
		if (on.failed() || on.Status == "ignored") && s.runs()[0].first(known) == nil && !slices.Contains(t.Hosts, on.Host) {
			t.Hosts = append(t.Hosts, on.Host)
		}
	}
	if t.Hosts == nil {
		return "", nil
	}
	without, err := s.run(ctx, t, "without "+o.backend+", on the hosts that failed")
	if err != nil {
		return "", fmt.Errorf("without it, %w", err)
	}
	with.outcomes = slices.DeleteFunc(with.outcomes, func(on *outcome) bool { return !slices.Contains(t.Hosts, on.Host) })
	if why = newFailure([]*run{without}, with, o.change); why == "" && len(without.Failed) > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("%s is unproven on %s, where the playbook fails without it too.", o.backend, wording.List(without.Failed)))
	}
	return why, nil
}
