package cure

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/option"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

func TestASavedPlanIsWrittenOnlyAsItWasProven(t *testing.T) {
	s := newScript(t, "more-forks")
	s.Writer.ReadOnly = true
	plan, _ := s.expect(result.CureProven, "")
	s.Writer.ReadOnly = false

	s.write(configName, firstConfig+"forks = 7\n")
	if out := s.Writer.Write(t.Context(), plan.Cured); out.Cured.After != 0 || strings.Contains(s.config(), "20") {
		t.Errorf("%+v", out.Cured.Cures)
	}
	s.write(configName, firstConfig+"own = 1\n")
	reviewed, err := s.Writer.Review(t.Context(), plan.Cured)
	if out := s.Writer.Write(t.Context(), reviewed); err != nil || !out.Cured.Has(result.CureKept) ||
		!plan.Cured.Has(result.CureProven) {
		t.Errorf("%+v, %v", out.Cured.Cures, err)
	}
	s.write("site.yml", "- hosts: others\n")
	_, err = s.Writer.Review(t.Context(), plan.Cured)
	s.matches(fmt.Sprint(err), "site.yml is not as it was")
}

func TestAnEditThatAnsibleReadsOtherwiseIsTakenOut(t *testing.T) {
	const old = firstConfig + "[ssh_connection]\nssh_args = \"-C -4\"\n"
	s := newScript(t, "connection-sharing")
	s.write(configName, old)
	s.Writer.askAnsible = func(ctx context.Context, program string, wanted []option.Wanted) (option.Answer, error) {
		answer, err := s.askAnsible(ctx, program, wanted)
		if answer.Options[0].InForce {
			answer.Options[0].Present = `"` + answer.Options[0].Present
		}
		return answer, err
	}
	if s.expect(result.CureRefused, "did not read it .* as it was meant"); s.config() != old {
		t.Errorf("ansible.cfg is:\n%s", s.config())
	}
	s.Writer.askAnsible = s.askAnsible
	s.expect(result.CureKept, "")
	s.matches(s.config(), `ssh_args = "-C -4 -o ControlMaster=auto -o ControlPersist=60s"`)
}

func TestAnAnsibleCfgOutsideTheProjectIsOnlyCopied(t *testing.T) {
	s, outside := newScript(t, "pipelining"), filepath.Join(t.TempDir(), configName)
	if err := os.Rename(configName, outside); err != nil {
		t.Fatal(err)
	}
	s.Writer.askAnsible = func(ctx context.Context, program string, wanted []option.Wanted) (option.Answer, error) {
		answer, err := s.askAnsible(ctx, program, wanted)
		if answer.File == "" {
			answer.File, answer.AbsolutePaths = outside, []string{"ANSIBLE_INVENTORY=/hosts"}
		}
		return answer, err
	}
	out, _ := s.expect(result.CureProven, "")
	s.matches(out.Cured.Lines+fmt.Sprint(out.Notes), "pipelining = true.*Nothing was written")
	if env := s.runs[1].Env; !slices.Contains(env, "ANSIBLE_INVENTORY=/hosts") ||
		strings.Contains(fmt.Sprint(env), trialConfigPrefix) {
		t.Errorf("a trial had %v", env)
	}
	s.Writer.AskCopy = func(context.Context, string) bool { return true }
	s.expect(result.CureKept, "")
	if text, _ := os.ReadFile(outside); string(text) != firstConfig || !strings.HasPrefix(s.config(), firstConfig) {
		t.Errorf("the file outside is\n%s\nand the copy\n%s", text, s.config())
	}
}

func TestADiffNamesItsSectionAndShowsNoSecret(t *testing.T) {
	for old, want := range map[string]string{
		"[defaults]\ntoken = hunter2\n":                                            `@@\n\+\n\+\[ssh_connection\]`,
		"[ssh_connection]\nretries = 1\n[galaxy]\ntoken = hunter2\n":               `@@ \[ssh_connection\]\n\+# eetune`,
		"[defaults]\n[ssh_connection]\nssh_args = -o SetEnv=A=hunter2\n[galaxy]\n": `@@ \[ssh_connection\]\n-ssh_args = \.\.\.`,
	} {
		s := newScript(t, "connection-sharing")
		s.write(configName, old)
		out, c := s.expect(result.CureKept, "")
		if s.matches(c.Diff, want); strings.Contains(c.Diff+out.Cured.Diff, "hunter2") {
			t.Error(c.Diff, out.Cured.Diff)
		}
	}
}
