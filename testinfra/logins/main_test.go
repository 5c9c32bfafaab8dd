package logins

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"github.com/eetune/eetune/testinfra/build"
	"github.com/eetune/eetune/testinfra/lab"
)

type runner func() int

func (r runner) Run() int { return r() }

func TestMain(m *testing.M) {
	os.Exit(lab.Main(runner(func() int {
		if testing.Short() {
			return m.Run() // all the tests skip, so nothing is built
		}
		bin, err := os.MkdirTemp("", "eetune-logins-")
		defer os.RemoveAll(bin)
		if err == nil {
			err = build.Programs(bin, "cmd/eetune")
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		os.Setenv("PATH", bin+":"+os.Getenv("PATH"))
		return m.Run()
	})))
}

// full reports whether every route was asked for, on every server.
func full() bool { return os.Getenv("EETUNE_TEST_FULL") != "" }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd.Args, err, out)
	}
	return string(out)
}

// minorVersion returns 14 for ansible-core 2.14.
func minorVersion(t *testing.T, l *lab.Lab) int {
	version := regexp.MustCompile(`core 2\.(\d+)`).FindStringSubmatch(output(t, l.Command("ansible", "--version")))
	if version == nil {
		t.Fatal("ansible gave no version")
	}
	minor, _ := strconv.Atoi(version[1])
	return minor
}
