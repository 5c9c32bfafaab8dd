package ssh_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/eetune/eetune/remote/ssh"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestHostKeys(t *testing.T) {
	w := newWorld(t)
	w.sh(t, `key ca; key other; key ed; key ec -t ecdsa; key rsa -t rsa -b 2048; ssh-keygen -q -s ca -h -I host -n 127.0.0.9 ed.pub`)
	target := w.start(t, lab.Spec{Name: "host", ListenAll: true,
		SSHDConfig: "HostKey KEYS/ec\nHostKey KEYS/rsa\nHostKey KEYS/ed\nHostCertificate KEYS/ed-cert.pub"})
	name := "[127.0.0.9]:" + strconv.Itoa(target.Port)

	for title, c := range map[string]struct{ make, args, want string }{
		"only ed25519 on file, certificate offered": {make: `echo "$name $(cat ed.pub)" >known`},
		"only ecdsa on file":                        {make: `echo "$name $(cat ec.pub)" >known`},
		"only rsa on file":                          {make: `echo "$name $(cat rsa.pub)" >known`},
		"hashed":                                    {make: `echo "$name $(cat ed.pub)" >known; ssh-keygen -H -f known`},
		"authority for all, on another port":        {make: `echo "@cert-authority * $(cat ca.pub)" >known`},
		"on file without its port":                  {make: `echo "127.0.0.9 $(cat ed.pub)" >known`, args: "-o HostKeyAlgorithms=ssh-ed25519"},
		"damaged lines, CRLF":                       {make: `printf 'junk\nx ssh-rsa AAAA\r\n%s %s\r\n' "$name" "$(cat ed.pub)" >known`},
		"alias":                                     {make: `echo "nick $(cat ed.pub)" >known`, args: "-o HostKeyAlias=nick"},
		"missing file":                              {make: `rm -f known`, want: "host key is not known"},
		"missing file, checking off":                {make: `rm -f known`, args: "-o StrictHostKeyChecking=no"},
		"certificate for another name":              {make: `echo "@cert-authority * $(cat ca.pub)" >known`, args: "-o HostKeyAlias=nick", want: "not known"},
		"another authority":                         {make: `echo "@cert-authority * $(cat other.pub)" >known`, want: "not known"},
		"negated":                                   {make: `echo "*,!*127.0.0.9* $(cat ed.pub)" >known`, want: "not known"},
		"changed":                                   {make: `echo "$name $(cat other.pub)" >known`, want: "host key has changed"},
		"changed, accept-new":                       {make: `echo "$name $(cat other.pub)" >known`, args: "-o StrictHostKeyChecking=accept-new", want: "ssh-keygen -R"},
		"changed, checking off":                     {make: `echo "$name $(cat other.pub)" >known`, args: "-o StrictHostKeyChecking=no"},
		"revoked":                                   {make: `echo "$name $(cat ed.pub)" >known; echo "@revoked * $(cat ed.pub)" >>known`, want: "host key"},
	} {
		t.Run(title, func(t *testing.T) {
			w.sh(t, "name='"+name+"'; "+c.make)
			w.both(t, ssh.Options{Host: "127.0.0.9", Port: target.Port, Args: "-o UserKnownHostsFile=KEYS/known " + c.args}, c.want)
		})
	}

	t.Run("accept-new writes what OpenSSH reads", func(t *testing.T) {
		w.sh(t, `printf "elsewhere $(cat other.pub)" >known`)
		o := ssh.Options{Host: "127.0.0.9", Port: target.Port, Args: "-o UserKnownHostsFile=KEYS/known", CommonArgs: "-o StrictHostKeyChecking=accept-new -o HashKnownHosts=yes"}
		d := w.dialer(t)
		w.login(t, d, o, "")
		w.login(t, d, o, "")
		if known := w.sh(t, "ssh-keygen -F elsewhere -f known >/dev/null; cat known"); strings.Count(known, "\n") != 2 || !strings.Contains(known, "\n|1|") {
			t.Errorf("known_hosts is now %q", known)
		}
		o.CommonArgs = ""
		w.both(t, o, "")
	})
}
