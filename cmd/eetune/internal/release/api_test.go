package main

import (
	"bytes"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const (
	modulePath = "github.com/eetune/eetune"
	// releasedExports holds one file for each package of the first release. They are in
	// the indexed format of x/tools, which does not depend on the toolchain, and have no positions.
	releasedExports = "testdata/api-v1"
)

var recordFrom = flag.String("record-api", "", "write "+releasedExports+" from this checkout of the release")

func TestReleasedGoAPIKeepsItsSignatures(t *testing.T) {
	if *recordFrom != "" {
		recordAPI(t, *recordFrom)
	}
	for _, change := range breakingChanges(releasedAPI(t), currentAPI(t)) {
		t.Error(change)
	}
}

func TestAPIGuardCanFail(t *testing.T) {
	const released = `type T struct{ F int }; func (T) M(a int) {}; type I interface{ M(int) }; func New() T { return T{} }`
	before := decode(t, "p", encode(t, checkSource(t, released)))
	for _, c := range []struct{ old, new, broken, added string }{
		{old: "a int", new: "renamed int"},
		{old: "F int", new: "F int; G string", added: "go p: T.G string\n"},
		{old: "func New", new: "func Old(n int) {}; func New", added: "go p: Old func(int)\n"},
		{old: "func New()", new: "func New(int)", broken: "New: changed"},
		{old: "F int", new: "F int64", broken: "T.F: changed"},
		{old: "func (T) M", new: "func (*T) M", broken: "T.M: removed"},
		{old: "M(int) }", new: "M(int); N() }", broken: "I.N: added", added: "go p: I.N func()\n"},
	} {
		old, now := []*types.Package{before}, []*types.Package{checkSource(t, strings.Replace(released, c.old, c.new, 1))}
		if got := strings.Join(breakingChanges(old, now), "\n"); !strings.Contains(got, c.broken) || c.broken == "" && got != "" {
			t.Errorf("%s: the breaks are %q, want %q", c.new, got, c.broken)
		}
		if got := strings.Join(addedAPI(old, now), ""); got != c.added {
			t.Errorf("%s: the additions are %q, want %q", c.new, got, c.added)
		}
	}
	if got := breakingChanges(releasedAPI(t), currentAPI(t)[1:]); len(got) == 0 {
		t.Error("a package went away unnoticed")
	}
}

func checkSource(t *testing.T, source string) *types.Package {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "p.go", "package p; "+source, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := new(types.Config).Check(modulePath+"/p", positions, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

func breakingChanges(old, now []*types.Package) (messages []string) {
	report := apidiff.ModuleChanges(&apidiff.Module{Path: modulePath, Packages: old}, &apidiff.Module{Path: modulePath, Packages: now})
	for _, change := range report.Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}
	return messages
}

func shortPath(pkg *types.Package) string { return strings.TrimPrefix(pkg.Path(), modulePath+"/") }

// loadAPI returns the packages of a checkout that other modules can import.
func loadAPI(dir string) (public []*types.Package, err error) {
	found, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName}, modulePath+"/...")
	if err != nil {
		return nil, err
	}
	private := regexp.MustCompile(`/(internal|testinfra)(/|$)`)
	var paths []string
	for _, pkg := range found {
		if pkg.Name != "main" && !private.MatchString(pkg.PkgPath) {
			paths = append(paths, pkg.PkgPath)
		}
	}
	if found, err = packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, paths...); err != nil {
		return nil, err
	}
	for _, pkg := range found {
		if len(pkg.Errors) > 0 {
			return nil, pkg.Errors[0]
		}
		public = append(public, pkg.Types)
	}
	return public, nil
}

var loadCurrentAPI = sync.OnceValues(func() ([]*types.Package, error) { return loadAPI(".") })

func currentAPI(t *testing.T) []*types.Package {
	api, err := loadCurrentAPI()
	if err != nil {
		t.Fatal(err)
	}
	return api
}

func releasedAPI(t *testing.T) (api []*types.Package) {
	files, _ := fs.Glob(os.DirFS(releasedExports), "*.export")
	if len(files) == 0 {
		t.Fatalf("%s is empty", releasedExports)
	}
	for _, name := range files {
		data, err := os.ReadFile(filepath.Join(releasedExports, name))
		if err != nil {
			t.Fatal(err)
		}
		api = append(api, decode(t, strings.ReplaceAll(strings.TrimSuffix(name, ".export"), "-", "/"), data))
	}
	return api
}

func recordAPI(t *testing.T, checkout string) {
	api, err := loadAPI(checkout)
	if err != nil {
		t.Fatal(err)
	}
	for _, pkg := range api {
		name := strings.ReplaceAll(shortPath(pkg), "/", "-") + ".export"
		if err := os.WriteFile(filepath.Join(releasedExports, name), encode(t, pkg), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func encode(t *testing.T, pkg *types.Package) []byte {
	var data bytes.Buffer
	if err := gcexportdata.Write(&data, nil, pkg); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func decode(t *testing.T, path string, data []byte) *types.Package {
	pkg, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), map[string]*types.Package{}, modulePath+"/"+path)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

// addedAPI lists, with its type, each exported name that the release lacks.
func addedAPI(old, now []*types.Package) (lines []string) {
	released, current := exported(old), exported(now)
	for _, name := range slices.Sorted(maps.Keys(current)) {
		if released[name] == nil {
			lines = append(lines, fmt.Sprintf("go %s %s\n", name, describe(current[name])))
		}
	}
	return lines
}

// apiNames lists types, functions and methods as surface-v1.txt spells them.
func apiNames(api []*types.Package) (lines []string) {
	for name, object := range exported(api) {
		pkg, name, _ := strings.Cut(name, " ")
		switch object := object.(type) {
		case *types.TypeName:
			name = "type " + name
		case *types.Func:
			if receiver := object.Signature().Recv(); receiver != nil {
				name = "(" + strings.Replace(name, ".", ") ", 1)
				if _, pointer := receiver.Type().(*types.Pointer); pointer {
					name = "(*" + name[1:]
				}
			}
			name = "func " + name
		}
		lines = append(lines, fmt.Sprintf("go %s %s\n", pkg, name))
	}
	return lines
}

// exported indexes declarations, fields and methods by names such as "remote: Script.Text".
func exported(api []*types.Package) map[string]types.Object {
	all := map[string]types.Object{}
	add := func(prefix string, object types.Object) {
		if object.Exported() {
			all[prefix+object.Name()] = object
		}
	}
	for _, pkg := range api {
		for _, name := range pkg.Scope().Names() {
			object := pkg.Scope().Lookup(name)
			add(shortPath(pkg)+": ", object)
			if _, isType := object.(*types.TypeName); !isType || !object.Exported() {
				continue
			}
			prefix := shortPath(pkg) + ": " + name + "."
			for _, receiver := range []types.Type{object.Type(), types.NewPointer(object.Type())} {
				for method := range types.NewMethodSet(receiver).Methods() {
					add(prefix, method.Obj())
				}
			}
			if structure, ok := object.Type().Underlying().(*types.Struct); ok {
				for field := range structure.Fields() {
					add(prefix, field)
				}
			}
		}
	}
	return all
}

// describe leaves out what may change freely: parameters' names, and members, which have lines of their own.
func describe(object types.Object) string {
	typ := object.Type()
	if _, isType := object.(*types.TypeName); isType {
		switch typ = typ.Underlying(); typ.(type) {
		case *types.Struct:
			return "struct"
		case *types.Interface:
			return "interface"
		}
	}
	if s, ok := typ.(*types.Signature); ok && s.TypeParams() == nil {
		typ = types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
	}
	return types.TypeString(typ, (*types.Package).Name)
}

func unnamed(tuple *types.Tuple) *types.Tuple {
	var variables []*types.Var
	for v := range tuple.Variables() {
		variables = append(variables, types.NewParam(token.NoPos, nil, "", v.Type()))
	}
	return types.NewTuple(variables...)
}
