package cure

import (
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
)

// A folder holds plugins of eetune's own, which a setting puts on one of Ansible's paths.
type folder struct {
	// key is the setting, under [defaults].
	key string
	// name is below .eetune. It is hidden, or Ansible would look for vars plugins in it.
	name string
	// does says what its files are for.
	does  string
	files map[string][]byte
}

// hostVariables is the change that makes plain Ansible read the variables which were proven for single hosts.
const hostVariables = "host-variables"

// folders returns those that an offer needs. The playbooks are spelt as its plugins are to find them.
func (o *offer) folders(playbooks []string) (all []folder) {
	if o.backend == hostVariables {
		all = append(all, folder{key: "vars_plugins"})
	}
	if o.change.AddsLoader {
		all = append(all, folder{"connection_plugins", playbook.LoaderFolder, "load the installed eetune",
			playbook.LoaderFiles()})
	}
	if len(o.change.LeaveOut) > 0 {
		rule := "exclude-" + project.Hash(strings.Join(playbooks, "\n"))[:8] + ".json"
		all = append(all, folder{"action_plugins", ".facts",
			"leave facts out when these playbooks gather them", map[string][]byte{
				"gather_facts.py": bundle.Settings.Files()[".actions/gather_facts.py"],
				rule: append(ansible.JSON(map[string][]string{"collectors": o.change.LeaveOut, "playbooks": playbooks}),
					'\n'),
			}})
	}
	return all
}

// flag is how the user agrees to an offer by name.
func (o *offer) flag() string {
	if o.change.AddsLoader {
		return "--fast"
	}
	return "--backend " + o.backend
}
