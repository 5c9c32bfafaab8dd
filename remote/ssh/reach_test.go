package ssh_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh/agent"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/ssh"
	"github.com/eetune/eetune/testinfra/lab"
)

// The lab's mounts are its own, so this replaces nothing outside it.
func bindFile(t *testing.T, source, target string) {
	if out, err := exec.Command("mount", "--bind", source, target).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Cleanup(func() { _ = exec.Command("umount", "--lazy", target).Run() }) // the namespace ends soon anyway
}

// TestNamesResolveAsForSSH is not parallel, because it changes the lab's name service.
func TestNamesResolveAsForSSH(t *testing.T) {
	w := newSerialFixture(t)
	lab.Need(t, "cc", "getent")
	host := w.start(t, lab.Spec{})
	source, err := os.ReadFile("testdata/nss.c")
	if err == nil {
		err = os.WriteFile(w.keys+"/nss.c", source, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	w.sh(t, `cc -shared -fPIC -DADDRESS='"`+host.Addr+`"' -o libnss_lab.so.2 nss.c
		printf 'passwd: files\ngroup: files\nhosts: lab files\n' >nsswitch.conf
		printf '127.9.9.9 shadowed.lab\n127.9.9.9 second\n%s second\n' `+host.Addr+` >hosts; echo 'multi on' >host.conf`)
	bindFile(t, w.keys+"/nsswitch.conf", "/etc/nsswitch.conf")
	bindFile(t, w.keys+"/hosts", "/etc/hosts")
	t.Setenv("LD_LIBRARY_PATH", w.keys)
	t.Setenv("RESOLV_HOST_CONF", w.keys+"/host.conf")

	alias := "-o HostKeyAlias=" + host.Addr
	for _, name := range []string{"guest.lab", "shadowed.lab", "second"} {
		w.both(t, ssh.Options{Host: name, Args: alias}, "")
	}
	w.login(t, w.dialer(t), ssh.Options{Host: "nowhere", Args: alias},
		want{err: "Could not resolve hostname", system: "has an address"})
}

func TestHostBehindAnOpenMaster(t *testing.T) {
	w := newFixture(t)
	host := w.start(t, lab.Spec{})
	o := ssh.Options{Host: host.Name, Args: "-o ControlMaster=auto -o ControlPath=" + w.keys + "/%r"}
	dialer := func() *ssh.Dialer {
		d := w.dialer(t)
		d.UseOpenMaster = true
		return d
	}
	dial := func(d *ssh.Dialer, want ssh.Sharing) {
		t.Helper()
		conn, err := d.Dial(t.Context(), o)
		if err != nil || conn.Sharing != want {
			t.Fatalf("got %+v, %v; want the sharing %d", conn, err, want)
		}
		defer conn.Close()
		if out, err := remote.Output(t.Context(), remote.Shell(conn), remote.Script{Text: "id -un"}); string(out) != "lab\n" {
			t.Errorf("got %q, %v", out, err)
		}
	}
	task := "ssh " + o.Args + " -o ControlPersist=60 " + host.Name + " true >/dev/null 2>&1"
	w.sh(t, task)
	early := dialer()
	dial(early, ssh.OwnLogin)

	host.MustSh(t, "rm /home/lab/.ssh/authorized_keys")
	w.login(t, early, o, want{err: "refused"}) // or a change that locks everyone out would seem proven
	w.login(t, w.dialer(t), o, want{err: "refused"})
	d, refusals := dialer(), func() int { return strings.Count(host.Log(), "authenticating user") }
	for range 3 {
		dial(d, ssh.OpenMaster)
	}
	if n := refusals(); n > 3 {
		t.Errorf("the server has refused %d logins, want one for each dialer", n)
	}
	if err := errors.Join(d.StopMaster(t.Context(), o), d.Close()); err != nil {
		t.Error(err)
	}
	w.sh(t, task) // the user's way in is still open

	w.sh(t, "ssh "+o.Args+" -O exit "+host.Name)
	w.login(t, dialer(), o, want{err: "refused"})
}

func TestExecutableWithoutMultiplexing(t *testing.T) {
	w := newFixture(t)
	host := w.start(t, lab.Spec{Setup: `echo lab:sesame | chpasswd -c SHA512 -s 1000
		sed -i 's/pam_unix.so/& nodelay/' /etc/pam.d/common-auth; echo 'printf no-newline' >/home/lab/.bashrc
		printf 'Defaults requiretty\nlab ALL=(ALL) PASSWD: ALL\n' >/etc/sudoers.d/zz`})
	// The second is of the kind that clouds document: it takes the last two words, and knows no option of ssh's.
	w.sh(t, `printf '#!/bin/sh\nexec ssh -o ControlMaster=no "$@"\n' >unshared
		printf '#!/bin/sh\ncase " $* " in *" -G "*) exit 2;; esac; shift $(($# - 2)); exec ssh "$1" "$2"\n' >last-words
		printf '#!/bin/sh\nexec ssh -o ControlPath=/no/where "$@"\n' >plain; chmod +x unshared last-words plain`)
	sesame := remote.NewPassword("sesame")
	for _, c := range []struct {
		exe      string
		password *remote.Password
		sharing  ssh.Sharing
	}{{"plain", sesame, ssh.OwnLogin}, {"unshared", sesame, ssh.LoginPerProcess}, {"last-words", nil, ssh.LoginPerProcess}} {
		o := ssh.Options{Host: host.Name, Executable: w.keys + "/" + c.exe, Password: c.password, Timeout: time.Minute,
			Args: "-o PubkeyAuthentication=no -o ControlMaster=auto -o ControlPersist=60", ControlPath: w.keys + "/ansible"}
		conn, err := w.dialer(t).Dial(t.Context(), o)
		if err != nil || conn.Sharing != c.sharing {
			t.Fatalf("%s: got %+v, %v", c.exe, conn, err)
		}
		transport, user := remote.Transport(conn), "lab"
		if c.password != nil {
			transport, user = remote.Become{Password: sesame}.Wrap(conn), "root"
		}
		got, err := remote.Shell(transport).Run(t.Context(),
			remote.Script{Text: "id -un; cat; exit 3", Stdin: []byte("\n~.\x00")})
		if string(got.Stdout) != user+"\n\n~.\x00" || got.Status != 3 || err != nil {
			t.Errorf("%s: got %q, %d, %v", c.exe, got.Stdout, got.Status, err)
		}
		conn.Close()
	}
	o := ssh.Options{Host: host.Name, Executable: w.keys + "/unshared", Password: remote.NewPassword("wrong"),
		Args: "-o PubkeyAuthentication=no"}
	if _, err := w.dialer(t).Dial(t.Context(), o); !errors.Is(err, remote.ErrPasswordRejected) {
		t.Errorf("with a wrong password: %v", err)
	}
}

func TestKeyTextIsInTheForwardedAgent(t *testing.T) {
	w := newFixture(t)
	w.sh(t, "key text")
	host := w.start(t, lab.Spec{Setup: "cp KEYS/text.pub /home/lab/.ssh/authorized_keys"})
	text, err := os.ReadFile(w.keys + "/text")
	if err != nil {
		t.Fatal(err)
	}
	users := agent.NewKeyring()
	socket := w.serveAgent(t, users, 2)
	const signWithEach = `ssh-add -L >/tmp/keys; n=0
		while read -r kind key _ && [ "$kind" != The ]; do echo "$kind $key" >/tmp/key.pub; ` +
		`ssh-add -T /tmp/key.pub && n=$((n + 1)); done </tmp/keys
		echo "${SSH_AUTH_SOCK:+agent} $n"`
	for _, c := range []struct{ agent, args, want string }{
		{"auto", "-A", "agent 1"}, {socket, "-o ForwardAgent=yes", "agent 3"}, {"auto", "", "0"},
	} {
		for _, system := range []bool{false, true} {
			o := ssh.Options{Host: host.Name, KeyText: text, Agent: c.agent, Args: c.args, System: system}
			if got, err := run(t, w.dialer(t), o, signWithEach); got != c.want || err != nil {
				t.Errorf("ssh_agent %s, %q, system %t: got %q, %v; want %q", c.agent, c.args, system, got, err, c.want)
			}
		}
	}
	if keys, _ := users.List(); len(keys) != 2 {
		t.Errorf("the user's own agent now has %d keys", len(keys))
	}
}

// A caller must know of this refusal too, or it might have the password tried again.
func TestPasswordAtTheServersLastTry(t *testing.T) {
	w := newFixture(t)
	host := w.start(t, lab.Spec{SSHDConfig: "MaxAuthTries 1", Setup: "sed -i 's/pam_unix.so/& nodelay/' /etc/pam.d/common-auth"})
	for _, system := range []bool{false, true} {
		o := ssh.Options{Host: host.Name, Password: remote.NewPassword("wrong"), Args: "-o PubkeyAuthentication=no",
			System: system}
		if _, err := w.dialer(t).Dial(t.Context(), o); !errors.Is(err, remote.ErrPasswordRejected) {
			t.Errorf("system %t: %v", system, err)
		}
	}
}
