package inventory

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestFactUse(t *testing.T) {
	lab.Need(t, "ansible")
	archive, err := txtar.ParseFile("testdata/factuse.txtar")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	if err := txtar.Write(archive, "."); err != nil {
		t.Fatal(err)
	}
	analyse := func(playbook string) *FactUse {
		use, err := Source{Ansible: &ansible.Ansible{Arguments: []string{"--inventory=inventory"}},
			Playbooks: []string{playbook}}.FactUse(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return use
	}

	use := analyse("reads.yml")
	read := strings.Join(slices.Sorted(maps.Keys(use.Read)), " ") + " "
	for _, name := range regexp.MustCompile(`seen_\w+`).FindAllString(string(txtar.Format(archive)), -1) {
		if !strings.Contains(read, "_"+name+" ") {
			t.Errorf("%s was missed", name)
		}
	}
	if strings.Contains(read, "never") || len(use.Unknown) > 0 {
		t.Errorf("it reads %s, and cannot tell at %q", read, use.Unknown)
	}
	for name, want := range map[string]string{"ansible_seen_inner_template": "roles/base/templates/inner.j2:2",
		"ansible_seen_group_vars": "inventory/group_vars/all.yml:1"} {
		if use.Read[name] != want {
			t.Errorf("%s is read at %q, want %s", name, use.Read[name], want)
		}
	}

	if use := analyse("harmless.yml"); len(use.Unknown) > 0 {
		t.Errorf("it cannot tell of flow-style tasks: %q", use.Unknown)
	}

	unknown := strings.Join(analyse("unknown.yml").Unknown, "\n")
	text, _ := os.ReadFile("unknown.yml")
	for i, line := range strings.Split(string(text), "\n") {
		if strings.HasSuffix(line, "# unknown") && !strings.Contains(unknown, fmt.Sprintf("unknown.yml:%d,", i+1)) {
			t.Errorf("line %d is taken for safe: %s\n%s", i+1, line, unknown)
		}
	}
}
