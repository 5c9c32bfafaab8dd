package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// commit writes an ansible.cfg with its records and plugins. All is written elsewhere first, and then renamed into
// place. The ansible.cfg comes last: until then Ansible uses none of the rest, and the records let undo remove it.
func (p Project) commit(target, old string, create bool, text string, records []ConfigChange, files map[string][]byte) error {
	into, isNew := p.Dir, false
	if _, err := os.Lstat(p.Dir); errors.Is(err, fs.ErrNotExist) {
		into, isNew = filepath.Dir(p.Dir), true
	}
	// TempDir is outside the project wherever a rename from there works, so that a kill leaves nothing in it.
	stage, err := os.MkdirTemp(renameio.TempDir(into), ".eetune-")
	if err != nil {
		return fmt.Errorf("%w; name a writable project folder with --project", err)
	}
	defer os.RemoveAll(stage)
	staged := filepath.Join(stage, "new")
	err = errors.Join(os.Mkdir(staged, 0o775), writeJSON(filepath.Join(staged, configRecords), configFile{version, records}))
	names := []string{configRecords}
	for name, data := range files {
		path := filepath.Join(staged, name)
		names, err = append(names, name), errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o775), renameio.WriteFile(path, data, 0o664))
	}
	if err != nil {
		return err
	}
	return replaceFile(target, old, create, text, func() error {
		if isNew {
			return os.Rename(staged, p.Dir)
		}
		for _, name := range names {
			path := filepath.Join(p.Dir, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o775), os.Rename(filepath.Join(staged, name), path)); err != nil {
				return err
			}
		}
		return nil
	})
}

// replaceFile gives target a new text, with its old mode and owner, unless it no longer has the old text. It calls first just before.
func replaceFile(target, old string, create bool, text string, first func() error) error {
	mode := os.FileMode(0o666)
	if create && old != "" { // it is a copy of a file that may be private
		mode = 0o600
	}
	pending, err := renameio.NewPendingFile(target, renameio.WithPermissions(mode), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // it fails only once the file is in place
	if info, err := os.Stat(target); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		if pending.Chown(int(owner.Uid), int(owner.Gid)) != nil { // only root can give a file away
			_ = pending.Chown(-1, int(owner.Gid))
		}
	}
	if _, err := pending.WriteString(text); err != nil {
		return err
	}
	if err := pending.Sync(); err != nil {
		return err
	}
	if now, err := os.ReadFile(target); create != errors.Is(err, fs.ErrNotExist) || !create && string(now) != old {
		return fmt.Errorf("%s was changed just now, so it was left alone; run the command again", target)
	}
	if err := first(); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
