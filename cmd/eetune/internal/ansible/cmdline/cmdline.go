// Package cmdline has Ansible read an ansible-playbook command line.
package cmdline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
)

// A Line is an ansible-playbook command line, as Ansible reads it.
type Line struct {
	// Argv is the command as it was typed.
	Argv []string `json:"-"`
	// Program is the ansible command that lies beside it, or empty if the command is not found.
	Program string `json:"-"`

	Options []Option `json:"options"`
	// Typed has the playbooks as they were named, and Playbooks their files.
	Typed     []string `json:"typed"`
	Playbooks []string `json:"playbooks"`
	Forks     int      `json:"forks"`
}

// An Option is one use of a flag.
type Option struct {
	// Name is Ansible's own name for the setting, which all its spellings share.
	Name string `json:"name"`
	// Word spells it in full, with its value. That may be a secret.
	Word string `json:"word"`
	// AdHoc says that the ansible command takes it too.
	AdHoc bool `json:"adhoc"`
}

// Ansible's names for the options that eetune acts on.
const (
	AskPassword       = "ask_pass"
	AskBecomePassword = "become_ask_pass"
	AskVaultPassword  = "ask_vault_pass"
	Check             = "check"
	Forks             = "forks"
)

// IsPlaybook reports whether a program is an ansible-playbook, by its name.
func IsPlaybook(program string) bool {
	return strings.HasPrefix(filepath.Base(program), "ansible-playbook")
}

// Parse reads argv, whose first word must be an ansible-playbook.
func Parse(ctx context.Context, argv []string) (*Line, error) {
	if !IsPlaybook(argv[0]) {
		return nil, fmt.Errorf("%s is not ansible-playbook, so its hosts are unknown", argv[0])
	}
	var answer struct {
		Line
		Refused bool
	}
	answer.Argv = argv
	answer.Program = ansible.Beside(argv[0])
	installed := &ansible.Ansible{Program: answer.Program, Vault: ansible.NoVault()}
	err := installed.Ask(ctx, ansible.Question{
		Module: "cmdline", Request: argv,
		Arguments: []string{"all", "--inventory=eetune,", "--module-name=ansible.builtin.debug"},
		Env:       []string{"ANSIBLE_INVENTORY_ENABLED=host_list", "ANSIBLE_CACHE_PLUGIN=memory"},
	}, &answer)
	switch {
	case err != nil:
		return nil, cmp.Or(installed.CheckInstalledVersion(ctx), err)
	case answer.Refused:
		// Ansible's own complaint may quote a value that is a secret.
		return nil, errors.New("ansible-playbook refuses this command line; " +
			"put eetune's own flags, such as --yes, before --, or run it without eetune to see why")
	}
	return &answer.Line, nil
}

// Has reports whether any of the named options was typed.
func (l *Line) Has(names ...string) bool {
	return slices.ContainsFunc(l.Options, func(o Option) bool { return slices.Contains(names, o.Name) })
}

// ListsOnly reports whether the command reaches no host.
func (l *Line) ListsOnly() bool {
	return len(l.Playbooks) == 0 || l.Has("syntax", "listhosts", "listtasks", "listtags")
}

// Prompts reports whether a flag asks for a password.
func (l *Line) Prompts() bool {
	return l.Has(AskPassword, AskBecomePassword, AskVaultPassword) ||
		slices.ContainsFunc(l.Options, func(o Option) bool { return ansible.IsVaultPrompt(o.Word) })
}

// Selection returns the options that choose hosts, routes and variables, for the ansible command.
func (l *Line) Selection() (words []string) {
	others := []string{AskPassword, AskBecomePassword, AskVaultPassword, Check, Forks, "diff", "verbosity", "flush_cache"}
	for _, o := range l.Options {
		if o.AdHoc && !slices.Contains(others, o.Name) {
			words = append(words, o.Word)
		}
	}
	return words
}

// Replace spells the command without the named options, and with others added.
func (l *Line) Replace(names []string, added ...string) []string {
	argv := []string{l.Argv[0]}
	for _, o := range l.Options {
		if !slices.Contains(names, o.Name) {
			argv = append(argv, o.Word)
		}
	}
	return slices.Concat(argv, added, []string{"--"}, l.Typed)
}
