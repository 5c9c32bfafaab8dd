package project

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/eetune/eetune/cmd/eetune/internal/base/trust"
	"github.com/eetune/eetune/cmd/eetune/internal/store/cfgfile"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
)

// configRecords is a file of its own, so that an older eetune, which rewrites the others, leaves it alone.
const configRecords = "config.json"

type configFile struct {
	Version int            `json:"version"`
	Changes []ConfigChange `json:"changes"` // oldest first
}

// A ConfigChange is the record of a change to an ansible.cfg of the project.
type ConfigChange struct {
	journal.Record
	// File is relative to the project.
	File string `json:"file"`
	// Created, if eetune made the file, is the SHA-256 of what it had before any edit.
	Created string         `json:"created,omitempty"`
	Edits   []cfgfile.Edit `json:"edits"`
	// Files has the SHA-256 of each file that it wrote below .eetune.
	Files map[string]string `json:"files,omitempty"`
}

// A ConfigPlan is a change that is yet to be made.
type ConfigPlan struct {
	Record   journal.Record
	Settings []cfgfile.Setting
	// Needs are settings that are in force already. If another change made one, it stays until both are undone.
	Needs []cfgfile.Setting
	// Files go below .eetune.
	Files map[string][]byte
}

// Hash is the SHA-256 of data, as records spell it.
func Hash[T string | []byte](data T) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(data))) }

// Owns reports whether a file, which need not exist, is in the project once all links are followed.
func (p Project) Owns(path string) bool { _, err := p.within(path); return err == nil }

// within returns the file that path leads to.
func (p Project) within(path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	if _, linkErr := os.Lstat(path); errors.Is(linkErr, fs.ErrNotExist) {
		target, err = filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path)), nil
	}
	if err != nil {
		return "", err
	}
	if relative, err := filepath.Rel(p.Root(), realPath(target)); err != nil || !filepath.IsLocal(relative) {
		return "", fmt.Errorf("%s is outside the project %s, and eetune edits no file there", path, p.Root())
	}
	return realPath(target), nil
}

// ConfigChanges returns the records, oldest first.
func (p Project) ConfigChanges() ([]ConfigChange, error) {
	if _, err := os.Lstat(filepath.Join(p.Dir, configRecords)); err != nil {
		return nil, nil //nolint:nilerr // there are none
	}
	records := configFile{Version: version}
	if err := trust.CheckTree(p.Dir); err != nil {
		return nil, err
	}
	if err := readJSON(filepath.Join(p.Dir, configRecords), &records, &records.Version); err != nil {
		return nil, err
	}
	for _, c := range records.Changes {
		for _, name := range append(slices.Collect(maps.Keys(c.Files)), c.File) {
			if !filepath.IsLocal(name) {
				return nil, fmt.Errorf("%s names %q, which is outside the project; restore it from version control",
					filepath.Join(p.Dir, configRecords), name)
			}
		}
	}
	return records.Changes, nil
}

// Drift lists how the project is no longer as a change left it.
func (p Project) Drift(c ConfigChange) (drift []string) {
	text, err := os.ReadFile(filepath.Join(p.Root(), c.File))
	if err != nil {
		return []string{c.File + " is gone, or cannot be read"}
	}
	for _, e := range c.Edits {
		if how, err := cfgfile.Drift(string(text), e); err != nil {
			return []string{fmt.Sprintf("%s cannot be read, as %v", c.File, err)}
		} else if how != "" {
			drift = append(drift, how)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		if data, err := os.ReadFile(filepath.Join(p.Dir, name)); err != nil || Hash(data) != c.Files[name] {
			drift = append(drift, filepath.Join(filepath.Base(p.Dir), name)+" was edited or removed")
		}
	}
	return drift
}

func (p Project) lockRoot() (unlock func(), err error) {
	lock := flock.New(p.Root(), flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("locking %s: %w", p.Root(), err)
	}
	return func() { lock.Close() }, nil
}

// CheckFiles returns why files cannot be written below .eetune without losing someone's edit.
func (p Project) CheckFiles(files map[string][]byte) error {
	records, err := p.ConfigChanges()
	for name, data := range files {
		now, readErr := os.ReadFile(filepath.Join(p.Dir, name))
		if readErr == nil && Hash(now) != Hash(data) &&
			!slices.ContainsFunc(records, func(c ConfigChange) bool { return c.Files[name] == Hash(now) }) {
			return fmt.Errorf("%s is not as eetune wrote it; remove it, or restore it from version control",
				filepath.Join(p.Dir, name))
		}
	}
	return err
}

// EditConfig makes changes to the ansible.cfg at path, which must still have the text old. If
// there is no such file, it is made from old.
func (p Project) EditConfig(path, old string, plans []ConfigPlan) error {
	unlock, err := p.lockRoot()
	if err != nil {
		return err
	}
	defer unlock()
	target, err := p.within(path)
	if err != nil {
		return err
	}
	records, err := p.ConfigChanges()
	if err != nil {
		return err
	}
	file, created := p.Relative(target), ""
	if _, err := os.Lstat(target); errors.Is(err, fs.ErrNotExist) {
		created = Hash(old)
	}
	text, files := old, map[string][]byte{}
	for _, plan := range plans {
		if err := p.CheckFiles(plan.Files); err != nil {
			return err
		}
		change := ConfigChange{Record: plan.Record, File: file, Created: created, Files: map[string]string{}}
		// A change that is made again takes the place of its record, and takes over its files.
		records = slices.DeleteFunc(records, func(c ConfigChange) bool {
			replaced := c.File == file && c.Backend == plan.Record.Backend && nothingLeft(text, c)
			if replaced {
				maps.Copy(change.Files, c.Files)
			}
			return replaced
		})
		if text, err = change.make(text, plan, records); err != nil {
			return fmt.Errorf("%s cannot be edited, as %w", path, err)
		}
		for name, data := range plan.Files {
			files[name], change.Files[name] = data, Hash(data)
			for _, earlier := range records {
				if earlier.Files[name] != "" {
					earlier.Files[name] = Hash(data)
				}
			}
		}
		records = append(records, change)
	}
	return p.commit(target, old, created != "", text, records, files)
}

func nothingLeft(text string, c ConfigChange) bool {
	return !slices.ContainsFunc(c.Edits, func(e cfgfile.Edit) bool { undone, _ := cfgfile.Undo(text, e); return undone != text })
}

// make edits text. What eetune made for an earlier change, the file or a section, goes with whichever is undone last.
func (c *ConfigChange) make(text string, plan ConfigPlan, records []ConfigChange) (_ string, err error) {
	var earlier []cfgfile.Edit
	for _, other := range records {
		if other.File == c.File {
			earlier, c.Created = append(earlier, other.Edits...), max(c.Created, other.Created)
		}
	}
	for _, s := range plan.Needs {
		if i := slices.IndexFunc(earlier, func(e cfgfile.Edit) bool {
			return e.Section == s.Section && e.Key == s.Key && e.Addition == s.Addition
		}); i >= 0 {
			c.Edits = append(c.Edits, earlier[i])
		}
	}
	for _, s := range plan.Settings {
		var edit cfgfile.Edit
		if text, edit, err = cfgfile.Set(text, s); err != nil {
			return "", err
		}
		edit.NewSection = edit.NewSection || slices.ContainsFunc(earlier,
			func(e cfgfile.Edit) bool { return e.Section == s.Section && e.NewSection })
		c.Edits = append(c.Edits, edit)
	}
	return text, nil
}

// UndoConfig takes a change out, around whatever was edited since.
func (p Project) UndoConfig(id string) error {
	unlock, err := p.lockRoot()
	if err != nil {
		return err
	}
	defer unlock()
	records, err := p.ConfigChanges()
	i := slices.IndexFunc(records, func(c ConfigChange) bool { return c.ID == id })
	if i < 0 {
		return err
	}
	change := records[i]
	records = slices.Delete(records, i, i+1)
	if err := p.undoEdits(change, records); err != nil {
		return err
	}
	// The record goes last, so that an undo which is stopped here can be run again.
	for name, hash := range change.Files {
		shared := slices.ContainsFunc(records, func(c ConfigChange) bool { return c.Files[name] != "" })
		if path := filepath.Join(p.Dir, name); !shared && p.Owns(path) {
			err = errors.Join(err, p.removeIfUnchanged(path, hash))
		}
	}
	switch path := filepath.Join(p.Dir, configRecords); {
	case err != nil:
	case len(records) > 0:
		err = writeJSON(path, configFile{version, records})
	default:
		err = os.Remove(path)
		os.Remove(p.Dir) // unless it holds something else
	}
	return err
}

func (p Project) undoEdits(change ConfigChange, others []ConfigChange) error {
	target, err := p.within(filepath.Join(p.Root(), change.File))
	if err != nil {
		return err
	}
	old, err := os.ReadFile(target)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	text := string(old)
	for _, e := range slices.Backward(change.Edits) {
		if slices.ContainsFunc(others, func(c ConfigChange) bool { return c.File == change.File && slices.Contains(c.Edits, e) }) {
			continue
		}
		if text, err = cfgfile.Undo(text, e); err != nil {
			return fmt.Errorf("the change cannot be taken out of %s, as %w; correct the file, and run `eetune undo` again",
				change.File,
				err)
		}
	}
	if change.Created == Hash(text) {
		return os.Remove(target)
	} else if text == string(old) {
		return nil
	}
	return replaceFile(target, string(old), false, text, func() error { return nil })
}

// removeIfUnchanged also removes the folders that this leaves empty, but for Python's cache.
func (p Project) removeIfUnchanged(path, hash string) error {
	if data, err := os.ReadFile(path); err == nil && Hash(data) == hash {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	for dir := filepath.Dir(path); strings.HasPrefix(dir, p.Dir+string(filepath.Separator)); dir = filepath.Dir(dir) {
		if err := os.RemoveAll(filepath.Join(dir, "__pycache__")); err != nil {
			return err
		}
		os.Remove(dir)
	}
	return nil
}
