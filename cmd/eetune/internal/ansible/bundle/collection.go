package bundle

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"

	source "github.com/eetune/eetune/plugins/ansible"
)

var galaxy = sync.OnceValue(func() (info map[string]any) {
	text, _ := fs.ReadFile(source.Files, "galaxy.yml")
	if err := yaml.Unmarshal(text, &info); err != nil {
		panic(err) // it is embedded
	}
	return info
})

// Version is the collection's version, and so eetune's.
func Version() string { return fmt.Sprint(galaxy()["version"]) }

// Collection returns the collection as Galaxy ships it, by path: with manifests in place of galaxy.yml.
func Collection() (map[string][]byte, error) {
	entry := func(name string, data []byte) map[string]any {
		sum := fmt.Sprintf("%x", sha256.Sum256(data))
		return map[string]any{"name": name, "ftype": "file", "chksum_type": "sha256", "chksum_sha256": sum, "format": 1}
	}
	files, info := map[string][]byte{}, maps.Clone(galaxy())
	ignored, _ := info["build_ignore"].([]any)
	delete(info, "build_ignore")
	var listing []map[string]any
	err := fs.WalkDir(source.Files, ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || path == "galaxy.yml":
		case slices.Contains(ignored, any(path)):
			if d.IsDir() {
				return fs.SkipDir
			}
		case d.IsDir():
			listing = append(listing, map[string]any{"name": path, "ftype": "dir", "chksum_type": nil,
				"chksum_sha256": nil, "format": 1})
		default:
			files[path], err = fs.ReadFile(source.Files, path)
			listing = append(listing, entry(path, files[path]))
		}
		return err
	})
	files["FILES.json"], _ = json.Marshal(map[string]any{"files": listing, "format": 1}) // plain data always encodes
	manifest := map[string]any{"collection_info": info,
		"file_manifest_file": entry("FILES.json", files["FILES.json"]), "format": 1}
	files["MANIFEST.json"], _ = json.Marshal(manifest)
	return files, err
}

// Install writes the collection below root, and returns its folder.
func Install(root string) (dir string, err error) {
	if filepath.Base(root) != "ansible_collections" {
		root = filepath.Join(root, "ansible_collections")
	}
	dir = filepath.Join(root, "eetune", "host")
	files, err := Collection()
	fresh := filepath.Join(filepath.Dir(dir), ".host.new")
	defer os.RemoveAll(fresh)
	for name, data := range files {
		if path := filepath.Join(fresh, name); err == nil {
			err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644))
		}
	}
	if err == nil {
		err = errors.Join(os.RemoveAll(dir), os.Rename(fresh, dir))
	}
	if err != nil {
		return "", fmt.Errorf("the collection cannot be written to %s (%w); name another folder with -p", dir, err)
	}
	return dir, nil
}
