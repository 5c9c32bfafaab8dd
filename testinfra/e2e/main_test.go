package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/eetune/eetune/testinfra/build"
	"github.com/eetune/eetune/testinfra/lab"
)

// bin holds eetune; pluginBin holds the test plugin, which eetune must not find by itself.
var bin, pluginBin, root, payloads string

type runner func() int

func (r runner) Run() int { return r() }

func TestMain(m *testing.M) {
	os.Exit(lab.Main(runner(func() int {
		if testing.Short() {
			return m.Run() // all the tests skip, so nothing is built
		}
		dir, err := os.MkdirTemp("", "eetune-e2e-")
		defer os.RemoveAll(dir)
		bin, pluginBin = filepath.Join(dir, "bin"), filepath.Join(dir, "plugins")
		if err == nil {
			payloads, err = os.MkdirTemp(dir, "payloads")
		}
		if err == nil {
			root, err = build.Root()
		}
		if err == nil {
			err = build.Programs(bin, "cmd/eetune")
		}
		if err == nil {
			err = build.Programs(pluginBin, "testinfra/e2e/eetune-plugin-test")
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		// Ansible's discovery would pick pyenv's shims for Pythons that are not active.
		path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
			return filepath.Base(dir) == "shims"
		})
		os.Setenv("PATH", bin+":"+strings.Join(path, ":"))
		return m.Run()
	})))
}
