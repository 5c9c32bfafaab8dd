package job

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/base/parallel"
	"github.com/eetune/eetune/cmd/eetune/internal/host/fleet"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// each works on subjects side by side, and shows the progress. Once ctx ends, it starts nothing new.
func (s *subjects) each(ctx context.Context, phase string, list []tune.Subject,
	work func(tune.Subject) result.Host) []result.Host {
	defer s.job.Progress.Start(phase, len(list))()
	return parallel.Map(s.forks, list, func(subject tune.Subject) result.Host {
		if ctx.Err() != nil {
			return tune.Stopped(subject).Result()
		}
		r := work(subject)
		s.job.Progress.Done(r)
		return r
	})
}

// plan checks every subject, and plans its fixes.
func (s *subjects) plan(ctx context.Context) []tune.Plan {
	defer s.job.Progress.Start("check", len(s.list))()
	return parallel.Map(s.forks, s.list, func(subject tune.Subject) tune.Plan {
		if ctx.Err() != nil {
			return tune.Stopped(subject)
		}
		p := s.tuner.Plan(ctx, subject)
		s.job.Progress.Done(p.Result())
		return p
	})
}

// apply rolls approved plans out.
func (s *subjects) apply(ctx context.Context, approved []tune.Approved) []tune.Outcome {
	var plans []tune.Plan
	for _, a := range approved {
		plans = append(plans, a.Plan)
	}
	defer s.job.Progress.Start("apply", waiting(plans))()
	rollout := fleet.Rollout{Forks: s.forks, Serial: s.job.Settings.Serial, MaxFail: s.job.Settings.MaxFail}
	outcomes, stopped := rollout.Roll(ctx, approved, func(a tune.Approved) tune.Outcome {
		outcome := s.tuner.Apply(ctx, a)
		s.job.Progress.Done(outcome.Result())
		return outcome
	})
	if stopped {
		s.notes = append(s.notes, "The roll-out was stopped, as more hosts failed than --max-fail allows, "+
			"or a change broke its first host's login. The rest are unchanged.")
	}
	return outcomes
}

func waiting(plans []tune.Plan) (n int) {
	for _, p := range plans {
		if p.Waiting() {
			n++
		}
	}
	return n
}

func resultsOf[T interface{ Result() result.Host }](items []T) (results []result.Host) {
	for _, item := range items {
		results = append(results, item.Result())
	}
	return results
}

// document puts results in the inventory's order, with an entry for each alias.
func (s *subjects) document(command string, results []result.Host, notes ...string) report.Run {
	run := report.Run{
		Version: report.Version, Command: command, ID: s.tuner.Stamp.Run, Time: time.Now().UTC().Truncate(time.Second),
		Targets: s.job.Selection.Targets, Hosts: []result.Host{}, Notes: slices.Concat(s.notes, notes), Config: s.config,
	}
	if len(s.sameAs) == 0 {
		run.Hosts = append(run.Hosts, results...)
		return run
	}
	byName := map[string]result.Host{}
	for _, r := range results {
		byName[r.Name] = r
	}
	for _, h := range s.hosts {
		if r, ok := byName[cmp.Or(s.sameAs[h.Name()], h.Name())]; ok {
			r.Name, r.SameAs = h.Name(), s.sameAs[h.Name()]
			run.Hosts = append(run.Hosts, r)
		}
	}
	return run
}
