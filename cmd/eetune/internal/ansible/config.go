package ansible

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// Settings returns the values of Ansible's settings, by name.
func (a *Ansible) Settings(ctx context.Context) (map[string]json.RawMessage, error) {
	folder, file := filepath.Split(a.program())
	program := folder + strings.Replace(file, "ansible", "ansible-config", 1)
	out, err := exec.CommandContext(ctx, program, "dump", "--type", "base", "--format", "json").Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", program, err)
	}
	var settings []struct {
		Name  string
		Value json.RawMessage
	}
	err = json.Unmarshal(out, &settings)
	byName := map[string]json.RawMessage{}
	for _, setting := range settings {
		byName[setting.Name] = setting.Value
	}
	return byName, err
}

// Setting decodes one of Ansible's settings into value.
func (a *Ansible) Setting(ctx context.Context, name string, value any) error {
	settings, err := a.Settings(ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(settings[name], value)
}

// FirstCollectionPath returns the folder in which Ansible looks first for a collection.
func (a *Ansible) FirstCollectionPath(ctx context.Context) (string, error) {
	var paths []string
	if err := a.Setting(ctx, "COLLECTIONS_PATHS", &paths); len(paths) == 0 {
		return "", fmt.Errorf("ansible-config does not say where collections go (%w); install ansible-core, "+
			"or name a folder with -p", err)
	}
	return paths[0], nil
}

// WouldAskVaultPassword reports whether Ansible, left to itself, would have prevented
// this failure by asking. Looking only afterwards spares every other run a process.
func (a *Ansible) WouldAskVaultPassword(ctx context.Context, failure error) (asks bool) {
	if !errors.Is(failure, ErrVault) || a.VaultPassword != "" {
		return false
	}
	return a.Setting(ctx, "DEFAULT_ASK_VAULT_PASS", &asks) == nil && asks
}
