package subset

import (
	"strings"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/facts/setup"
)

func TestDanger(t *testing.T) {
	before, after := setup.Facts{"ansible_kernel": 1, "ansible_memtotal_mb": 1}, setup.Facts{"ansible_kernel": 1}
	for name, c := range map[string]struct {
		read, unknown string
		before        setup.Facts
		want          string
	}{
		"a fact that stays":              {"ansible_kernel", "", before, ""},
		"a fact that goes":               {"ansible_memtotal_mb", "", before, "not safe"},
		"a fact that never was":          {"ansible_eth7", "", before, ""},
		"a place that may read any":      {"ansible_kernel", "site.yml:3", before, "cannot tell"},
		"setup never ended":              {"ansible_memtotal_mb", "", nil, "not safe"},
		"the same, and the fact stays":   {"ansible_kernel", "", nil, ""},
		"the same, and it is not a fact": {"ansible_host", "", nil, ""},
	} {
		use := &inventory.FactUse{Read: map[string]string{c.read: "site.yml:1"}, Variables: []string{"ansible_host"},
			Unknown: strings.Fields(c.unknown)}
		if got := Danger(use, c.before, after, c.before != nil); !strings.HasPrefix(got, c.want) ||
			(got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestExtend(t *testing.T) {
	h := &inventory.Host{PlaySetup: ansible.SetupArguments{GatherSubset: []string{"all", "!network"}}, Exclude: []string{"local"},
		ExcludeIn: []string{"old.yml"}}
	for subset, want := range map[string]string{
		"all,!network,!local":           "local in old.yml:site.yml",
		"all,!network,!local,!hardware": "hardware,local in site.yml", // old.yml was not shown safe for that
	} {
		vars := Extend(map[string]string{Variable: subset}, h, []string{"site.yml"})
		if vars[excludeVariable]+" in "+vars[playbooksVariable] != want {
			t.Errorf("%s gives %v", subset, vars)
		}
	}
}
