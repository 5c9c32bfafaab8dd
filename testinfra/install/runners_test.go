package install

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
)

// AWX gives each slice of a job an inventory of its own, and runs them side by side. Each job has a read-only image.
const slicesAtOnce = `for n in 1 2; do
	rm -rf slice$n; mkdir -p slice$n/project slice$n/inventory slice$n/env
	cp -r site.yml $COMMITTED slice$n/project; sed -n "$n~2p" hosts >slice$n/inventory/hosts; cp envvars slice$n/env
	unshare --mount sh -ec 'mount --bind -o ro "$HOME" "$HOME"
		ANSIBLE_LOCAL_TEMP=$PWD/$0/tmp exec "$@" run $0 -p site.yml --json -i job' \
		slice$n $FRONT ansible-runner >slice$n/said 2>&1 &
	jobs="$jobs $!"
done
for job in $jobs; do wait $job || { cat slice*/said; exit 1; }; done
cat slice1/said slice2/said`

// events returns what AWX would show of each host.
func events(out string) (shown []string) {
	for line := range strings.Lines(out) {
		if e := gjson.Parse(line); strings.HasPrefix(e.Get("event").Str, "runner_on_") {
			shown = append(shown, e.Get("[event_data.host,event_data.task,event,event_data.res.changed]").Raw)
		}
	}
	slices.Sort(shown)
	return shown
}

func TestAnsibleRunnerWithTheInventoryInSlices(t *testing.T) {
	p := newProject(t, 4)
	lab.Need(t, "ansible-runner")
	run := func(prepare, variables, over string) []string {
		t.Helper()
		p.WriteText("-- envvars --\n{ANSIBLE_PYTHON_INTERPRETER: /usr/bin/python3, " + variables + "}")
		out := p.says(prepare+"\n"+slicesAtOnce, "")
		for _, target := range p.Targets {
			if !strings.Contains(out, target.Name+" ran over "+over) {
				t.Fatalf("after %q, %s should run over %s:\n%s", prepare, target.Name, over, out)
			}
		}
		return events(out)
	}
	plain := run("", "", "ssh")
	if len(plain) != 4*len(p.Targets) {
		t.Fatalf("each host should start and end two tasks: %q", plain)
	}
	for _, way := range []struct{ prepare, variables string }{
		{"FRONT='eetune run --fast --'", ""},
		{"mkdir repo; (cd repo; eetune enable --yes); COMMITTED=repo/.", "EETUNE_FAST: require"},
		{"eetune collection install", "ANSIBLE_CALLBACKS_ENABLED: eetune.host.fast, EETUNE_FAST: require"},
		{"rm -r ~/.ansible/collections; eetune enable --user --yes", "EETUNE_FAST: require"},
	} {
		if fast := run(way.prepare, way.variables, "eetune"); !slices.Equal(plain, fast) {
			t.Errorf("after %q the events are %q, want %q", way.prepare, fast, plain)
		}
	}
}

const scenario = `-- molecule/default/molecule.yml --
driver: {name: default, options: {managed: false, ansible_connection_options: {ansible_connection: ssh}}}
platforms: [{name: web1}]
provisioner: {name: ansible, playbooks: {converge: ../../site.yml}}
scenario: {test_sequence: [converge, idempotence]}
`

func TestMolecule(t *testing.T) {
	p := newProject(t, 1)
	p.WriteText(scenario)
	path := "export PATH=" + p.Bin + ":" + filepath.Dir(p.tool("installers", "molecule")) + ":$PATH; "
	p.says(path+"eetune enable --yes; molecule converge", "web1 ran over ssh") // it writes an ansible.cfg of its own
	p.says(path+"eetune run --fast -- molecule converge", "web1 ran over eetune")
	p.says(path+"eetune enable --user --yes; molecule test", "web1 ran over eetune.*web1 ran over eetune")
}
