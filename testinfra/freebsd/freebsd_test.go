package freebsd

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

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

func TestStandIn(t *testing.T) {
	h, binary := StandIn(t), buildEetune(t)
	t.Run("system", func(t *testing.T) { systemBehaviour(t, h) })
	runScenarios(t, h, binary)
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
	raiseLimit(t, h, 471_519) // as with 16 GiB
	runScenarios(t, h, binary)
}

// TestRealLargeHost times setup in a jail, at the default cap, on a host that seems to have 128 GiB.
func TestRealLargeHost(t *testing.T) {
	h, binary := Real(t), buildEetune(t)
	raiseLimit(t, h, 3_773_115)
	p := newProject(t, h, binary, jailLine+" ansible_user=root")
	if r := p.tune("login-conf", "apply --yes"); r.Facts.Soft != 65536 {
		t.Errorf("the limit is now %d", r.Facts.Soft)
	}
	p.run(0, "undone", undo)
}
