package cure

import (
	"fmt"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
)

// probe is a command that registers its result, and that --check skips.
func probe(run scriptedRun, r *playbook.Result) {
	if r.Registers = []string{"probe"}; run.Check {
		r.Status, r.Values = play.Skipped, map[string]any{"skipped": true}
	}
}

func skippedBy(words ...string) func(scriptedRun, *playbook.Result) {
	return func(_ scriptedRun, r *playbook.Result) {
		r.Status, r.Words, r.Values = play.Skipped, words, map[string]any{"skip_reason": "Conditional result was False"}
	}
}

func fails(action string, words ...string) func(scriptedRun, *playbook.Result) {
	return func(_ scriptedRun, r *playbook.Result) { r.Status, r.Action, r.Words = failed, action, words }
}

func TestOnlyWhatARealRunMayDoOtherwiseIsUnproven(t *testing.T) {
	s := newScript(t, "pipelining")
	s.edit = all(
		at(1, skippedBy("ansible_os_family")), at(2, probe), at(3, skippedBy("probe")), at(4, skippedBy("ansible_check_mode")),
		at(6, skippedBy("ansible_os_family")), at(7, func(_ scriptedRun, r *playbook.Result) { r.NoLog = true }),
		at(8, func(run scriptedRun, r *playbook.Result) { r.Status = []string{"ok", play.Changed}[run.number/2%2] }))
	out, _ := s.expect(result.CureKept, "")
	var got string
	for _, task := range out.Cured.Unproven {
		got += fmt.Sprintf("%s %.7s, ", task.Where, task.Why)
	}
	want := "site.yml:2 skipped, site.yml:3 skipped, site.yml:4 skipped, site.yml:7 no_log, site.yml:8 its sta, "
	if got != want || out.Cured.Tasks != 10 {
		t.Errorf("of %d tasks, got %s", out.Cured.Tasks, got)
	}
	s.matches(fmt.Sprint(out.Notes), "--for-real proves more")
}

func TestAFailureUnderCheckIsTracedToItsCause(t *testing.T) {
	s := newScript(t, "pipelining")
	s.edit = all(at(2, probe), at(8, fails("assert", "own")))
	out, _ := s.expect("", "")
	s.matches(out.Cured.Error, `fails as it is, in "task 8"`)

	s.edit = at(0, func(_ scriptedRun, r *playbook.Result) { r.Status = unreachable })
	if out, _ := s.expect("", ""); !out.Cured.Unreachable {
		t.Errorf("%+v", out.Cured)
	}

	s.edit = all(at(2, probe), at(8, fails("service")))
	s.expectError("perhaps only because the tasks before it did not act")

	setFact := func(_ scriptedRun, r *playbook.Result) {
		r.Action, r.Words, r.Registers = "set_fact", []string{"probe"}, []string{"own"}
	}
	s.edit = all(at(2, probe), at(3, setFact), at(8, fails("assert", "own")))
	if out, _ := s.expect(result.CureKept, ""); out.Cured.StopsAt != "site.yml:8" {
		t.Errorf("it stops at %q", out.Cured.StopsAt)
	}
}

func changes(when func(scriptedRun) bool) func(scriptedRun, *playbook.Result) {
	return func(run scriptedRun, r *playbook.Result) {
		if when(run) {
			r.Status = play.Changed
		}
	}
}

func always(scriptedRun) bool { return true }

func forReal(t *testing.T, edits ...func(scriptedRun, *playbook.Result)) *script {
	s := newScript(t, "pipelining")
	s.ForReal, s.edit = true, all(edits...)
	return s
}

func (s *script) expectRealRuns(want int) {
	s.Helper()
	var got int
	for _, run := range s.runs {
		if !run.Check {
			got++
		}
	}
	if s.runs = nil; got != want {
		s.Errorf("%d real runs, want %d", got, want)
	}
}

func TestForRealJudgesByTheRealRun(t *testing.T) {
	s := forReal(t, at(1, changes(always)), at(1, func(_ scriptedRun, r *playbook.Result) { r.Action = "group_by" }),
		at(2, probe),
		at(3, changes(func(run scriptedRun) bool { return run.Check })),
		at(3, func(_ scriptedRun, r *playbook.Result) { r.Words = []string{"probe"} }),
		at(9, changes(func(run scriptedRun) bool { return run.Check })), at(9, func(_ scriptedRun, r *playbook.Result) {
			r.Handler = true
		}))
	if out, _ := s.expect(result.CureKept, ""); out.Cured.CheckMode || out.Cured.Unproven != nil {
		t.Errorf("%+v", out.Cured.Unproven)
	}
	s.matches(s.said, "site.yml:3.*perhaps only because.*--check skipped \"task 2\".*Really run")
}

func TestForRealMakesNoChangeThatTheUserHasNotAccepted(t *testing.T) {
	s := forReal(t, at(3, changes(always)))
	s.expectError("under --check .*site.yml:3.* reports a change.*--accept site.yml:3:changed")
	s.expectRealRuns(0)

	s.edit = all(at(3, probe), at(3, changes(func(run scriptedRun) bool { return !run.Check })))
	out, _ := s.expect("", "")
	s.matches(out.Cured.Error, "site.yml:3.* reported a change in a real run.*--accept site.yml:3:changed")
	s.expectRealRuns(1)

	s.AskEach, s.refuse = true, `(?s)site.yml:3.*may do so in every run.*Go on`
	s.expect("", "")
	s.expectRealRuns(1)

	s.refuse, s.edit = "", all(at(3, changes(always)), at(4, changes(func(run scriptedRun) bool { return run.cured })))
	out, _ = s.expect(result.CureRefused, "site.yml:4.* reported a change in a real run")
	s.matches(out.Cured.Error, "no further run was made")
	s.expectRealRuns(3)

	s.AskEach, s.Accepted, s.edit = false, []string{"site.yml:3:changed"}, at(3, changes(always))
	s.expect(result.CureKept, "")
}
