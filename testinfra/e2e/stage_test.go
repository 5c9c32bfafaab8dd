package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/eetune/eetune/testinfra/freebsd"
	"github.com/eetune/eetune/testinfra/lab"
)

// A stagedHost is a target on which one backend has something to change, and on which eetune can be paused.
type stagedHost struct {
	*rig
	target      *lab.Target
	apply, undo []string // eetune's arguments
	loginAsRoot []string // ssh's arguments to log in and become root
	file        string   // the one that the backend edits
	// old and new are what files returns before and after the change.
	old, new []string
}

// stage starts a light target, or for login-conf the FreeBSD stand-in.
func stage(t *testing.T, backend string) *stagedHost { return stageOn(t, backend, "light") }

// stageOn starts a target of the system "systemd", "testing" or any other, which is a light one.
func stageOn(t *testing.T, backend, system string) *stagedHost {
	r := newRig(t)
	spec, steps, user := r.fixed("web", "nofile=8000"), testdata(t, "steps.sh"), "lab"
	login := []string{"web", "sudo -n true"}
	switch backend {
	case "hosts-file":
		spec = r.fixed("web", "nofile=1024")
		spec.Setup += "echo 127.0.0.1 localhost >/etc/hosts\n"
	case "login-conf": // as a user, who needs a class of their own
		standIn := freebsd.Spec(t, r.Lab)
		standIn.Name, standIn.Setup = "web", r.fixed("web").Setup+
			"echo 127.0.1.2 fbsd.lab.test >>/etc/hosts\n"+steps+standIn.Setup
		spec, steps, user = standIn, "", freebsd.User+" ansible_become_method=su"
		login = []string{freebsd.User + "@web", "su root -c true"}
	}
	spec.Setup += steps
	spec.Testing = system == "testing"
	if spec.Systemd = spec.Testing || system == "systemd"; spec.Systemd {
		spec.Setup += "echo KillUserProcesses=yes >>/etc/systemd/logind.conf\n"
	}
	r.write("hosts", "web ansible_user="+user+"\n")
	s := &stagedHost{
		rig: r, target: r.MustStart(t, spec), undo: []string{"undo", "-i", "hosts", "--yes"},
		apply:       []string{"apply", "-i", "hosts", "--yes", "--nofile", "1024", "--backend", backend},
		loginAsRoot: login,
		file: map[string]string{
			"pam-limits": "/etc/security/limits.d/zz-eetune-lab.conf", "wrapper": "/usr/local/bin/eetune-python",
			"hosts-file": "/etc/hosts", "login-conf": "/etc/login.conf",
		}[backend],
	}
	s.old = s.files()
	return s
}

// files has a line for each file's mode and owner, and one for its checksum.
func (s *stagedHost) files() []string { return strings.Split(s.target.MustSh(s.T, filesScript), "\n") }

func (s *stagedHost) filesNotIn(known []string) []string {
	return slices.DeleteFunc(s.files(), func(line string) bool { return slices.Contains(known, line) })
}

// isTemporary picks the lines about files that a change has only until its verdict.
func isTemporary(line string) bool {
	return strings.Contains(line, ".eetune-") || strings.Contains(line, "/eetune-revert-")
}

// skipSleep makes the revert timer run out now; see testdata/steps.sh.
const skipSleep = ": >/run/steps/skip-sleep"
