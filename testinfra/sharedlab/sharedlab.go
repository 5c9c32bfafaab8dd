// Package sharedlab gives all tests of a package one lab. The lab sets PATH for
// the whole process, so tests that each had their own could not run in parallel.
package sharedlab

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/eetune/eetune/testinfra/lab"
)

var (
	shared      *lab.Lab
	unavailable error
)

// Main runs a package's tests.
type Main struct {
	M *testing.M
	// Finally, if set, is a check that runs after the last test, while the targets still do.
	Finally func() error
}

// Run returns the exit status.
func (m Main) Run() int {
	// These tests mostly wait, so more can run at once than there are cores. A flag on the command line still wins.
	_ = flag.Set("test.parallel", "8")
	if unavailable = lab.EnterForTests(); unavailable != nil {
		return m.M.Run()
	}
	if err := m.runInLab(); err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

func (m Main) runInLab() error {
	dir, err := os.MkdirTemp("", "lab")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if shared, err = lab.New(dir); err != nil {
		return err
	}
	defer shared.Close()
	for _, entry := range shared.Vars() {
		name, value, _ := strings.Cut(entry, "=")
		os.Setenv(name, value)
	}
	if status := m.M.Run(); status != 0 {
		return fmt.Errorf("the tests ended with status %d", status)
	}
	if m.Finally != nil {
		return m.Finally()
	}
	return nil
}

// Get returns the lab. Where none can run, it calls [lab.Missing].
func Get(tb testing.TB) *lab.Lab {
	tb.Helper()
	if unavailable != nil {
		lab.Missing(tb, unavailable)
	}
	return shared
}
