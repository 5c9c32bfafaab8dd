package profile

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

const secret = "hunter2"

// everything has each way to run a task, and the secret wherever a playbook may have one.
const everything = `-- site.yml --
- name: "first {{ token }}"
  hosts: all
  serial: 1
  gather_facts: false
  vars: {own: hunter2-vars}
  roles: [base]
  handlers: [{name: "restart {{ token }}", listen: restart, debug: {msg: "{{ token }}"}}]
  tasks:
    - name: "named {{ token }} <b>\e[2J"
      debug: msg={{ item }}
      loop: [hunter2-item, "{{ own }}"]
      changed_when: true
      notify: restart
    - {name: hidden-name, no_log: true, debug: {msg: "{{ lookup('pipe', 'sleep 0.1; echo hunter2') }}"}}
    - include_tasks: included.yml
- hosts: web1
  strategy: free
  gather_facts: false
  tasks:
    - {command: echo hunter2-argument, async: 30, poll: 1}
    - {command: echo hunter2, delegate_to: localhost, environment: {TOKEN: hunter2}}
    - assert: {that: "lookup('env', 'ANSIBLE_CALLBACKS_ENABLED') ~ lookup('env', '_EETUNE_RECORDING') == ''"}
    - fail: msg=hunter2-failure
-- included.yml --
- {name: included, debug: }
-- roles/base/tasks/main.yml --
- {name: in a role, debug: , when: false}
-- callback_plugins/mine.py --
from ansible.plugins.callback import CallbackBase
class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME, CALLBACK_NEEDS_ENABLED = 2.0, "aggregate", "mine", True
    def v2_playbook_on_stats(self, stats):
        self._display.display("my own callback ran")
`

func TestARecordingHasEveryTaskAndNoSecrets(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", "")
	p.WriteText(everything)
	const command = "ansible-playbook site.yml -e token=hunter2-extra"
	p.Sh(0, "echo 'callbacks_enabled = mine' >>ansible.cfg")
	out, said := p.Sh(2, "eetune profile -v --out recording.json -- "+command)
	if !strings.Contains(out, "my own callback ran") || strings.Contains(out, "The playbook took") ||
		strings.Contains(said, "WARNING") {
		t.Errorf("stdout should be the playbook's, and nothing should warn:\n%s%s", out, said)
	}

	recording := gjson.Parse(p.Read("recording.json"))
	want := `[["base : in a role","roles/base/tasks/main.yml:1",["skipped","skipped"]],` +
		`["named {{ token }} <b>\u001b[2J","site.yml:9",["changed","changed"]],["","site.yml:14",["ok","ok"]],["include_tasks","site.yml:15",["ok","ok"]],` +
		`["included","included.yml:1",["ok"]],["restart {{ token }}","site.yml:7",["ok","ok"]],["included","included.yml:1",["ok"]],` +
		`["command","site.yml:20",["changed"]],["command","site.yml:21",["changed"]],["assert","site.yml:22",["ok"]],["fail","site.yml:23",["failed"]]]`
	if got := recording.Get("playbook.tasks.#.[name,where,hosts.#.status]").Raw; got != want {
		t.Errorf("the tasks are\n%s, want\n%s", got, want)
	}
	got := recording.Get("[version,command,playbook.exit_status,playbook.plays.#.name,playbook.plays.#.batches]").Raw
	if got != `[1,"profile",2,["first {{ token }}","web1"],[2,1]]` {
		t.Errorf("got %s", got)
	}

	text, _ := p.Sh(0, "eetune report -v recording.json --html page.html --trace trace.json")
	for name, content := range map[string]string{"stderr": said, "report": text, "recording": recording.Raw,
		"page": p.Read("page.html"), "trace": p.Read("trace.json")} {
		leak := regexp.MustCompile(`.{0,40}(` + secret + `|hidden-name|\x1b|token }} <b>.*</button>).{0,40}`).FindString(content)
		if leak != "" {
			t.Errorf("the %s has %q", name, leak)
		}
	}
	if runs := gjson.Get(p.Read("trace.json"), `traceEvents.#(ph=="X")#|#`).Int(); runs != 17 {
		t.Errorf("the trace has %d spans, want the start-up and 16 runs", runs)
	}
}

func TestARunThatIsKilledSaysWhereItWasStuck(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", "")
	p.WriteText("-- site.yml --\n- hosts: all\n  gather_facts: false\n  tasks:\n    - {name: migrate, raw: " +
		"\"[ $(hostname) = web1 ] || sleep 600\"}\n")
	var printed, said strings.Builder
	cmd := p.Script("exec eetune profile --out recording.json -- ansible-playbook site.yml")
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &printed, &said, time.Second
	p.Must(cmd.Start())
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		events, _ := os.ReadFile(p.Dir + "/recording.json")
		if _, later, _ := strings.Cut(string(events), `"event":"result"`); strings.Contains(later, `"doing":"module"`) &&
			strings.Contains(later, `"event":"working"`) {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("the events do not arrive as they happen:\n%s", events)
		}
	}
	const stuck = `web2: still in "migrate" \(site.yml:4\) after .*, running its module`

	// What is in the file now is what would be left if eetune itself were killed.
	if text, _ := p.Sh(0, "eetune report recording.json"); !regexp.MustCompile(stuck).MatchString(text) {
		t.Errorf("the events alone give:\n%s", text)
	}
	p.Must(cmd.Process.Signal(syscall.SIGTERM))
	_ = cmd.Wait()
	// At this signal, core 2.19 only fails its last worker's task, and ends the run in the usual way.
	wasCutShort := !strings.Contains(printed.String(), "PLAY RECAP")
	if cmd.ProcessState.ExitCode() == 0 || regexp.MustCompile(stuck).MatchString(said.String()) != wasCutShort ||
		strings.Contains(said.String(), "web1: still") {
		t.Errorf("%s:\n%s", cmd.ProcessState, &said)
	}
}

const oneTask = "-- site.yml --\n- hosts: all\n  gather_facts: false\n  tasks: [debug: ]\n"

func TestThePlaybookRunsIfTheRecorderCannot(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.WriteText(oneTask)
	out, said := p.Sh(0, "eetune profile --out /no/such/folder/file -- ansible-playbook site.yml")
	if !strings.Contains(out, "ok=1") || !strings.Contains(said, "nothing is recorded") {
		t.Error(out, said)
	}
	out, said = p.Sh(0, "eetune profile --out recording.json -- ansible-playbook site.yml --list-tasks")
	if !strings.Contains(out, "debug") || said != "" {
		t.Error(out, said)
	}
	_, said = p.Sh(0, "ANSIBLE_INVENTORY=/dev/null eetune profile --out recording.json -- ansible-playbook site.yml")
	if !strings.Contains(said, "no task ran on any host") || strings.Contains(said, "no-known-cure") {
		t.Error(said)
	}
}

func TestARunWithoutATaskLeavesTheEarlierRecording(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.WriteText(oneTask + "-- broken.yml --\n- hosts: [\n-- base.json --\nearlier\n")
	for playbook, status := range map[string]int{"mistyped.yml": 1, "broken.yml": 4} {
		_, said := p.Sh(status, "eetune profile --out base.json -- ansible-playbook "+playbook)
		if !strings.Contains(said, "base.json is left as it was") {
			t.Error(said)
		}
		p.Sh(0, `test "$(cat base.json*)" = earlier`)
	}
	p.Sh(0, `chmod 640 base.json; eetune profile --out base.json -- ansible-playbook site.yml; eetune report base.json; test "$(stat -c %a base.json*)" = 640`)
}

// As in AWX, eetune is not there while the playbook runs.
func TestTheCallbackAloneWritesARecording(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.WriteText(oneTask + "-- slower.yml --\n- hosts: all\n  gather_facts: false\n  tasks: [debug: , {name: wait, pause: " +
		"{seconds: 3}}]\n")
	const record = "ANSIBLE_CALLBACKS_ENABLED=eetune.host.profile ansible-playbook "
	p.Sh(0, "eetune collection install; "+record+"site.yml; EETUNE_RECORDING=slower.jsonl "+record+"slower.yml")
	if out, said := p.Sh(0, "EETUNE_RECORDING=/dev/full "+record+"site.yml"); !strings.Contains(out, "ok=1") || said != "" {
		t.Errorf("with the disk full:\n%s%s", out, said)
	}
	if out, _ := p.Sh(0, "eetune report slower.jsonl --format json"); gjson.Get(out, "findings.0.[cause,where]").Raw != `["fixed-wait","slower.yml:3"]` || gjson.Get(out, "playbook.time_ms.startup").Float() < 100 {
		t.Error(out)
	}
	out, _ := p.Sh(3, "eetune report eetune-recording.jsonl slower.jsonl --exit-code")
	if !regexp.MustCompile(`new +[3-9]\.\d+ s +wait +slower.yml:3`).MatchString(out) {
		t.Error(out)
	}
	p.Sh(0, "eetune report slower.jsonl slower.jsonl --exit-code")
}

func TestAQuietRunSaysWhichHostItWaitsFor(t *testing.T) {
	if !full() {
		t.Skip("it waits for half a minute; the package playbook tests that with a clock of its own")
	}
	p := newProject(t, "", "")
	p.WriteText("-- site.yml --\n- hosts: all\n  gather_facts: false\n  tasks:\n    - {name: migrate, raw: " +
		"\"[ $(hostname) = web1 ] || sleep 40\"}\n")
	if _, said := p.profile(""); !regexp.MustCompile(`^eetune: waiting for web2, in "migrate" \(site.yml:4\), for 3\d\.\d s now.\n\n`).MatchString(said) {
		t.Error(said)
	}
}
