package testinfra

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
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

// The packages of the command are in layers too. None may import one in a row below its own.
var commandLayers = [][]string{
	{"base"},
	{"ansible"},
	{"store", "backend"},
	{"report"},
	{"host", "fast"},
	{"playbook", "config"},
	{"job"},
	{"cli"},
	{"release"},
}

func TestTheCommandsPackagesAreInLayers(t *testing.T) {
	const internal = "cmd/eetune/internal/"
	layer := func(path string) int {
		name, _, _ := strings.Cut(strings.TrimPrefix(path, internal), "/")
		return slices.IndexFunc(commandLayers, func(row []string) bool { return slices.Contains(row, name) })
	}
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+internal+"...") {
		imports := strings.Fields(line)
		pkg := imports[0]
		if layer(pkg) < 0 {
			t.Errorf("%s has no layer", pkg)
		}
		for _, imported := range imports[1:] {
			if layer(imported) > layer(pkg) {
				t.Errorf("%s imports %s", pkg, imported)
			}
		}
	}
}
