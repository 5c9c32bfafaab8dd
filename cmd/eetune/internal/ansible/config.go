package ansible

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
)

// configured decodes one of Ansible's settings into value.
func configured(ctx context.Context, program, name string, value any) error {
	out, err := exec.CommandContext(ctx, program, "dump", "--format", "json").Output()
	if err != nil {
		return err
	}
	var settings []struct {
		Name  string
		Value json.RawMessage
	}
	if err := json.Unmarshal(out, &settings); err != nil {
		return err
	}
	for _, setting := range settings {
		if setting.Name == name {
			return json.Unmarshal(setting.Value, value)
		}
	}
	return errors.New("it has no setting " + name)
}

// WouldAskVaultPassword reports whether Ansible, left to itself, would have prevented
// this failure by asking. Looking only afterwards spares every other run a process.
func (a *Ansible) WouldAskVaultPassword(ctx context.Context, failure error) (asks bool) {
	if !errors.Is(failure, errVault) || a.VaultPassword != "" {
		return false
	}
	program := "ansible-config"
	if a.Program != "" {
		folder, name := filepath.Split(a.Program)
		program = folder + strings.Replace(name, "ansible", program, 1)
	}
	return configured(ctx, program, "DEFAULT_ASK_VAULT_PASS", &asks) == nil && asks
}
