package ansible

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
)

// VaultPrompts answers the vault ids that would prompt, such as dev@prompt, so that the user types each password once.
type VaultPrompts struct {
	// Configured is the setting vault_identity_list, if that has such an id.
	Configured []string
	passwords  map[string]Secret
}

// NoVault keeps the ids in ansible.cfg from prompting, for a question that reads no variable.
func NoVault() VaultPrompts {
	return VaultPrompts{[]string{"prompt"}, map[string]Secret{"prompt": "unused"}}
}

const vaultIDFlag = "--vault-id="

// promptLabel returns the part of an id up to and with its @, and whether the rest asks for a prompt.
func promptLabel(id string) (label string, prompts bool) {
	label = id[:strings.IndexByte(id, '@')+1]
	return label, id == label+"prompt" || id == label+"prompt_ask_vault_pass"
}

// IsVaultPrompt reports whether an argument, spelt in full, gives a vault id that prompts.
func IsVaultPrompt(argument string) bool {
	id, isID := strings.CutPrefix(argument, vaultIDFlag)
	_, prompts := promptLabel(id)
	return isID && prompts
}

// AskVaultIDs has the user type the password of each id that would prompt, and that has none yet.
func (a *Ansible) AskVaultIDs(ask func(prompt string) (Secret, error)) (err error) {
	ids := slices.Clone(a.Vault.Configured)
	for _, argument := range a.Arguments {
		if IsVaultPrompt(argument) {
			ids = append(ids, strings.TrimPrefix(argument, vaultIDFlag))
		}
	}
	for _, id := range ids {
		if label, prompts := promptLabel(id); prompts && a.Vault.passwords[id] == "" {
			if a.Vault.passwords == nil {
				a.Vault.passwords = map[string]Secret{}
			}
			if a.Vault.passwords[id], err = ask("Vault password (" +
				cmp.Or(strings.TrimSuffix(label, "@"), "default") + ")"); err != nil {
				return err
			} else if a.Vault.passwords[id] == "" {
				return errors.New("the vault password is empty; type it, or give the id a file")
			}
		}
	}
	return nil
}

// FindVaultPrompts reports whether ids in ansible.cfg have caused a failure by prompting, and notes them for AskVaultIDs.
// Looking only after a failure spares every other run a process.
func (a *Ansible) FindVaultPrompts(ctx context.Context, failure error) bool {
	var ids []string
	if !errors.Is(failure, ErrVault) || a.Setting(ctx, "DEFAULT_VAULT_IDENTITY_LIST", &ids) != nil {
		return false
	}
	if slices.ContainsFunc(ids, func(id string) bool { _, prompts := promptLabel(id); return prompts }) {
		a.Vault.Configured = ids
	}
	return a.Vault.Configured != nil
}

// Answer returns the arguments and the environment for one process, with a pipe in the place of each prompt.
func (v VaultPrompts) Answer(arguments []string) (answered, env []string, remove func(), err error) {
	var removers []func()
	withPipe := func(id string) string {
		if v.passwords[id] == "" {
			return id
		}
		file, remove, fileErr := v.passwords[id].File()
		if err = errors.Join(err, fileErr); fileErr == nil {
			removers = append(removers, remove)
		}
		label, _ := promptLabel(id)
		return label + file
	}
	for _, argument := range arguments {
		if IsVaultPrompt(argument) {
			argument = vaultIDFlag + withPipe(strings.TrimPrefix(argument, vaultIDFlag))
		}
		answered = append(answered, argument)
	}
	var configured []string
	for _, id := range v.Configured {
		configured = append(configured, withPipe(id))
	}
	if configured != nil {
		env = []string{"ANSIBLE_VAULT_IDENTITY_LIST=" + strings.Join(configured, ",")}
	}
	return answered, env, func() {
		for _, remove := range removers {
			remove()
		}
	}, err
}
