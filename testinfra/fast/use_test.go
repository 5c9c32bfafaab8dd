package fast

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

func recording(p *site.Project) gjson.Result { return gjson.Parse(p.Read("recording.json")) }

func TestAModuleCostsOneRoundTripAndIsSentOnce(t *testing.T) {
	t.Parallel()
	p := site.New(t, lab.Spec{RoundTrip: 20 * time.Millisecond})
	proxy := p.Targets[0].Proxy
	cost := func(pipelining string, times int) (turns, sent int64) {
		tasks(p, slices.Repeat([]string{"stat: path=/etc", "template: src=hosts dest=/opt/hosts"}, times)...)
		p.Sh(0, "ANSIBLE_PIPELINING="+pipelining+" "+runFast)
		return proxy.Turns.Swap(0), proxy.Sent.Swap(0)
	}
	cost("1", 1)
	// A template that is in place runs stat and file. Making and removing a temporary folder are two more turns, for which
	// nothing waits. With pipelining only the 10 templates have such a folder, and without it all 20 tasks do.
	for pipelining, folders := range map[string]int64{"1": 10, "0": 20} {
		fewTurns, fewBytes := cost(pipelining, 1)
		turns, bytes := cost(pipelining, 11)
		if turns, bytes = turns-fewTurns, bytes-fewBytes; turns < 25 || turns > 30+2*folders+10 || bytes > 30*3000 {
			t.Errorf("with %d folders, 30 more modules took %d more round trips, and %d more bytes", folders, turns, bytes)
		}
	}
}

func TestLingeringKeepsTheLoginAndPassesBecomeAgain(t *testing.T) {
	t.Parallel()
	p := site.New(t, lab.Spec{Setup: "echo 'Defaults logfile=/opt/sudo.log, loglinelen=0' >/etc/sudoers.d/log"})
	target := p.Targets[0]
	tasks(p, "ping:", "ping:")
	const lingering = "eetune run --fast --linger 5m -- ansible-playbook site.yml"
	p.Sh(0, lingering+"; "+lingering)
	logins, sudos := strings.Count(target.Log(), "Accepted"), target.MustSh(t, "grep -c 'eetune fast connection' /opt/sudo.log")
	if logins != 1 || strings.TrimSpace(sudos) != "2" {
		t.Errorf("two runs made %d logins, and ran sudo %s times", logins, sudos)
	}
	await(t, target, "! pgrep -u root python")
	if said, _ := p.Sh(0, "eetune status"); !regexp.MustCompile(`Logins are kept for .* \(until .*\): web1\n.*eetune disconnect`).MatchString(said) {
		t.Errorf("status does not show them:\n%s", said)
	}
	if said, _ := p.Sh(0,
		"eetune disconnect; eetune disconnect"); !regexp.MustCompile(`^Ended the logins .*: web1\nNo logins`).MatchString(said) {
		t.Error(said)
	}
	await(t, target, "! pgrep -u lab")
	p.Sh(0, runFast)
	if said, _ := p.Sh(0, "eetune disconnect"); !strings.HasPrefix(said, "No logins") {
		t.Errorf("a login lingered unasked: %s", said)
	}
}

func TestTheCollectionsConnectionIsPlainSSHWithoutEetune(t *testing.T) {
	t.Parallel()
	p := site.New(t, lab.Spec{})
	tasks(p, "shell: echo $SUDO_COMMAND")
	const play = "ansible-playbook -v -c eetune.host.fast site.yml"
	if out, _ := p.Sh(0, "eetune collection install; "+play); !strings.Contains(out, "eetune fast connection") {
		t.Errorf("the task did not run in a resident:\n%s", out)
	}
	if out, _ := p.Sh(0, "EETUNE_BINARY=absent "+play); !strings.Contains(out, "BECOME-SUCCESS") ||
		!strings.Contains(out, "plain ssh: eetune is not on PATH") {
		t.Errorf("the task should go the plain way, and say why:\n%s", out)
	}
}

func TestAProfileHasModuleTimesAndFallbacks(t *testing.T) {
	t.Parallel()
	p := site.New(t, lab.Spec{RoundTrip: time.Second / 5})
	tasks(p, "ping:", "ping:", "raw: id")
	_, said := p.Sh(0, "eetune profile --fast --out recording.json -- ansible-playbook site.yml")
	ping := recording(p).Get("playbook.tasks.1.hosts.0")
	module, network := ping.Get(`parts.#(kind=="module").ms`).Float(), ping.Get(`parts.#(kind=="login").ms`).Float()
	if module <= 0 || network < 150 {
		t.Errorf("the round trip of 200 ms should not count as the module's: %s", ping)
	}
	if why := recording(p).Get("playbook.tasks.2.hosts.0.fell_back.0").Str; why == "" ||
		!strings.Contains(said, "1 task on web1: "+why) {
		t.Errorf("the recording has %q, and eetune said:\n%s", why, said)
	}
}

func TestTheUsersOwnConnectionPluginsStay(t *testing.T) {
	t.Parallel()
	p := site.New(t)
	p.WriteText(`-- ansible.cfg --
[defaults]
connection_plugins = mine
-- mine/own.py --
from ansible.plugins.connection import local
DOCUMENTATION = local.DOCUMENTATION
class Connection(local.Connection):
    def exec_command(self, *args, **kwargs):
        return 0, b"from my plugin", b""
`)
	tasks(p, "{raw: id, become: false}")
	out, said := p.Sh(0, "eetune run --fast -- ansible-playbook site.yml -v -i web1, -c own")
	if !strings.Contains(out, "from my plugin") || !strings.Contains(said, "the connection is own") {
		t.Errorf("%s%s", out, said)
	}
}

func TestAProjectsOwnModulesAreNeverKept(t *testing.T) {
	t.Parallel()
	p := site.New(t, lab.Spec{})
	write := func(module, version string) {
		p.WriteText("-- library/" + module + ".py --\nfrom ansible.module_utils.basic import AnsibleModule\n" +
			"AnsibleModule({}).exit_json(version='" + version + "')")
	}
	expect := func(pattern string) {
		t.Helper()
		if out, _ := p.Sh(0, runFast+" -v"); !regexp.MustCompile("(?s)" + pattern).MatchString(out) {
			t.Fatalf("want %s:\n%s", pattern, out)
		}
	}
	tasks(p, "ping:", "mine:")
	write("mine", "first")
	expect("pong.*first")
	write("mine", "second")
	expect("pong.*second")
	write("ping", "replaced")
	expect("replaced.*second")
	p.Sh(0, "rm library/ping.py")
	expect("pong.*second")
}

func TestKeptModulesGiveWayToAProjectsOwnModuleUtils(t *testing.T) {
	long(t)
	t.Parallel()
	p := site.New(t, lab.Spec{})
	tasks(p, "ping:")
	p.Sh(0, runFast+"; ls ~/.cache/eetune/modules/*/payload-*")
	p.Sh(0, `mkdir module_utils; core=$(ansible --version | sed -n 's/.*python module location = //p')
		{ cat "$core/module_utils/basic.py"; echo 'open("/opt/own", "w")'; } >module_utils/basic.py`)
	for _, play := range []string{"ansible-playbook site.yml", runFast} {
		p.Sh(0, play)
		p.Targets[0].MustSh(t, "rm /opt/own")
	}
	p.Sh(0, "rm -r module_utils; "+runFast)
	p.Targets[0].MustSh(t, "test ! -e /opt/own")
}

func TestARunNeedsNothingOfItsCache(t *testing.T) {
	long(t)
	t.Parallel()
	p := site.New(t, lab.Spec{})
	tasks(p, "ping:", "stat: {path: /}")
	const run, mounted = "EETUNE_FAST=require " + runFast, "mkdir cache; unshare --mount sh -ec 'mount -t tmpfs -o mode=700,"
	for name, script := range map[string]string{
		"two at once": run + " & " + run + "; wait $!",
		"damaged":     run + `; for f in cache/eetune/modules/*/payload-*; do truncate -s 999 "$f"; done; ` + run,
		"full":        mounted + "size=16k none cache; " + run + "'",
		"nearly full": mounted + "size=700k none cache; " + run + "; " + run + "'",
		"read-only":   mounted + "ro none cache; " + run + "'",
	} {
		if _, said := p.Sh(0, "rm -rf cache; export XDG_CACHE_HOME=$PWD/cache; "+script); strings.Contains(said, "eetune") {
			t.Errorf("%s: %s", name, said)
		}
	}
}

func TestALocalTaskHasTheTerminalThatAnsibleGivesIt(t *testing.T) {
	lab.Need(t, "script")
	t.Parallel()
	p := site.New(t)
	p.WriteText("-- hosts --\nhere ansible_connection=local")
	tasks(p, "{shell: 'echo written $((1 + 1)) >/dev/tty', become: false, ignore_errors: true}")
	hasTerminal := func(command string) bool {
		out, _ := p.Sh(0, "export ANSIBLE_WORKER_SESSION_ISOLATION=false; script -qec '"+command+"' /dev/null")
		return strings.Contains(out, "written 2")
	}
	plain, fast := hasTerminal("ansible-playbook site.yml"), hasTerminal("eetune run --fast -- ansible-playbook site.yml")
	// Core 2.19 took the terminal from its workers, and only later releases have the setting that gives it back.
	if minor := coreMinor(t); plain != fast || !plain && (minor < 19 || minor > 20) {
		t.Errorf("the task has a terminal: %t under plain Ansible, and %t under eetune", plain, fast)
	}
}
