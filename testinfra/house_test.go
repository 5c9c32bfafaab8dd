package testinfra

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/eetune/eetune/plugins/builtin"
)

const module = "github.com/eetune/eetune/"

func goList(t *testing.T, args ...string) []string {
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(out), module, "")), "\n")
}

func TestImportsPointOneWay(t *testing.T) {
	layers := []string{"remote", "facts", "plugins", "cmd", "testinfra"}
	layer := func(path string) int { top, _, _ := strings.Cut(path, "/"); return slices.Index(layers, top) }
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...") {
		imports := strings.Fields(line)
		pkg := imports[0]
		if layer(pkg) < 0 {
			t.Errorf("%s is outside the top-level folders", pkg)
		}
		for _, imported := range imports[1:] {
			if layer(imported) > layer(pkg) || imported == "github.com/spf13/viper" && pkg != "cmd/eetune/internal/config" {
				t.Errorf("%s imports %s", pkg, imported)
			}
		}
	}
}

func TestCoreLinksNoKubernetes(t *testing.T) {
	for _, pkg := range goList(t, "-deps", module+"cmd/eetune") {
		if strings.Contains(pkg, "k8s.io") {
			t.Errorf("eetune links %s", pkg)
		}
	}
}

func TestEveryPackageSaysItsJob(t *testing.T) {
	for _, line := range goList(t, "-f", "{{.ImportPath}}|{{.Doc}}", module+"...") {
		if strings.HasSuffix(line, "|") && !strings.HasSuffix(line, "/pb|") {
			t.Errorf("%s has no comment", line)
		}
	}
}

func TestLoopNamesNoBackendOrCause(t *testing.T) {
	names := []string{"slow-login", "bytecode", "fsgroup"}
	for _, backend := range builtin.Backends {
		names = append(append(names, backend.Info().Name), backend.Info().Fixes...)
	}
	literal := regexp.MustCompile(`"(` + strings.Join(names, "|") + `)"`)
	for _, pkg := range []string{"tune", "fleet", "report"} {
		files, _ := filepath.Glob("../cmd/eetune/internal/" + pkg + "/*.go")
		if len(files) == 0 {
			t.Fatalf("%s has no files", pkg)
		}
		for _, file := range files {
			if text, _ := os.ReadFile(file); literal.Match(text) && !strings.HasSuffix(file, "_test.go") {
				t.Errorf("%s names %s", file, literal.Find(text))
			}
		}
	}
}
