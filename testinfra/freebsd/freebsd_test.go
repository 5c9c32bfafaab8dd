package freebsd

import (
	"os"
	"testing"

	"github.com/eetune/eetune/testinfra/lab"
)

func TestMain(m *testing.M) {
	if os.Getenv(HostVar) != "" {
		os.Exit(m.Run()) // the lab has no route to a real host
	}
	os.Exit(lab.Main(m))
}

func TestStandIn(t *testing.T) {
	h := StandIn(t)
	t.Run("system", func(t *testing.T) { systemBehaviour(t, h) })
}

func TestReal(t *testing.T) {
	h := Real(t)
	t.Run("system", func(t *testing.T) { systemBehaviour(t, h) })
	t.Run("cap_mkdb", func(t *testing.T) { capMkdbAgrees(t, h) })
}
