// Package build compiles this module's programs for tests, the demo and benchmarks.
package build

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

const module = "github.com/eetune/eetune"

// Programs puts the programs of packages, given relative to the module, into dir. They are
// built in the user's cache folder, so that Go links each only once for all the tests.
func Programs(dir string, packages ...string) error {
	root, rootErr := Root()
	cache, cacheErr := os.UserCacheDir()
	if err := cmp.Or(rootErr, cacheErr, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	cache = filepath.Join(cache, "eetune-test-programs", url.PathEscape(root))
	build, install := []string{"build", "-buildvcs=false", "-o", cache + string(filepath.Separator)}, []string{}
	for _, name := range packages {
		build, install = append(build, module+"/"+name), append(install, filepath.Join(cache, path.Base(name)))
	}
	for _, cmd := range []*exec.Cmd{exec.Command("go", build...), exec.Command("cp", append(install, dir)...)} {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", strings.Join(packages, ", "), err, out)
		}
	}
	return nil
}

// Root returns the module's folder.
func Root() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	return strings.TrimSpace(string(out)), err
}
