package logins

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/eetune/eetune/testinfra/lab"
)

// A site is a server and a bastion, set up for some routes.
type site struct {
	*lab.Lab
	keys   string
	server *lab.Target
}

// The routes fail on purpose many times, from one address. A test of its own has the stock penalties.
const (
	serverConfig = `LogLevel VERBOSE
MaxStartups 200
KbdInteractiveAuthentication yes
TrustedUserCAKeys @KEYS/ca.pub
HostKey @KEYS/host256
HostKey @KEYS/host384
HostKey @KEYS/host521
HostKey @KEYS/hostrsa
HostCertificate @KEYS/host256-cert.pub
HostCertificate @KEYS/host384-cert.pub
HostCertificate @KEYS/host521-cert.pub
HostCertificate @KEYS/hostrsa-cert.pub
`
	noPenalties = "PerSourcePenalties no\n"
)

// addAccount defines a shell function that takes a name, a password and the files of authorized keys.
const addAccount = `uid=5000
account() {
	uid=$((uid + 1)) name=$1
	echo "$1:x:$uid:$uid::/home/$1:/bin/sh" >>/etc/passwd
	echo "$1:x:$uid:" >>/etc/group
	echo "$1:*:20000:0:99999:7:::" >>/etc/shadow
	echo "$1:$2" >>/tmp/passwords
	shift 2
	mkdir -p "/home/$name/.ssh"
	cat /dev/null "$@" >"/home/$name/.ssh/authorized_keys"
	chown -R $uid "/home/$name"
}
echo root:root-password >/tmp/passwords
echo staff >/etc/ssh/principals
sed -i 's/pam_unix.so/& nodelay/' /etc/pam.d/common-auth
`

const setPasswords = "chpasswd -c SHA512 -s 1000 </tmp/passwords\n"

func newSite(t *testing.T, l *lab.Lab, spec lab.Spec, routes []route) *site {
	s := &site{Lab: l, keys: filepath.Join(l.Dir, "keys")}
	must(t, os.MkdirAll(s.keys+"/hashed", 0o755))
	s.script(t, "keys.sh", l.Key, l.HostKey)

	bastion := lab.Spec{Name: "bastion", SSHDConfig: "MaxStartups 200", Setup: addAccount}
	spec.Share, spec.Setup, spec.SSHDConfig = []string{s.keys}, addAccount, spec.SSHDConfig+s.expand(serverConfig, route{})
	for _, r := range routes {
		spec.Setup += s.expand("account @USER @PASSWORD", r)
		for key := range strings.FieldsSeq(cmp.Or(r.authorized, "lab")) {
			spec.Setup += " " + filepath.Join(s.keys, key+".pub")
		}
		spec.Setup += s.expand("\necho '"+r.sudoers+"' >>/etc/sudoers.d/routes\n", r)
		spec.SSHDConfig += s.expand("Match User @USER\n"+r.sshd+"\n", r)
		if strings.Contains(r.config, "@USER@bastion") {
			bastion.Setup += s.expand("account @USER @PASSWORD\n", r)
		}
		if strings.Contains(r.vars, token) {
			lab.Need(t, "softhsm2-util")
			if _, err := os.Stat(s.keys + "/token.pub"); err != nil {
				s.script(t, "token.sh")
			}
		}
	}
	spec.Setup, bastion.Setup = spec.Setup+setPasswords, bastion.Setup+setPasswords
	l.MustStart(t, bastion)
	s.server = l.MustStart(t, spec)

	controller, err := os.Hostname()
	must(t, err)
	for _, r := range routes {
		must(t, l.AddSSHConfig(s.expand("Host @USER\n"+r.config+
			"\nHostName @ADDR\nHostKeyAlias server\nUserKnownHostsFile @KEYS/known", r)))
		must(t, os.Symlink("own", filepath.Join(s.keys, "user-"+r.name)))
		must(t, os.Symlink("../own", fmt.Sprintf("%s/hashed/%x", s.keys, sha1.Sum([]byte(controller+s.server.Addr+"22"+r.name)))))
	}
	return s
}

func (s *site) expand(text string, r route) string {
	address := ""
	if s.server != nil {
		address = s.server.Addr
	}
	return strings.NewReplacer("@KEYS", s.keys, "@USER", r.name, "@PASSWORD", "password-of-"+r.name,
		"@ADDR", address).Replace(text)
}

func (s *site) script(t *testing.T, name string, args ...string) {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	must(t, err)
	output(t, s.command("sh", append([]string{path}, args...)...))
}

// command has no terminal, on which ssh would ask for what Ansible does not give it.
func (s *site) command(name string, args ...string) *exec.Cmd {
	cmd := s.Command(name, args...)
	cmd.Dir, cmd.SysProcAttr = s.keys, &syscall.SysProcAttr{Setsid: true}
	cmd.Env = append(cmd.Env, "SHELL=/bin/bash", "DISPLAY=", "SSH_ASKPASS=", "SOFTHSM2_CONF="+s.keys+"/softhsm.conf",
		"ANSIBLE_TIMEOUT=40", "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3")
	return cmd
}

// inventory writes one, and returns its name.
func (s *site) inventory(t *testing.T, routes []route) string {
	var text string
	for _, r := range routes {
		text += s.expand("@USER ansible_user=@USER "+r.vars+"\n", r)
	}
	must(t, os.WriteFile(s.keys+"/hosts", []byte(text), 0o644))
	return "hosts"
}
