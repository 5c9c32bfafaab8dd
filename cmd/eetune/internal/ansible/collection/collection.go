// Package collection holds the Ansible collection eetune.host, and installs it.
package collection

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
)

//go:embed files/*.md files/galaxy.yml files/meta files/playbooks files/roles files/plugins/*/*.py
var embedded embed.FS

// Source returns the collection as it is written.
func Source() fs.FS {
	files, _ := fs.Sub(embedded, "files")
	return files
}

var galaxy = sync.OnceValue(func() (info map[string]any) {
	text, _ := fs.ReadFile(Source(), "galaxy.yml")
	if err := yaml.Unmarshal(text, &info); err != nil {
		panic(err) // it is embedded
	}
	return info
})

// Version is the collection's version, and so eetune's.
func Version() string { return fmt.Sprint(galaxy()["version"]) }

// Files returns the collection as Galaxy ships it, by path: with manifests in place of galaxy.yml.
func Files() (map[string][]byte, error) {
	entry := func(name string, data []byte) map[string]any {
		return map[string]any{"name": name, "ftype": "file", "chksum_type": "sha256", "chksum_sha256": fmt.Sprintf("%x", sha256.Sum256(data)), "format": 1}
	}
	files := map[string][]byte{}
	var listing []map[string]any
	err := fs.WalkDir(Source(), ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || path == "galaxy.yml":
		case d.IsDir():
			listing = append(listing, map[string]any{"name": path, "ftype": "dir", "chksum_type": nil, "chksum_sha256": nil, "format": 1})
		default:
			files[path], err = fs.ReadFile(Source(), path)
			listing = append(listing, entry(path, files[path]))
		}
		return err
	})
	files["FILES.json"] = ansible.JSON(map[string]any{"files": listing, "format": 1})
	files["MANIFEST.json"] = ansible.JSON(map[string]any{"collection_info": galaxy(), "file_manifest_file": entry("FILES.json", files["FILES.json"]), "format": 1})
	return files, err
}

// Install writes the collection below root, or else where Ansible looks first, and returns its folder.
func Install(ctx context.Context, root string) (dir string, err error) {
	if root == "" {
		if root, err = firstCollectionPath(ctx); err != nil {
			return "", err
		}
	}
	if filepath.Base(root) != "ansible_collections" {
		root = filepath.Join(root, "ansible_collections")
	}
	dir = filepath.Join(root, "eetune", "host")
	files, err := Files()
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

func firstCollectionPath(ctx context.Context) (string, error) {
	var paths []string
	if err := new(ansible.Ansible).Setting(ctx, "COLLECTIONS_PATHS", &paths); len(paths) == 0 {
		return "", fmt.Errorf("ansible-config does not say where collections go (%w); install ansible-core, or name a folder with -p", err)
	}
	return paths[0], nil
}
