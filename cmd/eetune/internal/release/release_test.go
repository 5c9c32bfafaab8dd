package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestReferenceMatchesTheHelp(t *testing.T) {
	written, err := os.ReadFile("../../../../docs/commands.md")
	if diff := udiff.Unified("docs/commands.md", "the help", string(written), reference()); err != nil || diff != "" {
		t.Errorf("run `make docs` (%v):\n%s", err, diff)
	}
}

func TestGalaxyTakesTheTarball(t *testing.T) {
	lab.Need(t, "ansible-galaxy")
	dir := t.TempDir()
	if err := writeCollection(dir, bundle.Version()); err != nil {
		t.Fatal(err)
	}
	tarballs, _ := filepath.Glob(dir + "/*.tar.gz")
	for _, args := range [][]string{{"install", tarballs[0]}, {"verify", "eetune.host"}} {
		cmd := exec.Command("ansible-galaxy", append(append([]string{"collection"}, args...), "--offline", "-p", dir)...)
		cmd.Env = append(os.Environ(), "HOME="+dir, "LC_ALL=C.UTF-8")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", args[0], err, out)
		}
	}
}

func TestShareHasPagesAndCompletions(t *testing.T) {
	dir := t.TempDir()
	if err := writeShare(dir); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"man/man1/eetune-apply.1", "bash-completion/completions/eetune",
		"ansible/collections/ansible_collections/eetune/host/MANIFEST.json"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() == 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
}
