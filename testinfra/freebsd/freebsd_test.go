package freebsd

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestMain(m *testing.M) {
	if os.Getenv(HostVar) != "" {
		os.Exit(m.Run()) // the lab has no route to a real host
	}
	os.Exit(lab.Main(m))
}

func buildEetune(t *testing.T) string {
	t.Helper()
	lab.Need(t, "ansible")
	binary := filepath.Join(t.TempDir(), "eetune")
	Build(t, binary, "github.com/eetune/eetune/cmd/eetune")
	return binary
}

// full reports whether the long form of a test was asked for.
func full() bool { return os.Getenv("EETUNE_TEST_FULL") != "" }

// TestStandIn's scenarios are about routes and classes, so they run side by side, with a stand-in
// for Python that gives fixed times. The long form, which needs a quiet machine, also times the real Python.
func TestStandIn(t *testing.T) {
	first, binary := StandIn(t), buildEetune(t)
	t.Run("system", func(t *testing.T) { systemBehaviour(t, first) })
	t.Run("the real Python", func(t *testing.T) {
		if !full() {
			t.Skip("part of make test-hosts")
		}
		scenarios[0].run(t, newProject(t, first, binary, Python, scenarios[0].inventory))
	})

	idle := make(chan *Host, 2)
	for _, h := range []*Host{first, StandIn(t)} {
		installFixedPython(t, h)
		idle <- h
	}
	onIdleHost := func(name string, test func(*testing.T, *Host)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := <-idle
			t.Cleanup(func() { idle <- h })
			test(t, h)
		})
	}
	onIdleHost("fast connection", func(t *testing.T, h *Host) { fastConnection(t, h, binary, "/usr/bin/python3", full()) })
	for _, s := range scenarios {
		onIdleHost(s.name, func(t *testing.T, h *Host) { s.run(t, newProject(t, h, binary, fixedPython, s.inventory)) })
	}
}

const fixedPython = "/usr/local/bin/fixed-python"

func installFixedPython(t *testing.T, h *Host) {
	text, err := os.ReadFile("../e2e/testdata/fixed-python.sh")
	if err != nil {
		t.Fatal(err)
	}
	// A plain "-c CODE" is a test's own question.
	program := "#!/bin/sh\n[ $# != 2 ] || exec " + Python + ` "$@"` + "\n" + string(text)
	script := fmt.Sprintf(`printf %%s %s >%s && chmod 755 %[2]s && echo "127.0.1.2 $(uname -n)" >>/etc/hosts`,
		remote.Quote(program), fixedPython)
	h.Sh(t, script+" && "+InJail(script))
}

// raiseLimit gives new logins the limit that a larger machine would.
func raiseLimit(t *testing.T, h *Host, perProcess int) {
	t.Helper()
	h.Sh(t, fmt.Sprintf("sysctl kern.maxfiles=%d kern.maxfilesperproc=%d", perProcess/9*10, perProcess))
	h.hangUp(t)
}

func TestReal(t *testing.T) {
	h, binary := Real(t), buildEetune(t)
	t.Run("system", func(t *testing.T) { systemBehaviour(t, h) })
	t.Run("cap_mkdb", func(t *testing.T) { capMkdbAgrees(t, h) })
	t.Run("refusals", func(t *testing.T) { refusalsHold(t, h) })
	t.Run("fast connection", func(t *testing.T) { fastConnection(t, h, binary, Python, true) })
	t.Run("fast connection with Python 3", func(t *testing.T) { // which hands a task its streams over a socket
		const python3 = "/usr/local/bin/python3"
		if _, err := h.Try("test -x " + python3); err != nil {
			t.Skip("the host has no " + python3)
		}
		fastConnection(t, h, binary, python3, true)
	})
	raiseLimit(t, h, 471_519) // as with 16 GiB
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) { s.run(t, newProject(t, h, binary, Python, s.inventory)) })
	}
}

// TestRealLargeHost times setup in a jail, at the default cap, on a host that seems to have 128 GiB.
func TestRealLargeHost(t *testing.T) {
	h, binary := Real(t), buildEetune(t)
	raiseLimit(t, h, 3_773_115)
	p := newProject(t, h, binary, Python, jailLine+" ansible_user=root")
	if r := p.tune("login-conf", "apply --yes"); r.Facts.Soft != 65536 {
		t.Errorf("the limit is now %d", r.Facts.Soft)
	}
	p.run(0, "undone", undo)
}
