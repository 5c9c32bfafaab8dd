// Package site makes Ansible projects whose hosts are lab targets.
package site

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/eetune/eetune/testinfra/build"
	"github.com/eetune/eetune/testinfra/lab"
)

//go:embed playbook role
var examples embed.FS

// Playbook has a site.yml of 41 everyday tasks, with become.
func Playbook() fs.FS { return example("playbook") }

// Role has a site.yml that runs two roles of the collection sensu.sensu_go, which comes with Debian's package ansible.
func Role() fs.FS { return example("role") }

func example(name string) fs.FS {
	files, _ := fs.Sub(examples, name) // it is embedded
	return files
}

// Config is an ansible.cfg that leaves all that matters to speed at Ansible's defaults.
const Config = "[defaults]\ninventory = hosts\ninterpreter_python = /usr/bin/python3\n"

// DebianCollections is a line for that file. An Ansible from conda-forge does not look for Debian's collections by itself.
const DebianCollections = "collections_path = /usr/lib/python3/dist-packages\n"

// A Project is a folder with an inventory of lab targets. eetune is on the path of its commands.
type Project struct {
	testing.TB
	*lab.Lab
	Dir     string
	Targets []*lab.Target
}

// New starts a target web1, web2 and so on for each spec.
func New(tb testing.TB, specs ...lab.Spec) *Project {
	lab.Need(tb, "ansible-playbook")
	p := &Project{TB: tb, Lab: lab.ForTest(tb), Dir: tb.TempDir()}
	p.Must(build.Programs(p.Bin, "cmd/eetune"))
	var names string
	for i, spec := range specs {
		spec.Name = fmt.Sprint("web", i+1)
		p.Targets, names = append(p.Targets, p.MustStart(tb, spec)), names+spec.Name+"\n"
	}
	p.Write(txtar.File{Name: "hosts", Data: []byte(names)}, txtar.File{Name: "ansible.cfg", Data: []byte(Config)})
	return p
}

// Must ends the test on an error.
func (p *Project) Must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// Write adds files. A script is made executable.
func (p *Project) Write(files ...txtar.File) {
	for _, f := range files {
		path, mode := filepath.Join(p.Dir, f.Name), os.FileMode(0o644)
		if bytes.HasPrefix(f.Data, []byte("#!")) {
			mode = 0o755
		}
		p.Must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, f.Data, mode)))
	}
}

// WriteText adds the files of a txtar archive.
func (p *Project) WriteText(archive string) { p.Write(txtar.Parse([]byte(archive)).Files...) }

// Read returns a file of the project.
func (p *Project) Read(name string) string {
	p.Helper()
	data, err := os.ReadFile(filepath.Join(p.Dir, name))
	p.Must(err)
	return string(data)
}

// Script prepares a shell script that runs in the project's folder.
func (p *Project) Script(script string) *exec.Cmd {
	cmd := p.Command("sh", "-ec", script)
	cmd.Dir = p.Dir
	return cmd
}

// Sh runs a script that must end with the given status, and returns its two streams.
func (p *Project) Sh(status int, script string) (stdout, stderr string) {
	p.Helper()
	var out, errs strings.Builder
	cmd := p.Script(script)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if _ = cmd.Run(); cmd.ProcessState.ExitCode() != status {
		p.Fatalf("%s: %s, want status %d\n%s%s", script, cmd.ProcessState, status, &out, &errs)
	}
	return out.String(), errs.String()
}
