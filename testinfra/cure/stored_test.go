package cure

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
)

func TestWhatVersionOneOneStoredStillWorks(t *testing.T) {
	t.Parallel()
	stored, err := os.ReadFile("testdata/v1.1.txtar")
	p := newProject(t, string(stored), lab.Spec{})
	p.Must(err)

	reported, _ := p.Sh(0, "eetune report recording.json --format json")
	for _, part := range []string{"playbook.wall_ms", "playbook.time_ms", "playbook.tasks", "findings.#.cause"} {
		want := gjson.Get(p.Read("recording.json"), part).Value()
		if diff := cmp.Diff(want, gjson.Get(reported, part).Value()); want == nil || diff != "" {
			t.Errorf("%s of the recording (-stored +read):\n%s", part, diff)
		}
	}
	p.says(0, "eetune report plan.json", `site.yml: 8.16 s before, 3.15 s after`)

	// The project's own copy of the plugins talks to this relay.
	if version, _ := p.Sh(0, "ansible --version"); regexp.MustCompile(`core 2\.(1\d|20)\.`).MatchString(version) {
		p.says(0, whoRuns, "eetune fast connection")
		p.says(0, "eetune status --exit-code", "fast-connection.*outdated.*is in force here")
	} else {
		p.says(0, whoRuns, "BECOME-SUCCESS.*AnsiballZ")
		p.says(0, "eetune status --exit-code", "fast-connection.*outdated.*not in force here: .* turn themselves off")
	}
	p.Sh(0, "cp ansible.cfg cured.cfg; eetune undo --yes; cmp ansible.cfg ansible.cfg.before; test ! -e .eetune")
	p.Sh(0, "eetune apply --yes --plan plan.json; cmp ansible.cfg cured.cfg")
}

func TestOneApplyRenewsAProjectOfVersionOneOne(t *testing.T) {
	t.Parallel()
	stored, err := os.ReadFile("testdata/v1.1.txtar")
	p := newProject(t, string(stored), lab.Spec{})
	p.Must(err)
	const apply, edited = "eetune apply --yes -- ansible-playbook site.yml", ".eetune/.connection/ssh.py"
	const docs = "ansible-doc -t connection ssh local"
	ownDocs, _ := p.Sh(0, "cp ansible.cfg cured.cfg; cp ansible.cfg.before own.cfg; ANSIBLE_CONFIG=own.cfg "+docs)

	p.says(1, "cp "+edited+" ~/kept; echo '# mine' >>"+edited+"; "+apply, "ssh.py is not as eetune wrote it")
	p.says(0, "grep -q mine "+edited+"; cp ~/kept "+edited+"; "+apply, "replaced by a loader, without a trial")
	if strings.Contains(p.Targets[0].Log(), "Accepted") {
		t.Error("the host was reached")
	}
	if files, _ := p.Sh(0, "cmp ansible.cfg cured.cfg; ls -A .eetune/.connection"); files != ".gitignore\neetune.py\n" {
		t.Errorf("the folder holds:\n%s", files)
	}
	p.says(0, "export EETUNE_FAST=require; "+whoRuns, "eetune fast connection")
	if said := p.says(0, "eetune status --exit-code", "is in force here"); strings.Contains(said, "outdated") {
		t.Error(said)
	}
	p.says(0, "ANSIBLE_CONNECTION_PLUGINS=/none eetune status", "not in force here: .*ANSIBLE_CONNECTION_PLUGINS overrides")
	p.says(0, "EETUNE_BINARY=absent eetune status", "not in force here: Ansible would not find eetune")
	if now, _ := p.Sh(0, docs); now != ownDocs {
		t.Errorf("ansible-doc reads otherwise:\n%s", cmp.Diff(ownDocs, now))
	}
	p.Sh(0, "eetune undo --yes; cmp ansible.cfg ansible.cfg.before; test ! -e .eetune")
}
