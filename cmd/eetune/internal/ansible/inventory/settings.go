package inventory

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// SettingsAdvice gives the one line that makes plain Ansible read a project's settings.
func (inventory *Inventory) SettingsAdvice(settingsDir string) string {
	dir, _ := filepath.Abs(settingsDir)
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
	return fmt.Sprintf("Plain ansible does not read the settings in %s yet, so only `eetune run` has their gain. Under [defaults] in %s, add: vars_plugins = %s", settingsDir, config, strings.Join(paths, ":"))
}

// SettingsEnv returns the environment that makes one Ansible run read a project's settings.
func (inventory *Inventory) SettingsEnv(settingsDir string) []string {
	if inventory.ReadsSettings {
		return nil
	}
	dir, _ := filepath.Abs(settingsDir)
	return []string{"ANSIBLE_VARS_PLUGINS=" + strings.Join(append(slices.Clone(inventory.VarsPath), dir), ":")}
}
