package cure

import (
	"strings"
	"testing"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

const pipelined = "-- ansible.cfg --\n" + site.Config + "pipelining = true\n"

const twoPlays = pipelined + `-- site.yml --
- hosts: all
  become: true
  tasks:
    - copy: {content: '{"release": 2}', dest: /etc/ansible/facts.d/app.fact}
- hosts: all
  tasks:
    - debug: {msg: "{{ ansible_facts.READS | default('none') }}"}
- hosts: all
- hosts: all
`

const manyFacts = pipelined + `-- library/many.py --
from ansible.module_utils.basic import AnsibleModule
AnsibleModule({}, supports_check_mode=True).exit_json(ansible_facts={"fact%d" % i: {"key%d" % k: ["text"] * 5 for k in range(20)} for i in range(1500)})
-- site.yml --
- hosts: all
  gather_subset: min
  tasks:
    - many:
    - template: {src: motd.j2, dest: /tmp/motd}
`

func TestPlantedTrapsAreRefused(t *testing.T) {
	long(t)
	for _, trap := range []struct{ name, backend, setup, files, why string }{
		{"requiretty", "pipelining", requiretty, fewTasks, "site.yml:5.* fails: sudo has requiretty"},
		{"facts that are needed again", "smart-gathering", "mkdir -p /etc/ansible/facts.d",
			strings.Replace(twoPlays, "READS", "ansible_local", 1), "gathered again: site.yml:7 reads ansible_local"},
		{"an injected fact", "no-fact-injection", "", manyFacts + "-- motd.j2 --\n{{ ansible_hostname | default('') }}",
			"motd.j2.* reads the injected fact ansible_hostname"},
	} {
		t.Run(trap.name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, trap.files, lab.Spec{Setup: trap.setup, RoundTrip: far.RoundTrip})
			before := p.state()
			p.expectCure(p.apply("--backend "+trap.backend), trap.backend, "refused", trap.why)
			p.expectState(before)
		})
	}
}

func TestACureThatChangesAResultIsRefusedAndTheOthersStay(t *testing.T) {
	long(t)
	p := newProject(t, fewTasks+"    - {shell: 'echo $SUDO_COMMAND | grep -c eetune || true', check_mode: false, "+
		"changed_when: false}\n", far)
	applied := p.apply("--fast")
	p.expectCure(applied, "fast-connection", "refused", "site.yml:8.* gives another stdout")
	p.expectCure(applied, "pipelining", "kept", "")
}

const slowInventory = `-- ansible.cfg --
[defaults]
inventory = cloud.yml
inventory_plugins = plugins
-- cloud.yml --
plugin: cloud
-- plugins/cloud.py --
import time
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable
DOCUMENTATION = """
name: cloud
extends_documentation_fragment: [inventory_cache]
options: {plugin: {description: its name}}
"""
class InventoryModule(BaseInventoryPlugin, Cacheable):
    NAME = "cloud"
    def parse(self, inventory, loader, path, cache=True):
        super().parse(inventory, loader, path)
        self._read_config_data(path)
        if not (self.get_option("cache") and cache and "hosts" in self._cache):
            time.sleep(3)
            if self.get_option("cache"):
                self._cache["hosts"] = ["web1"]
        inventory.add_host("web1")
-- site.yml --
- {hosts: all, gather_facts: false, tasks: [{debug: }]}
`

func TestEachCureIsKeptWhereItHelps(t *testing.T) {
	long(t)
	const slowCommand = `printf '#!/bin/sh\nsleep 2; echo {}\n' >/usr/bin/facter; chmod 755 /usr/bin/facter`
	for _, c := range []struct{ backend, setup, files, holds string }{
		{"smart-gathering", "mkdir -p /etc/ansible/facts.d",
			strings.Replace(twoPlays, "READS", "os_family", 1), "gathering = smart"},
		{"no-fact-injection", "", manyFacts + strings.Repeat("    - debug:\n", 25) +
			"-- motd.j2 --\n{{ ansible_facts.hostname }}", "inject_facts_as_vars = false"},
		{"fewer-facts", slowCommand, pipelined +
			"-- site.yml --\n- {hosts: all, tasks: [{debug: {var: ansible_facts.hostname}}]}", "action_plugins = "},
		{"inventory-cache", "", slowInventory, "cache = true"},
		{"more-forks", "", pipelined + "-- hosts --\nh[1:20] ansible_host=web1\n-- site.yml --\n- {hosts: all, gather_facts: " +
			"false, tasks: [{raw: sleep 2, check_mode: false, changed_when: false}]}\n" +
			"-- group_vars/all.yml --\nansible_ssh_args: -o ControlMaster=auto -o ControlPersist=60s -o ControlPath=~/%C-{{ " +
			"inventory_hostname }}", "forks = "},
	} {
		t.Run(c.backend, func(t *testing.T) {
			p := newProject(t, c.files, lab.Spec{Setup: c.setup, SSHDConfig: "MaxStartups 100"})
			before := p.state()
			p.expectCure(p.apply("--backend "+c.backend), c.backend, "kept", "")
			p.says(0, "ansible-playbook --check site.yml; cat ansible.cfg", c.holds)
			p.Sh(0, "eetune undo --yes; rm -rf plugins/__pycache__")
			p.expectState(before)
		})
	}
}
