package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

// skippedTasks times a role whose time is all the controller's. It uses the host of slowPlaybook.
func skippedTasks(l *lab.Lab) error {
	fmt.Println("\n2. A role with 300 rules, each with a variable that turns it on. All but three are off, " +
		"as is common in hardening roles.")
	var defaults, tasks strings.Builder
	for rule := range 300 {
		fmt.Fprintf(&defaults, "rule_%d: %t\n", rule, rule%100 == 0)
		fmt.Fprintf(&tasks, "- {name: Rule %[1]d, file: {path: /tmp/rule_%[1]d, state: absent}, when: rule_%[1]d}\n", rule)
	}
	dir := filepath.Join(l.Dir, "rules")
	for name, text := range map[string]string{
		"hosts": "shop\n", "ansible.cfg": site.Config, "site.yml": "[{hosts: all, gather_facts: false, roles: [rules]}]\n",
		"roles/rules/defaults/main.yml": defaults.String(), "roles/rules/tasks/main.yml": tasks.String(),
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return showScripts(l, dir,
		"time ansible-playbook site.yml | tail -n 2",
		"time eetune run --fast -- ansible-playbook site.yml | tail -n 2")
}
