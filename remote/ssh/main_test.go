package ssh_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"
	"golang.org/x/crypto/ssh/agent"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/ssh"
	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/sharedlab"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(sharedlab.Main{M: m}) }

// A fixture is the tests' lab, and one test's folder for keys, which its targets can see.
type fixture struct {
	*lab.Lab
	keys string
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// newFixture also makes the test parallel.
func newFixture(t *testing.T) fixture {
	t.Parallel()
	return newSerialFixture(t)
}

func newSerialFixture(tb testing.TB) fixture {
	l := sharedlab.Get(tb)
	keys, err := os.MkdirTemp(l.Dir, "keys")
	if err == nil {
		err = os.Chmod(keys, 0o755)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return fixture{l, keys}
}

// sh runs a script on the controller, in the folder of keys.
func (w fixture) sh(tb testing.TB, script string) string {
	tb.Helper()
	cmd := exec.Command("/bin/sh", "-ec", `key() { name=$1; shift; ssh-keygen -q -t ed25519 -N '' -C '' -f "$name" "$@"; }; `+
		script)
	cmd.Dir = w.keys
	out, err := cmd.CombinedOutput()
	if err != nil {
		tb.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

// start starts a target. In its settings, KEYS stands for the folder of keys.
func (w fixture) start(tb testing.TB, spec lab.Spec) *lab.Target {
	tb.Helper()
	spec.Share = []string{w.keys}
	spec.Setup, spec.SSHDConfig = w.expand(spec.Setup), w.expand(spec.SSHDConfig)
	return w.MustStart(tb, spec)
}

func (w fixture) expand(s string) string { return strings.ReplaceAll(s, "KEYS", w.keys) }

func (w fixture) configure(tb testing.TB, blocks string) {
	if err := w.AddSSHConfig(w.expand(blocks)); err != nil {
		tb.Fatal(err)
	}
}

func (w fixture) dialer(tb testing.TB) *ssh.Dialer {
	d := &ssh.Dialer{Log: zerolog.Nop()}
	tb.Cleanup(func() { d.Close() })
	return d
}

// run logs in, with host key checking on, and runs a script.
func run(tb testing.TB, d *ssh.Dialer, o ssh.Options, script string) (string, error) {
	o.HostKeyChecking = true
	conn, err := d.Dial(tb.Context(), o)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	out, err := remote.Output(tb.Context(), remote.Shell(conn), remote.Script{Text: script})
	return strings.TrimSpace(string(out)), err
}

// A want describes a login. The zero value is one that Go's client makes, and that succeeds.
type want struct {
	err    string // a phrase of the error
	system string // a phrase of the reason for which the system's ssh is used
}

func (w fixture) login(t *testing.T, d *ssh.Dialer, o ssh.Options, want want) {
	t.Helper()
	o.Args, o.CommonArgs, o.KeyFile = w.expand(o.Args), w.expand(o.CommonArgs), w.expand(o.KeyFile)
	var log logBuffer
	d.Log = zerolog.New(&log)
	_, err := run(t, d, o, "true")
	switch {
	case want.err == "" && err != nil:
		t.Errorf("system %t: %v", o.System, err)
	case want.err != "" && (!errors.Is(err, remote.ErrUnreachable) || !strings.Contains(err.Error(), want.err)):
		t.Errorf("system %t: got %v, want ErrUnreachable with %q", o.System, err, want.err)
	}
	if log := log.String(); !o.System && (!strings.Contains(log, want.system) || want.system == "" && log != "") {
		t.Errorf("the reason for the system's ssh should be %q, and the log is %q", want.system, log)
	}
}

// both checks that Go's client and OpenSSH both log in, or both fail with the phrase.
func (w fixture) both(t *testing.T, o ssh.Options, phrase string) {
	t.Helper()
	for _, o.System = range []bool{false, true} {
		w.login(t, w.dialer(t), o, want{err: phrase})
	}
}

// serve handles each connection to a listener, for the length of the test.
func serve(t *testing.T, network, address string, handle func(net.Conn)) net.Addr {
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				defer context.AfterFunc(t.Context(), func() { conn.Close() })()
				handle(conn)
			}()
		}
	}()
	return listener.Addr()
}

// serveAgent returns the socket of a, after adding the given number of keys that no target accepts.
func (w fixture) serveAgent(t *testing.T, a agent.Agent, wrongKeys int) string {
	for range wrongKeys {
		_, key, _ := ed25519.GenerateKey(nil)
		if err := a.Add(agent.AddedKey{PrivateKey: key}); err != nil {
			t.Fatal(err)
		}
	}
	return serve(t, "unix", filepath.Join(w.keys, "agent"), func(conn net.Conn) { _ = agent.ServeAgent(a, conn) }).String()
}
