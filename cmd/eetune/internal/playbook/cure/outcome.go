package cure

import (
	"context"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
)

// heading says what is tried, and how.
func (t *trials) heading() result.Cured {
	cured := result.Cured{
		Playbooks: t.Playbook.Names, Hosts: t.hosts, HostCount: len(t.Playbook.Hosts),
		CheckMode: t.base.Check, StopsAt: t.stopsAt,
		Runs: t.count,
	}
	if t.config.path != "" {
		cured.Config = t.config.shown()
	}
	return cured
}

// outcome reports the trials, which have ended with failed unless that is nil.
func (t *trials) outcome(ctx context.Context, failed *failure) Outcome {
	out := Outcome{Cured: t.heading(), Notes: t.notes}
	cured := &out.Cured
	cured.PlaybookHashes = t.playbookHashes
	if failed != nil {
		cured.Error, cured.Unreachable = failed.reason, failed.unreachable
	}
	if len(t.stages) == 0 {
		return out
	}

	// The proven cures come first, in the order in which the trials had them in ansible.cfg.
	if t.hostVariables != nil {
		cured.Cures = append(cured.Cures, hostVariablesCure())
	}
	for i, c := range t.proven {
		entry := c.entry()
		// Each cure's share is the step from one median to the next, so that the shares add up.
		entry.Saved = (medianWall(t.stages[i]) - medianWall(t.stages[i+1])).Round()
		cured.Cures = append(cured.Cures, entry)
	}
	for _, c := range t.candidates {
		if c.state != "" && c.state != result.CureProven {
			cured.Cures = append(cured.Cures, c.entry())
		}
	}

	before := t.stages[0]
	if t.beforeFixes != nil && verdict.JudgeOnce(medianWall(t.beforeFixes), medianWall(before), t.MinGain) == verdict.Faster {
		cured.SavedOnHosts, before = (medianWall(t.beforeFixes) - medianWall(before)).Round(), t.beforeFixes
	}
	out.Notes = append(out.Notes, resumedNotes(before)...)
	cured.Before, cured.RecordingBefore = medianWall(before), typical(before).Recording
	if len(t.proven) > 0 || cured.SavedOnHosts > 0 {
		cured.After, cured.RecordingAfter = medianWall(t.latest()), typical(t.latest()).Recording
	}
	cured.Unproven, cured.Tasks = unproven(t.stages[0], t.base.Check)
	if ctx.Err() == nil {
		cured.Left = playbook.NewExplainer(typical(t.latest()).Recording, t.MinGain.Time).Explain(ctx, t.Diagnosers).Findings
		cured.Patch = Patch(cured.Left)
	}
	out.Notes = append(out.Notes, t.limitNotes(cured)...)
	return out
}

// limitNotes say what the trials could not show.
func (t *trials) limitNotes(cured *result.Cured) (notes []string) {
	switch {
	case cured.After == 0:
	case t.latest()[0].first((*outcome).changesHost) == nil:
		notes = append(notes, "No task had anything to change, so the trials wrote no file and ran no handler.")
	case cured.CheckMode:
		notes = append(notes, "Under --check no task writes a file, so the trials did not compare that.")
	}
	if cured.SkipsMuch() {
		notes = append(notes, "--check left many tasks out. "+
			"If the playbook has nothing to change, --for-real proves more: it really runs every task, several times.")
	}
	return notes
}

// entry is the cure as a result shows it.
func (c *candidate) entry() result.Cure {
	entry := result.Cure{
		Backend: c.Name, State: c.state, Why: c.why, Predicted: c.predicted,
		Before: walls(c.proof.without), After: walls(c.proof.with), LostFacts: c.proof.lostFacts,
	}
	if c.offer != nil {
		entry.Summary, entry.Caution = c.offer.change.Summary, c.offer.change.Caution
		entry.Diff, entry.Change, entry.PriorHash = c.offer.diff, &c.offer.change, c.offer.priorHash
	} else if c.change != nil {
		entry.Summary, entry.Caution = c.change.Summary, c.change.Caution
	}
	if c.state == result.CureProven || len(c.proof.refused) > 0 {
		for _, d := range c.proof.differences {
			accepted := !slices.ContainsFunc(c.proof.refused, func(other difference) bool { return other.id() == d.id() })
			entry.Differences = append(entry.Differences, result.DifferentResult{
				Name: d.name, Where: d.where, Host: d.host, Field: d.field, Accepted: accepted,
			})
		}
	}
	return entry
}

func walls(runs []*run) (times []play.Millis) {
	for _, r := range runs {
		times = append(times, r.Recording.Wall)
	}
	return times
}

func medianWall(runs []*run) play.Millis { return verdict.Median(walls(runs)) }

// typical returns the run whose time is the median, or the next longer one.
func typical(runs []*run) *run {
	times := slices.Sorted(slices.Values(walls(runs)))
	return runs[slices.Index(walls(runs), times[len(times)/2])]
}
