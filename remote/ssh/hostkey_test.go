package ssh_test

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/eetune/eetune/remote/ssh"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestHostKeys(t *testing.T) {
	w := newFixture(t)
	w.sh(t, `key ca; key other; key ed; key ec -t ecdsa; key rsa -t rsa -b 2048; `+
		`ssh-keygen -q -s ca -h -I host -n 127.0.0.9 ed.pub`)
	target := w.start(t, lab.Spec{ListenAll: true,
		SSHDConfig: "HostKey KEYS/ec\nHostKey KEYS/rsa\nHostKey KEYS/ed\nHostCertificate KEYS/ed-cert.pub"})
	name := "[127.0.0.9]:" + strconv.Itoa(target.Port)

	const authority = `echo "@cert-authority * $(cat ca.pub)"`
	unknown, certified := want{system: "no known_hosts file has", err: "not known"}, want{system: "an authority"}
	for title, c := range map[string]struct {
		known, args string
		want        want
	}{
		"only ed25519 on file, certificate offered": {known: `echo "$name $(cat ed.pub)"`},
		"only ecdsa on file":                        {known: `echo "$name $(cat ec.pub)"`},
		"only rsa on file":                          {known: `echo "$name $(cat rsa.pub)"`},
		"rsa that is too short": {
			known: `echo "$name $(cat rsa.pub)"`, args: "-o RequiredRSASize=3072", want: want{err: " "},
		},
		"hashed": {
			known: `echo "$name $(cat ed.pub)" >hashed; ssh-keygen -H -f hashed >&2; cat hashed`,
		},
		"damaged lines, CRLF":           {known: `printf 'junk\nx ssh-rsa AAAA\r\n%s %s\r\n' "$name" "$(cat ed.pub)"`},
		"two keys of one type":          {known: `echo "$name $(cat other.pub)"; echo "$name $(cat ed.pub)"`},
		"wildcard that covers the port": {known: `echo "* $(cat ed.pub)"`},
		"negation that covers the port": {known: `echo "[127.*]:${name##*:},!*127.0.0.9* $(cat ed.pub)"`, want: unknown},
		"alias":                         {known: `echo "nick $(cat ed.pub)"`, args: "-o HostKeyAlias=Nick"},
		"none, checking off":            {args: "-o StrictHostKeyChecking=no"},
		"changed":                       {known: `echo "$name $(cat other.pub)"`, want: want{err: "host key has changed"}},
		"changed, accept-new": {
			known: `echo "$name $(cat other.pub)"`, args: "-o StrictHostKeyChecking=accept-new", want: want{err: "ssh-keygen -R"},
		},
		"changed, checking off": {known: `echo "$name $(cat other.pub)"`, args: "-o StrictHostKeyChecking=no"},
		"none":                  {want: unknown},
		"negated":               {known: `echo "*,!*127.0.0.9* $(cat ed.pub)"`, want: unknown},
		"on file without its port": {
			known: `echo "127.0.0.9 $(cat ed.pub)"`, args: "-o HostKeyAlgorithms=ssh-ed25519", want: want{system: unknown.system},
		},
		"authority for all, on another port": {known: authority, want: certified},
		"certificate for another name": {
			known: authority, args: "-o HostKeyAlias=nick", want: want{system: certified.system, err: "not a listed principal"},
		},
		"authority with a refused algorithm": {
			known: authority, args: "-o CASignatureAlgorithms=rsa-sha2-512",
			want: want{system: certified.system, err: "signed anew"},
		},
		"another authority": {
			known: `echo "@cert-authority * $(cat other.pub)"`, want: want{system: certified.system, err: "not known"},
		},
		"revoked": {
			known: `echo "$name $(cat ed.pub)"; echo "@revoked * $(cat ed.pub)"`,
			want:  want{system: "a revocation", err: "revoked"},
		},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(w.keys, strings.NewReplacer(" ", "", ",", "").Replace(title)+".known")
			o := ssh.Options{Host: "127.0.0.9", Port: target.Port, Args: "-o UserKnownHostsFile=" + file + " " + c.args}
			if c.known != "" {
				w.sh(t, "name='"+name+"'; { "+c.known+"; } >"+file)
			}
			w.login(t, w.dialer(t), o, c.want)
			if o.System = true; c.want.system == "" {
				w.login(t, w.dialer(t), o, c.want)
			}
		})
	}

	t.Run("accept-new saves the key", func(t *testing.T) {
		w.sh(t, `printf "elsewhere $(cat other.pub)" >known`)
		o := ssh.Options{Host: "127.0.0.9", Port: target.Port, Args: "-o UserKnownHostsFile=KEYS/known",
			CommonArgs: "-o StrictHostKeyChecking=accept-new -o HashKnownHosts=yes"}
		d := w.dialer(t)
		w.login(t, d, o, want{system: unknown.system})
		w.login(t, d, o, want{system: unknown.system})
		if known := w.sh(t, "ssh-keygen -F elsewhere -f known >/dev/null; cat known"); strings.Count(known, "\n") != 2 ||
			!strings.Contains(known, "\n|1|") {
			t.Errorf("known_hosts is now %q", known)
		}
		o.CommonArgs = ""
		w.both(t, o, "")
	})
}
