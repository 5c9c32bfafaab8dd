package e2e

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A failure happens while eetune is paused before a step.
type failure struct {
	name   string
	inject func(*stagedHost, *process)
	// unattended says that the host must end the change by itself, as the controller is dead.
	unattended bool
	// edits says that inject appends theirLine to the backend's file.
	edits bool
}

const theirLine = "# someone else's line"

var (
	controllerKilled = failure{name: "controller killed", inject: killController, unattended: true}
	pluginsKilled    = failure{name: "plugins killed", inject: func(_ *stagedHost, p *process) {
		for _, child := range p.children() {
			pid, _ := strconv.Atoi(child)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}}
	// The target has its own processes, so these are only its own sessions.
	connectionCut = failure{name: "connection cut", inject: func(s *stagedHost, _ *process) {
		s.target.MustSh(s.T, `kill -KILL $(pgrep -x sshd | grep -vx "$(cat /run/lab/sshd.pid)")`)
	}}
	diskFull = failure{name: "disk full", inject: func(s *stagedHost, _ *process) {
		s.target.MustSh(s.T, "mount -o remount,size=256m /run/lab/layers && ! cat /dev/zero >/run/lab/layers/filler 2>/dev/null")
	}}
	reboot = failure{name: "reboot", unattended: true, inject: func(s *stagedHost, p *process) {
		killController(s, p)
		s.must(s.target.Reboot())
	}}
	// The paused step is in the session, so logind kills it too.
	logout = failure{name: "logout under KillUserProcesses", unattended: true, inject: func(s *stagedHost, p *process) {
		killController(s, p)
		s.await("logind to end the sessions", time.Minute, func() bool {
			return s.target.MustSh(s.T, "systemctl list-units --no-legend 'session-*.scope'") == ""
		})
	}}
	someoneEdits    = failure{name: "someone edits", edits: true, inject: appendTheirLine}
	killedAndEdited = failure{name: "controller killed, and someone edits", edits: true, unattended: true,
		inject: func(s *stagedHost, p *process) {
			killController(s, p)
			appendTheirLine(s, p)
		}}
)

func killController(_ *stagedHost, p *process) {
	_ = p.Process.Kill() // it is waiting for the step
	<-p.done
}

func appendTheirLine(s *stagedHost, _ *process) {
	s.target.MustSh(s.T, fmt.Sprintf("umask 022; echo %q >>%s", theirLine, s.file))
}

// TestFaultMatrix injects every failure before every step of apply and of undo. A stand-in for Python gives
// fixed times. Unless EETUNE_TEST_FULL is set, it takes a sample that has each failure, each backend and each
// system. The sample is the same each time, unless EETUNE_TEST_SEED or EETUNE_TEST_SAMPLE chooses another.
func TestFaultMatrix(t *testing.T) {
	t.Parallel()
	anywhere := []failure{controllerKilled, pluginsKilled, connectionCut, diskFull}
	underSystemd := []failure{reboot, logout, someoneEdits, killedAndEdited}
	for _, row := range []struct {
		system, backend string
		failures        []failure
		sample          int
	}{
		{"light", "pam-limits", anywhere, 0},
		{"light", "wrapper", anywhere, len(anywhere)},
		{"light", "hosts-file", anywhere, 1},
		{"systemd", "pam-limits", underSystemd, len(underSystemd)},
		{"systemd", "wrapper", underSystemd, 0},
		{"systemd", "hosts-file", underSystemd, 0},
		{"testing", "pam-limits", []failure{controllerKilled, killedAndEdited}, 0},
		{"testing", "hosts-file", []failure{reboot, someoneEdits}, 0},
		{"freebsd", "login-conf", append(slices.Clone(anywhere), someoneEdits, killedAndEdited), 2},
	} {
		t.Run(row.system+"/"+row.backend, func(t *testing.T) {
			size, err := strconv.Atoi(cmp.Or(os.Getenv("EETUNE_TEST_SAMPLE"), strconv.Itoa(row.sample)))
			if err != nil {
				t.Fatal("EETUNE_TEST_SAMPLE: ", err)
			} else if size == 0 && !full() {
				t.Skip("part of make test-faults")
			}
			t.Parallel()
			s := stageOn(t, row.backend, row.system)
			cases := s.faultCases(row.failures)
			all := len(cases)
			if !full() {
				cases = sample(cases, size, os.Getenv("EETUNE_TEST_SEED")+t.Name())
			}
			for _, c := range cases {
				s.survive(c)
			}
			t.Logf("%d of %d cases passed", len(cases), all)
		})
	}
}

type faultCase struct {
	failure
	step    int
	undoing bool
}

func (c faultCase) String() string {
	return fmt.Sprintf("%s at step %d of %s", c.name, c.step, map[bool]string{false: "apply", true: "undo"}[c.undoing])
}

// faultCases runs apply and undo undisturbed, to count their steps.
func (s *stagedHost) faultCases(failures []failure) (cases []faultCase) {
	// The first edit of a file that came with the target takes a step more than all later ones.
	s.eetune(0, s.apply...)
	s.eetune(0, s.undo...)
	s.forget()
	for _, undoing := range []bool{false, true} {
		p, _ := s.stopAt(s.target, "false", s.command(undoing)...)
		s.expect(0, p)
		count, err := os.ReadFile(s.target.Path("/run/steps/count"))
		s.must(err)
		if !undoing {
			s.new = s.files()
		}
		for _, f := range failures {
			for step := range len(count) {
				cases = append(cases, faultCase{f, step + 1, undoing})
			}
		}
	}
	if slices.Equal(s.old, s.new) || !slices.Equal(s.files(), s.old) {
		s.Fatalf("apply changed nothing, or undo left %q", s.filesNotIn(s.old))
	}
	s.forget()
	return cases
}

func (s *stagedHost) command(undoing bool) []string {
	if undoing {
		return s.undo
	}
	return s.apply
}

// forget removes the journal, so that no case depends on those before it.
func (s *stagedHost) forget() {
	s.target.MustSh(s.T, "rm -rf /var/lib/eetune /var/db/eetune")
}

// sample picks cases at random, and no failure twice before it has picked them all.
func sample(cases []faultCase, size int, seed string) (picked []faultCase) {
	random := rand.New(rand.NewChaCha8(sha256.Sum256([]byte(seed))))
	random.Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
	for len(picked) < size && len(cases) > 0 {
		seen := map[string]bool{}
		cases = slices.DeleteFunc(cases, func(c faultCase) bool {
			if seen[c.name] || len(picked) == size {
				return false
			}
			seen[c.name], picked = true, append(picked, c)
			return true
		})
	}
	return picked
}

func (s *stagedHost) survive(c faultCase) {
	s.Log(c)
	if c.undoing {
		s.eetune(0, s.apply...)
	}
	p, stopped := s.stopAt(s.target, fmt.Sprintf("[ $step = %d ]", c.step), s.command(c.undoing)...)
	if !stopped {
		s.Fatalf("the step never came: %s", p)
	}
	c.inject(s, p)
	s.resume(s.target)
	<-p.done
	if c.unattended {
		s.awaitScripts()
	}
	if c.unattended && !c.undoing {
		s.awaitVerdict(c, p)
	}

	s.expect(0, s.start("ssh", s.loginAsRoot...))
	for _, line := range s.filesBeforeTheEdit(c) {
		if c.edits && !c.unattended && strings.HasSuffix(line, " "+s.file) {
			continue // apply may have planned again for the edited file; what undo leaves of it is checked below
		}
		if !slices.Contains(s.old, line) && !slices.Contains(s.new, line) && !isTemporary(line) {
			s.Fatalf("neither old nor new: %s\n%s", line, p)
		}
	}

	s.target.MustSh(s.T, "rm -f /run/lab/layers/filler")
	// Another controller shares only the project, as through version control.
	s.must(os.RemoveAll(s.Home + "/.cache/eetune/settled"))
	undo := s.start("eetune", s.undo...)
	if <-undo.done; undo.ProcessState.ExitCode() != 0 {
		s.Fatalf("undo failed:\n%s\n%s", p, undo)
	}
	if c.edits {
		s.removeTheirLine(p)
	}
	if !slices.Equal(s.files(), s.old) {
		s.Fatalf("undo did not restore the host: %q\n%s\n%s", s.filesNotIn(s.old), p, undo)
	}
	if _, err := os.Stat(s.project + "/.eetune/settings.json"); err == nil {
		s.Fatal("a variable is left")
	}
	s.forget()
}

// awaitScripts waits until the only shell left on the target is the revert timer, if any.
func (s *stagedHost) awaitScripts() {
	s.await("the dead controller's scripts to end", 2*time.Minute, func() bool {
		files, _ := filepath.Glob(s.target.Path("/proc/[1-9]*/cmdline"))
		return !slices.ContainsFunc(files, func(file string) bool {
			text, _ := os.ReadFile(file)
			args := strings.Split(string(text), "\x00")
			return filepath.Base(args[0]) == "sh" && !slices.Contains(args, "timer") && !slices.Contains(args, "init")
		})
	})
}

// awaitVerdict lets the timer run out. With no controller, the change must then be kept or gone, with nothing left beside it.
func (s *stagedHost) awaitVerdict(c faultCase, p *process) {
	s.target.MustSh(s.T, skipSleep)
	defer s.target.MustSh(s.T, "rm /run/steps/skip-sleep")
	want := s.old
	if kept, _ := filepath.Glob(s.target.Path("/var/*/eetune/changes/*/is-kept")); kept != nil {
		want = s.new
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
		timers, _ := s.target.Sh("pgrep -f 'undo.sh [t]imer'") // it fails if there is none
		if timers == "" {
			break
		} else if time.Now().After(deadline) {
			s.Fatalf("the timer is still running: %s", p)
		}
	}
	if got := s.filesBeforeTheEdit(c); !slices.Equal(got, want) {
		s.Fatalf("the host did not end the change by itself: %q\n%s",
			slices.DeleteFunc(got, func(line string) bool { return slices.Contains(want, line) }), p)
	}
}

// filesBeforeTheEdit is files, as it would be without theirLine.
func (s *stagedHost) filesBeforeTheEdit(c faultCase) []string {
	if !c.edits {
		return s.files()
	}
	path := s.target.Path(s.file)
	text, readErr := os.ReadFile(path)
	info, statErr := os.Stat(path)
	s.must(errors.Join(readErr, statErr))
	s.removeTheirLine(nil)
	files := s.files()
	s.must(os.WriteFile(path, text, info.Mode()))
	return files
}

// removeTheirLine fails unless the line is there once. It removes a file that has nothing else.
func (s *stagedHost) removeTheirLine(p *process) {
	path := s.target.Path(s.file)
	text, _ := os.ReadFile(path)
	if strings.Count(string(text), theirLine+"\n") != 1 {
		s.Fatalf("someone's edit was lost or doubled: %s has\n%s\n%v", s.file, text, p)
	}
	if rest := strings.Replace(string(text), theirLine+"\n", "", 1); rest != "" {
		s.must(os.WriteFile(path, []byte(rest), 0))
	} else {
		s.must(os.Remove(path))
	}
}
