package profile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/build"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

// full reports whether the long form of a test was asked for. That compares times, and so needs a quiet machine.
func full() bool { return os.Getenv("EETUNE_TEST_FULL") != "" }

// A project is a folder with an inventory of lab targets.
type project struct {
	testing.TB
	*lab.Lab
	dir     string
	targets []*lab.Target
}

const config = "[defaults]\ninventory = hosts\ninterpreter_python = /usr/bin/python3\n"

// newProject starts a target web1, web2 and so on for each set-up script.
func newProject(tb testing.TB, setups ...string) *project {
	lab.Need(tb, "ansible-playbook")
	p := &project{TB: tb, Lab: lab.ForTest(tb), dir: tb.TempDir()}
	p.must(build.Programs(p.Bin, "cmd/eetune"))
	var names string
	for i, setup := range setups {
		name := fmt.Sprint("web", i+1)
		p.targets, names = append(p.targets, p.MustStart(tb, lab.Spec{Name: name, Setup: setup})), names+name+"\n"
	}
	p.write(txtar.File{Name: "hosts", Data: []byte(names)}, txtar.File{Name: "ansible.cfg", Data: []byte(config + "pipelining = true\n")})
	return p
}

func (p *project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *project) write(files ...txtar.File) {
	for _, f := range files {
		path, mode := filepath.Join(p.dir, f.Name), os.FileMode(0o644)
		if bytes.HasPrefix(f.Data, []byte("#!")) {
			mode = 0o755
		}
		p.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, f.Data, mode)))
	}
}

func (p *project) writeText(archive string) { p.write(txtar.Parse([]byte(archive)).Files...) }

func (p *project) read(name string) string {
	data, err := os.ReadFile(filepath.Join(p.dir, name))
	p.must(err)
	return string(data)
}

func (p *project) command(script string) *exec.Cmd {
	cmd := p.Command("sh", "-ec", script)
	cmd.Dir = p.dir
	return cmd
}

// sh runs a script that must end with the given status, and returns its two streams.
func (p *project) sh(status int, script string) (stdout, stderr string) {
	p.Helper()
	var out, errs strings.Builder
	cmd := p.command(script)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if _ = cmd.Run(); cmd.ProcessState.ExitCode() != status {
		p.Fatalf("%s: %s, want status %d\n%s%s", script, cmd.ProcessState, status, &out, &errs)
	}
	return out.String(), errs.String()
}

// profile records site.yml, and returns the recording and what eetune said.
func (p *project) profile(flags string) (gjson.Result, string) {
	p.Helper()
	_, said := p.sh(0, "eetune profile --out recording.json "+flags+" -- ansible-playbook site.yml")
	recording := gjson.Parse(p.read("recording.json"))
	var sum float64
	for _, part := range recording.Get("playbook.time_ms").Map() {
		sum += part.Float()
	}
	wall := recording.Get("playbook.wall_ms").Float()
	if unexplained := recording.Get("playbook.time_ms.unexplained").Float(); sum < wall-1 || sum > wall+1 || unexplained > wall/10 {
		p.Errorf("of %.0f ms, %s", wall, recording.Get("playbook.time_ms"))
	}
	return recording, said
}
