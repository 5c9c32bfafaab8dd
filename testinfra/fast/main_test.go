package fast

import (
	"os"
	"testing"

	"github.com/eetune/eetune/testinfra/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

// long skips a test unless all of them were asked for.
func long(t *testing.T) {
	if os.Getenv("EETUNE_TEST_FULL") == "" {
		t.Skip("see make test-fast")
	}
}
