package playbook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/option"
	"github.com/eetune/eetune/cmd/eetune/internal/base/usercache"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
)

// LoaderFolder is the folder below .eetune that holds a project's loader.
const LoaderFolder = ".connection"

// LoaderCommand is the hidden command by which a loader asks for [StartFile]. Projects keep their loaders, so it never changes.
const LoaderCommand = "loader"

const loaderName = "eetune.py"

// LoaderFolderOf returns the folder that holds a project's loader.
func LoaderFolderOf(p project.Project) string {
	return filepath.Join(p.Root(), filepath.Base(p.Dir), LoaderFolder)
}

// LoaderText returns the loader, which is the same for a project and for a user.
func LoaderText() []byte { return bundle.Project.Files()[loaderName] }

// LoaderFiles returns what goes into a project's [LoaderFolder], by path.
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

// WhyNotFast says why plain ansible-playbook would not use the loader in a folder, if it would not.
// program is the ansible command.
func WhyNotFast(ctx context.Context, folder, program string) (string, error) {
	onPath := option.Wanted{Section: "defaults", Key: "connection_plugins", Value: folder, Add: true}
	answer, err := option.Ask(ctx, program, []option.Wanted{onPath})
	if err != nil {
		return "", err
	}
	has := func(name string) bool { _, err := os.Stat(filepath.Join(folder, name)); return err == nil }
	isCopy := has(".fast")
	switch setting := answer.Options[0]; {
	case !setting.InForce && setting.OverriddenBy != "":
		return "the environment variable " + setting.OverriddenBy + " overrides ansible.cfg, and lacks " + folder, nil
	case !setting.InForce:
		return "Ansible reads " + cmp.Or(answer.File, "no ansible.cfg") + ", where connection_plugins lacks " + folder, nil
	case isCopy && !coresOfTheCopy.MatchString(answer.Version):
		return "the project's plugins turn themselves off under ansible-core " + answer.Version, nil
	case !isCopy && !has(loaderName):
		return "its loader is gone", nil
	case answer.Eetune == "":
		return "Ansible would not find eetune; put it on PATH, or name it in EETUNE_BINARY", nil
	}
	return answer.FastObstacle, nil
}

// UserLoader is the loader for all of the user's playbooks. Ansible searches its folder unless it is told otherwise.
func UserLoader() project.UserPlugin {
	home, err := os.UserHomeDir()
	if err != nil {
		home = os.DevNull
	}
	ansibleHome := os.ExpandEnv(cmp.Or(os.Getenv("ANSIBLE_HOME"), "~/.ansible"))
	if rest, found := strings.CutPrefix(ansibleHome, "~/"); found {
		ansibleHome = filepath.Join(home, rest)
	}
	ansibleHome, _ = filepath.Abs(ansibleHome) // it fails only without a working folder
	return project.UserPlugin{Path: filepath.Join(ansibleHome, "plugins", "connection", loaderName)}
}

// CheckUserFolder keeps root, under sudo, from leaving folders in a user's home to which that user's Ansible cannot write.
func CheckUserFolder() error {
	for dir := filepath.Dir(UserLoader().Path); ; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err != nil && dir != filepath.Dir(dir) {
			continue
		} else if err != nil || !info.IsDir() {
			return errors.New("there is no home folder for the loader; set HOME or ANSIBLE_HOME")
		} else if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() && info.Mode()&os.ModeSticky == 0 {
			return fmt.Errorf("%s belongs to another user; run the command as that user, or set ANSIBLE_HOME", dir)
		}
		return nil
	}
}

// RemoveUserLoader also removes what runs with a loader have cached. Any later run makes that again.
func RemoveUserLoader() error {
	if err := UserLoader().Undo(); err != nil {
		return err
	}
	for _, name := range []string{"ansible", "modules"} {
		if path := usercache.Path(name); usercache.IsPrivate(path) {
			os.RemoveAll(path) // a playbook that is running may write there meanwhile
		}
	}
	os.Remove(usercache.Path("")) // unless it holds something else
	return nil
}
