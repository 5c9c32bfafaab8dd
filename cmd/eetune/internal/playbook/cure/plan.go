package cure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/cmd/eetune/internal/base/parallel"
	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
)

// Try tries the cures, that with the largest predicted saving first, each on top of those that were proven.
// After each proof the rest are priced again, as one cure can take away another's cause, or make it matter.
func (s *Session) Try(ctx context.Context) error {
	scratch, err := os.MkdirTemp("", "eetune-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	defer s.sortCures()
	agreed, decided := map[string]*offer{}, map[string]bool{}
	for proven := true; proven; {
		var queue, fresh []*offer
		for _, o := range s.plan(ctx, decided) {
			if agreed[o.backend] == nil {
				fresh = append(fresh, o)
			}
			queue = append(queue, o)
		}
		if fresh, err = s.consent(ctx, fresh, scratch, decided); err != nil {
			return err
		}
		for _, o := range fresh {
			agreed[o.backend] = o
		}
		proven = false
		for _, next := range queue {
			if o := agreed[next.backend]; o != nil && !proven { // the one that was agreed to, whatever its backend says by now
				decided[o.backend] = true
				if proven, err = s.prove(ctx, o); err != nil {
					return err
				}
			}
		}
	}
	return ctx.Err()
}

// sortCures puts those that were proven first, in the order in which they were, and drops those of which there is nothing to say.
func (s *Session) sortCures() {
	s.Result.Cures = slices.DeleteFunc(s.Result.Cures, func(c result.Cure) bool { return c.State == "" })
	position := func(c result.Cure) uint { // not found is the largest
		return uint(slices.IndexFunc(s.proven, func(o *offer) bool { return o.backend == c.Backend }))
	}
	slices.SortStableFunc(s.Result.Cures, func(a, b result.Cure) int { return cmp.Compare(position(a), position(b)) })
}

// plan asks the backends about the latest run, and returns the cures that are worth a trial, best first.
func (s *Session) plan(ctx context.Context, decided map[string]bool) (offers []*offer) {
	latest, question := typical(s.runs()), s.About
	question.Summary, question.Facts = latest.Recording.Summary(), factUse(s.Survey, latest)
	planners := slices.DeleteFunc(slices.Clone(s.Planners), func(p Planner) bool { return decided[p.Description().Info.Name] })
	type answer struct {
		change *plugins.PlaybookChange
		err    error
	}
	answers := parallel.Map(len(planners), planners, func(p Planner) (a answer) {
		a.change, a.err = p.PlanPlaybook(ctx, question)
		return a
	})
	replay := play.NewReplay(latest.Recording)
	for i, a := range answers {
		info := planners[i].Description().Info
		c := s.cure(info.Name)
		// Of a cure that would gain nothing, only a user who asked for it, or was shown it, needs to hear.
		expected := slices.Contains(s.Named, info.Name) || c.State == result.CurePlanned
		*c = result.Cure{Backend: info.Name, Diff: c.Diff, Summary: c.Summary}
		if a.change != nil && a.err == nil {
			c.Summary, c.Caution, c.Predicted = a.change.Summary, a.change.Caution, replay.Saving(a.change.Cure)
		}
		worth := verdict.WorthTrying(latest.Recording.Wall, c.Predicted, s.MinGain)
		switch {
		case a.err != nil:
			c.State, c.Why = result.CureRefused, a.err.Error()
		case info.AllHosts && s.base.Hosts != nil && s.Result.HostCount > question.Controller.Forks:
			c.State, c.Why = result.CureOffered, fmt.Sprintf("only runs on all %d hosts can show it; pass --backend %s", s.Result.HostCount, info.Name)
		case !worth && !expected:
		case !worth && len(s.proven) > 0:
			c.State, c.Why = result.CureUnneeded, fmt.Sprintf("the cures above leave it too little to save; `--backend %s` tries it without them", info.Name)
		case a.change == nil:
			c.State, c.Why = result.CureRefused, "the run shows nothing for it to cure"
		case a.change.Unsafe != "" && !s.Force:
			c.State, c.Why = result.CureRefused, a.change.Unsafe
		case !worth:
			c.State, c.Why = result.CureRefused, fmt.Sprintf("it would save about %s of %s, which is below --min-gain (%s)", c.Predicted, latest.Recording.Wall, s.MinGain)
		default:
			c.State = result.CurePlanned
			offers = append(offers, &offer{backend: info.Name, change: *a.change, needsNaming: info.OptIn || a.change.Caution != ""})
		}
	}
	slices.SortStableFunc(offers, func(a, b *offer) int { return cmp.Compare(s.cure(b.backend).Predicted, s.cure(a.backend).Predicted) })
	return offers
}

// consent has Ansible look at the offers' settings, asks the user, and returns those that may be tried. The others are decided.
func (s *Session) consent(ctx context.Context, offers []*offer, scratch string, decided map[string]bool) (agreed []*offer, err error) {
	if len(offers) == 0 {
		return nil, nil
	}
	config, err := s.prepare(ctx, offers)
	if err != nil {
		return nil, err
	}
	s.Result.Config = config.shown()
	for _, o := range offers {
		c := s.cure(o.backend)
		if c.Diff, c.Change, c.PriorHash = o.diff, &o.change, o.priorHash; o.obstacle == nil {
			o.obstacle = s.prepareTrial(o, scratch)
		}
		switch unnamed := o.needsNaming && !slices.Contains(s.Named, o.backend); {
		case errors.Is(o.obstacle, errInForce) && !slices.Contains(s.Named, o.backend):
			c.State = ""
		case o.obstacle != nil:
			c.State, c.Why = result.CureRefused, o.obstacle.Error()
		case unnamed && (!s.AskEach || s.Agree(ctx, s.showing(o), nil, fmt.Sprintf("Try %s, and keep it if it is proven?", o.backend)) != nil):
			c.State, c.Why = result.CureOffered, "it changes behaviour, so it is tried only if you name it, with "+o.flag()
		default:
			agreed = append(agreed, o)
			continue
		}
		decided[o.backend] = true
	}
	if len(agreed) == 0 || ctx.Err() != nil {
		return nil, ctx.Err()
	}
	question := fmt.Sprintf("Try %s?", english.Plural(len(agreed), "cure", ""))
	err = s.Agree(ctx, s.showing(agreed...), s.trialNotes(agreed, config), question)
	if err != nil && len(s.proven) > 0 && ctx.Err() == nil { // what is proven was agreed to, and stays
		for _, o := range agreed {
			s.cure(o.backend).State, s.cure(o.backend).Why, decided[o.backend] = result.CureOffered, "you did not agree to its trial", true
		}
		return nil, nil
	}
	return agreed, err
}

// showing returns the plan for some offers.
func (s *Session) showing(offers ...*offer) *result.Cured {
	plan := s.Result
	plan.Cures, plan.Before = nil, verdict.Median(walls(s.runs()))
	for _, o := range offers {
		plan.Cures = append(plan.Cures, *s.cure(o.backend))
	}
	return &plan
}

func (s *Session) trialNotes(offers []*offer, config configFile) []string {
	wall := verdict.Median(walls(s.runs()))
	var least play.Millis
	for _, o := range offers {
		least += leastRuns*wall - verdict.MinRuns*s.cure(o.backend).Predicted
	}
	notes := []string{fmt.Sprintf("That takes about %d runs and %s, and up to %d runs if the times are unsteady.", leastRuns*len(offers), about(least), mostRuns*len(offers))}
	if len(offers) > 1 {
		notes = append(notes, "The savings may overlap. The largest is tried first, and the others only if enough is left for them.")
	}
	if s.base.Hosts != nil && slices.ContainsFunc(offers, func(o *offer) bool { return o.change.EveryHost }) {
		notes = append(notes, fmt.Sprintf("A cure that changes how hosts are reached is then run once on all %d, under --check, and again without it on any that fail.", s.Result.HostCount))
	}
	switch {
	case s.ReadOnly:
		return append(notes, "Nothing will be written.")
	case config.foreign != "":
		return append(notes, fmt.Sprintf("What is proven will be printed, and not written: %s.", config.foreign))
	}
	return append(notes, fmt.Sprintf("What is proven will be written to %s, where it holds for every inventory and playbook.", config.shown()))
}
