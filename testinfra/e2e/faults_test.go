package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eetune/eetune/testinfra/freebsd"
	"github.com/eetune/eetune/testinfra/lab"
)

// A mishap strikes while eetune waits at a step.
type mishap struct {
	name   string
	strike func(*rig, *lab.Target, *process)
}

var mishaps = []mishap{
	{"controller killed", func(_ *rig, _ *lab.Target, p *process) { _ = p.Process.Kill(); <-p.done }},
	{"plugins killed", func(_ *rig, _ *lab.Target, p *process) {
		for _, child := range p.children() {
			pid, _ := strconv.Atoi(child)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}},
	// The target has its own processes, so these are only its own sessions.
	{"connection cut", func(r *rig, target *lab.Target, _ *process) {
		target.MustSh(r.T, `kill -KILL $(pgrep -x sshd | grep -vx "$(cat /run/lab/sshd.pid)")`)
	}},
	{"disk full", func(r *rig, target *lab.Target, _ *process) {
		target.MustSh(r.T, "mount -o remount,size=256m /run/lab/layers; ! cat /dev/zero >/run/lab/layers/filler 2>/dev/null")
	}},
}

// A scene is a target on which one backend has something to change.
type scene struct {
	*rig
	target      *lab.Target
	apply, undo []string
	// old and new are the watched files, before and after the change.
	old, new []string
}

func (s *scene) files() []string { return strings.Split(s.target.MustSh(s.T, filesScript), "\n") }

// stage starts a scene's target.
func stage(t *testing.T, backend string) *scene {
	r := newRig(t)
	spec, steps, user := r.fixed("web", "nofile=8000"), testdata(t, "steps.sh"), "lab"
	switch backend {
	case "hosts-file":
		spec = r.fixed("web", "nofile=1024")
		spec.Setup += "echo 127.0.0.1 localhost >/etc/hosts\n"
	case "login-conf": // as a user, who needs a class of their own
		standIn := freebsd.Spec(t, r.Lab)
		standIn.Name, standIn.Setup = "web", r.fixed("web").Setup+"echo 127.0.1.2 fbsd.lab.test >>/etc/hosts\n"+steps+standIn.Setup
		spec, steps, user = standIn, "", freebsd.User+" ansible_become_method=su"
	}
	spec.Setup += steps
	r.write("hosts", "web ansible_user="+user+"\n")
	s := &scene{
		rig: r, target: r.MustStart(t, spec), undo: []string{"undo", "-i", "hosts", "--yes"},
		apply: []string{"apply", "-i", "hosts", "--yes", "--nofile", "1024", "--backend", backend},
	}
	s.old = s.files()
	return s
}

// newScene also applies the change.
func newScene(t *testing.T, backend string) *scene {
	s := stage(t, backend)
	s.eetune(0, s.apply...)
	if s.new = s.files(); slices.Equal(s.old, s.new) {
		t.Fatalf("%s changed nothing", backend)
	}
	return s
}

// countSteps runs a command undisturbed.
func (s *scene) countSteps(args []string) int {
	p, _ := s.stopAt(s.target, "false", args...)
	s.expect(0, p)
	count, _ := os.ReadFile(s.target.Path("/run/steps/count"))
	return len(count)
}

// TestFaultMatrix strikes before every step of apply and of undo, with every
// mishap. A stand-in's fixed times take the place of timing. Unless the full
// matrix is asked for, it tries a seeded sample.
func TestFaultMatrix(t *testing.T) {
	for seed, backend := range []string{"pam-limits", "wrapper", "hosts-file", "login-conf"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, backend)
			undoSteps := s.countSteps(s.undo)
			applySteps := s.countSteps(s.apply)
			s.eetune(0, s.undo...)

			type trial struct {
				mishap
				step    int
				undoing bool
			}
			var trials []trial
			for _, m := range mishaps {
				for step := range applySteps + undoSteps {
					trials = append(trials, trial{m, step%applySteps + 1, step >= applySteps})
				}
			}
			if !full() {
				rand.New(rand.NewPCG(uint64(seed), 1)).Shuffle(len(trials), func(i, j int) { trials[i], trials[j] = trials[j], trials[i] })
				trials = trials[:4]
			}
			for _, trial := range trials {
				args := s.apply
				if trial.undoing {
					s.eetune(0, s.apply...)
					args = s.undo
				}
				s.survive(trial.mishap, trial.step, args)
			}
			t.Logf("%d cases passed, of %d steps of apply and %d of undo", len(trials), applySteps, undoSteps)
		})
	}
}

func (s *scene) survive(m mishap, step int, args []string) {
	what := fmt.Sprintf("%s at step %d of %s", m.name, step, args[0])
	p, stopped := s.stopAt(s.target, fmt.Sprintf("[ $step = %d ]", step), args...)
	if !stopped {
		s.Fatalf("%s: the step never came: %s", what, p)
	}
	m.strike(s.rig, s.target, p)
	s.resume(s.target)
	<-p.done

	s.eetune(0, "facts", "-i", "hosts", "--become") // login and become still work
	for _, line := range s.files() {
		if !slices.Contains(s.old, line) && !slices.Contains(s.new, line) && !strings.Contains(line, ".eetune-") {
			s.Fatalf("%s: neither old nor new: %s\n%s", what, line, p)
		}
	}
	s.target.MustSh(s.T, "rm -f /run/lab/layers/filler")
	// Another controller shares only the project, as through version control.
	s.must(os.RemoveAll(s.Home + "/.cache/eetune/settled"))
	undo := s.start("eetune", s.undo...)
	if <-undo.done; undo.ProcessState.ExitCode() != 0 || !slices.Equal(s.files(), s.old) {
		s.Fatalf("%s: undo did not restore the host: %v\n%s\n%s", what, slices.DeleteFunc(s.files(), func(l string) bool { return slices.Contains(s.old, l) }), p, undo)
	}
	if _, err := os.Stat(s.project + "/.eetune/settings.json"); err == nil {
		s.Fatalf("%s: a variable is left", what)
	}
}

const afterTheWrite = "[ -e /etc/security/limits.d/zz-eetune-lab.conf ]"

func TestOneControllerAtATimeAndNoneAfterItsDeath(t *testing.T) {
	t.Parallel()
	s := newScene(t, "pam-limits")
	s.eetune(0, s.undo...)
	first, _ := s.stopAt(s.target, afterTheWrite+" && [ $(id -u) != 0 ]", s.apply...)
	if out := s.eetune(2, s.undo...); !strings.Contains(out, "another eetune is changing") {
		t.Errorf("a second controller said:\n%s", out)
	}
	plugins := first.children()
	if len(plugins) == 0 {
		t.Fatal("no plugin process is running")
	}

	s.must(first.Process.Kill())
	s.await("the plugins and the lock to go", 5*time.Second, func() bool {
		_, err := os.Lstat(s.target.Path("/var/lib/eetune/claim.1"))
		return err != nil && !slices.ContainsFunc(plugins, func(pid string) bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err == nil && !strings.Contains(string(stat), ") Z ")
		})
	})
	s.resume(s.target)
	if out := s.eetune(3, "status", "-i", "hosts", "--exit-code"); !strings.Contains(out, "interrupted") {
		t.Errorf("status said:\n%s", out)
	}
	// Running again resumes.
	if out := s.eetune(0, s.apply...); !strings.Contains(out, "1 tuned") || !slices.Equal(s.files(), s.new) {
		t.Errorf("apply said:\n%s", out)
	}
}

func TestCtrlC(t *testing.T) {
	t.Parallel()
	s := newScene(t, "pam-limits")
	s.eetune(0, s.undo...)

	p, _ := s.stopAt(s.target, afterTheWrite, s.apply...)
	s.must(p.Process.Signal(os.Interrupt))
	time.Sleep(500 * time.Millisecond)
	s.resume(s.target)
	if out := s.expect(130, p); !strings.Contains(out, "the run was stopped") || !slices.Equal(s.files(), s.old) {
		t.Errorf("the change in flight was not reverted: %s", p)
	}

	p, _ = s.stopAt(s.target, afterTheWrite, s.apply...)
	s.await("the second Ctrl-C to end it", time.Minute, func() bool {
		_ = p.Process.Signal(os.Interrupt)
		return p.ended()
	})
	if s.expect(130, p); !strings.Contains(p.stderr.String(), "eetune status") {
		t.Errorf("it did not say what to run next: %s", p)
	}
}

func TestTimerReopensAHostWithTheControllerDead(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	spec := r.fixed("web", "nofile=1024")
	spec.Setup += testdata(t, "steps.sh")
	target := r.MustStart(t, spec)
	p, stopped := r.stopAt(target, "[ -e /etc/nologin ]",
		"apply", "-i", "web,", "--yes", "--plugin-dirs", pluginBin, "-o", "test.mode=break-login", "--revert-after", "8s")
	if !stopped {
		t.Fatal(p)
	}
	r.must(p.Process.Kill())
	r.resume(target)
	r.expect(255, r.start("ssh", "web", "true"))
	r.await("the timer", time.Minute, func() bool { _, err := os.Stat(target.Path("/etc/nologin")); return err != nil })
	r.expect(0, r.start("ssh", "web", "true"))
}
