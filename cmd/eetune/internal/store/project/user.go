package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
)

// A UserPlugin is one file of eetune's in a folder of plugins that Ansible reads for every project of a user.
// Its record lies beside it, so that nothing else is left when both are removed.
type UserPlugin struct {
	Path string
}

// A UserChange is the record of a [UserPlugin].
type UserChange struct {
	journal.Record
	// Hashes has the SHA-256 of each text that eetune has written there.
	Hashes map[string]bool `json:"hashes"`
	// MadeFolders is how many of the folders above the file eetune has made.
	MadeFolders int `json:"made_folders"`
}

func (u UserPlugin) folder() string { return filepath.Dir(u.Path) }

func (u UserPlugin) recordPath() string { return filepath.Join(u.folder(), ".eetune.json") }

// Change returns nil if eetune has not written the plugin.
func (u UserPlugin) Change() (*UserChange, error) {
	if _, err := os.Lstat(u.recordPath()); err != nil {
		return nil, nil //nolint:nilerr // there is none
	}
	var change UserChange
	if err := readJSON(u.recordPath(), &change, &change.Version); err != nil {
		return nil, fmt.Errorf("%s cannot be read by this eetune; upgrade eetune, or remove that file and %s",
			u.recordPath(), u.Path)
	}
	return &change, nil
}

// Drift says how the plugin is no longer as a change left it, or returns "".
func (u UserPlugin) Drift(c *UserChange) string {
	if now, err := os.ReadFile(u.Path); err != nil || !c.Hashes[Hash(now)] {
		return u.Path + " was edited or removed"
	}
	return ""
}

// Has reports whether the plugin has this text.
func (u UserPlugin) Has(text []byte) bool {
	now, err := os.ReadFile(u.Path)
	return err == nil && string(now) == string(text)
}

// Check returns why the plugin cannot be given this text without losing someone's edit.
func (u UserPlugin) Check(text []byte) error {
	change, err := u.Change()
	if _, absent := os.Lstat(u.Path); err == nil && absent == nil && !u.Has(text) && (change == nil || u.Drift(change) != "") {
		return fmt.Errorf("%s is not as eetune wrote it; move it away, and run the command again", u.Path)
	}
	return err
}

// Write writes the record first, so that Undo finds the plugin however early eetune is stopped.
func (u UserPlugin) Write(r journal.Record, text []byte) error {
	if err := u.Check(text); err != nil {
		return err
	}
	change, _ := u.Change() // Check has read it
	if change == nil || change.Hashes == nil {
		change = &UserChange{Hashes: map[string]bool{}}
	}
	change.Record, change.Hashes[Hash(text)] = r, true
	for dir := u.folder(); isAbsent(dir); dir = filepath.Dir(dir) {
		change.MadeFolders++
	}
	if err := os.MkdirAll(u.folder(), 0o700); err != nil { // as Ansible makes ~/.ansible
		return err
	}
	if err := writeJSON(u.recordPath(), change); err != nil {
		return err
	}
	return writeOwn(u.Path, text)
}

func isAbsent(path string) bool { _, err := os.Lstat(path); return errors.Is(err, fs.ErrNotExist) }

// Undo removes the plugin with its bytecode, its record, and the folders that were made for it and hold nothing else.
func (u UserPlugin) Undo() error {
	change, err := u.Change()
	if change == nil {
		return err
	}
	if !isAbsent(u.Path) {
		if u.Drift(change) != "" {
			return fmt.Errorf("%s is not as eetune wrote it, and Ansible still loads it; move it away, and run the command again",
				u.Path)
		} else if err := os.Remove(u.Path); err != nil {
			return err
		}
	}
	bytecode := filepath.Join(u.folder(), "__pycache__")
	entries, _ := os.ReadDir(bytecode) // Python may never have made it
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), strings.TrimSuffix(filepath.Base(u.Path), "py")) {
			err = errors.Join(err, os.Remove(filepath.Join(bytecode, entry.Name())))
		}
	}
	os.Remove(bytecode) // unless it holds that of other plugins
	if err == nil {
		err = os.Remove(u.recordPath())
	}
	for dir, left := u.folder(), change.MadeFolders; left > 0 && os.Remove(dir) == nil; left-- {
		dir = filepath.Dir(dir)
	}
	return err
}
