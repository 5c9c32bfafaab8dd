package tune

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

func TestAChangeIsKept(t *testing.T) {
	story(t, "if it is faster", func(w *world) {
		w.KeepFacts = true
		outcome := w.Apply(w.ctx, Approve([]Plan{w.planned()})[0])
		r := outcome.Result()
		w.expect(r, result.Tuned)
		if _, state := outcome.Now(); r.Before.Median < 3000 || r.After.Median > 1010 || len(r.Changes) != 1 ||
			state.Gathered == nil {
			w.Errorf("%+v", r)
		}
		time.Sleep(time.Hour)
		w.expectHost(true, "kept")
	})
	story(t, "if the backend's expectations hold", func(w *world) {
		w.backend.candidates[0].Expect = []plugins.Expectation{
			{What: "the cure", Script: "cat /cure", Equals: "yes"}, {What: "the mode", Field: "facts.mode", Unchanged: true},
			{What: "the cpu", Field: "profile.cpu_ms", Equals: "0"},
		}
		r := w.applied()
		if w.expect(r, result.Tuned); !strings.Contains(r.Findings[0].Fix.Diff, "the cure is read by: cat /cure") {
			w.Errorf("the plan does not show the script:\n%s", r.Findings[0].Fix.Diff)
		}
	})
	story(t, "if it changes only the facts that it names", func(w *world) {
		w.backend.candidates[0] = plugins.Candidate{Change: write("/cure", "yes", "/rack", "5"), ChangesFacts: []string{"rack"}}
		w.expect(w.applied(), result.Tuned)
	})
	story(t, "if setup never ended before it", func(w *world) {
		w.host.sample = func(s *Sample, _ fakeSubject, _ Measurement) {
			if !w.host.cured() {
				stall(s)
			}
		}
		r := w.applied()
		if w.expect(r, result.Tuned, "could not be compared"); !r.Before.AtLeast {
			w.Error("the time before is given as exact")
		}
	})
	story(t, "although proving it takes longer than the timer", func(w *world) {
		w.RevertAfter, w.backend.candidates[0].Baseline = time.Second, &slowTrial
		w.host.sample = func(s *Sample, _ fakeSubject, _ Measurement) { s.Time = max(s.Time, 2400) }
		var began time.Time
		w.onStep["timing after"] = func() { began = time.Now() }
		if w.expect(w.applied(), result.Tuned); time.Since(began) <= w.host.timeout {
			w.Errorf("the proof took only %s", time.Since(began))
		}
	})
	story(t, "on one measure each, where measuring disrupts", func(w *world) {
		w.host.info.Disrupts = true
		if w.expect(w.applied(), result.Tuned); w.host.runs != 2 {
			w.Errorf("it was measured %d times", w.host.runs)
		}
	})
	story(t, "as variables, which later fixes build on", func(w *world) {
		w.backend.setVariable()
		outcome := w.Apply(w.ctx, Approve([]Plan{w.planned()})[0])
		if subject, _ := outcome.Now(); subject.(*fakeSubject).vars["cure"] != "yes" {
			w.Error("the subject lacks them")
		}
		w.expectHost(true, "kept")
	})
	story(t, "in place of an earlier one that was overwritten", func(w *world) {
		w.applied()
		w.host.files["/cure"], w.Stamp.Run = "", "run2"
		w.expect(w.applied(), result.Tuned)
		w.expectHost(true, "replaced,kept")
	})
}

func TestTheBaseline(t *testing.T) {
	noisy := func(s *Sample, subject fakeSubject, _ Measurement) { s.Time *= 1 + setup.Millis(subject.runs%4)/10 }
	story(t, "is taken first, and for longer if it is noisy", func(w *world) {
		w.host.sample = noisy
		if r := w.applied(); len(r.Before.Samples) <= 4 || r.Status != result.Tuned {
			w.Errorf("%s after %v", r.Status, r.Before.Samples)
		}
	})
	story(t, "alternates with the change if the backend can take its effect back", func(w *world) {
		w.backend.candidates[0].Baseline = &slowTrial
		var order string
		w.host.sample = func(s *Sample, _ fakeSubject, _ Measurement) {
			if w.host.cured() {
				order += fmt.Sprint(int(s.Time / 1000))
			}
		}
		if w.applied(); order != "1113" {
			w.Errorf("under the change, the runs took %s seconds", order)
		}
	})
	story(t, "leaves out a stall that does not repeat", func(w *world) {
		w.backend.candidates[0].Change = write("/useless", "x")
		w.onStep["timing before"] = func() {
			w.host.sample = func(s *Sample, _ fakeSubject, _ Measurement) { stall(s); w.host.sample = nil }
		}
		w.expect(w.applied(), result.Reverted, "gained too little")
	})
}

func TestAChangeIsReverted(t *testing.T) {
	expecting := func(e plugins.Expectation) func(*world) {
		return func(w *world) {
			w.backend.candidates[0] = plugins.Candidate{Change: write("/cure", "yes", "/mode", "odd"),
				Expect: []plugins.Expectation{e}}
		}
	}
	for name, c := range map[string]struct {
		prepare     func(*world)
		why         string
		brokeAccess bool
	}{
		"it is no faster": {func(w *world) { w.backend.candidates[0].Change = write("/useless", "x") },
			"gained too little", false},
		"it gains less than is asked": {func(w *world) { w.MinGain.Fraction = 0.9 }, "least gain of 90%", false},
		"noise hides its gain": {func(w *world) { w.host.sample, w.RevertAfter = veryNoisy, time.Hour },
			"vary too much", false},
		"it changes a fact": {func(w *world) { w.backend.candidates[0].Change = write("/cure", "yes", "/rack", "5") },
			"did not name: rack", false},
		"a new login fails": {func(w *world) { w.host.failWhile("open", w.host.cured) },
			"did not work over a new connection", true},
		"root is lost": {func(w *world) { w.host.failWhile("renew", always) }, "cannot become root", true},
		"setup fails":  {func(w *world) { w.host.failWhile("measure", w.host.cured) }, "measure failed", false},
		"a value is not as expected": {expecting(plugins.Expectation{What: "the mode", Script: "cat /mode", Equals: "fast"}),
			"the mode is odd, not fast", false},
		"a value has moved": {expecting(plugins.Expectation{What: "the mode", Field: "facts.mode", Unchanged: true}),
			"moved the mode from plain to odd", false},
		"a field does not exist": {expecting(plugins.Expectation{What: "the mood", Field: "facts.mood"}),
			"no field facts.mood", false},
		"a script fails": {expecting(plugins.Expectation{What: "the mood", Script: "mood"}),
			"reading the mood", false},
		"Ansible prefers other variables": {func(w *world) {
			w.backend.setVariable()
			w.host.failWhile("with", always)
		}, "would not take effect", false},
		"an object does not come back": {func(w *world) {
			w.host.info.Disrupts = true
			w.host.failWhile("begin", always)
		}, "begin failed", false},
	} {
		story(t, "if "+name, func(w *world) {
			c.prepare(w)
			outcome := w.Apply(w.ctx, Approve([]Plan{w.planned()})[0])
			w.expect(outcome.Result(), result.Reverted, c.why)
			if w.expectHost(false, "reverted"); outcome.Attempts[0].BrokeAccess != c.brokeAccess {
				w.Errorf("it broke access: %t", !c.brokeAccess)
			}
		})
	}
	story(t, "by Ctrl-C, which is not held against it", func(w *world) {
		w.onStep["timing after"] = w.cancel
		w.expect(w.applied(), result.Reverted, "the run was stopped")
		w.expectHost(false, "abandoned")
	})
	for _, operation := range []string{"begin", "keep"} {
		story(t, "if the journal cannot "+operation, func(w *world) {
			w.host.failWhile(operation, always)
			w.expect(w.applied(), result.Failed, operation+" failed")
			w.expectHost(false, "abandoned")
		})
	}
	story(t, "over a new login if the old one is gone", func(w *world) {
		w.MinGain.Fraction = 0.9
		tries := 0
		w.host.failWhile("take back", func() bool { tries++; return tries == 1 })
		w.expect(w.applied(), result.Reverted)
		w.expectHost(false, "reverted")
	})
	story(t, "by the timer if nothing else can", func(w *world) {
		w.MinGain.Fraction = 0.9
		w.host.failWhile("take back", always)
		w.expect(w.applied(), result.Failed, "timer reverts it within 2m6s")
		w.expectHost(true, "pending")
		time.Sleep(3 * time.Minute)
		w.expectHost(false, "reverted")
	})
}

func TestNothingIsWritten(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*world)
		status    result.Status
		why       string
	}{
		"the host is gone": {func(w *world) { w.host.failWhile("open", always) }, result.Failed, "open failed"},
		"a second login fails": {func(w *world) { w.host.failWhile("open", func() bool { return w.host.open > 0 }) },
			result.Failed, "open failed"},
		"the backend is now barred": {func(w *world) { w.host.info.AllowedBackends = []string{} },
			result.Advice, "toy was left out"},
		"its journal cannot be read": {func(w *world) { w.host.failWhile("list", always) }, result.Failed, "list failed"},
		"the new plan has another diff": {func(w *world) {
			w.host.files["/cure"], w.host.info.Fingerprint = "", "other"
			w.backend.candidates[0].Change = write("/cure", "other words, and the same summary")
		}, result.Tunable, "not the plan that was agreed to"},
	} {
		story(t, "if "+name, func(w *world) {
			plan := w.planned()
			c.meanwhile(w)
			w.expect(w.appliedPlan(plan), c.status, c.why)
			w.expectHost(false, "")
		})
	}
	story(t, "while another controller has the lock", func(w *world) {
		w.host.locked = true
		w.expect(w.applied(), result.Failed, "another eetune")
		w.host.locked = false
	})
}

func TestAHostThatHasMovedOn(t *testing.T) {
	story(t, "is planned again, and changed if the diff is the same", func(w *world) {
		plan := w.planned()
		w.host.info.Fingerprint = "other"
		w.expect(w.appliedPlan(plan), result.Tuned)
	})
	story(t, "may need nothing any more", func(w *world) {
		plan := w.planned()
		w.host.files["/cure"] = "by hand"
		w.expect(w.appliedPlan(plan), result.OK)
	})
	story(t, "is refused by a saved plan", func(w *world) {
		plan, faithful := SavedPlan(w.checked())
		plan.Subject, w.host.info.Fingerprint = w.host.subject(), "other"
		w.expect(w.Apply(w.ctx, ApproveSaved([]Plan{plan})[0]).Result(), result.Drifted, "check it again")
		w.host.info.Fingerprint = "same"
		if w.expect(w.Apply(w.ctx, ApproveSaved([]Plan{plan})[0]).Result(), result.Tuned); !faithful {
			w.Error("an unedited plan is refused")
		}
		w.expect(w.Apply(w.ctx, ApproveSaved([]Plan{plan})[0]).Result(), result.Drifted, "in force already")
	})
	story(t, "and a saved plan must run what it shows", func(w *world) {
		for _, edit := range []func(*result.Fix){
			func(f *result.Fix) { f.Candidate = nil },
			func(f *result.Fix) { f.Candidate.Change = write("/cure", "evil") },
			func(f *result.Fix) { f.Candidate.Expect = []plugins.Expectation{{What: "x", Script: "evil"}} },
		} {
			r := w.checked()
			edit(r.Findings[0].Fix)
			if _, faithful := SavedPlan(r); faithful {
				w.Errorf("%+v passes", r.Findings[0].Fix.Candidate)
			}
		}
	})
}

func TestInterruptedWork(t *testing.T) {
	interrupt := func(w *world, state journal.State) {
		w.host.files["/cure"] = "yes"
		w.host.entries = []journal.Entry{{Record: journal.NewRecord(journal.Stamp{Run: "run0"}, "toy", "slow",
			write("/cure", "yes")), State: state}}
	}
	story(t, "is not timed, and is started afresh", func(w *world) {
		interrupt(w, journal.Pending)
		w.expect(w.checked(), result.Interrupted)
		w.expect(w.Status(w.ctx, w.host.subject(), ""), result.Interrupted)
		w.expect(w.applied(), result.Tuned)
		w.expectHost(true, "abandoned,kept")
	})
	story(t, "of an undo is finished, and not redone", func(w *world) {
		interrupt(w, journal.Undoing)
		w.expect(w.applied(), result.Tunable, "not the plan that was agreed to")
		w.expectHost(false, "undone")
	})
	story(t, "of a play may still be in flight", func(w *world) {
		interrupt(w, journal.Pending)
		w.host.entries[0].Unlocked = true
		w.expect(w.applied(), result.Failed, "may still be in flight")
		w.expectHost(true, "pending")
	})
	story(t, "that appears after the plan is not built on", func(w *world) {
		plan := w.planned()
		interrupt(w, journal.Pending)
		w.expect(w.appliedPlan(plan), result.Interrupted)
	})
}

func TestSeveralFixes(t *testing.T) {
	second := func(w *world, change plugins.Change) {
		other := newToy("other")
		other.finding, other.info.Fixes = plugins.Finding{Cause: "also", Cost: 5000}, []string{"also"}
		other.candidates[0].Change = change
		w.Backends = append(w.Backends, other)
	}
	story(t, "go on after one is reverted", func(w *world) {
		second(w, write("/useless", "x"))
		r := w.applied()
		if w.expect(r, result.Reverted); !r.Improved() {
			w.Error("the gain of the second is not shown")
		}
		w.expectHost(true, "reverted,kept")
	})
	story(t, "with one diff are made once", func(w *world) {
		second(w, write("/cure", "yes"))
		if r := w.applied(); !r.Findings[0].Is(result.FixKept) || !r.Findings[1].Is(result.FixKept) {
			w.Errorf("%+v", r.Findings)
		}
		w.expectHost(true, "kept")
	})
	story(t, "read as one step", func(w *world) {
		second(w, write("/also", "x"))
		w.host.sample = func(s *Sample, _ fakeSubject, _ Measurement) {
			if w.host.files["/also"] == "" {
				s.Time += 5000
			}
		}
		if r := w.applied(); r.Before.Median < 8000 || r.After.Median > 1010 {
			w.Errorf("from %s to %s", r.Before.Median, r.After.Median)
		}
	})
}

func TestASharedFix(t *testing.T) {
	// fleet applies one shared fix to six hosts, and returns their statuses and how often Ansible ran a task.
	fleet := func(w *world, prepare func(hosts []*fakeHost)) (statuses string, processes int) {
		w.backend.setVariable()
		w.backend.finding.Shared = true
		w.TryVars = func(ctx context.Context, subjects []Subject, vars map[string]string) (changed []Subject, failures []error) {
			for _, s := range subjects {
				now, _ := s.With(ctx, vars)
				changed, failures = append(changed, now), append(failures, s.(*fakeSubject).fails("task"))
			}
			processes++
			return changed, failures
		}
		var hosts []*fakeHost
		var plans []Plan
		for i := range 6 {
			hosts = append(hosts, newHost(fmt.Sprint("web", i)))
			plans = append(plans, w.Plan(w.ctx, hosts[i].subject()))
		}
		w.expect(plans[0].Result(), result.Tunable)
		prepare(hosts)
		for i, approved := range Approve(plans) {
			r := w.Apply(w.ctx, approved).Result()
			if statuses += string(r.Status) + " "; (r.Status == result.Tuned) != (hosts[i].settings["cure"] != "") || i >= 3 &&
				r.After != nil {
				w.Errorf("%s is %s, with %v and the time %v", r.Name, r.Status, hosts[i].settings, r.After)
			}
		}
		return statuses, processes
	}
	story(t, "is timed on three hosts, and tried on each of the rest in one process", func(w *world) {
		statuses, processes := fleet(w, func(hosts []*fakeHost) { hosts[4].failWhile("task", always) })
		if statuses != "tuned tuned tuned tuned reverted tuned " || processes != 1 {
			w.Errorf("%s, after %d processes", statuses, processes)
		}
	})
	story(t, "does not spread unless all three gain", func(w *world) {
		statuses, _ := fleet(w, func(hosts []*fakeHost) {
			hosts[1].sample = func(s *Sample, _ fakeSubject, _ Measurement) { s.Time = 3000 }
		})
		if statuses != "tuned reverted tuned ok ok ok " {
			w.Error(statuses)
		}
	})
}

func TestUndo(t *testing.T) {
	removeWord := func(w *world) {
		w.backend.undo = func(plugins.Subject, plugins.Change) (plugins.Change, error) {
			now := w.host.files["/cure"]
			return plugins.Change{Summary: "undo", Files: []plugins.Edit{{Path: "/cure", Before: plugins.Text(now),
				After: plugins.Text(strings.TrimPrefix(now, "yes"))}}}, nil
		}
	}
	story(t, "takes back only the chosen run's changes", func(w *world) {
		w.applied()
		w.expect(w.Status(w.ctx, w.host.subject(), ""), result.Tuned)
		w.expect(w.Undo(w.ctx, w.host.subject(), "another"), result.OK)
		w.expect(w.Undo(w.ctx, w.host.subject(), "run1"), result.Undone)
		w.expectHost(false, "undone")
	})
	story(t, "keeps a later edit, by a change of its own", func(w *world) {
		removeWord(w)
		w.applied()
		w.host.files["/cure"] += ", and theirs"
		w.expect(w.Status(w.ctx, w.host.subject(), ""), result.Drifted)
		if w.expect(w.Undo(w.ctx, w.host.subject(), ""), result.Undone); w.host.files["/cure"] != ", and theirs" ||
			w.host.states() != "undone,replaced" {
			w.Errorf("%q, %s", w.host.files["/cure"], w.host.states())
		}
	})
	story(t, "does so for an interrupted change too", func(w *world) {
		removeWord(w)
		w.applied()
		w.host.files["/cure"], w.host.entries[0].State = "yes, and theirs", journal.Pending
		if w.expect(w.Undo(w.ctx, w.host.subject(), ""), result.Undone); w.host.files["/cure"] != ", and theirs" {
			w.Errorf("%q", w.host.files["/cure"])
		}
	})
	story(t, "is itself reverted if it breaks the login", func(w *world) {
		removeWord(w)
		w.applied()
		w.host.files["/cure"] += "!"
		w.host.failWhile("open", func() bool { return w.host.files["/cure"] == "!" })
		w.expect(w.Undo(w.ctx, w.host.subject(), ""), result.Failed, "did not work")
		w.expectHost(true, "kept,abandoned")
	})
	story(t, "leaves an edited file alone if no backend knows how", func(w *world) {
		w.applied()
		w.host.files["/cure"] = "theirs"
		w.expect(w.Undo(w.ctx, w.host.subject(), ""), result.Failed, "left in place")
		w.backend.undo = func(plugins.Subject, plugins.Change) (plugins.Change, error) {
			return plugins.Change{}, errors.New("no idea")
		}
		w.expect(w.Undo(w.ctx, w.host.subject(), ""), result.Failed, "no idea")
	})
}
