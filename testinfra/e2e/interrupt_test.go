package e2e

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const afterTheWrite = "[ -e /etc/security/limits.d/zz-eetune-lab.conf ]"

func TestOneControllerAtATimeAndNoneAfterItsDeath(t *testing.T) {
	t.Parallel()
	s := stage(t, "pam-limits")
	first, _ := s.stopAt(s.target, afterTheWrite+" && [ $(id -u) != 0 ]", s.apply...)
	if out := s.eetune(2, s.undo...); !strings.Contains(out, "another eetune is changing") {
		t.Errorf("a second controller said:\n%s", out)
	}
	plugins := first.children()
	if len(plugins) == 0 {
		t.Fatal("no plugin process is running")
	}

	s.must(first.Process.Kill())
	s.await("the plugins and the lock to go", 20*time.Second, func() bool {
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
	if out := s.eetune(0, s.apply...); !strings.Contains(out, "1 tuned") ||
		!strings.HasSuffix(s.target.MustSh(t, "cat "+s.file), "nofile 1024\n") || slices.ContainsFunc(s.files(), isTemporary) {
		t.Errorf("apply said:\n%s", out)
	}
}

func TestCtrlC(t *testing.T) {
	t.Parallel()
	s := stage(t, "pam-limits")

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
		"apply", "-i", "web,", "--yes", "--plugin-dirs", pluginBin, "-o", "test.mode=break-login")
	if !stopped {
		t.Fatal(p)
	}
	r.must(p.Process.Kill())
	r.resume(target)
	r.expect(255, r.start("ssh", "web", "true"))
	target.MustSh(t, skipSleep)
	r.await("the timer", time.Minute, func() bool { _, err := os.Stat(target.Path("/etc/nologin")); return err != nil })
	r.expect(0, r.start("ssh", "web", "true"))
}

func TestAnOrderlyRebootRevertsBeforeAnyLogin(t *testing.T) {
	t.Parallel()
	s := stageOn(t, "pam-limits", "systemd")
	p, stopped := s.stopAt(s.target, afterTheWrite+" && [ $(id -u) != 0 ]", s.apply...)
	if !stopped {
		t.Fatal(p)
	}
	s.must(errors.Join(p.Process.Kill(), s.target.Shutdown(), s.target.Reboot()))
	if !slices.Equal(s.files(), s.old) {
		t.Errorf("the host has %q", s.filesNotIn(s.old))
	}
	// The order in the log is the order of events.
	log := s.target.MustSh(t, "journalctl --sync; journalctl -q -o cat -t eetune -t systemd")
	if !regexp.MustCompile(`(?s)\nreverted change=.*Starting ssh.service`).MatchString(log) {
		t.Errorf("sshd started before the revert:\n%s", log)
	}
}
