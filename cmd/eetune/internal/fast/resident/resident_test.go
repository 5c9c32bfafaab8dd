package resident

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident/standin"
	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/testinfra/lab"
)

// eachPython runs a test with a resident on this machine, under the system's Python 3,
// and in a full run under 2.7 and any of pyenv's.
func eachPython(t *testing.T, test func(t *testing.T, r *Resident, library string)) {
	lab.Need(t, "python3")
	pythons := []string{"python3"}
	if !testing.Short() {
		home, _ := os.UserHomeDir()
		others, _ := filepath.Glob(home + "/.pyenv/versions/3.*/bin/python3")
		pythons = append(append(pythons, others...), lab.NeedPython27(t))
	}
	for _, python := range pythons {
		t.Run(filepath.Base(filepath.Dir(filepath.Dir(python))), func(t *testing.T) {
			t.Parallel()
			library := t.TempDir()
			r, err := start(t, "PYTHONPATH="+library+" exec "+python+" -B").Keep(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			test(t, r, library)
			r.Retire()
			<-r.Exited()
		})
	}
}

func start(t *testing.T, python string) *Candidate {
	c, err := Start(t.Context(), remote.Local(), Launch{Python: python, NeverPrompts: true})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// run returns what a module of a stand-in prints.
func run(t *testing.T, r *Resident, files map[string]string, task Task) (string, error) {
	var output strings.Builder
	m, err := new(Payloads).Split(standin.Wrapper(files, task.Command))
	if err == nil {
		task.Module, task.Command, task.Stdout, task.Stderr = m, "", &output, &output
		_, err = r.Run(t.Context(), task)
	}
	return output.String(), err
}

const module = "ansible/modules/m.py"

func TestAReportDiffersIfTheStartDoes(t *testing.T) {
	lab.Need(t, "python3")
	report := func(before string) string {
		c := start(t, before+"; exec python3")
		<-c.Dismiss()
		return c.Report
	}
	usual := report("true")
	if again := report("export SSH_TTY=/dev/pts/9"); again != usual {
		t.Errorf("two starts that are alike report %s and %s", usual, again)
	}
	for _, change := range []string{"export NEW=1", "umask 071", "ulimit -Sn 99", "cd /"} {
		if report(change) == usual {
			t.Errorf("%s is not seen", change)
		}
	}
}

func TestModulesRunSideBySideAndOnlyOnAFreshLibrary(t *testing.T) {
	files := map[string]string{module: "import sys\nfrom ansible.module_utils import basic\nsys.stdout.write(basic.ARGUMENTS)"}
	eachPython(t, func(t *testing.T, r *Resident, library string) {
		var all sync.WaitGroup
		for i, letter := range strings.Split("abcdefgh", "") {
			all.Go(func() {
				arguments := strings.Repeat(letter, 300_000)
				if got, err := run(t, r, files, Task{Command: arguments, Terminal: i%2 == 0}); err != nil || got != arguments {
					t.Errorf("%d bytes came back: %.200s: %v", len(got), got, err)
				}
			})
		}
		all.Wait()
		if err := os.WriteFile(library+"/new.py", nil, 0o644); err != nil {
			t.Fatal(err)
		}
		_, err := run(t, r, files, Task{})
		if refusal, _ := errors.AsType[NotStarted](err); !refusal.Stale || !strings.Contains(refusal.Reason, library) {
			t.Errorf("after an installation, it said %+v", refusal)
		}
	})
}

func TestOnlyWhatReadsNothingOfTheHostIsImportedAhead(t *testing.T) {
	// Each file notes the process that has imported it, in a way that reads nothing through os.
	const note, utils = "\nimport sys\nPID = sys.modules['posix'].getpid()", "ansible/module_utils/"
	files := map[string]string{
		utils + "pure.py":      "import re" + note,
		utils + "uses_pure.py": "from . import pure" + note,
		utils + "name.py":      "import platform\nplatform.uname()" + note,
		utils + "uses_name.py": "from ansible.module_utils import name" + note,
		utils + "file.py":      "open('/dev/null').close()" + note,
		utils + "variable.py":  "import os\nos.environ.get('A')" + note,
		utils + "openssl.py":   "import hashlib" + note,
		utils + "place.py":     "PLACE = [__file__]" + note,
		utils + "moved.py":     "PLACE = __file__" + note,
		utils + "basic.py":     "from . import name, uses_name, pure, uses_pure, file, variable, openssl, place, moved",
		module: `import os, sys
from ansible.module_utils import basic
own = [os.getpid(), os.getppid()] if sys.version_info[0] > 2 else [os.getpid()]
print(" ".join(sorted(name for name, each in vars(basic).items() if getattr(each, "PID", own[0]) not in own)))
paths = basic.pure.__file__, basic.name.__file__, basic.place.PLACE[0], basic.moved.PLACE
print(all(path.startswith(sys.path[0] + "/") for path in paths))
print(basic.name.PID)`,
	}
	eachPython(t, func(t *testing.T, r *Resident, _ string) {
		// lines returns what the resident has imported, whether the paths are the task's own, and who has read the host's name.
		lines := func(files map[string]string, checked int64) []string {
			got, err := run(t, r, files, Task{Checked: time.Unix(checked, 0)})
			if lines := strings.Split(got, "\n"); err == nil && len(lines) == 4 {
				return lines
			}
			t.Fatalf("got %q, %v", got, err)
			return nil
		}
		first, again, later := lines(files, 1), lines(files, 1), lines(files, 2)
		if first[0] != "pure uses_pure" || first[1] != "True" || again[1] != "True" || later[2] == again[2] {
			t.Errorf("got %q, %q, and after a change %q", first, again, later)
		}
		other := maps.Clone(files)
		other[utils+"pure.py"] += "\n# another version"
		if got := lines(other, 2); got[0] != "" || got[1] != "True" {
			t.Errorf("with another version of a file, got %q", got)
		}
	})
}

func TestFilesGoThereAndBack(t *testing.T) {
	content, _ := io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{}), 5*chunk+1))
	eachPython(t, func(t *testing.T, r *Resident, _ string) {
		do := func(steps ...Step) error {
			wait, err := r.Do(steps...)
			if err != nil {
				return err
			}
			return wait(t.Context())
		}
		folder := t.TempDir() + "/ü"
		var back bytes.Buffer
		var mode fs.FileMode
		err := errors.Join(
			do(Step{Do: Mkdir, Path: folder},
				Step{Do: Create, Path: folder + "/a", Mode: 0o600, Content: bytes.NewReader(content)},
				Step{Do: Chmod, Path: folder + "/a", Mode: 0o100}),
			r.Fetch(t.Context(), folder+"/a", func(m fs.FileMode) (io.Writer, error) { mode = m; return &back, nil }))
		if err != nil || mode != 0o700 || !bytes.Equal(back.Bytes(), content) {
			t.Errorf("%d bytes of mode %v came back: %v", back.Len(), mode, err)
		}
		failure, _ := errors.AsType[StepError](do(Step{Do: Mkdir, Path: folder + "/a/b"}, Step{Do: Remove, Path: folder}))
		if _, err := os.Stat(folder); failure.Do != Mkdir || err != nil {
			t.Errorf("a step that fails should stop the next: %+v, %v", failure, err)
		}
	})
}

func keep(t *testing.T) *Resident {
	lab.Need(t, "python3")
	r, err := start(t, "exec python3").Keep(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.end(errors.New("the test is over")) })
	return r
}

func TestATaskThatWasCancelledIsNotSent(t *testing.T) {
	r, file := keep(t), t.TempDir()+"/ran"
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.Run(ctx, Task{Command: "touch " + file})
	_, later := r.Run(t.Context(), Task{Command: "sleep 0.2"})
	if _, missing := os.Stat(file); !errors.Is(err, context.Canceled) || later != nil || missing == nil {
		t.Errorf("the task gave %v, the next one %v, and its file %v", err, later, missing)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// The resident reads nothing while its output is not read, so the file's sender waits, and holds the way in.
func TestDetachingFromATaskThatPrintsDoesNotBlockAFile(t *testing.T) {
	r, sent := keep(t), make(chan error, 1)
	stalls := writerFunc(func([]byte) (int, error) {
		time.Sleep(200 * time.Millisecond)
		go func() {
			wait, err := r.Do(Step{Do: Create, Path: os.DevNull, Content: bytes.NewReader(make([]byte, 8*chunk))})
			if err == nil {
				err = wait(t.Context())
			}
			sent <- err
		}()
		time.Sleep(200 * time.Millisecond)
		return 0, ErrDetached
	})
	go r.Run(t.Context(), Task{Command: "head -c 5000000 /dev/zero", Stdout: stalls}) //nolint:errcheck // it is detached
	select {
	case err := <-sent:
		if err != nil {
			t.Error(err)
		}
	case <-time.After(10 * time.Second):
		t.Error("the file and the task wait for each other")
	}
}
