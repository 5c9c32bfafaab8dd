package ansible

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/journal"
)

// SettingsAdvice gives the one line that makes plain Ansible read a project's settings.
func (inventory *Inventory) SettingsAdvice(project journal.Project) string {
	dir, _ := filepath.Abs(project.Dir)
	config := inventory.ConfigFile
	if config == "" {
		config = filepath.Join(filepath.Dir(dir), "ansible.cfg")
	}
	// Ansible takes a relative path from its configuration file's folder.
	if relative, err := filepath.Rel(filepath.Dir(config), dir); err == nil && filepath.IsLocal(relative) {
		dir = relative
	}
	paths := []string{dir}
	if inventory.OwnVarsPath {
		paths = append(slices.Clone(inventory.VarsPath), dir)
	}
	return fmt.Sprintf("Plain ansible does not read the settings in %s yet. Under [defaults] in %s, add: vars_plugins = %s", project.Dir, config, strings.Join(paths, ":"))
}

// SettingsEnv returns the environment that makes one Ansible run read a project's settings.
func (inventory *Inventory) SettingsEnv(project journal.Project) []string {
	if settings, err := project.Read(); err != nil || settings.Empty() || inventory.ReadsSettings {
		return nil
	}
	dir, _ := filepath.Abs(project.Dir)
	return []string{"ANSIBLE_VARS_PLUGINS=" + strings.Join(append(slices.Clone(inventory.VarsPath), dir), ":")}
}
