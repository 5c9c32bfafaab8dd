package profile

import (
	"strings"
	"testing"
)

const structured = `-- site.yml --
- hosts: all
  gather_facts: false
  vars:
    kind: hunter2
    inner: "{% for a in range(20000) %}{{ a is odd }}{% endfor %}"
    outer: "{{ inner | length }}"
    each: "{{ item }} {{ outer }}"
  roles:
    - {role: app, tags: [web]}
    - {role: other, when: false}
  tasks:
    - {import_tasks: blocks.yml, when: true}
    - {import_tasks: blocks.yml, when: false}
    - {include_tasks: one.yml, loop: [1, 2]}
    - {debug: {msg: "{{ each }}"}, loop: [1, 2, 3], tags: [plain, "{{ kind }}"]}
    - ping:
-- blocks.yml --
- when: kind is defined
  block:
    - {debug: , when: kind == 'hunter2-other'}
-- one.yml --
- debug:
-- roles/app/meta/main.yml --
dependencies: [common]
-- roles/common/tasks/main.yml --
- {debug: , when: false}
-- roles/other/tasks/main.yml --
- debug:
`

// TestARecordingSaysWhatCausedTheControllersWork reads Ansible's private parts, so each release of Ansible has to pass it.
func TestARecordingSaysWhatCausedTheControllersWork(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.WriteText(structured)
	for _, flags := range []string{"", "--fast"} {
		recording, said := p.profile(flags)
		var skipped []string
		for _, task := range recording.Get("playbook.tasks").Array() {
			if at := task.Get("hosts.0.false_condition").Int(); at > 0 {
				condition := task.Get("conditions").Array()[at-1]
				skipped = append(skipped, condition.Get("on").String()+" "+condition.Get("where").String())
			}
		}
		if got := strings.Join(skipped, ", "); got != "task roles/common/tasks/main.yml:1, role site.yml:10, "+
			"task blocks.yml:3, import site.yml:13" {
			t.Errorf("%s: the false conditions are on: %s", flags, got)
		}
		for path, want := range map[string]string{
			"tasks.#.dependency_at":        `["roles/app/meta/main.yml:1"]`,
			"tasks.#.include_loop_at":      `["site.yml:14","site.yml:14"]`,
			"controller.inventory_plugins": `{"hosts":"ini"}`,
			"tasks.#.tags":                 `[["web"],["plain"]]`,
			`tasks.7.hosts.0.parts.#(kind=="template")#.[variable,where,count]`: `[["outer","site.yml:6",3]]`,
			`tasks.8.hosts.0.parts.#(kind=="module").count`:                     "1",
			"[controller.fast,tasks.0.hosts.0.no_worker]": map[string]string{"": "[]",
				"--fast": "[true,true]"}[flags],
		} {
			if got := recording.Get("playbook").Get(path).Raw; got != want {
				t.Errorf("%s: %s is %s, want %s", flags, path, got, want)
			}
		}

		times, whole := map[string]float64{}, recording.Get("playbook.time_ms.controller").Float()
		for _, share := range recording.Get("playbook.controller_time").Array() {
			times[share.Get("kind").String()] += share.Get("ms").Float()
		}
		for _, kind := range strings.Fields("fork variables template compile keywords plugins build include scheduling " +
			"results callback") {
			if times[kind] == 0 || times["controller"] > whole/5 {
				t.Errorf("%s: %s is missing from the controller's %.0f ms, or much is unnamed: %v", flags, kind, whole, times)
			}
		}
		if strings.Contains(recording.Raw+said, secret) || recording.Get("speed_ups").Exists() != (flags != "") {
			t.Errorf("%s: it has the secret, or the wrong speed-ups:\n%s", flags, said)
		}
	}
}
