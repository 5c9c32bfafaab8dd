package tune

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

func stall(s *Sample) { s.Time, s.Facts, s.Profile.Stopped = 60000, nil, setup.Stalled }

// veryNoisy hides the stand-in's gain of two thirds.
func veryNoisy(s *Sample, subject fakeSubject, _ Measurement) {
	s.Time *= []setup.Millis{1, 10, 100}[subject.runs%3]
}

func TestCheck(t *testing.T) {
	story(t, "a healthy host is timed once", func(w *world) {
		w.host.files["/cure"] = "yes"
		if w.expect(w.checked(), result.OK); w.host.runs != 1 {
			w.Errorf("setup ran %d times", w.host.runs)
		}
	})
	story(t, "a cause must repeat, and nothing is written", func(w *world) {
		if w.expect(w.checked(), result.Tunable); w.host.runs != 3 {
			w.Errorf("setup ran %d times", w.host.runs)
		}
		w.expectHost(false, "")
	})
	story(t, "a busy moment is no cause", func(w *world) {
		w.onStep["confirming"] = func() { w.host.files["/cure"] = "yes" }
		w.expect(w.checked(), result.OK)
	})
	story(t, "a cause costs the least that it did, and the costlier of two backends' findings stands", func(w *world) {
		other := newToy("other")
		other.diagnose = func(plugins.Subject) ([]plugins.Finding, error) {
			return []plugins.Finding{{Cause: "slow", Cost: 9000 - setup.Millis(1000*w.host.runs)}}, nil
		}
		w.Backends = append(w.Backends, other)
		if cost := w.checked().Findings[0].Cost; cost != 6000 {
			w.Errorf("it costs %s", cost)
		}
	})
	story(t, "without trials setup runs once", func(w *world) {
		w.NoTrials, w.backend.candidates[0].Trial = true, &quickTrial
		if w.expect(w.checked(), result.Tunable); w.host.runs != 1 {
			w.Errorf("setup ran %d times", w.host.runs)
		}
	})
	story(t, "a suspicion costs what its trial gains, and shares that trial with the fix", func(w *world) {
		w.backend.finding.Cost, w.backend.finding.Proof, w.backend.candidates[0].Trial = 1, &quickTrial, &quickTrial
		if f := w.checked().Findings[0]; f.Cost < 1990 || f.Cost > 2010 || f.Fix.Trial == nil || w.host.runs != 6 {
			w.Errorf("it costs %s after %d runs", f.Cost, w.host.runs)
		}
	})
	story(t, "a suspicion whose trial gains nothing is dropped", func(w *world) {
		w.backend.finding.Proof = &slowTrial
		w.expect(w.checked(), result.OK)
	})
	story(t, "a suspicion that noise hides is named", func(w *world) {
		w.backend.finding.Proof, w.host.sample = &quickTrial, veryNoisy
		w.expect(w.checked(), result.OK, "slow may be a cause, but the times vary too much")
	})
	story(t, "a trial that stalls decides nothing", func(w *world) {
		w.backend.finding.Proof = &quickTrial
		w.host.sample = func(s *Sample, _ fakeSubject, m Measurement) {
			if m.Trial.GatherSubset != nil {
				stall(s)
			}
		}
		w.expect(w.checked(), result.Failed, "left undecided")
	})
	story(t, "a setup that never ends needs an explanation", func(w *world) {
		w.host.sample = func(s *Sample, _ fakeSubject, _ Measurement) { stall(s) }
		w.backend.diagnose = func(plugins.Subject) ([]plugins.Finding, error) { return nil, nil }
		w.expect(w.checked(), result.Failed, "no backend could say why")
	})
	story(t, "refusals and unmeasured findings are notes", func(w *world) {
		other := newToy("other")
		other.diagnose = func(plugins.Subject) ([]plugins.Finding, error) { return nil, plugins.Decline("not here") }
		w.Backends, w.backend.finding.Unmeasured = append(w.Backends, other), true
		w.expect(w.checked(), result.OK, "not here", "unmeasured: it is slow")
	})
	story(t, "a broken backend fails the host only if no other has a fix", func(w *world) {
		other := newToy("other")
		other.diagnose = func(plugins.Subject) ([]plugins.Finding, error) { return nil, errors.New("it broke") }
		w.Backends = append(w.Backends, other)
		w.expect(w.checked(), result.Tunable, "it broke")
		w.host.files["/cure"] = "yes"
		w.expect(w.checked(), result.Failed, "it broke")
	})
	story(t, "each kind of failure has its status", func(w *world) {
		for status, err := range map[result.Status]error{
			result.Unreachable: fmt.Errorf("%w: refused", remote.ErrUnreachable), result.Skipped: Skip("not this one"),
			result.Failed: errors.New("odd"),
		} {
			w.host.fail = func(string) error { return err }
			w.expect(w.checked(), status)
			w.expect(w.Facts(w.ctx, w.host.subject()), status)
		}
		w.host.failWhile("measure", func() bool { return w.host.runs > 0 })
		w.expect(w.checked(), result.Failed, "measure failed")
		w.host.failWhile("list", always)
		w.expect(w.checked(), result.Tunable, "earlier changes are unknown")
		w.onStep["confirming"] = w.cancel
		w.expect(w.checked(), result.Skipped, string(ErrStopped))
	})
	story(t, "a sample that was taken beside others on the machine is not compared", func(w *world) {
		other := newHost("other")
		other.info.Machine, w.host.info.Machine = "one", "one"
		w.Plan(w.ctx, other.subject())
		if samples := w.checked().Before.Samples; len(samples) != 2 || w.host.runs != 3 {
			w.Errorf("it kept %v of %d runs", samples, w.host.runs)
		}
	})
}

func TestPlan(t *testing.T) {
	story(t, "the lowest rank is asked first, unless the user gives an order", func(w *world) {
		better := newToy("better")
		better.info.Rank = -1
		w.Backends = append(w.Backends, better)
		w.expect(w.checked(), result.Tunable, "better ranks higher; --backend toy")
		w.Chosen = []string{"toy", "better"}
		w.expect(w.checked(), result.Tunable, "toy ranks higher")
	})
	for name, c := range map[string]struct {
		prepare func(*world)
		status  result.Status
		why     string
	}{
		"it declines":       {func(w *world) { w.backend.planErr = plugins.Decline("no way") }, result.Advice, "no way"},
		"it fails":          {func(w *world) { w.backend.planErr = errors.New("it broke") }, result.Failed, "it broke"},
		"it has nothing":    {func(w *world) { w.backend.candidates = nil }, result.Advice, "nothing to propose"},
		"it is opt-in":      {func(w *world) { w.backend.info.OptIn = true }, result.Advice, "pass --backend toy"},
		"it is not allowed": {func(w *world) { w.host.info.AllowedBackends = []string{} }, result.Advice, "eetune_backends"},
		"its trial is slow": {func(w *world) { w.backend.candidates[0].Trial = &slowTrial }, result.Advice, "which is no gain"},
		"its trial is noisy": {func(w *world) {
			w.backend.candidates[0].Trial, w.host.sample = &quickTrial, veryNoisy
		}, result.Advice, "in its trial, the times vary too much"},
		"it lacks root": {func(w *world) {
			w.backend.planErr = plugins.Decline("it needs root")
			w.host.failWhile("admin", always)
		}, result.Advice, "cannot become root"},
		"it is for another system": {func(w *world) {
			other := newToy("other")
			other.info.OS, w.Chosen, w.Backends = []string{"Plan 9"}, []string{"other"}, append(w.Backends, other)
		}, result.Advice, "only on Plan 9"},
		"the host cannot take it": {func(w *world) {
			w.host.review = func(Proposal) Review { return Review{Impossible: "not in the inventory"} }
		}, result.Advice, "not in the inventory"},
		"it is not safe": {func(w *world) {
			w.host.review = func(p Proposal) Review { return Review{Change: p.Record.Change, Unsafe: "a play needs it"} }
		}, result.Advice, "a play needs it; --force"},
		"it was undone before": {func(w *world) {
			w.DoNotRedo, w.host.entries = []journal.State{journal.Undone}, []journal.Entry{{Record: journal.Record{Cause: "slow"},
				State: journal.Undone}}
		}, result.Advice, "an earlier fix was undone"},
	} {
		story(t, "no fix is made if "+name, func(w *world) {
			c.prepare(w)
			if w.expect(w.applied(), c.status, c.why); w.host.cured() {
				w.Error("it was made")
			}
		})
	}
	story(t, "force turns a danger into a note", func(w *world) {
		w.host.review = func(p Proposal) Review { return Review{Change: p.Record.Change, Unsafe: "a play needs it"} }
		w.Preferences.Force = true
		w.expect(w.applied(), result.Tuned, "a play needs it")
	})
	story(t, "the next candidate is taken, and the facts that its trial loses may go", func(w *world) {
		w.backend.candidates = []plugins.Candidate{{Change: write("/useless", "x"), Trial: &slowTrial},
			{Change: write("/cure", "yes"), Trial: &quickTrial}}
		w.host.sample = func(s *Sample, _ fakeSubject, _ Measurement) {
			if s.Time < 2000 {
				delete(s.Facts, "rack")
			}
		}
		r := w.applied()
		if w.expect(r, result.Tuned); !slices.Equal(r.Findings[0].Fix.LostFacts, []string{"rack"}) ||
			!slices.Equal(r.Changes[0].LostFacts, []string{"rack"}) {
			w.Errorf("the lost facts are %v", r.Findings[0].Fix.LostFacts)
		}
	})
}

func TestSettledHosts(t *testing.T) {
	story(t, "a healthy host is timed again only when its mark is old", func(w *world) {
		w.MaxAge, w.host.files["/cure"] = time.Hour, "yes"
		w.checked()
		if r := w.checked(); !r.Settled || r.Status != result.OK || w.host.runs != 1 || w.host.markedOnIt {
			w.Errorf("%+v after %d runs", r, w.host.runs)
		}
		w.KeepFacts = true
		if p := w.planned(); p.Gathered == nil || p.Before != nil {
			w.Error("its facts should be gathered, and not timed")
		}
		if time.Sleep(time.Hour); w.checked().Settled {
			w.Error("an old mark counts")
		}
	})
	story(t, "a cause that is left keeps the host from being called ok", func(w *world) {
		w.MaxAge, w.backend.info.OptIn = time.Hour, true
		w.checked()
		r := w.checked()
		if w.expect(r, result.Advice, "found earlier remain"); !r.Settled {
			w.Error("it was timed again")
		}
		w.Chosen = []string{"toy"}
		w.expect(w.applied(), result.Tuned)
	})
	story(t, "a mark made under a large least gain holds only for that", func(w *world) {
		w.MaxAge, w.MinGain.Time, w.host.files["/cure"] = time.Hour, 5000, "yes"
		w.checked()
		w.expect(w.checked(), result.OK)
		if w.MinGain.Time = 100; w.checked().Settled {
			w.Error("it holds under a smaller one")
		}
	})
	story(t, "a tuned host is settled until it drifts", func(w *world) {
		w.MaxAge = time.Hour
		if w.applied(); !w.checked().Settled || !w.host.markedOnIt {
			w.Error("it is not settled")
		}
		w.host.files["/cure"] = ""
		w.expect(w.checked(), result.Tunable)
	})
}
