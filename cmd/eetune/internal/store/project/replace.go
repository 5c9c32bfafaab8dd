package project

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// hashesIn returns the hashes of files, by the paths that they would have in a folder below .eetune.
func hashesIn(folder string, files map[string][]byte) map[string]string {
	hashes := map[string]string{}
	for name, data := range files {
		hashes[filepath.Join(folder, name)] = Hash(data)
	}
	return hashes
}

func (c ConfigChange) filesIn(folder string) map[string]string {
	files := maps.Clone(c.Files)
	maps.DeleteFunc(files, func(name, _ string) bool { return !strings.HasPrefix(name, folder+"/") })
	return files
}

// HasOtherFiles reports whether a change has written a folder below .eetune, with other files than these.
func (p Project) HasOtherFiles(folder string, files map[string][]byte) bool {
	records, _ := p.ConfigChanges() // whoever needs them reports that they cannot be read
	return slices.ContainsFunc(records, func(c ConfigChange) bool {
		written := c.filesIn(folder)
		return len(written) > 0 && !maps.Equal(written, hashesIn(folder, files))
	})
}

// ReplaceFolder puts files in the place of those that changes have written into a folder, unless someone has edited one.
// If it is stopped, undo still finds every file, and it can be run again.
func (p Project) ReplaceFolder(folder string, files map[string][]byte) error {
	unlock, err := p.lockRoot()
	if err != nil {
		return err
	}
	defer unlock()
	records, err := p.ConfigChanges()
	if err != nil {
		return err
	}
	old, fresh := map[string]string{}, hashesIn(folder, files)
	for _, c := range records {
		maps.Copy(old, c.filesIn(folder))
	}
	for _, name := range slices.Sorted(maps.Keys(mergedWith(fresh, old))) {
		path := filepath.Join(p.Dir, name)
		if now, err := os.ReadFile(path); err == nil && (!p.Owns(path) || Hash(now) != old[name] && Hash(now) != fresh[name]) {
			return fmt.Errorf("%s is not as eetune wrote it; remove it, or restore it from version control", path)
		}
	}
	record := func(hashes map[string]string) error {
		for _, c := range records {
			if written := c.filesIn(folder); len(written) > 0 {
				maps.DeleteFunc(c.Files, func(name, _ string) bool { return written[name] != "" })
				maps.Copy(c.Files, hashes)
			}
		}
		return writeJSON(filepath.Join(p.Dir, configRecords), configFile{version, records})
	}
	if err := record(mergedWith(fresh, old)); err != nil {
		return err
	}
	for name, data := range files {
		err = errors.Join(err, writeOwn(filepath.Join(p.Dir, folder, name), data))
	}
	// In this order the plugins go before the hidden folder that they import from.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(old))) {
		if err == nil && fresh[name] == "" {
			err = p.removeIfUnchanged(filepath.Join(p.Dir, name), old[name])
		}
	}
	if err != nil {
		return err
	}
	return record(fresh)
}

func mergedWith(first, second map[string]string) map[string]string {
	merged := maps.Clone(first)
	maps.Copy(merged, second)
	return merged
}
