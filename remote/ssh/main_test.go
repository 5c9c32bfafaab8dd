package ssh_test

import (
	"bytes"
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
)

type labMain struct{ *testing.M }

func (m labMain) Run() int { return lab.Main(m.M) }

func TestMain(m *testing.M) { goleak.VerifyTestMain(labMain{m}) }

// A world is a lab, and a folder for keys that its targets can see.
type world struct {
	*lab.Lab
	keys string
	log  *logBuffer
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

// take returns what was logged since it was last called.
func (b *logBuffer) take() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.text.Reset()
	return b.text.String()
}

func newWorld(tb testing.TB) world {
	l := lab.ForTest(tb)
	l.Setenv(tb)
	w := world{l, filepath.Join(l.Dir, "keys"), &logBuffer{}}
	if err := os.Mkdir(w.keys, 0o755); err != nil {
		tb.Fatal(err)
	}
	return w
}

// sh runs a script on the controller, in the folder of keys.
func (w world) sh(tb testing.TB, script string) string {
	tb.Helper()
	cmd := exec.Command("/bin/sh", "-ec", `key() { name=$1; shift; ssh-keygen -q -t ed25519 -N '' -C '' -f "$name" "$@"; }; `+script)
	cmd.Dir = w.keys
	out, err := cmd.CombinedOutput()
	if err != nil {
		tb.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

// start starts a target. In its settings, KEYS stands for the folder of keys.
func (w world) start(tb testing.TB, spec lab.Spec) *lab.Target {
	tb.Helper()
	spec.Share = []string{w.keys}
	spec.Setup, spec.SSHDConfig = w.expand(spec.Setup), w.expand(spec.SSHDConfig)
	return w.MustStart(tb, spec)
}

func (w world) expand(s string) string { return strings.ReplaceAll(s, "KEYS", w.keys) }

func (w world) configure(tb testing.TB, blocks string) {
	if err := w.AddSSHConfig(w.expand(blocks)); err != nil {
		tb.Fatal(err)
	}
}

func (w world) dialer(tb testing.TB) *ssh.Dialer {
	d := &ssh.Dialer{Log: zerolog.New(w.log).Level(zerolog.TraceLevel)}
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

// login checks that Go's client logs in, or, given a phrase, fails with it.
func (w world) login(t *testing.T, d *ssh.Dialer, o ssh.Options, phrase string) {
	t.Helper()
	o.Args, o.CommonArgs, o.KeyFile = w.expand(o.Args), w.expand(o.CommonArgs), w.expand(o.KeyFile)
	_, err := run(t, d, o, "true")
	switch {
	case phrase == "" && err != nil:
		t.Errorf("system %t: %v", o.System, err)
	case phrase != "" && (!errors.Is(err, remote.ErrUnreachable) || !strings.Contains(err.Error(), phrase)):
		t.Errorf("system %t: got %v, want ErrUnreachable with %q", o.System, err, phrase)
	}
	if log := w.log.take(); !o.System && strings.Contains(log, "system ssh") {
		t.Errorf("Go gave up: %s", log)
	}
}

// both checks that Go's client and OpenSSH come to the same end.
func (w world) both(t *testing.T, o ssh.Options, phrase string) {
	t.Helper()
	for _, o.System = range []bool{false, true} {
		w.login(t, w.dialer(t), o, phrase)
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
				handle(conn)
			}()
		}
	}()
	return listener.Addr()
}

// useAgent makes a the agent, holding the given number of keys that no target accepts.
func (w world) useAgent(t *testing.T, a agent.Agent, wrongKeys int) {
	for range wrongKeys {
		_, key, _ := ed25519.GenerateKey(nil)
		if err := a.Add(agent.AddedKey{PrivateKey: key}); err != nil {
			t.Fatal(err)
		}
	}
	socket := serve(t, "unix", filepath.Join(w.Dir, "agent"), func(conn net.Conn) { _ = agent.ServeAgent(a, conn) })
	t.Setenv("SSH_AUTH_SOCK", socket.String())
}
