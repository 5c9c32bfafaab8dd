package freebsd

import (
	"path/filepath"
	"testing"

	"github.com/eetune/eetune/testinfra/lab"
)

// Spec returns the lab target that is the stand-in. Its Setup ends among FreeBSD's tools.
func Spec(tb testing.TB, l *lab.Lab) lab.Spec {
	tb.Helper()
	lab.Need(tb, "tcsh")
	shared := filepath.Join(l.Dir, "standin")
	Build(tb, shared+"/standin", "github.com/eetune/eetune/testinfra/freebsd/standin")
	return lab.Spec{Name: "fbsd", SlowClose: true, Share: []string{shared}, Setup: assign(
		"program", shared+"/standin", "login_conf", stockLoginConf, "python", lab.SlowClose,
		"python_prefix", filepath.Dir(filepath.Dir(lab.NeedPython27(tb))), "user", User, "jail", Jail, "hash", Hash,
	) + standInScript}
}
