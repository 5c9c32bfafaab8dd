// Package fast holds the connection plugins that go by the names of Ansible's own, and puts them on Ansible's path.
package fast

import (
	"embed"
	"io/fs"
	"path"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/collection"
)

//go:embed python/*.py
var sources embed.FS

// Files returns a folder of connection plugins, by path. What they share is in a hidden folder, or Ansible would take it for plugins.
func Files() map[string][]byte {
	files := map[string][]byte{".gitignore": []byte("__pycache__/\n"), ".fast/__init__.py": {}}
	for _, from := range []struct {
		fs.FS
		pattern string
	}{{sources, "python/fast_*"}, {collection.Source(), "plugins/plugin_utils/fast_*"}, {collection.Source(), "plugins/plugin_utils/options.py"}} {
		names, _ := fs.Glob(from.FS, from.pattern) // all of these are embedded
		for _, name := range names {
			files[".fast/"+path.Base(name)], _ = fs.ReadFile(from.FS, name)
		}
	}
	for _, name := range []string{"ssh", "local", "jail", "iocage", "chroot", "docker", "podman"} {
		files[name+".py"], _ = sources.ReadFile("python/plugin.py")
	}
	return files
}
