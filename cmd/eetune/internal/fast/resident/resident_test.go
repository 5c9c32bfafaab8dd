package resident

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/testinfra/lab"
)

// eachPython runs a test with a resident on this machine, under Python 2.7, the system's Python 3, and any of pyenv's.
func eachPython(t *testing.T, test func(t *testing.T, r *Resident, library string)) {
	lab.Need(t, "python3")
	system, _ := exec.LookPath("python3")
	home, _ := os.UserHomeDir()
	others, _ := filepath.Glob(home + "/.pyenv/versions/3.*/bin/python3")
	for _, python := range append(others, system, lab.NeedPython27(t)) {
		t.Run(filepath.Base(filepath.Dir(filepath.Dir(python))), func(t *testing.T) {
			t.Parallel()
			library := t.TempDir()
			shell, err := StartShell(t.Context(), remote.Local())
			if err != nil {
				t.Fatal(err)
			}
			r, err := shell.Start(t.Context(), Python{Command: "PYTHONPATH=" + library + " exec " + python + " -B"}, "nobody", time.Minute)
			if err != nil {
				t.Fatal(err)
			}
			test(t, r, library)
			r.Retire()
			<-r.Exited()
		})
	}
}

func TestModulesRunSideBySideAndOnlyOnAFreshLibrary(t *testing.T) {
	const module = "import sys\nfrom ansible.module_utils import basic\nsys.stdout.write(basic._ANSIBLE_ARGS.decode())\nsys.exit(3)"
	eachPython(t, func(t *testing.T, r *Resident, library string) {
		var payloads Payloads
		run := func(arguments string) error {
			m, err := payloads.Parse(wrap("older", module, arguments))
			if err != nil {
				return err
			}
			var stdout, stderr strings.Builder
			exit, err := r.Run(t.Context(), Task{Module: m, Stdout: &stdout, Stderr: &stderr})
			if err == nil && (exit.Status != 3 || stdout.String() != arguments) {
				t.Errorf("status %d, with %d of %d bytes: %s", exit.Status, stdout.Len(), len(arguments), &stderr)
			}
			return err
		}
		var all sync.WaitGroup
		for _, letter := range strings.Split("abcdefgh", "") {
			all.Go(func() {
				if err := run(strings.Repeat(letter, 300_000)); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		if err := os.WriteFile(library+"/new.py", nil, 0o644); err != nil {
			t.Fatal(err)
		}
		if refusal, _ := errors.AsType[NotStarted](run("late")); !refusal.Stale || !strings.Contains(refusal.Reason, library) {
			t.Errorf("after an installation, it said %+v", refusal)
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
			do(Step{Do: Mkdir, Path: folder}, Step{Do: Create, Path: folder + "/a", Mode: 0o600, Content: bytes.NewReader(content)}, Step{Do: Executable, Path: folder + "/a"}),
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
