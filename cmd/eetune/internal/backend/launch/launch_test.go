package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/serve"
)

// The test program is its own plugin.
func TestMain(m *testing.M) {
	if strings.HasPrefix(filepath.Base(os.Args[0]), filePrefix) {
		serve.Main(unruly{})
		return
	}
	os.Exit(m.Run())
}

// unruly does what the subject's name says.
type unruly struct{}

func (unruly) Info() plugins.Info {
	return plugins.Info{
		Name: "unruly", Summary: "misbehaves on request", Env: []string{"DECLARED_*"},
		Options: []plugins.Option{{Name: "count", Type: "number", Default: "1"}},
	}
}

func (unruly) Diagnose(_ context.Context, s plugins.Subject) ([]plugins.Finding, error) {
	finding := plugins.Finding{Cause: "slow", Summary: "count " + s.Options["count"], Evidence: os.Environ()}
	switch s.Name {
	case "crash":
		panic("asked to crash")
	case "hang":
		select {}
	case "nonsense":
		finding.Cause = "../\x1b[2J"
	case "decline":
		return nil, plugins.Decline("not here")
	}
	return []plugins.Finding{finding}, nil
}

func (unruly) Plan(_ context.Context, s plugins.Subject, _ plugins.Finding) ([]plugins.Candidate, error) {
	c := plugins.Candidate{Change: plugins.Change{Summary: "set", Vars: map[string]string{"a": "1"}},
		Trial: &plugins.Trial{Nofile: 1024}}
	switch s.Name {
	case "empty":
		c.Change.Vars = nil
	case "template":
		c.Change.Vars["a"] = "{{ evil }}"
	case "vague":
		c.Expect = []plugins.Expectation{{What: "something"}}
	}
	return []plugins.Candidate{c}, nil
}

func find(t *testing.T, f Finder, scripts map[string]string) Set {
	t.Helper()
	dir := t.TempDir()
	self, _ := os.Executable()
	err := os.Symlink(self, filepath.Join(dir, filePrefix+"unruly"))
	for name, text := range scripts {
		_ = os.WriteFile(filepath.Join(dir, filePrefix+name), []byte(text), 0o755)
	}
	f.Dirs = []string{dir}
	set, findErr := f.Find()
	if err != nil || findErr != nil {
		t.Fatal(err, findErr)
	}
	t.Cleanup(set.Close)
	return set
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\x1b") {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestOnlyTheHostAtFaultFails(t *testing.T) {
	t.Parallel()
	p, err := find(t, Finder{Timeout: time.Minute}, nil).Ready("unruly")
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for name, want := range map[string]string{"a": "", "b": "", "crash": "panic: asked to crash", "nonsense": "answered nonsense",
		"decline": "not here"} {
		group.Go(func() {
			if _, err := p.Diagnose(t.Context(), plugins.Subject{Name: name}); want != "" {
				expectError(t, err, want)
			} else if err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
	group.Wait()
	for name, want := range map[string]string{"empty": "changes nothing", "template": "is a template",
		"vague": "either a field or a script"} {
		_, err := p.Plan(t.Context(), plugins.Subject{Name: name}, plugins.Finding{})
		expectError(t, err, want)
	}

	p.timeout = time.Second
	hung := p.process.cmd.Process.Pid
	_, err = p.Diagnose(t.Context(), plugins.Subject{Name: "hang"})
	if expectError(t, err, "did not answer within the plugin timeout"); p.process != nil {
		t.Errorf("process %d is left", hung)
	}
}

func TestACallOnAProcessThatWasEndedForAnotherHostIsMadeAgain(t *testing.T) {
	t.Parallel()
	p, err := find(t, Finder{Timeout: time.Minute}, nil).Ready("unruly")
	if err != nil {
		t.Fatal(err)
	}
	process, err := p.running()
	if err != nil {
		t.Fatal(err)
	}
	process.kill()
	if findings, err := p.Diagnose(t.Context(), plugins.Subject{Name: "a"}); err != nil || len(findings) != 1 {
		t.Errorf("got %v and %v, want one finding", findings, err)
	}

	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := p.Diagnose(stopped, plugins.Subject{Name: "a"}); !errors.Is(err, context.Canceled) {
		t.Errorf("a call of a stopped run ended with %v", err)
	}
}

func TestAPluginGetsItsOptionsAndOnlyItsEnvironment(t *testing.T) {
	t.Setenv("DECLARED_A", "given")
	t.Setenv("SECRET_TOKEN", "hidden")
	p := find(t, Finder{Timeout: time.Minute, Specs: []Spec{{Name: "unruly", Options: map[string]string{"count": "3"}}}},
		nil).Named("unruly")
	found, err := p.Diagnose(t.Context(), plugins.Subject{})
	if got := fmt.Sprint(found); err != nil || !strings.Contains(got, "count 3") || !strings.Contains(got, "DECLARED_A=given") ||
		strings.Contains(got, "SECRET_TOKEN") || strings.Contains(got, "HOME=") {
		t.Errorf("got %s, %v", got, err)
	}
	expectError(t, p.Configure(map[string]string{"count": "many"}), "must be a number")
}

func TestBrokenPluginsAreNamed(t *testing.T) {
	set := find(t, Finder{Specs: []Spec{{Name: "unruly", SHA256: "abc"}}}, map[string]string{
		"other": "#!/bin/sh\necho hello\n", "newer": "#!/bin/sh\necho '1|2|unix|/nowhere|grpc'\nexec sleep 60\n",
		"open": "", "plain": "",
	})
	_ = os.Chmod(set.Named("open").Path, 0o777)
	_ = os.Chmod(set.Named("plain").Path, 0o644)
	for name, want := range map[string]string{
		"other": "it is not an eetune plugin", "newer": "it speaks another protocol version", "open": "others can write to",
		"plain": "chmod +x", "unruly": "not the pinned abc", "missing": "there is no backend",
	} {
		_, err := set.Ready(name)
		expectError(t, err, want)
	}
	if set.Named("other").Description().Diagnoses {
		t.Error("a broken plugin would be asked")
	}
	_, err := Finder{Specs: []Spec{{Name: "missing"}}}.Find()
	expectError(t, err, "install it, or give its path")
}

func TestTheCurrentFolderIsNeverSearched(t *testing.T) {
	self, _ := os.Executable()
	t.Chdir(filepath.Dir(self))
	for _, dir := range Dirs(nil) {
		if dir == filepath.Dir(self) {
			t.Errorf("%s is searched", dir)
		}
	}
}
