package project

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
)

func TestAUserPluginIsUndoneAroundWhatIsNotItsOwn(t *testing.T) {
	for name, c := range map[string]struct{ before, since, left []string }{
		"a new home":      {since: []string{"a/b/__pycache__/eetune.cpython-311.pyc"}},
		"an empty folder": {before: []string{"a/"}, left: []string{"a"}},
		"a later file":    {since: []string{"a/tmp"}, left: []string{"a", "a/tmp"}},
		"the user's bytecode": {
			before: []string{"a/b/__pycache__/own.pyc"}, left: []string{"a", "a/b", "a/b/__pycache__", "a/b/__pycache__/own.pyc"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			plant := func(names []string) {
				for _, name := range names {
					_ = os.MkdirAll(filepath.Dir(home+"/"+name), 0o755)
					_ = os.WriteFile(home+"/"+name, nil, 0o644) // which fails for a folder's name
				}
			}
			plugin := UserPlugin{home + "/a/b/eetune.py"}
			plant(c.before)
			for _, text := range []string{"older", "newer"} {
				if err := plugin.Write(journal.Record{Version: journal.Version}, []byte(text)); err != nil ||
					!plugin.Has([]byte(text)) {
					t.Fatalf("%s was not written: %v", text, err)
				}
			}
			plant(c.since)
			err := plugin.Undo()
			var left []string
			_ = fs.WalkDir(os.DirFS(home), ".", func(name string, _ fs.DirEntry, _ error) error {
				left = append(left, name)
				return nil
			})
			if err != nil || !slices.Equal(left[1:], c.left) {
				t.Errorf("%q is left, want %q (%v)", left[1:], c.left, err)
			}
		})
	}
}

func TestAUserPluginThatIsNotEetunesIsNeitherReplacedNorRemoved(t *testing.T) {
	plugin, record := UserPlugin{t.TempDir() + "/eetune.py"}, journal.Record{Version: journal.Version}
	edit := func() { _ = os.WriteFile(plugin.Path, []byte("mine"), 0o644) }
	if edit(); plugin.Write(record, []byte("loader")) == nil || plugin.Undo() != nil || !plugin.Has([]byte("mine")) {
		t.Fatal("a file without a record was touched")
	}
	os.Remove(plugin.Path)
	if err := plugin.Write(record, []byte("loader")); err != nil {
		t.Fatal(err)
	}
	if edit(); plugin.Write(record, []byte("loader")) == nil || plugin.Undo() == nil || !plugin.Has([]byte("mine")) {
		t.Fatal("an edit was lost")
	}
	os.Remove(plugin.Path)
	if err := plugin.Undo(); err != nil || !isAbsent(plugin.recordPath()) {
		t.Errorf("the record of a plugin that is gone stays: %v", err)
	}
}
