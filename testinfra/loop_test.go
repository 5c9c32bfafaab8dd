package testinfra

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/builtin"
)

// backendWords matches what only a backend should know: its name, its causes, and the
// things that a trial can set, in a string or in any part of an identifier.
func backendWords() (names, subjects *regexp.Regexp) {
	known := []string{"slow-login", "bytecode", "fsgroup"}
	for _, backend := range builtin.Backends {
		known = append(append(known, backend.Info().Name), backend.Info().Fixes...)
	}
	// "connection" is also one of the parts that a playbook's time is split into.
	known = slices.DeleteFunc(known, func(name string) bool { return name == "connection" })
	words := []string{"subset", "rlimit", "open-file", "pipelin"}
	for field := range reflect.TypeFor[plugins.Trial]().Fields() {
		words = append(words, field.Name)
	}
	return regexp.MustCompile(`^"(` + strings.Join(known, "|") + `)"$`), regexp.MustCompile("(?i)" + strings.Join(words, "|"))
}

// backendKnowledge lists the places at which a file knows a backend. Without source, it reads the file.
func backendKnowledge(t *testing.T, path string, source any) (places []string) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, 0)
	if err != nil {
		t.Fatal(err)
	}
	names, subjects := backendWords()
	ast.Inspect(file, func(node ast.Node) bool {
		var text string
		switch node := node.(type) {
		case *ast.Ident:
			text = node.Name
		case *ast.BasicLit:
			text = node.Value
		}
		backendImport := strings.HasPrefix(text, `"`+module+"plugins/") && !strings.HasSuffix(text, `/protocol"`)
		if backendImport || names.MatchString(text) || subjects.MatchString(text) {
			places = append(places, fmt.Sprintf("%s: %s", files.Position(node.Pos()), text))
		}
		return true
	})
	return places
}

func TestTheLoopKnowsNoBackend(t *testing.T) {
	for _, pkg := range []string{
		"host/tune", "host/fleet", "host/object", "host/bridge", "base/verdict", "report", "report/result",
		"store/journal", "playbook",
	} {
		files, _ := filepath.Glob("../cmd/eetune/internal/" + pkg + "/*.go")
		if len(files) == 0 {
			t.Fatalf("%s has no files", pkg)
		}
		for _, file := range files {
			if places := backendKnowledge(t, file, nil); len(places) > 0 && !strings.HasSuffix(file, "_test.go") {
				t.Errorf("a backend should state this as data:\n%s", strings.Join(places, "\n"))
			}
		}
	}
}

func TestThatGuardCanFail(t *testing.T) {
	for _, code := range []string{
		`func f() bool { return trial.Nofile > 0 }`,
		`func f() bool { return old.Facts.NofileHard != now.Facts.NofileHard }`,
		`func f() { use(route.GatherSubset) }`,
		`func f() bool { return fix.Backend == "pam-limits" }`,
		`func f() { use(vars["ansible_python_module_rlimit_nofile"]) }`,
		`import "` + module + `plugins/internal/host/hostsfile"`,
	} {
		if len(backendKnowledge(t, "planted.go", "package tune\n"+code)) == 0 {
			t.Errorf("it passes %s", code)
		}
	}
}
