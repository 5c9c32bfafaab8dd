package host

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/subset"
	"github.com/eetune/eetune/cmd/eetune/internal/host/payload"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestMain(m *testing.M) {
	if !payload.Save() {
		os.Exit(m.Run())
	}
}

const localHosts = `here
alias
own-python ansible_python_interpreter=/no/python
own-limit
skipped eetune_skip=true
windows ansible_connection=winrm
[all:vars]
ansible_connection=local
ansible_python_interpreter=/usr/bin/python3
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// localSite has real Ansible resolve hosts that are all this machine. Nothing on it is changed.
func localSite(t *testing.T) (*Site, map[string]*Host) {
	lab.Need(t, "ansible", "/usr/bin/python3")
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("hosts", []byte(localHosts), 0o644))
	must(t, os.WriteFile("site.yml", []byte("- hosts: all\n  tasks: [{debug: {var: ansible_kernel}}]\n"), 0o644))
	must(t, os.Mkdir("host_vars", 0o755))
	must(t, os.WriteFile("host_vars/own-limit", []byte("ansible_python_module_rlimit_nofile: 700\n"), 0o644))
	installed := &ansible.Ansible{Arguments: []string{"--inventory=hosts"}}
	source := inventory.Source{Ansible: installed, SettingsDir: ".eetune", Playbooks: []string{"site.yml"}}
	inv, err := source.Resolve(t.Context(), "all", true)
	must(t, err)
	site := &Site{
		Source: source, Inventory: inv, Project: project.In("."), SetupTimeout: time.Minute, SettledDir: "settled",
		Payloads: &payload.Cache{Ansible: installed, Inventory: inv, Dir: "payloads"},
	}
	byName := map[string]*Host{}
	for _, h := range site.Hosts() {
		byName[h.Name()] = h
	}
	return site, byName
}

func TestHosts(t *testing.T) {
	site, hosts := localSite(t)
	ctx, vars := t.Context(), map[string]string{"ansible_python_module_rlimit_nofile": "600"}
	if _, sameAs := Distinct(ctx, site.Hosts(), 2); fmt.Sprint(sameAs) != "map[alias:here]" {
		t.Errorf("the aliases are %v", sameAs)
	}
	for _, name := range []string{"skipped", "windows"} {
		if _, err := hosts[name].Open(ctx); fmt.Sprintf("%T", err) != "tune.Skip" {
			t.Errorf("%s: got %v", name, err)
		}
	}

	changed, failures := site.TryVars(ctx, []tune.Subject{hosts["here"], hosts["own-python"], hosts["own-limit"]}, vars)
	if failures[0] != nil || !strings.Contains(fmt.Sprint(failures[1]), "/no/python") ||
		!strings.Contains(fmt.Sprint(failures[2]), "wins over eetune's") {
		t.Fatalf("trying variables gave %q", failures)
	}
	session, err := changed[0].Open(ctx)
	must(t, err)
	defer session.Close()
	if hosts["here"].spec.ModuleNofile != 0 {
		t.Error("trying variables changed the host itself")
	}
	sample, err := session.Measure(ctx, tune.Measurement{Trial: plugins.Trial{GatherSubset: []string{"!all", "!min",
		"platform"}}})
	if err != nil || sample.Profile.Nofile != 600 || sample.Facts["ansible_kernel"] == nil || sample.Facts["ansible_env"] != nil {
		t.Errorf("setup did not run with the variable and the trial: %+v, %v", sample.Profile, err)
	}

	t.Run("a mark holds until the changes in force differ", func(t *testing.T) {
		session.MarkSettled(ctx, "", false)
		if !session.Settled("", time.Now().Add(-time.Hour)) || session.Settled("other options", time.Time{}) {
			t.Error("the mark is not found by its key")
		}
		record := journal.NewRecord(journal.Stamp{}, "b", "c", plugins.Change{Summary: "set", Vars: vars})
		must(t, session.Journal().Keep(ctx, record))
		entries, _ := session.Journal().List(ctx)
		if len(entries) != 1 || entries[0].State != journal.Kept || session.Settled("", time.Time{}) {
			t.Errorf("the journal has %+v", entries)
		}
		must(t, session.Journal().TakeBack(ctx, record, journal.Undone))
		if _, err := os.Stat(".eetune/settings.json"); err == nil {
			t.Error("the variable is left")
		}
	})

	t.Run("a subset reaches the playbooks that are shown safe, or all if it is forced", func(t *testing.T) {
		record := journal.NewRecord(journal.Stamp{}, "b", "c",
			plugins.Change{Vars: map[string]string{subset.Variable: "all,!local"}})
		kernel, local := setup.Facts{"ansible_kernel": 1}, setup.Facts{"ansible_local": 1}
		for name, c := range map[string]struct {
			proposal      tune.Proposal
			unsafe, reach string
		}{
			"safe": {tune.Proposal{Before: kernel, After: kernel}, "", "site.yml"},
			"it reads the fact": {tune.Proposal{Before: kernel, After: local},
				"not safe: the playbook reads ansible_kernel (site.yml:2)", "site.yml"},
			"setup never ended": {tune.Proposal{After: local}, "not safe", "site.yml"},
			"no trial":          {tune.Proposal{}, "cannot tell", "site.yml"},
			"forced":            {tune.Proposal{Before: kernel, After: local, Forced: true}, "not safe", "*"},
		} {
			c.proposal.Record = record
			review := session.Review(ctx, c.proposal)
			if !strings.HasPrefix(review.Unsafe, c.unsafe) || (review.Unsafe == "") != (c.unsafe == "") ||
				review.Change.Vars["eetune_gather_playbooks"] != c.reach {
				t.Errorf("%s: %+v", name, review)
			}
		}
	})
}
