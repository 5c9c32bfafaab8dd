package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/eetune/eetune/cmd/eetune/internal/base/rewrite"
)

// commit writes an ansible.cfg with its records and plugins. The ansible.cfg comes last: until then
// Ansible uses none of the rest, and the records let undo remove it.
func (p Project) commit(target, old string, create bool, text string, records []ConfigChange, files map[string][]byte) error {
	writeInto := func(dir string) error {
		err := writeJSON(filepath.Join(dir, configRecords), configFile{version, records})
		for name, data := range files {
			if err == nil {
				err = writeOwn(filepath.Join(dir, name), data)
			}
		}
		return err
	}
	if _, err := os.Lstat(p.Dir); err == nil {
		return replaceFile(target, old, create, text, func() error { return writeInto(p.Dir) })
	}
	// TempDir is outside the project wherever a rename from there works, so that a kill leaves nothing in it.
	stage, err := os.MkdirTemp(renameio.TempDir(filepath.Dir(p.Dir)), ".eetune-")
	if err != nil {
		return fmt.Errorf("%w; name a writable project folder with --project", err)
	}
	defer os.RemoveAll(stage)
	staged := filepath.Join(stage, "new")
	if err := writeInto(staged); err != nil {
		return err
	}
	return replaceFile(target, old, create, text, func() error { return os.Rename(staged, p.Dir) })
}

// writeOwn writes a file below .eetune. It follows no symbolic link there, as a checkout may bring one that leads anywhere.
func writeOwn(path string, data []byte) error {
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o775); err != nil {
		return err
	}
	return rewrite.File(path, data, 0o664)
}

// replaceFile gives target a new text, unless it no longer has the old text. It calls first just before.
func replaceFile(target, old string, create bool, text string, first func() error) error {
	mode := os.FileMode(0o666)
	if create && old != "" { // it is a copy of a file that may be private
		mode = 0o600
	}
	pending, err := rewrite.Prepare(target, []byte(text), mode)
	if err != nil {
		return err
	}
	defer pending.Close()
	if now, err := os.ReadFile(target); create != errors.Is(err, fs.ErrNotExist) || !create && string(now) != old {
		return fmt.Errorf("%s was changed just now, so it was left alone; run the command again", target)
	}
	if err := first(); err != nil {
		return err
	}
	return pending.Commit()
}
