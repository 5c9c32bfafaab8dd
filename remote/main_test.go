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
	"github.com/eetune/eetune/testinfra/sharedlab"
)

// password holds "Marker", which tests look for in places where it must not be.
const password = `s3cret-Marker '"\$`

func TestMain(m *testing.M) {
	if script := os.Getenv("TEST_CONTROLLER_SCRIPT"); script != "" {
		runAsController(script)
	}
	goleak.VerifyTestMain(sharedlab.Main{M: m, Finally: leftovers})
}

// leftovers looks for the processes of eetune's own that any test has left, on the controller or a target.
func leftovers() error {
	for _, ours := range []string{`"ready"`, "head -n", "cat <&3", "sleep 62", "sleep 30 ", "sleep 3600", "ControlMaster=yes"} {
		if err := waitForProcesses(ours, 0); err != nil {
			return err
		}
	}
	return nil
}

// A fixture is the tests' lab, and a dialer that reaches it.
type fixture struct {
	*lab.Lab
	dialer *ssh.Dialer
}

// newFixture also makes the test parallel.
func newFixture(t *testing.T) fixture {
	t.Parallel()
	return newSerialFixture(t)
}

func newSerialFixture(t *testing.T) fixture {
	w := fixture{sharedlab.Get(t), &ssh.Dialer{}}
	t.Cleanup(func() { w.dialer.Close() })
	return w
}

// host starts a target with the users of testdata/host.sh and the stand-ins.
// It outlives the test, so that leftovers sees its processes.
func (w fixture) host(t *testing.T, setup string) *lab.Target {
	t.Helper()
	install := "for name in jexec jls iocage; do printf %s " + remote.Quote(testdata(t, "freebsd.sh")) +
		" >/usr/local/bin/$name; chmod +x /usr/local/bin/$name; done\n" +
		"printf %s " + remote.Quote(testdata(t, "engine.sh")) + " >/usr/local/bin/engine; chmod +x /usr/local/bin/engine\n"
	target, err := w.Start(lab.Spec{
		SSHDConfig: "Banner /etc/banner",
		Setup:      "export PASSWORD=" + remote.Quote(password) + "\n" + testdata(t, "host.sh") + install + setup,
	})
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (w fixture) dial(t *testing.T, user, host string, system bool) remote.Transport {
	t.Helper()
	// The default cipher has no assembly in Go, and is very slow under the race detector.
	conn, err := w.dialer.Dial(t.Context(), ssh.Options{Host: host, User: user, Args: "-c aes128-gcm@openssh.com",
		HostKeyChecking: true, Timeout: time.Minute, System: system})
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
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		raw, _ := os.ReadFile(folder + "/cmdline")
		if line := strings.ReplaceAll(string(raw), "\x00", " "); strings.Contains(line, text) {
			found = append(found, line)
		}
	}
	return found
}

// awaitProcesses waits until exactly want command lines hold text.
func awaitProcesses(t *testing.T, text string, want int) {
	t.Helper()
	if err := waitForProcesses(text, want); err != nil {
		t.Error(err)
	}
}

func waitForProcesses(text string, want int) error {
	for deadline := time.Now().Add(time.Minute); len(processes(text)) != want; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("want %d processes with %q, have %q", want, text, processes(text))
		}
	}
	return nil
}
