package cure

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

const fewTasks = `-- site.yml --
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - {stat: {path: "{{ item }}", get_checksum: false}, loop: [/etc, /usr, /var, /opt]}
    - {copy: {content: "{{ token | default('') }}", dest: /opt/file}}
    - command: touch /opt/ran
`

// whoRuns shows the command that sudo has run for a task.
const whoRuns = `echo '[{hosts: all, become: true, gather_facts: false, tasks: [shell: echo $SUDO_COMMAND]}]' >~/who.yml; ansible-playbook -v ~/who.yml`

var far = lab.Spec{RoundTrip: 30 * time.Millisecond}

func TestACureIsProvenSavedWrittenAndUndone(t *testing.T) {
	t.Parallel()
	p := newProject(t, fewTasks, far)
	p.Sh(0, `mkdir conf; printf '; ours\r\n[defaults]\r\ninventory=hosts\r\ninterpreter_python  :  /usr/bin/python3\r\nown_token = hunter2' >conf/real.cfg; ln -sf conf/real.cfg ansible.cfg`)
	before, plan := p.state(), p.Home+"/plan.json"
	said := p.says(0, "eetune apply --yes --fast --backend fast-connection --out "+plan+
		" -- ansible-playbook site.yml -e token=hunter2",
		`sudo logs one command.*skipped by --check: site.yml:7.*site.yml: .* before, .* after.*under --check`)
	p.expectState(before)
	p.Targets[0].MustSh(t, "test ! -e /opt/file -a ! -e /opt/ran")

	p.says(2, `unshare --mount sh -ec 'mount --bind -o ro . .; cd "$PWD"; eetune apply --yes --plan ~/plan.json'`,
		`Refused \(fast-connection\).*could not be written: .*read-only.*with no gain to report`)
	said += p.says(0, "eetune apply --yes --plan "+plan,
		`\+connection_plugins = ~/.ansible/plugins/connection:/usr/share/ansible/plugins/connection:\.eetune/\.connection`)
	stored, _ := p.Sh(0, "test -L ansible.cfg; eetune report "+plan+
		" --html ~/page.html; cat ~/page.html "+plan+" .eetune/*.json")
	if strings.Contains(said+stored, "hunter2") {
		t.Error("a value of -e or of ansible.cfg was shown or stored")
	} else if strings.Count(stored, `","hosts":["web1"],"tasks":[{`) != 2 {
		t.Error("the page lacks a timeline")
	}
	p.says(0, whoRuns, "eetune fast connection")
	p.says(0, "export EETUNE_BINARY=absent; "+whoRuns, "BECOME-SUCCESS")

	if isLong() {
		p.says(0, "eetune check --no-trials", "pipelining is off.*This project has the fast connection")
	}
	p.says(0, "eetune status --exit-code", "fast-connection")
	p.says(3, `cp conf/real.cfg ~/kept; sed -i /^connection_plugins/d conf/real.cfg; eetune status --exit-code`,
		"connection_plugins is no longer")
	p.Sh(0, `sed '1i; later' ~/kept >conf/real.cfg; eetune undo --yes; grep -q '^; later' ansible.cfg; sed -i 1d conf/real.cfg`)
	p.expectState(before)
}

func TestWhatCannotBeTriedIsRefusedBeforeAnyRun(t *testing.T) {
	t.Parallel()
	const ran = "  tasks: [{debug: {msg: \"{{ lookup('pipe', 'touch ran') }}\"}}"
	p := newProject(t, "-- hosts --\nlocalhost ansible_connection=local\n-- site.yml --\n- hosts: all\n"+ran+"]\n"+
		"-- prompt.yml --\n- hosts: all\n  vars_prompt: [{name: release}]\n"+ran+
		"]\n-- pause.yml --\n- hosts: all\n"+ran+", {pause: }]\n")
	before := p.state()
	for arguments, why := range map[string]string{
		"--yes all -- ansible-playbook site.yml":     "pattern is not taken before --",
		"--yes -l web1 -- ansible-playbook site.yml": "--limit is not taken before --",
		"--yes -- ansible-playbook prompt.yml":       "would ask for release",
		"--yes -- ansible-playbook pause.yml":        "pause at pause.yml:2",
		"-- ansible-playbook site.yml":               "under --check on localhost.*Lookups.*--yes",
	} {
		p.says(1, "eetune apply "+arguments, why)
	}
	p.expectState(before)
}

func TestAPlaybookThatFailsIsReportedAndNothingChanges(t *testing.T) {
	t.Parallel()
	p := newProject(t, "-- hosts --\nlocalhost ansible_connection=local\n-- site.yml --\n- {hosts: all, gather_facts: false, "+
		"tasks: [{name: broken, fail: {msg: 'no {{ token }}'}}]}\n")
	before := p.state()
	p.says(2, "eetune apply --yes --fast -- ansible-playbook site.yml -e token=hunter2",
		`fails as it is, in "broken".*Ansible says: no \*\*\*`)
	p.expectState(before)
}

func TestYesAloneTakesOnlyWhatKeepsBehaviour(t *testing.T) {
	long(t)
	p := newProject(t, fewTasks+"-- ansible.cfg --\n"+site.Config+"[ssh_connection]\nssh_args = -C\n", far)
	applied := p.apply("")
	p.expectCure(applied, "connection-sharing", "kept", "")
	p.expectCure(applied, "pipelining", "kept", "")
	p.expectCure(applied, "fast-connection", "offered", "--fast")
	p.says(0, "cat ansible.cfg",
		`# eetune: .*\nssh_args = -C -o ControlMaster=auto -o ControlPersist=60s\n# eetune: .*\npipelining = true`)
}

func TestForRealStopsAtAChange(t *testing.T) {
	long(t)
	p := newProject(t, fewTasks, far)
	before := p.state()
	p.says(1, "eetune apply --yes --fast --for-real -- ansible-playbook site.yml",
		`under --check .*site.yml:6.* reports a change`)
	p.Sh(0, "ansible-playbook site.yml")
	p.Targets[0].MustSh(t, "rm /opt/ran")
	p.says(2, "eetune apply --yes --fast --for-real -- ansible-playbook site.yml", `site.yml:7.* reported a change in a real run`)
	p.expectState(before)
	p.Sh(0, `sed -i '$s|command: .*|{shell: "echo ran >>/opt/ran; false", ignore_errors: true}|' site.yml`)
	p.says(2, "eetune apply --yes --fast --for-real -- ansible-playbook site.yml", `site.yml:7.* reported a change in a real run`)
	p.Targets[0].MustSh(t, `test "$(cat /opt/ran)" = ran`)
	p.Sh(0, `sed -i '$s|}|, changed_when: false}|' site.yml`)
	p.says(0, "eetune apply --yes --fast --for-real -- ansible-playbook site.yml", `Kept \(fast-connection\).*in real runs`)
}

func TestAnAnsibleCfgOutsideTheProjectIsNeitherEditedNorHidden(t *testing.T) {
	long(t)
	p := newProject(t, fewTasks, far)
	p.Sh(0, `sed "s|= hosts|= $PWD/hosts|" ansible.cfg >~/.ansible.cfg; rm ansible.cfg; cp ~/.ansible.cfg ~/was`)
	before := p.state()
	p.says(0, "eetune apply --yes --backend pipelining -- ansible-playbook site.yml",
		`Put these lines into .*pipelining = true.*cp .*\.ansible.cfg ansible.cfg`)
	p.expectState(before)
	p.Sh(0, "cmp ~/.ansible.cfg ~/was; rm ~/.ansible.cfg")
	before = p.state()
	p.says(0, "eetune apply --yes --backend pipelining -- ansible-playbook -i hosts site.yml; cat ansible.cfg; eetune undo -i hosts --yes", `Kept \(pipelining\)`)
	p.expectState(before)
}

// TestTheWholeGain takes about ten minutes.
func TestTheWholeGain(t *testing.T) {
	long(t)
	p := newProject(t, "", far, far, far, far)
	p.Must(os.CopyFS(p.Dir, site.Playbook()))
	timed := func(script string) float64 {
		began := time.Now()
		out, _ := p.Sh(0, script)
		t.Logf("%s: %.1f s\n%s", script, time.Since(began).Seconds(), out[max(len(out)-3000, 0):])
		return time.Since(began).Seconds()
	}
	p.Sh(0, "eetune run --fast -- ansible-playbook site.yml; rm -r ~/.cache")
	state := p.state()
	before, applying, after := timed("ansible-playbook site.yml >/dev/null"), timed("eetune apply --yes --fast -- "+
		"ansible-playbook site.yml"), timed("ansible-playbook site.yml >/dev/null")
	if t.Logf("%.1f times as fast, in the time of %.1f runs", before/after, applying/before); before < 5*after ||
		applying > 6*before {
		t.Error("want 5 times, in the time of 6 runs")
	}
	p.Sh(0, "eetune undo --yes")
	p.expectState(state)
}

// Since core 2.21, register may hold several names, and each may be an expression.
func TestARegisteredCommandAndAnAssertOnItAreNoFailure(t *testing.T) {
	t.Parallel()
	p := newProject(t, `-- hosts --
localhost ansible_connection=local
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {command: echo a, register: said}
    - assert: {that: said.stdout == 'a'}
`)
	out, said := p.Sh(0, "eetune apply --yes --backend pipelining -- ansible-playbook site.yml")
	if strings.Contains(out+said, "fails as it is") {
		t.Error(out + said)
	}
}
