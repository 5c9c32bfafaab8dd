package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
)

// Each folder's expected.json holds what Ansible itself resolved.
func TestHostsAgreeWithAnsible(t *testing.T) {
	t.Parallel()
	lab.Need(t, "ansible")
	folders, _ := filepath.Glob("testdata/inventories/*")
	if len(folders) == 0 {
		t.Fatal("no inventories")
	}
	for _, folder := range folders {
		expected := gjson.Parse(testdata(t, "inventories/"+filepath.Base(folder)+"/expected.json"))
		cmd := exec.Command("eetune", "hosts", "--format", "json")
		for _, arg := range expected.Get("args").Array() {
			cmd.Args = append(cmd.Args, arg.String())
		}
		cmd.Dir, cmd.Stderr = folder, os.Stderr
		out, err := cmd.Output()
		want, hosts := expected.Get("hosts").Map(), gjson.GetBytes(out, "hosts").Array()
		if err != nil || len(hosts) != len(want) {
			t.Errorf("%s: %d hosts, want %d (%v)", folder, len(hosts), len(want), err)
		}
		const keys = "[connection,address,port,user,become,become_method,become_user,interpreter,groups]|@ugly"
		for _, host := range hosts {
			if got, want := host.Get(keys).Raw, want[host.Get("name").String()].Get(keys).Raw; got != want {
				t.Errorf("%s, %s:\n got %s\nwant %s", folder, host.Get("name"), got, want)
			}
		}
	}
}

const marker = "hunter2-MARKER"

// routes has a host for each way into the lab that ansible-core has plugins for.
const routes = `plain ansible_host=web
root ansible_host=web ansible_user=root ansible_become=true
sudo ansible_host=web ansible_become=true
sudo-to-app ansible_host=web ansible_become=true ansible_become_user=app
su ansible_host=web ansible_become=true ansible_become_method=su ansible_become_password="{{ secret }}" ansible_pipelining=false
tcsh-password ansible_host=web ansible_user=app ansible_become=true ansible_become_password="{{ secret }}"
jump ansible_host=web ansible_ssh_common_args="-o ProxyJump=bastion"
system-ssh ansible_host=web ansible_ssh_executable=%s/ssh
local ansible_connection=local
`

func routeRig(t *testing.T) *rig {
	r := newRig(t)
	lab.Need(t, "tcsh")
	r.MustStart(t, lab.Spec{Name: "bastion"})
	r.MustStart(t, lab.Spec{Name: "web", Setup: `useradd -m -s /usr/bin/tcsh app; cp -r /home/lab/.ssh /home/app; chown -R app /home/app
printf '%s\n' app:` + marker + ` root:` + marker + ` | chpasswd; echo 'app ALL=(ALL) ALL' >/etc/sudoers.d/app
printf '%s soft nofile %s\n' lab 3000 root 4000 app 5000 >/etc/security/limits.d/users.conf`})
	r.write("hosts", fmt.Sprintf(routes, r.Bin))
	r.write("vault-pass", "open sesame")
	r.write("secret.yml", "secret: "+marker)
	r.expect(0, r.start("ansible-vault", "encrypt", "--vault-password-file", "vault-pass", "secret.yml"))
	return r
}

var routeArgs = []string{"-i", "hosts", "-e", "@secret.yml", "--vault-password-file", "vault-pass", "-e",
	"ansible_python_interpreter=auto_silent"}

func TestEveryRouteSeesWhatATaskSees(t *testing.T) {
	t.Parallel()
	r := routeRig(t)
	r.expect(0, r.start("ansible", append(routeArgs, "all", "--tree", "seen", "-m", "shell", "-a",
		`echo $(id -un) $(ulimit -Sn) $(ulimit -Hn) $(ulimit -Ss)`)...))
	for _, host := range gjson.Get(r.eetune(0, append([]string{"facts", "--format", "json"}, routeArgs...)...), "hosts").Array() {
		seen, err := os.ReadFile(filepath.Join(r.project, "seen", host.Get("name").String()))
		r.must(err)
		f := host.Get("facts")
		got := fmt.Sprintln(f.Get("user"), f.Get("nofile_soft"), f.Get("nofile_hard"),
			f.Get("limits.stack.soft").Int()/1024, f.Get("interpreter"))
		want := fmt.Sprintln(gjson.GetBytes(seen, "stdout"), gjson.GetBytes(seen, "ansible_facts.discovered_interpreter_python"))
		if got != want {
			t.Errorf("%s: eetune sees %sand a task %s", host.Get("name"), got, want)
		}
	}
}

// commandLineWithMarker returns one that holds the password, or "".
func commandLineWithMarker() string {
	lists, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, list := range lists {
		// The lab's own set-up script has it, in the target's first process.
		if text, _ := os.ReadFile(list); strings.Contains(string(text), marker) && !strings.Contains(string(text), "chpasswd") {
			return string(text)
		}
	}
	return ""
}

func TestPasswordShowsNowhere(t *testing.T) {
	t.Parallel()
	r := routeRig(t)
	planted := r.start("ssh", "web", "while [ ! -e /tmp/seen ]; do sleep 0.1; done # "+marker)
	r.await("the search to find a planted password", time.Minute, func() bool { return commandLineWithMarker() != "" })
	r.expect(0, r.start("ssh", "web", ": >/tmp/seen"))
	r.expect(0, planted)

	for _, args := range [][]string{{"hosts"}, {"check", "su,tcsh-password", "-vvv", "--out", "plan.json"},
		{"facts", "su", "-vvv", "-e", "ansible_become_user=nobody-at-all"}} {
		p := r.start("eetune", append(append(args, "--format", "json"), routeArgs...)...)
		for !p.ended() {
			if line := commandLineWithMarker(); line != "" {
				t.Fatalf("the process list shows %q", line)
			}
			time.Sleep(5 * time.Millisecond)
		}
		plan, _ := os.ReadFile(filepath.Join(r.project, "plan.json"))
		if !gjson.Get(p.stdout.String(), "hosts.0.name").Exists() || strings.Contains(p.String()+string(plan), marker) {
			t.Errorf("%s\n%s", p, plan)
		}
	}

	p := r.start("eetune", "hosts", "-i", "hosts", "-e", "@secret.yml")
	if r.expect(1, p); !strings.Contains(p.stderr.String(), "--vault-password-file") {
		t.Errorf("it does not name the flag: %s", p)
	}
	r.write("broken", "[web:vars]\nansible_password="+marker+"\n[web\nweb ansible_password="+marker+" '\n")
	r.write("broken.yml", "all:\n  vars:\n    ansible_password: "+marker+" : [\n")
	r.write("quotes", `web ansible_password="a `+marker+`" ansible_become_pass='b `+marker+"\n")
	r.write("spaces", "web ansible_password=a "+marker+"\n")
	for _, source := range []string{"broken", "broken.yml", "quotes", "spaces"} {
		p = r.start("eetune", "hosts", "-i", source)
		if r.expect(1, p); strings.Contains(p.String(), marker) {
			t.Errorf("an error shows the password: %s", p)
		}
	}
}

// A chroot's limits come from whoever enters it, so the cure is on the controller.
func TestChrootGetsTheModuleLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	target := r.MustStart(t, r.fixed("box"))
	r.write("hosts", "box ansible_connection=community.general.chroot ansible_host="+target.Path("/")+"\n")
	target.MustSh(t, "echo 127.0.0.1 "+hostname(t)+" >/etc/hosts")
	out := r.expect(0, r.start("sh", "-c", "ulimit -Sn 8000; TMPDIR=/tmp eetune apply -i hosts --nofile 1024 --yes "+
		"--format json"))
	got := gjson.Get(out, "hosts.0.[status,findings.0.backend,findings.0.passed_over.0.reason]").String()
	if !strings.Contains(got, `tuned","module-rlimit","the chroot connection does not log in`) {
		t.Error(out)
	}
}

func hostname(t *testing.T) string {
	name, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	return name
}

func TestPodmanGetsTheModuleLimitAndAdvice(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	lab.Need(t, "podman", "runc", "busybox")
	r.write("podman.sh", testdata(t, "podman.sh"))
	r.write("python", testdata(t, "fixed-python.sh"))
	r.write("hosts", "box ansible_connection=containers.podman.podman\nstopped ansible_connection=podman\n")
	out := r.expect(4, r.start("env", "FIXED_PYTHON=python", "unshare", "--mount", "--pid", "--fork",
		"--kill-child", "--mount-proc",
		"sh", "podman.sh", "eetune", "apply", "-i", "hosts", "--nofile", "1024", "--yes", "--format", "json"))
	got := gjson.Get(out,
		"[hosts.#.status,hosts.0.facts.container,hosts.0.facts.nofile_soft,hosts.0.findings.0.backend]").String()
	if got != `[["tuned","unreachable"],"podman",8000,"module-rlimit"]` ||
		!strings.Contains(out, "podman run --ulimit nofile=1024:8000") {
		t.Error(out)
	}
}

func TestContainersGetTheFastConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	lab.Need(t, "podman", "runc", "busybox")
	r.write("podman.sh", testdata(t, "podman.sh"))
	r.write("python", testdata(t, "fixed-python.sh"))
	r.write("hosts", "box ansible_connection=podman\ntree ansible_connection=chroot ansible_host=/run/test/root "+
		"ansible_remote_tmp=/tmp\n")
	r.write("site.yml", `[{hosts: all, gather_facts: false, vars: {ansible_python_interpreter: /usr/bin/python3}, tasks: [
  {copy: {content: text, dest: "/tmp/{{ inventory_hostname }}"}}, {slurp: {src: "/tmp/{{ inventory_hostname }}"}, register: file, failed_when: file.content != "dGV4dA=="}]}]`)
	r.expect(0, r.start("env", "FIXED_PYTHON=python", "WITH_PYTHON=1", "unshare", "--mount", "--pid", "--fork",
		"--kill-child", "--mount-proc",
		"sh", "podman.sh", "eetune", "profile", "--fast", "--out", "recording.json", "--", "ansible-playbook", "-i", "hosts", "site.yml"))
	recording, err := os.ReadFile(filepath.Join(r.project, "recording.json"))
	r.must(err)
	got := gjson.GetBytes(recording, "playbook.tasks.#.hosts.#.[fast,fell_back]|@ugly").Raw
	if got != "[[[true],[true]],[[true],[true]]]" {
		t.Errorf("every run should be fast: %s", got)
	}
}
