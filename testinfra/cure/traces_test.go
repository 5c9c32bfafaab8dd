package cure

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/fault"
	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

const (
	local = "-- hosts --\nlocalhost ansible_connection=local\n"
	pings = "-- site.yml --\n- hosts: all\n  gather_facts: false\n  tasks:\n    - {ping: , loop: [1, 2, 3]}\n"
)

func faulty(t *testing.T, name string) lab.Spec {
	spec, err := fault.Add(lab.Spec{}, name)
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestACureIsProvenWithTheBytesThatAreWritten(t *testing.T) {
	t.Parallel()
	const config = "-- ansible.cfg --\n" + site.Config +
		"[ssh_connection]\npipelining = true\nssh_args = \"-C -o ServerAliveInterval=30\"\n"
	p := newProject(t, config+`-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - ping:
    - ping:
    - ping:
    - debug: {msg: "{{ lookup('pipe', 'cat ${ANSIBLE_CONFIG-/dev/null} >>~/tried') }}"}
`, faulty(t, "slow-motd=2"))
	before := p.state()
	p.expectCure(p.apply("--backend connection-sharing"), "connection-sharing", "kept", "")
	p.Sh(0, `ansible-playbook site.yml; tail -c "$(wc -c <ansible.cfg)" ~/tried | cmp - ansible.cfg; eetune undo --yes`)
	p.expectState(before)
}

func TestAReadOnlyProjectIsTriedWithItsRelativePaths(t *testing.T) {
	long(t)
	p := newProject(t, pings, far)
	p.says(0, `unshare --mount sh -ec 'mount --bind -o ro . .; cd "$PWD"
eetune apply --yes --backend pipelining --out ~/plan.json -- ansible-playbook site.yml'`, `Proven \(pipelining\)`)
}

func TestTrialsReadTheFactCacheAndLeaveItAsItWas(t *testing.T) {
	t.Parallel()
	p := newProject(t, local+"-- ansible.cfg --\n"+site.Config+"fact_caching = jsonfile\nfact_caching_connection = facts\n"+`-- earlier.yml --
- {hosts: all, gather_facts: false, tasks: [set_fact: {release: 2, cacheable: true}]}
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: ansible_facts.release == 2}
    - {command: touch migrated, when: ansible_facts.migrated is undefined}
    - set_fact: {migrated: true, cacheable: true}
    - assert: {that: ansible_facts.migrated}
    - meta: clear_facts
      when: clear is defined
`)
	p.Sh(0, "ansible-playbook earlier.yml")
	before := p.state()
	p.says(0, "eetune apply --yes --backend more-forks -- ansible-playbook site.yml", "in 1 run.*Nothing was changed")
	p.expectState(before)
	if isLong() {
		p.says(0, "eetune apply --yes --backend more-forks -- ansible-playbook site.yml -e clear=1", "in 1 run")
		p.says(2, "eetune apply --yes --backend more-forks -- ansible-playbook site.yml --flush-cache",
			"fails as it is.*site.yml:4")
		p.expectState(before)
	}
	p.Sh(0, "ansible-playbook site.yml; test -e migrated")
}

func TestTrialsLeaveTheUsersInventoryCacheAlone(t *testing.T) {
	long(t)
	p := newProject(t, slowInventory)
	p.Sh(0, `printf 'fact_caching = jsonfile\nfact_caching_connection = cache\n' >>ansible.cfg; mkdir cache`)
	p.expectCure(p.apply("--backend inventory-cache --out ~/plan.json"), "inventory-cache", "proven", "")
	p.Sh(0, `test -z "$(ls -A cache)"; ANSIBLE_INVENTORY_CACHE=1 ansible-playbook site.yml; test -n "$(ls -A cache)"`)
}

const requiretty = "echo 'Defaults requiretty' >/etc/sudoers.d/tty"

func TestPipeliningIsTriedOnEveryRoute(t *testing.T) {
	t.Parallel()
	for i, c := range []struct{ name, setup, files, state, why string }{
		{"a handler", requiretty, "  handlers:\n    - {name: restart, command: 'true', become: true}\n", "refused",
			`"restart" \(site.yml:6\).* requiretty`},
		{
			"a skipped include with a user from a variable", "echo 'Defaults>daemon requiretty' >/etc/sudoers.d/tty",
			"    - {ping: , become: true}\n    - set_fact: {owner: daemon}\n    - {include_role: {name: app}, when: false}\n" +
				"-- roles/app/tasks/main.yml --\n- block: [{name: install, command: 'true', become_user: '{{ owner }}'}]\n" +
				"  become: true\n  when: false\n",
			"refused", `"install" \(roles/app/tasks/main.yml:1\).* requiretty`,
		},
		{
			"root in the login's home", "", "    - {copy: {content: a, dest: /opt/a}, become: true, environment: {HOME: " +
				"/home/lab}, when: false}\n",
			"refused", "site.yml:5 has the same remote_tmp",
		},
		{
			"a remote_tmp outside the home", "",
			"    - {ping: , become: true}\n-- group_vars/all.yml --\nansible_remote_tmp: /var/tmp/ansible\n",
			"refused", "site.yml:5 has the same remote_tmp",
		},
		{
			"a wrong become password", "echo 'lab ALL=(ALL) ALL' >/etc/sudoers.d/lab; echo lab:right | chpasswd",
			"  vars: {ansible_become_password: wrong}\n  handlers: [{name: a, ping: , become: true}, {name: b, ping: , " +
				"become: true, become_user: bin}]\n",
			"refused", "refuses the become password",
		},
		{
			"a user that is not there yet", "", "    - {ping: , become: true, become_user: absent, when: false}\n",
			"refused", "unproven for .*site.yml:5.*--accept site.yml:5:route",
		},
		{
			"an include that is chosen when it runs", "", "    - {include_tasks: '{{ later }}', when: false}\n",
			"refused", "unproven for .*site.yml:5.*--accept site.yml:5:route",
		},
		{
			"routes that work or are accepted", "",
			"    - {ping: , become: true, vars: {ansible_remote_tmp: /tmp}}\n    - {ping: , become: true, become_user: " +
				"absent, when: false}\n" +
				"    - {ping: , become: true, become_user: '{{ item }}', loop: [root, lab], when: false}\n    - {ping: , " +
				"delegate_to: localhost}\n" +
				"    - {include_tasks: later.yml, when: false}\n-- later.yml --\n- set_fact: {a: \"{{ lookup('pipe', " +
				"'touch acted') }}\"}\n",
			"kept", "",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if i > 0 {
				long(t)
			}
			t.Parallel()
			p := newProject(t, pings+c.files, lab.Spec{Setup: c.setup, RoundTrip: 2 * far.RoundTrip})
			applied := p.apply("--backend pipelining" + map[string]string{"kept": " --accept site.yml:6:route"}[c.state])
			p.expectCure(applied, "pipelining", c.state, c.why)
			p.Sh(0, "test ! -e acted")
			if notes := applied.Get("notes").Raw; c.state == "kept" &&
				!strings.Contains(notes, "unproven for the tasks at site.yml:6,") {
				t.Error(notes)
			}
		})
	}
}

func TestPipeliningForSingleHostsIsRefusedWhereABecomeWouldBreak(t *testing.T) {
	long(t)
	p := newProject(t, `-- hosts --
web1
web2
web3 ansible_remote_tmp=/var/tmp/ansible
web3-sticky ansible_host=web3 ansible_remote_tmp=/var/tmp ansible_user=root
web1-home ansible_host=web1 ansible_become=true ansible_become_flags="-n --preserve-env=HOME"
web2-become ansible_host=web2 ansible_become=true
`, faulty(t, "slow-shell=0.25"),
		lab.Spec{Setup: "echo 'Defaults>daemon requiretty' >/etc/sudoers.d/tty", RoundTrip: 4 * far.RoundTrip},
		lab.Spec{RoundTrip: 4 * far.RoundTrip})
	out, _ := p.Sh(0, "eetune check --no-trials --backend connection --format json")
	for host, want := range map[string]string{
		"web1": "turn on pipelining", "web2": "requiretty", "web2-become": "requiretty", "web3": "remote_tmp, /var/tmp/ansible",
		"web3-sticky": "turn on pipelining", "web1-home": "remote_tmp, ~/.ansible/tmp",
	} {
		if finding := gjson.Get(out, `findings.#(hosts.#(=="`+host+`"))`).Raw; !strings.Contains(finding, want) {
			t.Errorf("%s should have %q: %s", host, want, finding)
		}
	}

	// Only the playbook knows that its handler has another HOME.
	p.WriteText(pings + "  handlers: [{name: restart, ping: , become: true, environment: {HOME: /home/lab}}]\n")
	p.says(2, "eetune apply --yes --backend connection -- ansible-playbook site.yml --limit web1",
		"web1 +reverted.*site.yml:5 has the same remote_tmp")
	p.Sh(0, "test ! -e .eetune/settings.json")
}

func TestAHostFixThatChangesAResultIsTakenBack(t *testing.T) {
	long(t)
	p := newProject(t, `-- site.yml --
- hosts: all
  become: true
  gather_facts: false
  tasks: [{copy: {content: "127.0.0.1 localhost\n::1 ip6-localhost\n", dest: /etc/hosts}}]
`+pipelined, faulty(t, "hostname-lookup=1"))
	p.says(2, "eetune apply --yes --backend hosts-file -- ansible-playbook site.yml",
		`web1 +reverted.*site.yml:4.* is changed, where it was ok`)
	p.says(0, "ansible-playbook --check site.yml", "changed=0")
}

func TestAVaultIDThatPromptsIsAskedForOnce(t *testing.T) {
	t.Parallel()
	for i, c := range []struct{ name, config, flag string }{
		{"on the command line", "", "--vault-id dev@prompt"},
		{"in ansible.cfg", "vault_identity_list = dev@prompt\n", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if i > 0 {
				long(t)
			}
			t.Parallel()
			p := newProject(t, local+"-- group_vars/all.yml --\nsecret: 7\n-- site.yml --\n- {hosts: all, gather_facts: "+
				"false, tasks: [assert: {that: secret == 7}]}\n")
			p.Sh(0, "echo sesame >~/password; ansible-vault encrypt --vault-id dev@~/password group_vars/all.yml; printf '"+
				c.config+"' >>ansible.cfg")
			cmd := p.Script("ANSIBLE_VAULT_ID_MATCH=1 eetune apply --yes --backend more-forks -- ansible-playbook site.yml " +
				c.flag)
			terminal, err := pty.Start(cmd)
			p.Must(err)
			defer terminal.Close()
			defer time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
			_, _ = terminal.WriteString("sesame\n")
			screen, _ := io.ReadAll(terminal) // which ends in an error once the command has gone
			if err := cmd.Wait(); err != nil || strings.Count(string(screen), "Vault password (dev)") != 1 {
				t.Errorf("%v:\n%s", err, screen)
			}
		})
	}
}
