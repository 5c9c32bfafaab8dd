package site

import (
	"embed"
	"os"
	"path/filepath"
	"strings"

	"github.com/eetune/eetune/testinfra/lab"
)

//go:embed public
var publicPlaybooks embed.FS

// PublicTarget has a disk and a network of its own, as a public role may do anything.
var PublicTarget = lab.Spec{Systemd: true, OwnNetwork: true}

// A Public is a playbook of ours around the roles of a public project, which is not a part of this repository.
type Public struct {
	Name string
	// Variable names the project's folder.
	// Roles is where its roles are within that, and Config its own ansible.cfg, if it has one.
	Variable, Roles, Config string
	Hosts                   int
	Flags                   string
}

// PublicProjects returns those whose folders are named.
func PublicProjects() (found []Public) {
	for _, p := range []Public{
		{"devsec", "DEVSEC", "roles", "", 1, ""},
		{"geerlingguy", "GEERLINGGUY", "", "", 1, ""},
		{"kubespray", "KUBESPRAY", "roles", "ansible.cfg", 2, "--check"},
	} {
		if os.Getenv(p.Variable) != "" {
			found = append(found, p)
		}
	}
	return found
}

// Playbook returns the text of site.yml.
func (p Public) Playbook() string {
	text, _ := publicPlaybooks.ReadFile("public/" + p.Name + ".yml") // it is embedded
	return string(text)
}

// Exports returns a line of shell that points Ansible at the project, and at the inventory in the working folder.
func (p Public) Exports() string {
	folder := os.Getenv(p.Variable)
	variables := []string{
		"ANSIBLE_ROLES_PATH=" + filepath.Join(folder, p.Roles), "ANSIBLE_INVENTORY=hosts",
		"ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3",
		"ANSIBLE_CACHE_PLUGIN_CONNECTION=facts",
	}
	if p.Config != "" {
		variables = append(variables, "ANSIBLE_CONFIG="+filepath.Join(folder, p.Config))
	}
	return "export " + strings.Join(variables, " ") + "; "
}
