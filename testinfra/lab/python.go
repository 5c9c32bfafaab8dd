package lab

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
)

// SlowClose is the path of a Python 2.7, in a target that asks for it, whose
// failing close() calls are each made 40 more times. It is a stand-in for an
// open-file limit 40 times as high, and no source of published figures.
const SlowClose = "/usr/local/bin/python2.7-slow-close"

//go:embed assets/slow-close.c
var slowCloseSource string

// Python27 returns the path of a Python 2.7, from PATH, pyenv or
// $EETUNE_TOOLS/python2. Every user of every target can run it at that path.
func Python27() (string, error) {
	python, err := findPython27()
	return python.path, err
}

type interpreter struct{ path, prefix string }

var findPython27 = sync.OnceValues(func() (interpreter, error) {
	roots := []string{os.Getenv("PYENV_ROOT"), os.Getenv("HOME") + "/.pyenv"}
	if u, err := user.Current(); err == nil {
		roots = append(roots, u.HomeDir+"/.pyenv")
	}
	var candidates []string
	// A pyenv shim is slow to say that its version is not selected; the versions are searched below.
	if path, err := exec.LookPath("python2.7"); err == nil && filepath.Base(filepath.Dir(path)) != "shims" {
		candidates = append(candidates, path)
	}
	for _, root := range roots {
		found, _ := filepath.Glob(root + "/versions/2.7*/bin/python2.7")
		candidates = append(candidates, found...)
	}
	if tools := os.Getenv("EETUNE_TOOLS"); tools != "" {
		candidates = append(candidates, tools+"/python2/bin/python2.7")
	}
	for _, candidate := range append(candidates, "python2.7") {
		out, err := exec.Command(candidate, "-c", "import os, sys, zlib; print os.path.realpath(sys.executable); "+
			"print os.path.realpath(sys.prefix)").Output()
		if path, prefix, ok := strings.Cut(strings.TrimSpace(string(out)), "\n"); err == nil && ok {
			return interpreter{path, prefix}, nil
		}
	}
	return interpreter{}, errors.New("no Python 2.7 in PATH, pyenv or $EETUNE_TOOLS/python2")
})

func (l *Lab) buildSlowClose(n int) (string, error) {
	library := fmt.Sprintf("%s/slow-close-%d.so", l.Dir, n)
	cmd := exec.Command("cc", "-shared", "-fPIC", "-O", "-o", library, "-x", "c", "-")
	cmd.Stdin = strings.NewReader(slowCloseSource)
	if _, err := output(cmd); err != nil {
		return "", fmt.Errorf("the slow-close stand-in needs a C compiler: %w", err)
	}
	return library, nil
}
