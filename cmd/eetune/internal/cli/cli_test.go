package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/serve"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"eetune":              func() { os.Exit(Main()) },
		"eetune-plugin-files": func() { serve.Main(files{}) },
	})
}

// TestScripts runs the real command and a real plugin process, on subjects that need neither root nor Ansible.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("FILES_DIR", filepath.Join(env.WorkDir, "objects"))
			recordings, err := filepath.Abs("testdata/recordings")
			env.Setenv("RECORDINGS", recordings)
			return err
		},
		Condition: func(name string) (bool, error) { return name == "root" && os.Getuid() == 0, nil },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				got := 0
				if exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
					got = exit.ExitCode()
				}
				if strconv.Itoa(got) != args[0] {
					ts.Fatalf("exit status %d, want %s", got, args[0])
				}
			},
		},
	})
}

// files is a provider whose objects are JSON files. One is slow until its speed is "fast", unless it is called stubborn.
type files struct{}

func (files) Info() plugins.Info {
	return plugins.Info{
		Name: "files", Summary: "a stand-in for a provider", Fixes: []string{"slow"}, Env: []string{"FILES_DIR", "GORACE"},
		Options: []plugins.Option{{Name: "speed", Type: "string", Default: "fast", Help: "what to set"}},
	}
}

func objectPath(name string) string { return filepath.Join(os.Getenv("FILES_DIR"), name) }

func (files) Objects(_ context.Context, q plugins.Query) (objects []plugins.Object, err error) {
	entries, err := os.ReadDir(objectPath(""))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), q.Pattern) {
			objects = append(objects, plugins.Object{Name: entry.Name(), Measure: "restart",
				Facts: map[string]string{"kind": "file"}})
		}
	}
	return objects, err
}

func (files) Load(_ context.Context, s plugins.Subject) (state plugins.State, err error) {
	data, err := os.ReadFile(objectPath(s.Name))
	if err == nil {
		err = json.Unmarshal(data, &state)
	}
	return state, err
}

func (f files) Store(ctx context.Context, s plugins.Subject, next plugins.State) error {
	if now, err := f.Load(ctx, s); err == nil && len(next.Values) == 0 {
		next.Values = now.Values
	}
	data, _ := json.Marshal(next)
	return os.WriteFile(objectPath(s.Name), data, 0o644)
}

func (f files) Measure(ctx context.Context, s plugins.Subject) (setup.Millis, error) {
	state, err := f.Load(ctx, s)
	if state.Values["speed"] == "fast" && s.Name != "stubborn" {
		return 1000, err
	}
	return 4000, err
}

func (f files) Diagnose(ctx context.Context, s plugins.Subject) ([]plugins.Finding, error) {
	if state, err := f.Load(ctx, s); err != nil || state.Values["speed"] == "fast" {
		return nil, err
	}
	return []plugins.Finding{{Cause: "slow", Summary: "it is set to be slow", Cost: 3000}}, nil
}

func (f files) Plan(ctx context.Context, s plugins.Subject, _ plugins.Finding) ([]plugins.Candidate, error) {
	state, err := f.Load(ctx, s)
	setting := plugins.Setting{Name: "speed", Before: state.Values["speed"], After: s.Options["speed"]}
	return []plugins.Candidate{{Change: plugins.Change{Summary: "set its speed", Settings: []plugins.Setting{setting}}}}, err
}

func TestSignals(t *testing.T) {
	for _, c := range []struct {
		changing bool
		gap      time.Duration
		leave    bool
		said     string
	}{
		{false, time.Millisecond, false, "Nothing was changed"}, // as timeout(1) sends them
		{false, time.Second, true, "Nothing was changed"},
		{true, time.Millisecond, false, "unproven changes are reverted"},
		{true, time.Second, true, "eetune undo"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var said strings.Builder
			a, signals, cancelled := &app{progress: report.NewProgress(&said)}, make(chan os.Signal), false
			a.changing.Store(c.changing)
			go func() {
				signals <- syscall.SIGTERM
				time.Sleep(c.gap)
				signals <- syscall.SIGTERM
				close(signals)
			}()
			leave := a.handleSignals(signals, func() { cancelled = true })
			if !cancelled || leave != c.leave || !strings.Contains(said.String(), c.said) || !c.changing &&
				strings.Contains(said.String(), "undo") {
				t.Errorf("%s: leaves: %t, and says %q", fmt.Sprint(c), leave, &said)
			}
		})
	}
}
