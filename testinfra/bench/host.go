package main

import (
	"fmt"
	"strings"

	"github.com/eetune/eetune/testinfra/lab"
)

// settled compares a play of ten tasks with ten pings, so that Ansible's start-up hides little.
func settled(b *bench) {
	b.start("healthy")
	b.start("tuned", "hostname-lookup")
	b.run("eetune collection install", false)
	for name, task := range map[string]string{"tune": "eetune.host.tune", "ping": "ping"} {
		b.write(name+".yml", "- hosts: all\n  gather_facts: false\n  tasks:\n"+strings.Repeat("    - "+task+":\n", 10))
	}
	for _, host := range []string{"healthy", "tuned"} {
		play := "ansible-playbook -i " + host + ", "
		b.run(play+"tune.yml", false)
		c := b.race(5, false, play+"tune.yml", play+"ping.yml")
		expect(c[0], "changed=0")
		ratio(fmt.Sprintf("the task on a settled, %s host / ping: wall", host), c[0].wall, c[1].wall, "s", 1.5)
	}
}

// cures times a real play's fact gathering after each fix, beside a twin that never had the fault.
func cures(b *bench) {
	b.start("twin")
	b.run("eetune collection install", false)
	b.write("ansible.cfg", "[defaults]\nvars_plugins = .eetune\n")
	b.write("gather.yml", "- hosts: all\n  gather_facts: false\n  tasks:\n    - gather_facts: {gather_subset: "+
		"\"{{ eetune_gather_subset | default(omit) }}\"}\n")
	for _, cause := range []string{"hostname-lookup", "dead-mount", "many-mounts", "many-interfaces", "slow-command",
		"external-facts", "local-facts", "nofile"} {
		var flags string
		faults := []string{cause}
		if cause == "nofile" {
			python, err := lab.Python27()
			must(err)
			flags, faults = " -e ansible_python_interpreter="+python, append(faults, "many-interfaces=16")
		}
		target := b.start(cause, faults...)
		twin := "twin"
		if cause == "nofile" {
			twin = b.start("twin27", faults[1]).Name
		}
		expect(b.run("eetune apply --yes --nofile 1024 --backend hosts-file,pam-limits,gather-subset -i "+cause+","+flags, false),
			"1 tuned")
		c := b.race(5, false, "ansible-playbook gather.yml -i "+cause+","+flags, "ansible-playbook gather.yml -i "+twin+","+flags)
		ratio("gathering after the fix for "+cause+" / a twin: wall", c[0].wall, c[1].wall, "s", 1.15)
		target.Stop()
	}
}
