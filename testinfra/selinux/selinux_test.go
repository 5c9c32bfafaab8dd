package selinux

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

type guest struct{ *site.Project }

// boot starts the guest, which can reach nothing, and whose changes to its disk are thrown away.
func boot(t *testing.T) guest {
	if os.Getenv("EETUNE_TEST_FULL") == "" {
		t.Skip("see make test-selinux")
	}
	lab.Need(t, "qemu-system-x86_64")
	g, dir := guest{site.New(t)}, filepath.Join(os.Getenv("EETUNE_TOOLS"), "selinux")
	console := filepath.Join(t.TempDir(), "console")
	qemu := exec.Command("qemu-system-x86_64", "-accel", "tcg", "-m", "1024", "-display", "none",
		"-monitor", "none", "-no-reboot",
		"-serial", "file:"+console, "-kernel", dir+"/vmlinuz", "-initrd", dir+"/initrd",
		"-append", "root=/dev/vda rw security=selinux console=ttyS0 quiet mitigations=off panic=-1 "+
			"systemd.default_timeout_start_sec=600",
		"-drive", "file="+dir+"/disk.img,format=raw,if=virtio,snapshot=on",
		"-netdev", "user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:2200-:22", "-device", "virtio-net-pci,netdev=net")
	qemu.Stderr = os.Stderr
	g.Must(qemu.Start())
	t.Cleanup(func() { _ = qemu.Process.Kill(); _ = qemu.Wait() })

	g.WriteText("-- hosts --\nguest ansible_timeout=120\n")
	g.Must(g.AddSSHConfig(fmt.Sprintf("Host guest\n HostName 127.0.0.1\n Port 2200\n IdentityFile %s/key\n"+
		" StrictHostKeyChecking accept-new\n UserKnownHostsFile %s/guest_key\n", dir, g.Home)))
	isUp := func() bool { return g.Script("ssh -o ConnectTimeout=20 guest true").Run() == nil }
	for deadline := time.Now().Add(10 * time.Minute); !isUp(); time.Sleep(2 * time.Second) {
		if time.Now().After(deadline) {
			said, _ := os.ReadFile(console)
			t.Fatalf("the guest did not come up:\n%s", said)
		}
	}
	return g
}

func (g guest) asRoot(script string) string {
	g.Helper()
	g.WriteText("-- script --\n" + script)
	out, _ := g.Sh(0, "ssh guest sudo sh -e <script")
	return strings.TrimSpace(out)
}

// The tasks write files that the policy gives several labels, and note the context in which they run.
const labelled = `-- site.yml --
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - copy: {content: a, dest: /etc/app.conf}
    - template: {src: hosts, dest: /etc/ssh/app.conf}
    - file: {path: /srv/app, state: directory, setype: var_log_t}
    - shell: id -Z >/srv/app/root; echo "$SUDO_COMMAND" >/run/who
    - {shell: id -Z >~/context, become: false}
    - {copy: {content: b, dest: ~/.ssh/app}, become: false}
`

func TestUnderEnforcingSELinux(t *testing.T) {
	g := boot(t)
	if mode := g.asRoot("getenforce"); mode != "Enforcing" {
		t.Fatalf("SELinux is %s", mode)
	}
	t.Run("the fast connection", func(t *testing.T) {
		g.TB = t
		g.WriteText(labelled)
		const files = "/etc/app.conf /etc/ssh/app.conf /srv/app /home/lab/context /home/lab/.ssh/app"
		const take = "cat /srv/app/root /home/lab/context; find " + files + " -printf '%p %Z %m %u\\n'; rm -r " + files
		g.Sh(0, "ansible-playbook site.yml")
		plain := g.asRoot(take)
		_, said := g.Sh(0, "EETUNE_FAST=require eetune run --fast -- ansible-playbook site.yml")
		if strings.Contains(said, "eetune:") {
			t.Errorf("something fell back:\n%s", said)
		}
		g.asRoot("grep 'eetune fast connection' /run/who")
		if diff := cmp.Diff(plain, g.asRoot(take)); diff != "" || !strings.Contains(plain, "var_log_t") {
			t.Errorf("contexts and labels (-ssh +eetune):\n%s", diff)
		}
		t.Log(plain)
	})
	t.Run("a fix and its undo", func(t *testing.T) {
		g.TB = t
		// The host's own name now goes to a name server that never answers.
		// Emulation makes all else slow and unsteady, so only setup waits for that, and setup does little more.
		g.WriteText("-- facts.yml --\n- {hosts: all, gather_subset: ['!all', '!min', platform]}\n")
		g.asRoot(`echo 'Defaults !fqdn' >/etc/sudoers.d/names
			printf '127.0.0.1 localhost\n' >/etc/hosts
			printf 'nameserver 127.0.0.53\noptions timeout:15 attempts:1\n' >/etc/resolv.conf
			python3 -c 'import os, signal, socket; s = socket.socket(type=socket.SOCK_DGRAM); s.bind(("127.0.0.53", 53))
os.fork() or (os.setsid(), signal.pause())' </dev/null >/dev/null 2>&1
			sed -i 's/^hosts:.*/hosts: files dns/' /etc/nsswitch.conf`)
		const state = "stat -c '%C %a %U' /etc/hosts; cat /etc/hosts; restorecon -nRv /etc/hosts /etc/systemd/system"
		before := g.asRoot(state)
		out, _ := g.Sh(0, "eetune apply --yes --backend hosts-file --playbook facts.yml --revert-after 10m --format json")
		if status := gjson.Get(out, "hosts.0.status").Str; status != "tuned" {
			t.Fatal(out)
		}
		label, _, _ := strings.Cut(before, "\n")
		after := g.asRoot(state)
		if !strings.HasPrefix(after, label+"\n") || !strings.Contains(after, "guest") || strings.Contains(after, "relabel") {
			t.Errorf("/etc/hosts was\n%s\nand is\n%s", before, after)
		}
		t.Logf("%s: setup took %s ms before, and %s ms after", label,
			gjson.Get(out, "hosts.0.before.median_ms"), gjson.Get(out, "hosts.0.after.median_ms"))
		if g.Sh(0, "eetune undo --yes"); g.asRoot(state) != before {
			t.Errorf("after undo, /etc/hosts is\n%s", g.asRoot(state))
		}
	})
	g.TB = t
	ours := regexp.MustCompile(`(?m)^.*avc: +denied.*(eetune|undo\.sh|comm="(python[\d.]*|sh|sudo|cp|mv|ln|sleep)").*$`)
	if denied := ours.FindAllString(g.asRoot("journalctl -b -o cat"), -1); denied != nil {
		t.Errorf("the policy has refused:\n%s", strings.Join(denied, "\n"))
	}
}
