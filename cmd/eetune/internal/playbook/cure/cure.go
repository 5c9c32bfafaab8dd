// Package cure tries changes to a project's settings on its own playbook, and keeps those that prove faster.
//
//	baseline.go  the first run, and whether the playbook is fit to be tried
//	plan.go      ask backends for cures, price them, and ask the user
//	prove.go     take turns with and without a cure; same.go compares the results
//	write.go     put what was proven into ansible.cfg
//
// What a cure sets, risks and needs comes from its backend, as data. Only the plugins
// that eetune itself puts into a project are known here, in folders.go.
package cure

import (
	"context"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/protocol"
)

// A Planner is a backend that proposes a cure for a playbook.
type Planner interface {
	Description() protocol.Description
	plugins.PlaybookPlanner
}

// A Trial says how one run differs from the command that was typed.
type Trial struct {
	Check bool
	// Hosts, unless nil, take the place of the typed --limit.
	Hosts []string
	Env   []string
}

// Options are the user's choices.
type Options struct {
	MinGain verdict.Gain
	// Named lists the backends whose change of behaviour the user has agreed to. With AskEach, the user is asked about the others.
	Named   []string
	AskEach bool
	Force   bool
	// ForReal leaves --check out, once a run with it has shown no change.
	ForReal bool
}

// A Session is the trials of one playbook.
type Session struct {
	Options
	Writer
	Planners []Planner
	Survey   *inventory.Survey
	// About is what backends are told, but for the run and the facts.
	About plugins.Project
	// Run runs the playbook, and calls each with every result.
	Run func(ctx context.Context, t Trial, each func(playbook.Result)) (playbook.Observed, error)
	// Agree shows a plan and notes, and returns nil if the user agrees.
	Agree func(ctx context.Context, plan *result.Cured, notes []string, question string) error
	// Step is told what each run is for, and returns what to call at its end.
	Step func(what string) (done func())

	// Result is complete once Finish has been called.
	Result result.Cured
	Notes  []string

	// base is what every run has. runsByStage has the runs without any cure, and then those after each cure that was proven.
	base        Trial
	runsByStage [][]*run
	proven      []*offer
	// beforeHosts is the run from before hosts were fixed, if any were.
	beforeHosts *run
}

func (s *Session) runs() []*run { return s.runsByStage[len(s.runsByStage)-1] }

// trial returns a run with all that is proven, and with more.
func (s *Session) trial(more ...*offer) Trial {
	t := s.base
	for _, o := range slices.Concat(s.proven, more) {
		t.Env = slices.Concat(t.Env, o.env)
	}
	return t
}

// run runs the playbook once. A real run that changes anything is an error that ends the trials.
func (s *Session) run(ctx context.Context, t Trial, what string) (*run, error) {
	s.Result.Runs++
	defer s.Step(fmt.Sprintf("run %d, %s", s.Result.Runs, what))()
	r := newRun(t.Env)
	observed, err := s.Run(ctx, t, r.add)
	r.Observed = observed
	if changed := r.first(func(o *outcome) bool { return o.Changed }); changed != nil && !t.Check {
		return nil, stop{fmt.Errorf("%s reported a change in a real run, so no further run was made", r.describe(changed))}
	}
	return r, err
}

// stop is an error after which the playbook must not be run again.
type stop struct{ error }

func walls(runs []*run) (times []play.Millis) {
	for _, r := range runs {
		times = append(times, r.Recording.Wall)
	}
	return times
}

// typical returns the run whose time is the median, or the next longer one.
func typical(runs []*run) *run {
	times := slices.Sorted(slices.Values(walls(runs)))
	return runs[slices.Index(walls(runs), times[len(times)/2])]
}

// Finish works out the figures. Each cure's share is the step from one median to the next, so that the shares add up.
func (s *Session) Finish() {
	if len(s.runsByStage) == 0 {
		return
	}
	r := &s.Result
	medians := make([]play.Millis, len(s.runsByStage))
	for i, runs := range s.runsByStage {
		medians[i] = verdict.Median(walls(runs))
	}
	r.Before, r.RecordingBefore = medians[0], typical(s.runsByStage[0]).Recording
	if first := s.beforeHosts; first != nil && verdict.JudgeOnce(first.Recording.Wall, medians[0], s.MinGain) == verdict.Faster {
		r.Before, r.RecordingBefore, r.SavedOnHosts = first.Recording.Wall, first.Recording, (first.Recording.Wall - medians[0]).Round()
	}
	for i, o := range s.proven {
		s.cure(o.backend).Saved = (medians[i] - medians[i+1]).Round()
	}
	if len(s.proven) > 0 || r.SavedOnHosts > 0 {
		r.After, r.RecordingAfter = medians[len(medians)-1], typical(s.runs()).Recording
	}
	if r.After > 0 && s.runs()[0].first(func(o *outcome) bool { return o.Changed }) == nil {
		s.Notes = append(s.Notes, "No task had anything to change, so the trials wrote no file and ran no handler.")
	} else if r.After > 0 {
		s.Notes = append(s.Notes, "Under --check no task writes a file, so the trials did not compare that.")
	}
	r.Unproven, r.Tasks = unproven(s.runsByStage[0], r.CheckMode)
}

// Latest is a typical run with all that is proven.
func (s *Session) Latest() *play.Recording { return typical(s.runs()).Recording }

// cure returns a backend's entry in the result, which it adds if there is none.
func (s *Session) cure(backend string) *result.Cure {
	i := slices.IndexFunc(s.Result.Cures, func(c result.Cure) bool { return c.Backend == backend })
	if i < 0 {
		i, s.Result.Cures = len(s.Result.Cures), append(s.Result.Cures, result.Cure{Backend: backend})
	}
	return &s.Result.Cures[i]
}
