package resident

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Each module leaves its write to Python's exit.
func TestWhatAModuleLeavesToItsExitIsDone(t *testing.T) {
	const write = "def write(path=path, open=open):\n    with open(path, 'w') as f: f.write('done')\n"
	endings := map[string]string{
		"an open file": "sys.left = open(path, 'w'); sys.left.write('done')",
		"a cycle":      write + "class A(object):\n    def __del__(self, write=write): write()\na = [A()]; a.append(a)",
		"atexit":       write + "import atexit; atexit.register(write)",
		"a thread":     write + "import threading; threading.Timer(0.1, write).start()",
		"a file of C's": "import ctypes; c = ctypes.CDLL(None); c.fopen.restype = ctypes.c_void_p\n" +
			"c.fputs(b'done', ctypes.c_void_p(c.fopen(path.encode(), b'w')))",
	}
	eachPython(t, func(t *testing.T, r *Resident, _ string) {
		for name, ending := range endings {
			path := filepath.Join(t.TempDir(), "file")
			files := map[string]string{
				"ansible/module_utils/basic.py": "import ctypes",
				module: "import sys\nfrom ansible.module_utils import basic\npath = basic.ARGUMENTS\n" +
					ending,
			}
			if name == "a cycle" { // Python 2 never frees one
				files[module] += "\nif sys.version_info[0] == 2: a.pop()"
			}
			said, err := run(t, r, files, Task{Command: path})
			if got, _ := os.ReadFile(path); err != nil || string(got) != "done" {
				t.Errorf("%s: the file holds %q: %v\n%s", name, got, err, said)
			}
		}
	})
}

func TestANewModuleOrAnExpectedOneNeedsNoNewImport(t *testing.T) {
	files := func(text string) map[string]string {
		return map[string]string{
			"ansible/module_utils/basic.py": "import os\nPID = os.getpid()",
			module:                          "import sys\nfrom ansible.module_utils import basic\n" + text,
		}
	}
	const show = "print(basic.PID if sys.version_info[0] > 2 else 'there is no forker')"
	eachPython(t, func(t *testing.T, r *Resident, _ string) {
		importer := func(text string, checked int64) string {
			said, err := run(t, r, files(text), Task{Checked: time.Unix(checked, 0)})
			if err != nil {
				t.Fatal(err)
			}
			return said
		}
		first := importer(show, 1)
		if other := importer(show+" # another module", 1); other != first {
			t.Errorf("basic was imported by %s, and then by %s", first, other)
		}
		r.Expect(time.Unix(2, 0))
		if later := importer(show, 2); later == first && first != "there is no forker\n" {
			t.Errorf("after a change, basic is still that of %s", first)
		}
	})
}
