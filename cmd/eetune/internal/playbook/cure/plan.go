package cure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/cmd/eetune/internal/base/parallel"
	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
)

// A candidate is one backend's cure, on its way through the trials.
type candidate struct {
	Planner
	plugins.Info
	// state is empty while there is nothing to say of it. Once decided, it stays.
	state   result.CureState
	why     string
	decided bool

	// change is what the backend has last proposed, and predicted what that should save.
	change    *plugins.PlaybookChange
	predicted play.Millis
	// offer is the change that the user was shown. If they have agreed, it is tried, whatever the backend proposes by then.
	offer  *offer
	agreed bool
	proof  proof
}

func (c *candidate) decide(state result.CureState, why string) {
	c.state, c.why, c.decided = state, why, true
}

// tryCures tries the cure with the largest predicted saving first, and each on top of those that were proven.
// After each proof the rest are priced again, as one cure can take away another's cause, or make it matter.
func (t *trials) tryCures(ctx context.Context) error {
	for _, p := range t.Planners {
		t.candidates = append(t.candidates, &candidate{Planner: p, Info: p.Description().Info})
	}
	for proven := -1; proven < len(t.proven); {
		proven = len(t.proven)
		queue := t.plan(ctx)
		if err := t.consent(ctx, slices.DeleteFunc(slices.Clone(queue),
			func(c *candidate) bool { return c.agreed })); err != nil {
			return err
		}
		for _, c := range queue {
			if c.agreed && proven == len(t.proven) {
				if err := t.prove(ctx, c); err != nil {
					return err
				}
			}
		}
	}
	return ctx.Err()
}

// plan asks the backends about the latest run, and returns the cures that are worth a trial, best first.
func (t *trials) plan(ctx context.Context) (queue []*candidate) {
	latest, question := typical(t.latest()), t.Playbook.Project
	question.Summary, question.Facts = latest.Recording.Summary(), factUse(t.Playbook.Survey, latest)
	open := slices.DeleteFunc(slices.Clone(t.candidates), func(c *candidate) bool { return c.decided })
	errs := parallel.Map(len(open), open, func(c *candidate) (err error) {
		if c.change, err = c.PlanPlaybook(ctx, question); err != nil {
			c.change = nil
		}
		return err
	})
	replay := play.NewReplay(latest.Recording)
	for i, c := range open {
		if c.predicted = 0; c.change != nil {
			c.predicted = replay.Saving(c.change.Cure)
		}
		if c.state, c.why = t.judgeProposal(c, errs[i], latest.Recording); c.state == result.CurePlanned {
			queue = append(queue, c)
		}
	}
	slices.SortStableFunc(queue, func(a, b *candidate) int { return cmp.Compare(b.predicted, a.predicted) })
	return queue
}

// judgeProposal says whether a backend's answer about a run is worth a trial.
func (t *trials) judgeProposal(c *candidate, declined error, r *play.Recording) (state result.CureState, why string) {
	// Of a cure that would gain nothing, only a user who asked for it, or was shown it, needs to hear.
	expected := slices.Contains(t.Named, c.Name) || c.agreed
	switch worth := verdict.WorthTrying(r.Wall, c.predicted, t.MinGain); {
	case declined != nil:
		return result.CureRefused, declined.Error()
	case c.AllHosts && t.base.Hosts != nil && len(t.Playbook.Hosts) > r.Controller.Forks:
		return result.CureOffered, fmt.Sprintf("only runs on all %d hosts can show it; pass --backend %s", len(t.Playbook.Hosts),
			c.Name)
	case c.change != nil && c.change.AddsLoader &&
		slices.ContainsFunc(r.Summary().Hosts, func(h play.HostSummary) bool { return h.Fast }):
		if !expected {
			return "", ""
		}
		return result.CureUnneeded,
			"the playbook runs over it already; to compare it with plain ssh, first run `eetune disable`, " +
				"or `eetune disable --user`"
	case !worth && !expected:
		return "", ""
	case !worth && len(t.proven) > 0:
		return result.CureUnneeded,
			fmt.Sprintf("the cures above leave it too little to save; `--backend %s` tries it without them",
				c.Name)
	case c.change == nil:
		return result.CureRefused, "the run shows nothing for it to cure"
	case c.change.Unsafe != "" && !t.Force:
		return result.CureRefused, c.change.Unsafe
	case !worth:
		return result.CureRefused, fmt.Sprintf("it would save about %s of %s, which is below --min-gain (%s)", c.predicted,
			r.Wall,
			t.MinGain)
	}
	return result.CurePlanned, ""
}

// consent has Ansible look at the cures' settings, and asks the user. Each cure is then either agreed to or decided.
func (t *trials) consent(ctx context.Context, fresh []*candidate) (err error) {
	if len(fresh) == 0 {
		return nil
	}
	var offers []*offer
	for _, c := range fresh {
		c.offer = &offer{backend: c.Name, change: *c.change}
		offers = append(offers, c.offer)
	}
	if t.config, err = t.Writer.prepare(ctx, offers); err != nil {
		return err
	}
	fresh = slices.DeleteFunc(fresh, func(c *candidate) bool { return !t.mayTry(ctx, c) })
	if len(fresh) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	err = t.User.Agree(ctx, t.planOf(fresh...), t.trialNotes(fresh),
		fmt.Sprintf("Try %s?", english.Plural(len(fresh), "cure", "")))
	if err != nil && (len(t.proven) == 0 || ctx.Err() != nil) {
		return err
	}
	for _, c := range fresh { // after a no, what is proven was agreed to, and stays
		if c.agreed = err == nil; !c.agreed {
			c.decide(result.CureOffered, "you did not agree to its trial")
		}
	}
	return nil
}

// mayTry decides a cure that cannot be made, or whose change of behaviour the user does not agree to.
func (t *trials) mayTry(ctx context.Context, c *candidate) bool {
	o, named := c.offer, slices.Contains(t.Named, c.Name)
	if o.obstacle == nil {
		o.obstacle = t.Writer.stageFolders(o, t.scratch)
	}
	question := fmt.Sprintf("Try %s, and keep it if it is proven?", c.Name)
	switch unnamed := (c.OptIn || o.change.Caution != "") && !named; {
	case errors.Is(o.obstacle, errInForce) && !named:
		c.decide("", "")
	case o.obstacle != nil:
		c.decide(result.CureRefused, o.obstacle.Error())
	case unnamed && (!t.AskEach || t.User.Agree(ctx, t.planOf(c), nil, question) != nil):
		c.decide(result.CureOffered, "it changes behaviour, so it is tried only if you name it, with "+o.flag())
	}
	return !c.decided
}

// planOf returns what the user is shown before some cures are tried.
func (t *trials) planOf(candidates ...*candidate) *result.Cured {
	plan := t.heading()
	plan.Before = medianWall(t.latest())
	for _, c := range candidates {
		plan.Cures = append(plan.Cures, c.entry())
	}
	return &plan
}

// expectedTrials is what the trials take if each cure saves what is predicted, so that the next is tried on a faster playbook.
func expectedTrials(wall play.Millis, candidates []*candidate) (runs int, took play.Millis) {
	left := wall
	for i, c := range candidates {
		with := left * (1 - min(c.predicted/max(wall, 1), 1))
		runs, took = runs+verdict.MinRuns, took+verdict.MinRuns*with
		if halved := i == 0 && 2*with <= wall; !halved {
			runs, took = runs+1, took+left
		}
		left = with
	}
	return runs, took
}

func (t *trials) trialNotes(candidates []*candidate) []string {
	runs, took := expectedTrials(medianWall(t.latest()), candidates)
	notes := []string{fmt.Sprintf("That takes about %d runs and %s, and up to %d runs if the times are unsteady.",
		runs, roughly(took), mostRuns*len(candidates))}
	if len(candidates) > 1 {
		notes = append(notes, "The savings may overlap. The largest is tried first, "+
			"and the others only if enough is left for them.")
	}
	if i := slices.IndexFunc(candidates, func(c *candidate) bool { return c.offer.change.EveryRoute }); i >= 0 {
		notes = append(notes, fmt.Sprintf("For %s, eetune also logs in to every host, and uses become, "+
			"as each handler and each skipped task would.",
			candidates[i].Name))
	}
	if t.base.Hosts != nil && slices.ContainsFunc(candidates, func(c *candidate) bool { return c.offer.change.EveryHost }) {
		notes = append(notes, fmt.Sprintf("A cure that changes how hosts are reached is then run once on all %d, "+
			"under --check, and again without it on any that fail.", len(t.Playbook.Hosts)))
	}
	switch {
	case t.Writer.ReadOnly:
		return append(notes, "Nothing will be written.")
	case t.config.foreign != "":
		return append(notes, fmt.Sprintf("What is proven will be printed, and not written: %s.", t.config.foreign))
	}
	return append(notes, fmt.Sprintf("What is proven will be written to %s, where it holds for every inventory and playbook.",
		t.config.shown()))
}
