package ssh_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/eetune/eetune/remote/ssh"
	"github.com/eetune/eetune/testinfra/lab"
)

// unsetByDefault sets options that "ssh -G" prints only when they have a value.
const unsetByDefault = `-o IgnoreUnknown=Tag,ChannelTimeout -o Tag=x -o ChannelTimeout=global=1 -b ` +
	`127.0.0.1 -B lo -S x -J x -I x -D 1 -L 1:x:1 -R 1:x:1
	-o HostKeyAlias=x -o IdentityAgent=x -o CertificateFile=x -o KbdInteractiveDevices=x -o LocalCommand=x -o RemoteCommand=x
	-o KnownHostsCommand=x -o RevokedHostKeys=x -o SetEnv=x=x -o SendEnv=x -o PreferredAuthentications=x`

func TestEverySSHOptionIsClassified(t *testing.T) {
	w := newFixture(t)
	args := append([]string{"-G", "-T", "-F", os.DevNull}, append(strings.Fields(unsetByDefault), "host")...)
	check := func(t *testing.T, client *exec.Cmd) {
		out, err := client.Output()
		if err != nil || strings.Count(string(out), "\n") < 70 {
			t.Fatalf("%v: %s", err, out)
		}
		for line := range strings.Lines(strings.ToLower(string(out))) {
			if option := strings.Fields(line)[0]; !ssh.Classified(option) {
				t.Errorf("add %s to a table in support.go", option)
			}
		}
	}
	t.Run("this machine's", func(t *testing.T) { check(t, exec.Command("ssh", args...)) })
	t.Run("OpenSSH 10", func(t *testing.T) { check(t, w.MustStart(t, lab.Spec{Systemd: true}).Command("ssh", args...)) })
}

func TestSystemSSHIsChosenAtTheFirstTry(t *testing.T) {
	w := newSerialFixture(t)
	host, bastion := w.start(t, lab.Spec{}), w.start(t, lab.Spec{})
	w.configure(t, "Host shared\n HostName "+bastion.Addr+"\n ControlMaster auto\n ControlPersist 60\n ControlPath KEYS/%n")
	w.sh(t, `printf '#!/bin/sh\n[ "$1" != -G ] && exec ssh "$@"\n' >wrapper; chmod +x wrapper; ssh shared true >/dev/null 2>&1
		mkdir bin; printf '#!/bin/sh\n[ "$1" != -G ] || echo "newoption no"\nexec %s "$@"\n' "$(command -v `+
		`ssh)" >bin/ssh; chmod +x bin/ssh`)
	for _, c := range []struct {
		reason, variable string
		options          ssh.Options
	}{
		{reason: "algorithms that Go", options: ssh.Options{Args: "-o MACs=umac-128@openssh.com"}},
		{reason: "pkcs11provider", options: ssh.Options{Args: "-o PKCS11Provider=/no/token.so"}},
		{reason: "bindaddress", options: ssh.Options{Args: "-b 127.0.0.2"}},
		{reason: "token that only ssh expands", options: ssh.Options{KeyFile: "KEYS/%C"}},
		{reason: "ssh_executable", options: ssh.Options{Executable: w.keys + "/wrapper"}},
		{reason: "open ControlMaster", options: ssh.Options{Args: "-J shared"}},
		{
			reason: "Kerberos ticket", options: ssh.Options{Args: "-o GSSAPIAuthentication=yes"}, variable: "KRB5CCNAME=" +
				w.keys + "/ticket",
		},
		{reason: "does not know the ssh option newoption", variable: "PATH=" + w.keys + "/bin:" + os.Getenv("PATH")},
	} {
		t.Run(c.reason, func(t *testing.T) {
			if name, value, ok := strings.Cut(c.variable, "="); ok {
				t.Setenv(name, value)
			}
			c.options.Host = host.Name
			w.login(t, w.dialer(t), c.options, want{system: c.reason})
		})
	}
	if strings.Contains(host.Log(), "[preauth]") {
		t.Errorf("a login was given up:\n%s", host.Log())
	}
}

func TestAServerWithNoAlgorithmOfGosIsTriedOnce(t *testing.T) {
	w := newFixture(t)
	host, d := w.start(t, lab.Spec{SSHDConfig: "Ciphers aes128-ctr\nMACs umac-128@openssh.com"}), w.dialer(t)
	for range 3 {
		w.login(t, d, ssh.Options{Host: host.Name}, want{system: "no algorithm in common"})
	}
	if n := strings.Count(host.Log(), "[preauth]"); n != 1 {
		t.Errorf("%d logins were given up:\n%s", n, host.Log())
	}
}
