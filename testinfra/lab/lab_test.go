package lab_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/eetune/eetune/testinfra/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

func ssh(t *testing.T, l *lab.Lab, args ...string) string {
	t.Helper()
	out, err := l.Command("ssh", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("ssh %q: %v: %s", args, err, out)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

func TestTargetsAreSeparateHosts(t *testing.T) {
	l := lab.ForTest(t)
	const files = "/etc/lab-mark /usr/local/bin/lab-mark /var/db/lab-mark /tmp/lab-mark /root/lab-mark"
	one := l.MustStart(t, lab.Spec{Name: "one",
		Setup: "touch " + files + "; echo 'lab soft nofile 777' >/etc/security/limits.d/lab.conf"})
	two := l.MustStart(t, lab.Spec{Name: "two"})

	if got, want := ssh(t, l, "one", "hostname; id -un; sudo id -un; ulimit -n"), "one lab root 777"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := ssh(t, l, "root@two", "hostname; id -un"), "two root"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for file := range strings.FieldsSeq(files) {
		for path, want := range map[string]bool{one.Path(file): true, two.Path(file): false, file: false} {
			if _, err := os.Stat(path); (err == nil) != want {
				t.Errorf("%s: %v, want present: %t", path, err, want)
			}
		}
	}
	one.Stop()
	if conn, err := net.Dial("tcp", one.Addr+":22"); err == nil {
		conn.Close()
		t.Error("a stopped target still listens")
	}
}

func TestNetworkModes(t *testing.T) {
	l := lab.ForTest(t)
	l.MustStart(t, lab.Spec{Name: "own", OwnNetwork: true, Setup: "ip link add a0 type veth peer name b0"})
	if got, want := ssh(t, l, "own", "ls /sys/class/net"), "a0 b0 eth0 lo"; got != want {
		t.Errorf("interfaces: got %q, want %q", got, want)
	}
	l.MustStart(t, lab.Spec{Name: "all", ListenAll: true})
	if got := ssh(t, l, "-o", "HostName=127.99.1.2", "all", "echo $SSH_CONNECTION"); !strings.Contains(got, "127.99.1.2") {
		t.Errorf("connected to %q", got)
	}
}

func TestFailedSetupIsReported(t *testing.T) {
	l := lab.ForTest(t)
	for want, spec := range map[string]lab.Spec{"no luck": {Setup: "echo no luck; false"},
		"Nonsense": {SSHDConfig: "Nonsense yes"}} {
		if _, err := l.Start(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAnsibleRunsTheSlowPython(t *testing.T) {
	l := lab.ForTest(t)
	lab.Need(t, "ansible")
	l.MustStart(t, lab.Spec{Name: "old", SlowClose: true})
	got := ssh(t, l, "old", lab.SlowClose+
		` -c 'import sys; print sys.version[:3], "slow-close" in open("/proc/self/maps").read()'`)
	if got != "2.7 True" {
		t.Errorf("got %q", got)
	}
	out, err := l.Command("ansible", "old", "-i", "old,", "-b", "-m", "raw", "-a", lab.NeedPython27(t)+" -V").CombinedOutput()
	if err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestSystemdTarget(t *testing.T) {
	l := lab.ForTest(t)
	shared := t.TempDir()
	if err := os.WriteFile(shared+"/file", []byte("shared"), 0o644); err != nil {
		t.Fatal(err)
	}
	target := l.MustStart(t, lab.Spec{Name: "new", Systemd: true, OwnNetwork: true, Share: []string{shared},
		SSHDConfig: "SetEnv MARK=set", Setup: "echo once >>/etc/lab-mark"})
	const ask = `hostname; cat /proc/1/comm /etc/lab-mark; echo $MARK; loginctl show-session -P Name $XDG_SESSION_ID; sudo-rs id -un; sudo cat `
	const want = "new systemd once set lab root shared"
	if got := ssh(t, l, "new", ask+shared+"/file"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if log := target.Log(); !strings.Contains(log, "Accepted publickey for lab") {
		t.Errorf("sshd logged %q", log)
	}
	if _, err := target.Sh("touch /run/lab-mark; test ! -w /proc/sys/fs/nr_open"); err != nil {
		t.Errorf("the target may change the kernel's settings: %v", err)
	}

	first := cgroupOf(t, target)
	if err := errors.Join(target.Shutdown(), target.Reboot()); err != nil {
		t.Fatal(err)
	}
	if got := ssh(t, l, "new", "test ! -e /run/lab-mark || exit; "+ask+shared+"/file"); got != want {
		t.Errorf("after a reboot: got %q, want %q", got, want)
	}
	second := cgroupOf(t, target)
	target.Stop()
	for _, cgroup := range []string{first, second} {
		if _, err := os.Stat(cgroup); err == nil {
			t.Errorf("%s is left", cgroup)
		}
	}
}

func cgroupOf(t *testing.T, target *lab.Target) string {
	t.Helper()
	memberships, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", target.PID()))
	if match := regexp.MustCompile(`(?m)^0::(.*)/init.scope$`).FindSubmatch(memberships); match != nil {
		for _, mount := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
			if _, err := os.Stat(mount + string(match[1])); err == nil {
				return mount + string(match[1])
			}
		}
	}
	t.Fatalf("no cgroup of its own in %q", memberships)
	return ""
}
