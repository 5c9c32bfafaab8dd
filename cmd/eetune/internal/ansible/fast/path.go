package fast

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
)

// PathVariable holds Ansible's path of connection plugins.
const PathVariable = "ANSIBLE_CONNECTION_PLUGINS"

// InProject is the folder below .eetune that has a project's own copy of the plugins.
const InProject = ".connection"

// Path returns the user's own path of connection plugins, followed by eetune's, which it keeps below cache.
func Path(ctx context.Context, installed *ansible.Ansible, cache string) (string, error) {
	folder, err := install(cache)
	if err != nil {
		return "", err
	}
	own, err := ownPath(ctx, installed, cache)
	// A project's copy may be that of an older eetune.
	own = slices.DeleteFunc(own, func(path string) bool { return strings.HasSuffix(path, "/.eetune/"+InProject) })
	return strings.Join(append(own, folder), ":"), err
}

// install names the folder by its contents, so that Python can keep its bytecode there, and two versions of eetune never meet.
func install(cache string) (string, error) {
	files := Files()
	folder := filepath.Join(cache, "connection-"+digest(files))
	if _, err := os.Stat(filepath.Join(folder, "ssh.py")); err == nil {
		return folder, nil
	}
	fresh, err := os.MkdirTemp(cache, "new")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(fresh)
	for name, data := range files {
		path := filepath.Join(fresh, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
	}
	if err == nil {
		if err = os.Rename(fresh, folder); errors.Is(err, os.ErrExist) { // another eetune was quicker
			err = nil
		}
	}
	return folder, err
}

// ownPath asks Ansible only when something has changed that could change its answer, as asking takes a tenth of a short run.
func ownPath(ctx context.Context, installed *ansible.Ansible, cache string) (path []string, _ error) {
	here, _ := os.Getwd()
	record := filepath.Join(cache, "path-"+digest(here))
	var known struct {
		Inputs string
		Path   []string
	}
	inputs, isComplete := settingInputs(installed, here)
	if text, err := os.ReadFile(record); err == nil && json.Unmarshal(text, &known) == nil && known.Inputs == inputs && isComplete {
		return known.Path, nil
	}
	if err := installed.Setting(ctx, "DEFAULT_CONNECTION_PLUGIN_PATH", &path); err != nil {
		return nil, fmt.Errorf("cannot read Ansible's settings: %w", err)
	}
	known.Inputs, known.Path = inputs, path
	_ = os.WriteFile(record, ansible.JSON(known), 0o600) // the next run can ask again
	return path, nil
}

// settingInputs returns a hash of all that Ansible reads a setting from. That is not complete where a path may hold a variable.
func settingInputs(installed *ansible.Ansible, here string) (hash string, isComplete bool) {
	program, _ := exec.LookPath(installed.Program)
	inputs := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !strings.HasPrefix(variable, "ANSIBLE_") && !strings.HasPrefix(variable, "HOME=")
	})
	slices.Sort(inputs)
	home, _ := os.UserHomeDir()
	named := os.Getenv("ANSIBLE_CONFIG")
	isComplete = !strings.ContainsAny(named+os.Getenv(PathVariable)+os.Getenv("ANSIBLE_HOME"), "$~")
	for _, file := range []string{named, named + "/ansible.cfg", "ansible.cfg", home + "/.ansible.cfg", "/etc/ansible/ansible.cfg"} {
		text, err := os.ReadFile(file)
		inputs = append(inputs, string(text), fmt.Sprint(err))
		isComplete = isComplete && !strings.Contains(string(text), "$")
	}
	if info, err := os.Stat(here); err == nil { // Ansible ignores the file in a folder that anyone may write to
		inputs = append(inputs, info.Mode().String())
	}
	return digest(append(inputs, program)), isComplete
}

func digest(value any) string { return fmt.Sprintf("%.12x", sha256.Sum256(ansible.JSON(value))) }
