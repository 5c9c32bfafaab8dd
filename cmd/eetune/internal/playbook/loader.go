package playbook

import (
	"path/filepath"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
)

// LoaderFolder is the folder below .eetune that holds a project's loader.
const LoaderFolder = ".connection"

// LoaderCommand is the hidden command by which a loader asks for [StartFile]. Projects keep their loaders, so it never changes.
const LoaderCommand = "loader"

// LoaderFiles returns what goes into that folder, by path.
func LoaderFiles() map[string][]byte {
	files := bundle.Project.Files()
	files[".gitignore"] = []byte("__pycache__/\n")
	return files
}

// StartFile returns the Python file that starts eetune inside Ansible. temp is a private folder that lasts as long as Ansible.
func StartFile(temp string) (string, error) {
	folder, err := bundle.Unpack(temp)
	return filepath.Join(folder.Loaders(bundle.Run), "eetune.py"), err
}
