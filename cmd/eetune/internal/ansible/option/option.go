// Package option asks Ansible what it makes of settings of ansible.cfg.
package option

import (
	"context"
	"errors"
	"os"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
)

// Wanted is a setting with the value that it should have or, with Add, that its value should include.
type Wanted struct {
	Section string `json:"section"`
	Key     string `json:"key"`
	Value   string `json:"value"`
	Add     bool   `json:"add"`
}

// An Option is what Ansible says of one wanted setting.
type Option struct {
	Unknown bool `json:"unknown"`
	InForce bool `json:"in_force"`
	// Variable is the environment variable that sets it for one run, and OverriddenBy one that the user has set.
	Variable     string `json:"variable"`
	OverriddenBy string `json:"overridden_by"`
	// Present is the value that would be added to, after Separator. It may hold a secret.
	Present   ansible.Secret `json:"present"`
	Separator string         `json:"separator"`
}

// An Answer has one option for each wanted setting.
type Answer struct {
	Options []Option `json:"options"`
	// File is the ansible.cfg that Ansible reads, if any, and Relative its settings that hold a relative path.
	File     string   `json:"file"`
	Relative []string `json:"relative"`
	// AbsolutePaths gives those settings as environment variables, with the paths in full.
	AbsolutePaths []string `json:"absolute_paths"`
	// FastObstacle says why no task could use the fast connection under this Ansible and its settings.
	FastObstacle string `json:"fast_obstacle"`
	Version      string `json:"version"`
	// Eetune is the program that a loader would find, if any.
	Eetune string `json:"eetune"`
}

// Ask runs program, the ansible command, which reads no inventory for this.
func Ask(ctx context.Context, program string, wanted []Wanted) (answer Answer, err error) {
	err = (&ansible.Ansible{Program: program, Vault: ansible.NoVault()}).Ask(ctx, ansible.Question{
		Module: "option", Request: append([]Wanted{}, wanted...),
		Arguments: []string{"all", "--inventory=eetune,", "--module-name=ansible.builtin.debug"},
		Env:       []string{"ANSIBLE_INVENTORY_ENABLED=host_list"},
	}, &answer)
	if os.Getenv("EETUNE_FAST") == "0" { // which Ansible cannot tell, as eetune sets it for each question
		answer.FastObstacle = "EETUNE_FAST is 0"
	}
	if err == nil && len(answer.Options) != len(wanted) {
		err = errors.New("not every setting got an answer from Ansible")
	}
	return answer, err
}
