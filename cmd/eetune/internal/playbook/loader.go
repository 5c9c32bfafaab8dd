package playbook

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/option"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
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

// LoaderIsOutdated reports whether another version of eetune has written the project's loader.
func LoaderIsOutdated(p project.Project) bool { return p.HasOtherFiles(LoaderFolder, LoaderFiles()) }

// The copy of its plugins that eetune 1.1 wrote turns itself off under any other release.
var coresOfTheCopy = regexp.MustCompile(`^2\.(1[4-9]|20)\.`)

// WhyNotFast says why plain ansible-playbook would not use the project's fast connection, if it would not. program is the ansible command.
func WhyNotFast(ctx context.Context, p project.Project, program string) string {
	folder := filepath.Join(p.Root(), filepath.Base(p.Dir), LoaderFolder)
	answer, err := option.Ask(ctx, program, []option.Wanted{{Section: "defaults", Key: "connection_plugins", Value: folder, Add: true}})
	if err != nil {
		return "Ansible cannot be asked: " + err.Error()
	}
	_, noCopy := os.Stat(filepath.Join(folder, ".fast"))
	switch setting := answer.Options[0]; {
	case !setting.InForce && setting.OverriddenBy != "":
		return "the environment variable " + setting.OverriddenBy + " overrides ansible.cfg"
	case !setting.InForce:
		return "Ansible reads " + cmp.Or(answer.File, "no ansible.cfg") + ", where connection_plugins lacks " + folder
	case noCopy == nil && !coresOfTheCopy.MatchString(answer.Version):
		return "the project's plugins turn themselves off under ansible-core " + answer.Version
	case !isInstalled(program):
		return "Ansible would not find eetune; put it on PATH, or name it in EETUNE_BINARY"
	}
	return answer.FastObstacle
}

// isInstalled looks for eetune where a loader does.
func isInstalled(program string) bool {
	name := cmp.Or(os.Getenv("EETUNE_BINARY"), "eetune")
	_, notOnPath := exec.LookPath(name)
	program, _ = exec.LookPath(cmp.Or(program, "ansible"))
	program, _ = filepath.EvalSymlinks(program)
	_, notBeside := exec.LookPath(filepath.Join(filepath.Dir(program), name))
	return notOnPath == nil || notBeside == nil
}
