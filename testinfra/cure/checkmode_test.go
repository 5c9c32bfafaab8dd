package cure

import (
	"strings"
	"testing"
)

const probes = local + `-- site.yml --
- hosts: all
  gather_facts: false
  vars: {is_new: "{{ probe.stdout | default('') != 'yes' }}"}
  tasks:
    - group_by: {key: all_of_them}
    - {command: echo yes, register: probe, changed_when: false}
    - {copy: {content: a, dest: made}, when: is_new, notify: restart}
    - {debug: {msg: no probe is read here}, when: false}
    - {debug: , when: not is_new}
  handlers:
    - {name: restart, file: {path: restarted, state: touch}}
`

func TestTheResultOfASkippedTaskIsFollowedThroughVariables(t *testing.T) {
	long(t)
	p := newProject(t, probes)
	got := p.apply("--backend more-forks").Get("cured.unproven.#.where").Raw
	if want := `["site.yml:6","site.yml:9"]`; strings.Join(strings.Fields(got), "") != want {
		t.Errorf("unproven are %s, want %s", got, want)
	}
	before := p.state()
	p.says(0, "eetune apply --yes --for-real --backend more-forks -- ansible-playbook site.yml",
		"site.yml:7.*perhaps only because.*in real runs")
	p.expectState(before)
}
