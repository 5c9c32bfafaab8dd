package freebsd

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"
)

const fastPlay = `- hosts: all
  gather_facts: false
  tasks:
    - {shell: "id -un; hostname; echo $HOME; ulimit -Sn", register: first}
    - {copy: {content: "{{ first.stdout }}", dest: /tmp/eetune-fast}}
    - {fetch: {src: /tmp/eetune-fast, dest: seen, flat: true}}
    - {file: {path: /tmp/eetune-fast, state: absent}}
`

// fastConnection has a play note who and where it is, without the fast connection and with it.
func fastConnection(t *testing.T, h *Host, binary, python string, everyRoute bool) {
	for name, line := range map[string]string{
		"ssh":            "HOST ansible_user=" + User,
		"su":             "HOST ansible_user=" + User + " ansible_become=true ansible_become_method=su",
		"jail":           Jail + " ansible_connection=jail",
		"jail as a user": Jail + " ansible_connection=jail ansible_user=" + User,
	} {
		t.Run(name, func(t *testing.T) {
			if !everyRoute && (name == "ssh" || name == "jail") { // the other two go the same way, and then further
				t.Skip("part of make test-hosts")
			}
			p := newProject(t, h, binary, python, line)
			read := func(name string) string {
				text, _ := os.ReadFile(filepath.Join(p.dir, name))
				return string(text)
			}
			if err := os.WriteFile(filepath.Join(p.dir, "site.yml"), []byte(fastPlay), 0o644); err != nil {
				t.Fatal(err)
			}
			var seen []string
			for _, flag := range []string{"--fast=false", "--fast"} {
				os.Remove(filepath.Join(p.dir, "seen"))
				cmd := h.Command(t.Context(), binary, "profile", flag, "--out", "recording.json", "--", "ansible-playbook", "-i",
					"hosts", "-T", "60", "site.yml")
				cmd.Dir = p.dir
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%s: %v\n%s", flag, err, out)
				}
				seen = append(seen, read("seen"))
				t.Log(flag, gjson.Get(read("recording.json"), "playbook.wall_ms"), "ms")
			}
			if seen[0] == "" || seen[0] != seen[1] {
				t.Errorf("Ansible's own connection saw %q, and the fast one %q", seen[0], seen[1])
			}
			got := gjson.Get(read("recording.json"), "playbook.tasks.#.hosts.0.[fast,fell_back]|@ugly").Raw
			if got != "[[true],[true],[true],[true]]" {
				t.Errorf("every task should be fast: %s", got)
			}
		})
	}
}
