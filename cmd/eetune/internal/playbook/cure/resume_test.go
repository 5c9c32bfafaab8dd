package cure

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// interrupted returns a script whose apply was stopped in its second run.
func interrupted(t *testing.T, slowness string) *script {
	s := newScript(t, slowness)
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"} {
		dir := t.TempDir()
		t.Setenv(name, dir)
		_ = os.Chmod(dir, 0o700)
	}
	s.Playbook.Circumstances = "ansible-playbook site.yml"
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s.Playbook.Run = func(ctx context.Context, trial Trial, each func(playbook.Result)) (playbook.Observed, error) {
		if len(s.runs) == 1 {
			interrupt()
			return playbook.Observed{}, ctx.Err()
		}
		return s.run(ctx, trial, each)
	}
	if _, err := Apply(ctx, s.Request); err == nil {
		t.Fatal("the apply was not interrupted")
	}
	s.Playbook.Run = s.run
	return s
}

// slowRuns counts those without the cure, in both applies.
func (s *script) slowRuns() int {
	return len(slices.DeleteFunc(slices.Clone(s.runs), func(run scriptedRun) bool { return run.cured }))
}

func TestAnInterruptedApplyResumesOnlyIfNothingHasChanged(t *testing.T) {
	whole := newScript(t, "connection-sharing")
	whole.apply()
	for name, c := range map[string]struct {
		change  func(s *script)
		resumes bool
	}{
		"nothing":      {func(*script) {}, true},
		"the command":  {func(s *script) { s.Playbook.Circumstances += " -e a=1" }, false},
		"the playbook": {func(s *script) { s.write("site.yml", "- hosts: web\n") }, false},
		"a host": {func(s *script) {
			s.edit = at(3, func(_ scriptedRun, r *playbook.Result) { r.Values["stdout"] = "other" })
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := interrupted(t, "connection-sharing")
			c.change(s)
			out, _ := s.expect(result.CureKept, "")
			saysResumed := strings.Contains(fmt.Sprint(out.Notes), "interrupted apply")
			if want := whole.slowRuns() + map[bool]int{false: 1}[c.resumes]; s.slowRuns() != want || saysResumed != c.resumes {
				t.Errorf("%d runs were without the cure, want %d; the notes are %q", s.slowRuns(), want, out.Notes)
			}
			if left, _ := os.ReadDir(os.Getenv("XDG_RUNTIME_DIR")); len(left) > 0 {
				t.Errorf("a finished apply has left %v", left)
			}
		})
	}
}

func TestAChangeSinceTheInterruptionExcusesNoDifference(t *testing.T) {
	s := interrupted(t, "connection-sharing")
	s.edit = at(3, func(run scriptedRun, r *playbook.Result) { r.Values["stdout"] = fmt.Sprint("cured: ", run.cured) })
	s.expect(result.CureRefused, "site.yml:3.* gives another stdout")
}
