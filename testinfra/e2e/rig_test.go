package e2e

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/eetune/eetune/testinfra/fault"
	"github.com/eetune/eetune/testinfra/lab"
)

// A rig is a lab with a project folder, for the tests that scripts cannot express.
type rig struct {
	*testing.T
	*lab.Lab
	project string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	lab.Need(t, "ansible")
	r := &rig{t, lab.ForTest(t), t.TempDir()}
	r.must(sharePayloads(r.Lab))
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(name, text string) {
	r.must(os.WriteFile(filepath.Join(r.project, name), []byte(text), 0o644))
}

func testdata(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// fixedPython is a stand-in, whose times follow from the host's state.
const fixedPython = "/opt/fixed-python"

//go:embed testdata/fixed-python.sh
var fixedPythonScript string

var installFixedPython = fmt.Sprintf("cat >%s <<'END'\n%sEND\nchmod 755 %[1]s\n", fixedPython, fixedPythonScript)

// sharePayloads spares each lab the second that it takes to capture setup's payload.
func sharePayloads(l *lab.Lab) error {
	cache := filepath.Join(l.Home, ".cache", "eetune")
	return errors.Join(os.MkdirAll(cache, 0o700), os.Symlink(payloads, filepath.Join(cache, "payloads")))
}

// fixed returns a target with fixedPython and the given faults.
func (r *rig) fixed(name string, faults ...string) lab.Spec {
	spec, err := fault.Add(lab.Spec{Name: name}, faults...)
	r.must(err)
	spec.Setup += installFixedPython
	return spec
}

// A process is a running program.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
	done           chan struct{}
}

func (r *rig) start(name string, args ...string) *process {
	r.Helper()
	p := &process{Cmd: r.Command(name, args...), done: make(chan struct{})}
	p.Dir, p.Stdout, p.Stderr, p.WaitDelay = r.project, &p.stdout, &p.stderr, time.Second
	p.Env = append(p.Env, "ANSIBLE_PIPELINING=1", "ANSIBLE_PYTHON_INTERPRETER="+fixedPython, "TMPDIR="+r.Dir)
	r.must(p.Start())
	go func() { _ = p.Wait(); close(p.done) }()
	r.Cleanup(func() { _ = p.Process.Kill(); <-p.done })
	return p
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) String() string {
	return fmt.Sprintf("%s: %v\n%s%s", p.Args, p.ProcessState, &p.stdout, &p.stderr)
}

// expect waits for a program, and returns its stdout if it exited with that status.
func (r *rig) expect(status int, p *process) string {
	r.Helper()
	if <-p.done; p.ProcessState.ExitCode() != status {
		r.Fatalf("want exit status %d from %s", status, p)
	}
	return p.stdout.String()
}

func (r *rig) eetune(status int, args ...string) string {
	r.Helper()
	return r.expect(status, r.start("eetune", args...))
}

// children lists the processes that p has started.
func (p *process) children() []string {
	var pids []string
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.Process.Pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		pids = append(pids, strings.Fields(string(text))...)
	}
	return pids
}

// stopAt arms testdata/steps.sh, runs eetune, and reports whether it reached a step for which the condition holds.
func (r *rig) stopAt(target *lab.Target, condition string, args ...string) (p *process, stopped bool) {
	r.Helper()
	target.MustSh(r.T, "cd /run/steps; rm -f ./*; umask 0; : >count; echo '"+condition+"' >stop")
	p = r.start("eetune", args...)
	r.await("a step or the end", 2*time.Minute, func() bool {
		_, err := os.Stat(target.Path("/run/steps/stopped"))
		stopped = err == nil
		return stopped || p.ended()
	})
	if !stopped {
		r.resume(target)
	}
	return p, stopped
}

func (r *rig) resume(target *lab.Target) {
	target.MustSh(r.T, "cd /run/steps; : >go; rm -f stop")
}

func (r *rig) await(what string, limit time.Duration, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(limit); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited %s for %s", limit, what)
		}
	}
}

// full reports whether the long form of a test was asked for.
func full() bool { return os.Getenv("EETUNE_TEST_FULL") != "" }
