package fast

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"github.com/eetune/eetune/testinfra/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

// coreMinor returns the 14 of ansible-core 2.14.
func coreMinor(t *testing.T) int {
	lab.Need(t, "ansible")
	version := exec.Command("ansible", "--version")
	version.Env = append(os.Environ(), "LC_ALL=C.UTF-8")
	out, err := version.Output()
	found := regexp.MustCompile(`core 2\.(\d+)`).FindSubmatch(out)
	if found == nil {
		t.Fatalf("%v: %s", err, out)
	}
	minor, _ := strconv.Atoi(string(found[1]))
	return minor
}

// long skips a test unless all of them were asked for.
func long(t *testing.T) {
	if os.Getenv("EETUNE_TEST_FULL") == "" {
		t.Skip("see make test-fast")
	}
}
