package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/fault"
	"github.com/eetune/eetune/testinfra/lab"
)

// TestTimedStories runs the scripts that time a real Python. They come before the other tests, which would slow them.
func TestTimedStories(t *testing.T) { runStories(t, "testdata/timed") }

// TestStories runs the scripts that need no real times. Their Python is the stand-in, unless they name another.
func TestStories(t *testing.T) {
	t.Parallel()
	runStories(t, "testdata", "ANSIBLE_PYTHON_INTERPRETER="+fixedPython)
}

// runStories runs the scripts of a folder. Beside testscript's own commands, they have:
//
//	target NAME [FAULT|slow-close|setup=FILE|sshd=FILE]...   start a lab target
//	on NAME SCRIPT                                           run sh inside it, as root
//	snapshot NAME, unchanged NAME                            compare /etc and /usr/local/bin
//	status N PROGRAM ARG...                                  exec, expecting that exit status
//	json PATH [~|<|>] VALUE                                  check stdout, by a gjson path
//	let VAR PATH                                             keep a value of stdout
func runStories(t *testing.T, dir string, vars ...string) {
	lab.Need(t, "ansible")
	lab.ForTest(t) // skips by name where no lab can run
	testscript.Run(t, testscript.Params{
		Dir: dir, RequireExplicitExec: true, Condition: condition(t),
		Setup: func(env *testscript.Env) error { env.Vars = append(env.Vars, vars...); return setUp(env) },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"target": startTarget, "on": on, "snapshot": snapshot, "unchanged": unchanged, "status": exitStatus,
			"json": checkJSON, "let": let,
		},
	})
}

type story struct {
	lab       *lab.Lab
	targets   map[string]*lab.Target
	snapshots map[string]string
}

func storyOf(ts *testscript.TestScript) *story { return ts.Value("story").(*story) }

var deprecation = regexp.MustCompile(`(?s)DEPRECATION WARNING.{0,600}`)

func setUp(env *testscript.Env) error {
	dir, err := os.MkdirTemp("", "lab")
	if err != nil {
		return err
	}
	l, err := lab.New(dir)
	if err != nil {
		return err
	}
	env.Defer(func() {
		defer os.RemoveAll(dir)
		l.Close()
		// Every Ansible logs there, eetune's own runs included.
		log, _ := os.ReadFile(dir + "/ansible.log")
		if warning := deprecation.Find(log); warning != nil {
			env.T().Fatal(string(warning))
		}
	})
	env.Values["story"] = &story{l, map[string]*lab.Target{}, map[string]string{}}
	env.Vars = append(append(env.Vars, l.Vars()...), "TMPDIR="+dir, "LAB="+dir, "ROOT="+root, "SLOW_PYTHON="+lab.SlowClose,
		"TEST_PLUGIN="+filepath.Join(pluginBin, "eetune-plugin-test"), "ANSIBLE_PIPELINING=1", "ANSIBLE_LOG_PATH="+dir+
			"/ansible.log")
	return sharePayloads(l)
}

var ansibleMinor = sync.OnceValue(func() int {
	out, _ := exec.Command("ansible", "--version").Output()
	var minor int
	_, _ = fmt.Sscanf(string(out), "ansible [core 2.%d", &minor)
	return minor
})

// condition has [python2], which holds where Python 2.7 is at hand and this
// Ansible can use it, and [have:TOOL]. In CI, what is missing is an error.
func condition(t *testing.T) func(string) (bool, error) {
	return func(name string) (bool, error) {
		var err error
		switch tool, isTool := strings.CutPrefix(name, "have:"); {
		case isTool:
			_, err = exec.LookPath(tool)
		case name != "python2":
			return false, fmt.Errorf("unknown condition %q", name)
		case ansibleMinor() > 16:
			return false, nil
		default:
			_, err = lab.Python27()
		}
		if err != nil && os.Getenv("CI") != "true" {
			t.Log(err)
			return false, nil
		}
		return true, err
	}
}

func startTarget(ts *testscript.TestScript, _ bool, args []string) {
	spec, later := lab.Spec{Name: args[0]}, ""
	for _, arg := range args[1:] {
		var err error
		switch key, value, _ := strings.Cut(arg, "="); key {
		case "slow-close":
			spec.SlowClose = true
		case "setup":
			later += ts.ReadFile(value)
		case "sshd":
			spec.SSHDConfig = ts.ReadFile(value)
		default:
			spec, err = fault.Add(spec, arg)
		}
		ts.Check(err)
	}
	spec.Setup += installFixedPython + later
	target, err := storyOf(ts).lab.Start(spec)
	ts.Check(err)
	storyOf(ts).targets[spec.Name] = target
	ts.Setenv("ADDR_"+spec.Name, target.Addr)
}

func on(ts *testscript.TestScript, neg bool, args []string) {
	out, err := storyOf(ts).targets[args[0]].Sh(strings.Join(args[1:], " "))
	fmt.Fprint(ts.Stdout(), out)
	if (err != nil) != neg {
		ts.Fatalf("unexpected outcome: %v", err)
	}
}

// filesScript lists names, modes, owners and checksums.
const filesScript = `find /etc /usr/local/bin -printf '%p %m %u %g %l\n' | sort; find /etc -type f -exec cksum {} + | sort`

func files(ts *testscript.TestScript, name string) string {
	out, err := storyOf(ts).targets[name].Sh(filesScript)
	ts.Check(err)
	return out
}

func snapshot(ts *testscript.TestScript, _ bool, args []string) {
	storyOf(ts).snapshots[args[0]] = files(ts, args[0])
}

func unchanged(ts *testscript.TestScript, _ bool, args []string) {
	if diff := udiff.Unified("before", "now", storyOf(ts).snapshots[args[0]], files(ts, args[0])); diff != "" {
		ts.Fatalf("files of %s differ:\n%s", args[0], diff)
	}
}

func exitStatus(ts *testscript.TestScript, _ bool, args []string) {
	got, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

func checkJSON(ts *testscript.TestScript, neg bool, args []string) {
	out := ts.ReadFile("stdout")
	if !gjson.Valid(out) {
		ts.Fatalf("stdout is not JSON")
	}
	got, want := gjson.Get(out, args[0]), args[len(args)-1]
	limit, _ := strconv.ParseFloat(want, 64)
	var ok bool
	switch {
	case len(args) == 1:
		ok = got.Exists()
	case len(args) == 2:
		ok = got.Exists() && got.String() == want
	case args[1] == "~":
		ok = regexp.MustCompile(want).MatchString(got.String())
	case args[1] == "<":
		ok = got.Exists() && got.Float() < limit
	case args[1] == ">":
		ok = got.Float() > limit
	}
	if ok == neg {
		ts.Fatalf("%s is %q", args[0], got)
	}
}

func let(ts *testscript.TestScript, _ bool, args []string) {
	value := gjson.Get(ts.ReadFile("stdout"), args[1])
	if !value.Exists() {
		ts.Fatalf("stdout has no %s", args[1])
	}
	ts.Setenv(args[0], value.String())
}
