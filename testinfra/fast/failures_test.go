package fast

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

const runFast = "EETUNE_FAST=require eetune run --fast -- ansible-playbook site.yml"

// tasks writes a site.yml of one play with become, and without gathering.
func tasks(p *site.Project, tasks ...string) {
	p.WriteText("-- site.yml --\n- hosts: all\n  become: true\n  gather_facts: false\n  tasks:\n    - " +
		strings.Join(tasks, "\n    - "))
}

// A background run is one that the test interferes with.
type background struct {
	*exec.Cmd
	output strings.Builder
}

func start(p *site.Project, script string) *background {
	b := &background{Cmd: p.Script(script)}
	b.Stdout, b.Stderr = &b.output, &b.output
	p.Must(b.Start())
	return b
}

func (b *background) expect(t *testing.T, status int, pattern string) {
	t.Helper()
	if _ = b.Wait(); b.ProcessState.ExitCode() != status || !regexp.MustCompile(pattern).MatchString(b.output.String()) {
		t.Fatalf("%s, want status %d and %q:\n%s", b.ProcessState, status, pattern, &b.output)
	}
}

// await returns how long it took until a script succeeded on a target.
func await(t *testing.T, target *lab.Target, script string) time.Duration {
	t.Helper()
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		if _, err := target.Sh(script); err == nil {
			return time.Since(began)
		} else if time.Since(began) > time.Minute {
			t.Fatalf("%s: %v", script, err)
		}
	}
}

const noResident = `! pgrep -f 'sys.stdin.[r]eadline'`

func TestATaskWhoseSessionDiesIsNotRunAgain(t *testing.T) {
	t.Parallel()
	p := site.New(t, lab.Spec{Proxy: true})
	tasks(p, "{shell: 'echo started >>/opt/runs; sleep 20', vars: {ansible_ssh_retries: 3}}")
	run, target := start(p, runFast), p.Targets[0]
	await(t, target, "test -s /opt/runs")
	target.Proxy.Cut()
	run.expect(t, 4, "UNREACHABLE")
	if runs := target.MustSh(t, "cat /opt/runs"); strings.Count(runs, "started") != 1 {
		t.Errorf("the task ran as often as this: %q", runs)
	}
}

func TestASilentHostFailsAloneOnceSSHGivesUp(t *testing.T) {
	long(t)
	t.Parallel()
	p := site.New(t, lab.Spec{Proxy: true}, lab.Spec{})
	tasks(p, "shell: touch /opt/started; sleep 2", "ping:")
	run, target := start(p, runFast+" --ssh-common-args '-o ServerAliveInterval=1'"), p.Targets[0]
	await(t, target, "test -e /opt/started")
	target.Proxy.Silent.Store(true)
	run.expect(t, 4, `(?s)web1.*UNREACHABLE.*web2 +: ok=2`)
}

func TestCtrlCStopsATask(t *testing.T) {
	t.Parallel()
	p := site.New(t, lab.Spec{})
	tasks(p, "shell: touch /opt/started; sleep 100")
	for _, command := range []string{"ansible-playbook site.yml", runFast} {
		run, target := &background{Cmd: p.Script("exec env --default-signal=INT " + command)}, p.Targets[0]
		run.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		p.Must(run.Start())
		await(t, target, "rm /opt/started")
		p.Must(syscall.Kill(-run.Process.Pid, syscall.SIGINT))
		_ = run.Wait()
		if took := await(t, target, "! pgrep -x sleep"); took > 20*time.Second {
			t.Errorf("%s: the task went on for %s", command, took)
		}
	}
}

func TestAHostThatSendsRubbishFailsAlone(t *testing.T) {
	long(t)
	t.Parallel()
	p := site.New(t, lab.Spec{}, lab.Spec{}, lab.Spec{}, lab.Spec{})
	// A module's parent is the resident's forker. The resident's fourth file is its output.
	tasks(p, "{shell: \"resident=$(ps -o ppid= -p $(ps -o ppid= -p $PPID)); {{ does }} >/proc/$((resident))/fd/4\"}", "ping:")
	p.WriteText(`-- hosts --
web1 does="head -c 100000 /dev/urandom"
web2 does="cat /dev/zero"
web3 does="python3 -c 'import os; [os.write(1, bytes([0, 0, 0, 2, 0, 0, 0, 0, 123, 125]) * 100) for _ in iter(int, 1)]'"
web4 does=true`)
	start(p, runFast).expect(t, 4, `(?s)(UNREACHABLE[^\n]*not in eetune's format.*){3}web4 +: ok=2`)
}

func TestResidentsEndWithTheRelayAndAsyncJobsDoNot(t *testing.T) {
	t.Parallel()
	p := site.New(t, lab.Spec{})
	tasks(p, "{shell: 'until [ -e /opt/go ]; do sleep 0.1; done; touch /opt/job', async: 100, poll: 0}",
		"shell: touch /opt/started; sleep 20")
	run, target := start(p, "exec env "+runFast), p.Targets[0]
	await(t, target, "test -e /opt/started")
	findRelay := fmt.Sprintf(`relay=$(pgrep -f 'eetune [r]elay.*"run": '$(pgrep -P %d),)
		folder=$(dirname "$(ss -Hlxp | awk "/pid=$relay,/ { print \$5 }")"); `, run.Process.Pid)
	if mode, _ := p.Sh(0, findRelay+`stat -c '%a %U' "$folder"`); mode != "700 root\n" {
		t.Errorf("the folder of the relay's socket is %s", mode)
	}
	if sockets := target.MustSh(t, "ss -Hlxtup | grep python || true"); sockets != "" {
		t.Errorf("a resident listens: %s", sockets)
	}
	p.Sh(0, findRelay+`kill -KILL "$relay"; rm "$folder/socket"; rmdir "$folder"`)
	run.expect(t, 4, "relay has ended")
	if took := await(t, target, noResident); took > 5*time.Second {
		t.Errorf("the residents stayed for %s", took)
	}
	await(t, target, "touch /opt/go; test -e /opt/job")
}

func TestAPlayGoesOnAfterAReboot(t *testing.T) {
	long(t)
	t.Parallel()
	p := site.New(t, lab.Spec{Systemd: true})
	// The target shares this machine's kernel, and so its boot ID.
	tasks(p, "shell: touch /run/before /opt/before",
		"reboot: {boot_time_command: stat -c %y /run/lab/sshd.pid, reboot_timeout: 90}",
		"shell: test ! -e /run/before -a -e /opt/before")
	run, target := start(p, "eetune profile --fast --out recording.json -- ansible-playbook site.yml"), p.Targets[0]
	for _, err := os.Stat(target.Path("/opt")); err == nil; _, err = os.Stat(target.Path("/opt")) {
		time.Sleep(100 * time.Millisecond)
	}
	p.Must(target.Reboot())
	run.expect(t, 0, "ok=3")
	if !recording(p).Get("playbook.tasks.2.hosts.0.fast").Bool() {
		t.Error("the task after the reboot went the plain way")
	}
}
