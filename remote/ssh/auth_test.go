package ssh_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/ssh"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestKeys(t *testing.T) {
	w := newFixture(t)
	w.sh(t, `key 'my key'; key wrong; key ca; key signed; key held; key rsa -t rsa -b 2048 -N open -a 1; `+
		`key pem -t ecdsa -m PEM -N opened
		ssh-keygen -q -s ca -I lab -n lab signed.pub; cat 'my key.pub' held.pub rsa.pub pem.pub >authorized; rm rsa.pub pem.pub`)
	host := w.start(t, lab.Spec{SSHDConfig: "TrustedUserCAKeys KEYS/ca.pub",
		Setup: "cat KEYS/authorized >/home/lab/.ssh/authorized_keys"}).Name

	t.Run("files", func(t *testing.T) {
		w.both(t, ssh.Options{Host: host}, "--private-key")
		w.both(t, ssh.Options{Host: host, Args: "-i KEYS/wrong", KeyFile: "KEYS/my key"}, "")
		w.both(t, ssh.Options{Host: host, KeyFile: "KEYS/signed"}, "")
		w.both(t, ssh.Options{Host: host, KeyText: []byte(strings.ReplaceAll(w.sh(t, "cat 'my key'"), "\n", "\r\n"))}, "")
		w.login(t, w.dialer(t), ssh.Options{Host: host, KeyFile: "KEYS/absent"}, want{err: "absent was not used: no such file"})
		w.both(t, ssh.Options{Host: host, KeyFile: "KEYS/my key", Args: "-o PubkeyAcceptedAlgorithms=-ssh-ed25519"},
			"--private-key")
		w.both(t, ssh.Options{Host: host, KeyText: []byte(w.sh(t, "cat wrong")), KeyFile: "KEYS/my key"}, "--private-key")

		w.sh(t, `cp 'my key' exposed; chmod 644 exposed; sed 's/$/\r/' 'my key' >crlf; chmod 600 crlf`)
		w.login(t, w.dialer(t), ssh.Options{Host: host, KeyFile: "KEYS/exposed"},
			want{system: "others can read it", err: "bad permissions"})
		w.login(t, w.dialer(t), ssh.Options{Host: host, KeyFile: "KEYS/crlf"},
			want{system: "not as ssh-keygen writes it", err: "--private-key"})
	})
	t.Run("encrypted", func(t *testing.T) {
		w.login(t, w.dialer(t), ssh.Options{Host: host, KeyFile: "KEYS/rsa"}, want{err: "needs a passphrase"})
		text := []byte(w.sh(t, "cat rsa"))
		w.both(t, ssh.Options{Host: host, KeyText: text, KeyPassphrase: []byte("open")}, "")
		w.both(t, ssh.Options{Host: host, KeyText: text}, "ansible_private_key_passphrase")
		w.both(t, ssh.Options{Host: host, KeyText: text, KeyPassphrase: []byte("open"), Args: "-o RequiredRSASize=3072"},
			"--private-key")
		w.login(t, w.dialer(t), ssh.Options{Host: host, KeyFile: "KEYS/rsa", Password: remote.NewPassword("open"),
			PasswordPrompt: "passphrase"}, want{system: "sshpass_prompt"})
		for key, passphrase := range map[string]string{"KEYS/rsa": "open", "KEYS/pem": "opened"} {
			d, asked := w.dialer(t), 0
			d.Passphrase = func(string) ([]byte, error) { asked++; return []byte(passphrase), nil }
			for _, system := range []bool{false, false, true} {
				w.login(t, d, ssh.Options{Host: host, KeyFile: key, System: system}, want{})
			}
			if asked != 1 {
				t.Errorf("%s: asked %d times", key, asked)
			}
		}
		d := w.dialer(t)
		d.Passphrase = func(string) ([]byte, error) { return []byte("shut"), nil }
		w.login(t, d, ssh.Options{Host: host, KeyFile: "KEYS/rsa"}, want{err: "password incorrect"})
		d = w.dialer(t)
		d.Passphrase = func(file string) ([]byte, error) { t.Errorf("asked needlessly for %s", file); return nil, nil }
		w.login(t, d, ssh.Options{Host: host, Args: "-i 'KEYS/my key'", KeyFile: "KEYS/rsa"}, want{})
	})
	t.Run("crowded agent", func(t *testing.T) {
		socket := w.serveAgent(t, agent.NewKeyring(), 7)
		w.sh(t, "SSH_AUTH_SOCK=agent ssh-add -q held; rm held")
		w.login(t, w.dialer(t), ssh.Options{Host: host, Agent: socket}, want{err: "IdentitiesOnly"})
		// ssh offers the agent's keys before a file.
		w.both(t, ssh.Options{Host: host, Agent: socket, KeyFile: "KEYS/my key"}, " ")
		w.both(t, ssh.Options{Host: host, Agent: socket, KeyFile: "KEYS/held.pub"}, "")
		w.both(t, ssh.Options{Host: host, Agent: socket, Args: "-o IdentitiesOnly=yes"}, "--private-key")
		for _, system := range []bool{false, true} {
			if out, err := run(t, w.dialer(t), ssh.Options{Host: host, Agent: socket, KeyFile: w.keys + "/held.pub", Args: "-A",
				System: system}, "ssh-add -l | wc -l"); out != "8" {
				t.Errorf("system %t: forwarded agent: got %q, %v", system, out, err)
			}
		}
	})
}

func TestAgentKeyBoundToAHost(t *testing.T) {
	w := newFixture(t)
	w.sh(t, "key bound")
	host := w.start(t, lab.Spec{Setup: "cp KEYS/bound.pub /home/lab/.ssh/authorized_keys"})
	w.sh(t, "ssh-agent -a agent >/dev/null; SSH_AUTH_SOCK=agent ssh-add -q -H "+w.KnownHosts+" -h "+host.Addr+
		" bound") // it ends with the lab
	w.login(t, w.dialer(t), ssh.Options{Host: host.Name, Agent: w.keys + "/agent"}, want{system: "would not sign"})
}

// A token is a software stand-in for an agent with a FIDO key.
type token struct {
	agent.Agent
	key           ed25519.PrivateKey
	busy, overlap atomic.Bool
}

func (k *token) public() *agent.Key {
	return &agent.Key{Format: gossh.KeyAlgoSKED25519, Blob: gossh.Marshal(struct{ Type, Key, Application string }{
		gossh.KeyAlgoSKED25519, string(k.key.Public().(ed25519.PublicKey)), "ssh:"})}
}

func (k *token) List() ([]*agent.Key, error) { return []*agent.Key{k.public()}, nil }

func (k *token) Sign(_ gossh.PublicKey, data []byte) (*gossh.Signature, error) {
	if k.busy.Swap(true) {
		k.overlap.Store(true)
	}
	defer k.busy.Store(false)
	time.Sleep(50 * time.Millisecond)
	application, digest := sha256.Sum256([]byte("ssh:")), sha256.Sum256(data)
	presenceAndCounter := []byte{1, 0, 0, 0, 1}
	signature := ed25519.Sign(k.key, slices.Concat(application[:], presenceAndCounter, digest[:]))
	return &gossh.Signature{Format: gossh.KeyAlgoSKED25519, Blob: signature, Rest: presenceAndCounter}, nil
}

func TestFIDOStandInSignsOneAtATime(t *testing.T) {
	w := newFixture(t)
	fido := &token{key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	host := w.start(t, lab.Spec{Setup: "echo " + fido.public().String() + " >/home/lab/.ssh/authorized_keys"}).Name
	socket := w.serveAgent(t, fido, 0)
	d := w.dialer(t)
	var logins sync.WaitGroup
	for range 4 {
		logins.Go(func() {
			if conn, err := d.Dial(t.Context(), ssh.Options{Host: host, Agent: socket}); err != nil ||
				conn.Timing.KeyExchange == 0 {
				t.Errorf("Go's client did not log in: %v", err)
			}
		})
	}
	logins.Wait()
	if fido.overlap.Load() {
		t.Error("the token was asked for two signatures at once")
	}
}

func TestUsersOwnAskpassIsLeftToAnswer(t *testing.T) {
	w := newSerialFixture(t)
	w.sh(t, `key locked -N open -a 1; printf '#!/bin/sh\necho open\n' >askpass; chmod +x askpass`)
	host := w.start(t, lab.Spec{Setup: "cp KEYS/locked.pub /home/lab/.ssh/authorized_keys"}).Name
	t.Setenv("SSH_ASKPASS", w.keys+"/askpass")
	t.Setenv("SSH_ASKPASS_REQUIRE", "force")
	w.login(t, w.dialer(t), ssh.Options{Host: host, KeyFile: "KEYS/locked"}, want{system: "SSH_ASKPASS"})
}

func TestPasswords(t *testing.T) {
	const marker = "s3cret-Marker"
	w := newFixture(t)
	for name, config := range map[string]string{
		"password":    "PubkeyAuthentication no",
		"interactive": "PubkeyAuthentication no\nPasswordAuthentication no\nKbdInteractiveAuthentication yes",
		"either":      "PubkeyAuthentication no\nKbdInteractiveAuthentication yes",
		"twofactor":   "AuthenticationMethods publickey,password",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := w.start(t, lab.Spec{ListenAll: true, SSHDConfig: config, Setup: `echo lab:` + marker +
				` | chpasswd -c SHA512 -s 1000
				sed -i 's/pam_unix.so/& nodelay/; 1i auth optional pam_exec.so quiet expose_authtok ` +
				`/usr/local/bin/count' /etc/pam.d/common-auth
				printf '#!/bin/sh\n[ -z "$(tr -d "\\\\0")" ] || echo try >>/tmp/tries\n' >/usr/local/bin/count; ` +
				`chmod +x /usr/local/bin/count`})
			w.both(t, ssh.Options{Host: target.Name, Password: remote.NewPassword(marker)}, "")
			w.both(t, ssh.Options{Host: target.Name}, "give a password with -k")
			w.login(t, w.dialer(t), ssh.Options{Host: target.Name, Password: remote.NewPassword(marker),
				PasswordMechanism: "disable"}, want{system: "password_mechanism", err: "no answer here"})

			for _, system := range []bool{false, true} {
				target.MustSh(t, ": >/tmp/tries")
				d, stale := w.dialer(t), remote.NewPassword("stale-"+marker)
				var log logBuffer
				d.Log = zerolog.New(&log)
				var hosts sync.WaitGroup
				for i := range 4 {
					hosts.Go(func() {
						_, err := run(t, d, ssh.Options{Host: fmt.Sprintf("127.1.0.%d", i+1), Port: target.Port, Password: stale,
							System: system}, "true")
						if !errors.Is(err, remote.ErrUnreachable) || !strings.Contains(err.Error(), "rejected") ||
							strings.Contains(err.Error(), marker) {
							t.Errorf("got %v", err)
						}
					})
				}
				hosts.Wait()
				if tries := strings.Count(target.MustSh(t, "cat /tmp/tries"), "try"); tries != 2 {
					t.Errorf("system %t: the stale password was tried %d times, want 2", system, tries)
				}
				if log := log.String(); strings.Contains(log, marker) {
					t.Errorf("the log holds the password: %s", log)
				}
			}
		})
	}
	t.Run("jump host", func(t *testing.T) {
		spec := lab.Spec{SSHDConfig: "PubkeyAuthentication no", Setup: "echo lab:" + marker + " | chpasswd -c SHA512 -s 1000"}
		o := ssh.Options{Host: w.start(t, spec).Name, CommonArgs: "-J " + w.start(t, spec).Name,
			Password: remote.NewPassword(marker), PasswordMechanism: "ssh_askpass"}
		w.login(t, w.dialer(t), o, want{system: "jump host"})
		o.PasswordMechanism = "sshpass" // it answers only one prompt
		w.login(t, w.dialer(t), o, want{system: "jump host", err: "rejected"})
	})
	t.Run("not sent to a host whose key has changed", func(t *testing.T) {
		target := w.start(t, lab.Spec{SSHDConfig: "PubkeyAuthentication no"})
		if err := os.WriteFile(w.keys+"/known", []byte(target.Addr+" "+w.sh(t, "key other; cat other.pub")), 0o600); err != nil {
			t.Fatal(err)
		}
		w.login(t, w.dialer(t), ssh.Options{Host: target.Name, Password: remote.NewPassword(marker),
			Args: "-o StrictHostKeyChecking=no -o UserKnownHostsFile=KEYS/known"}, want{err: "password was not sent"})
		if strings.Contains(target.Log(), "Failed password") {
			t.Error("the server was sent a password")
		}
	})
}
