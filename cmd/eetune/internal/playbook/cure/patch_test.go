package cure

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

func TestGitTakesThePatchForALoop(t *testing.T) {
	const task = "- name: Install\n  apt:\n    name: \"{{ item }}\"\n    state: present\n"
	for loop, want := range map[string]string{
		"  loop:\n    - git # ours\n    - vim\n": "- name: Install\n  apt:\n    name:\n      - git # ours\n      - vim\n" +
			"    state: present\n",
		"  loop: \"{{ packages }}\"":              "- name: Install\n  apt:\n    name: \"{{ packages }}\"\n    state: present\n",
		"  with_items: \"{{ lists }}\"\n":         "",
		"  loop: [a, b]\n  register: done\n":      "",
		"  loop: [a, b]\n  when: item != 'vim'\n": "",
	} {
		t.Chdir(t.TempDir())
		if err := os.WriteFile("tasks.yml", []byte(task+loop), 0o644); err != nil {
			t.Fatal(err)
		}
		var finding result.PlaybookFinding
		finding.Where, finding.TakesList = "tasks.yml:1", true
		patch := Patch([]result.PlaybookFinding{finding})
		if patch == "" && want == "" {
			continue
		}
		git := exec.Command("git", "apply")
		git.Stdin = strings.NewReader(patch)
		out, _ := git.CombinedOutput()
		if got, _ := os.ReadFile("tasks.yml"); string(got) != want {
			t.Errorf("with %q, the file became\n%s\nby\n%s%s", loop, got, patch, out)
		}
	}
}
