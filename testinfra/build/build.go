// Package build compiles this module's programs for tests, the demo and benchmarks.
package build

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

const module = "github.com/eetune/eetune"

// Programs builds packages, given relative to the module, into dir.
func Programs(dir string, packages ...string) error {
	args := []string{"build", "-o", dir + string(filepath.Separator)}
	for _, name := range packages {
		args = append(args, module+"/"+name)
	}
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", strings.Join(packages, ", "), err, out)
	}
	return nil
}

// Root returns the module's folder.
func Root() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	return strings.TrimSpace(string(out)), err
}
