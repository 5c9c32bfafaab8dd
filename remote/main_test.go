package remote_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/ssh"
	"github.com/eetune/eetune/testinfra/lab"
)

// password is also the marker that must never show.
const password = `s3cret-Marker '"\$`

type labMain struct{ *testing.M }

func (m labMain) Run() int { return lab.Main(m.M) }

func TestMain(m *testing.M) {
	if script := os.Getenv("TEST_CONTROLLER_SCRIPT"); script != "" {
		runAsController(script)
	}
	goleak.VerifyTestMain(labMain{m})
}

// A world is a lab, and a dialer that reaches it.
type world struct {
	*lab.Lab
	dialer *ssh.Dialer
}

func newWorld(t *testing.T) world {
	w := world{lab.ForTest(t), &ssh.Dialer{}}
	w.Setenv(t)
	t.Cleanup(func() { w.dialer.Close() })
	return w
}

// host starts a target with the users of testdata/host.sh and the stand-ins.
func (w world) host(t *testing.T, name, setup string) *lab.Target {
	t.Helper()
	install := "for name in jexec jls iocage; do printf %s " + remote.Quote(testdata(t, "freebsd.sh")) + " >/usr/local/bin/$name; chmod +x /usr/local/bin/$name; done\n" +
		"printf %s " + remote.Quote(testdata(t, "engine.sh")) + " >/usr/local/bin/engine; chmod +x /usr/local/bin/engine\n"
	return w.MustStart(t, lab.Spec{
		Name:       name,
		SSHDConfig: "Banner /etc/banner",
		Setup:      "export PASSWORD=" + remote.Quote(password) + "\n" + testdata(t, "host.sh") + install + setup,
	})
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (w world) dial(t *testing.T, user, host string, system bool) remote.Transport {
	t.Helper()
	conn, err := w.dialer.Dial(t.Context(), ssh.Options{Host: host, User: user, HostKeyChecking: true, Timeout: time.Minute, System: system})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// concurrently runs subtests that mostly wait, more of them at once than t.Parallel would.
func concurrently(t *testing.T, width int, tests map[string]func(*testing.T)) {
	slots := make(chan struct{}, width)
	var all sync.WaitGroup
	for name, test := range tests {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			t.Run(name, test)
		})
	}
	all.Wait()
}

func output(t *testing.T, r remote.Runner, text string) string {
	t.Helper()
	out, err := remote.Output(t.Context(), r, remote.Script{Text: text})
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

var sleepers atomic.Int32

// sleeper returns a long sleep that no other test runs.
func sleeper() string { return fmt.Sprintf("sleep 9%02d%04d", os.Getpid()%100, sleepers.Add(1)) }

// processes returns the command lines, on the controller and all targets, that hold text.
func processes(text string) []string {
	var found []string
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		raw, _ := os.ReadFile(path)
		if line := strings.ReplaceAll(string(raw), "\x00", " "); strings.Contains(line, text) {
			found = append(found, line)
		}
	}
	return found
}

// awaitProcesses waits until exactly want command lines hold text.
func awaitProcesses(t *testing.T, text string, want int) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); len(processes(text)) != want; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("want %d processes with %q, have %q", want, text, processes(text))
			return
		}
	}
}
