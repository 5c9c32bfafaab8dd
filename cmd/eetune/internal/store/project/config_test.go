package project

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/store/cfgfile"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/plugins"
)

func setting(key string) ConfigPlan {
	return ConfigPlan{
		Record:   journal.Record{ID: key, Backend: key},
		Settings: []cfgfile.Setting{{Section: "defaults", Key: key, Value: "1"}},
		Files:    map[string][]byte{".plugins/shared.py": nil},
	}
}

func TestChangesToAnsibleCfgComeOutInAnyOrder(t *testing.T) {
	for _, order := range [][]string{{"a", "b"}, {"b", "a"}} {
		root := t.TempDir()
		p := In(root)
		if err := p.EditConfig(filepath.Join(root, "ansible.cfg"), "", []ConfigPlan{setting("a"), setting("b")}); err != nil {
			t.Fatal(err)
		}
		for i, id := range order {
			if _, err := os.Stat(filepath.Join(p.Dir, ".plugins/shared.py")); err != nil {
				t.Errorf("after %d of %v: %v", i, order, err)
			}
			if err := p.UndoConfig(id); err != nil {
				t.Fatal(err)
			}
		}
		if left, _ := os.ReadDir(root); len(left) > 0 {
			t.Errorf("undoing %v left %v", order, left)
		}
	}
}

func TestTheFolderMayBeOnAnotherFileSystem(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux is known to have a second file system, at /dev/shm")
	}
	elsewhere, err := os.MkdirTemp("/dev/shm", "eetune")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(elsewhere)
	root := t.TempDir()
	p := In(root)
	err = errors.Join(os.Symlink(elsewhere, p.Dir),
		p.EditConfig(filepath.Join(root, "ansible.cfg"), "", []ConfigPlan{setting("a")}))
	if err != nil {
		t.Fatal(err)
	}
	if changes, err := p.ConfigChanges(); err != nil || len(changes) != 1 || len(p.Drift(changes[0])) > 0 {
		t.Errorf("%+v, %v", changes, err)
	}
}

// Set is how the first release rewrites the folder.
func TestHostVariablesComeAndGoBesideChangesToAnsibleCfg(t *testing.T) {
	root := t.TempDir()
	p := In(root)
	err := p.EditConfig(filepath.Join(root, "ansible.cfg"), "", []ConfigPlan{setting("a")})
	for _, state := range []journal.State{journal.Kept, journal.Undone} {
		if err == nil {
			err = p.Set([]HostKey{{Host: "web"}},
				journal.Record{Backend: "b", Change: plugins.Change{Vars: map[string]string{"a": "b"}}}, state)
		}
	}
	if changes, _ := p.ConfigChanges(); err != nil || len(changes) != 1 || len(p.Drift(changes[0])) > 0 {
		t.Errorf("%+v, %v", changes, err)
	}
}

func TestAnAnsibleCfgThatIsNotOursToEditIsLeftAlone(t *testing.T) {
	root, outside := t.TempDir(), filepath.Join(t.TempDir(), "ansible.cfg")
	for _, err := range []error{os.WriteFile(outside, nil, 0o644), os.Symlink(outside, root+"/link.cfg"),
		os.WriteFile(root+"/edited.cfg", []byte("[x]\n"), 0o644)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, why := range map[string]string{"link.cfg": "outside the project", "edited.cfg": "changed just now"} {
		if err := In(root).EditConfig(filepath.Join(root, name), "", []ConfigPlan{setting("a")}); err == nil ||
			!strings.Contains(err.Error(), why) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if left, _ := os.ReadDir(root); len(left) != 2 {
		t.Errorf("the project has %v", left)
	}
}
