package cmdline

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eetune/eetune/testinfra/lab"
)

func TestAnsibleReadsItsOwnCommandLine(t *testing.T) {
	lab.Need(t, "ansible-playbook")
	dir := t.TempDir()
	playbook := filepath.Join(dir, "ansible_collections/my/col/playbooks/site.yml")
	_ = os.MkdirAll(filepath.Dir(playbook), 0o755)
	_ = os.WriteFile(playbook, nil, 0o644)
	t.Setenv("ANSIBLE_COLLECTIONS_PATH", dir)
	parse := func(text string) (*Line, error) { return Parse(t.Context(), strings.Fields("ansible-playbook "+text)) }

	line, err := parse("-vKb -M lib --lim web -f7 --start-at=x -e a=1 -C my.col.site")
	if err != nil {
		t.Fatal(err)
	}
	for what, pair := range map[string][2]any{
		"the selection": {line.Selection(), "[--become --module-path=lib --limit=web --extra-vars=a=1]"},
		"the playbooks": {line.Playbooks, "[" + playbook + "]"},
		"the rest":      {[]any{line.Forks, line.Prompts(), line.Has(Check), line.ListsOnly()}, "[7 true true false]"},
		"without -K": {line.Replace([]string{AskBecomePassword}, "--x"),
			"[ansible-playbook --verbose --become --module-path=lib --limit=web --forks=7 --start-at-task=x --extra-vars=a=1 " +
				"--check --x -- my.col.site]"},
	} {
		if got := fmt.Sprint(pair[0]); got != pair[1] {
			t.Errorf("%s: got %s, want %s", what, got, pair[1])
		}
	}
	for _, text := range []string{"--version", "--list-tasks site.yml"} {
		if line, err := parse(text); err != nil || !line.ListsOnly() {
			t.Errorf("%s: %+v, %v", text, line, err)
		}
	}
	if _, err := parse("--nosuch=hunter2 site.yml"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
