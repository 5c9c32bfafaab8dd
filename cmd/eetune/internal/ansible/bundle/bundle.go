// Package bundle unpacks the Python that eetune runs inside Ansible: into the user's cache for eetune's own runs,
// as loaders for a project, or as the collection eetune.host.
package bundle

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/base/usercache"
	source "github.com/eetune/eetune/plugins/ansible"
)

// Name is what Ansible calls the unpacked collection. It is not eetune.host, which an installed version could hide.
const Name = "eetune.bundled"

// A Folder holds the unpacked collection, and can go on Ansible's path of collections.
type Folder string

func (f Folder) collection() string {
	return filepath.Join(string(f), "ansible_collections", "eetune", "bundled")
}

// Loaders returns a folder of plugins that Ansible can load by path.
func (f Folder) Loaders(kind Loaders) string {
	return filepath.Join(f.collection(), "loaders", string(kind))
}

// Loaders names a folder of plugins that Ansible loads by path, and not as a part of the collection.
type Loaders string

const (
	// Project is what a project holds, to ask the installed eetune for Run.
	Project Loaders = "project"
	// Run starts the fast connection and the speed-ups.
	Run Loaders = "run"
	// Ask answers eetune's questions.
	Ask Loaders = "ask"
	// Wrapper stops the ansible-playbook of a script.
	Wrapper Loaders = "wrapper"
	// Settings gives hosts the variables in settings.json, and Prefetch their facts. These two work without eetune.
	Settings Loaders = "settings"
	Prefetch Loaders = "prefetch"
)

// Files returns the loaders' files, by path.
func (l Loaders) Files() map[string][]byte {
	folder, _ := fs.Sub(source.Files, "loaders/"+string(l))
	return read(folder)
}

func read(folder fs.FS) map[string][]byte {
	files := map[string][]byte{}
	_ = fs.WalkDir(folder, ".", func(path string, d fs.DirEntry, err error) error { // all of it is embedded
		if err == nil && !d.IsDir() {
			files[path], _ = fs.ReadFile(folder, path)
		}
		return err
	})
	return files
}

var digest = sync.OnceValue(func() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%s", read(source.Files)) // which sorts the map
	return fmt.Sprintf("%.12x", hash.Sum(nil))
})

// keepUnused is how long the folder of another version of eetune stays in the cache.
const keepUnused = 30 * 24 * time.Hour

// Unpack returns the collection's folder in the user's cache, where Python can keep its bytecode. Under sudo that cache may
// be another user's, and it may be read-only or full. The folder then goes below temp, which must be private.
func Unpack(temp string) (Folder, error) {
	if cache := usercache.Path("ansible"); os.MkdirAll(cache, 0o700) == nil && usercache.IsPrivate(cache) {
		if folder, err := unpackIn(cache); err == nil {
			return folder, nil
		}
	}
	return unpackIn(temp)
}

// unpackIn names the folder by its contents, so that two versions of eetune never meet.
func unpackIn(parent string) (Folder, error) {
	const prefix = "eetune-"
	folder := filepath.Join(parent, prefix+digest())
	if os.Chtimes(folder, time.Time{}, time.Now()) == nil && isWhole(Folder(folder)) {
		return Folder(folder), nil
	}
	others, _ := filepath.Glob(filepath.Join(parent, prefix+"????????????????????????"))
	for _, other := range others {
		if info, err := os.Stat(other); err == nil &&
			(other == folder && !isWhole(Folder(other)) || time.Since(info.ModTime()) > keepUnused) {
			os.RemoveAll(other)
		}
	}
	fresh, err := os.MkdirTemp(parent, "new")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(fresh)
	if err = os.CopyFS(Folder(fresh).collection(), source.Files); err == nil {
		if err = os.Rename(fresh, folder); errors.Is(err, os.ErrExist) { // another eetune was quicker
			err = nil
		}
	}
	return Folder(folder), err
}

// isWhole is false of a folder that a crash or a clean-up has damaged.
func isWhole(f Folder) bool {
	for name, data := range read(source.Files) {
		if now, err := os.ReadFile(filepath.Join(f.collection(), name)); err != nil || string(now) != string(data) {
			return false
		}
	}
	return true
}
