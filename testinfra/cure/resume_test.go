package cure

import (
	"strings"
	"testing"
)

func TestAnInterruptedApplyResumes(t *testing.T) {
	long(t)
	t.Parallel()
	// Each run notes whether it has a cure. The first that has one is interrupted, as by Ctrl-C.
	p := newProject(t, fewTasks+`    - debug: {msg: "{{ token }} {{ lookup('pipe', playbook_dir + '/note.sh') }}"}
-- note.sh --
#!/bin/sh
if [ -z "$ANSIBLE_CONFIG" ]; then echo plain; else echo cured; fi >>~/runs
if [ -n "$ANSIBLE_CONFIG" ] && mv ~/pid ~/stopped 2>/dev/null; then kill -INT "$(cat ~/stopped)"; fi
`, far)
	const apply = "mkdir -pm 700 ~/memory; export XDG_RUNTIME_DIR=~/memory; " +
		"exec eetune apply --yes --fast --backend fast-connection -- ansible-playbook site.yml -e token=hunter2"
	before := p.state()
	p.Sh(130, "echo $$ >~/pid; "+apply)
	p.expectState(before)
	p.Sh(0, `test -s ~/memory/* -a -s ~/.cache/eetune/sealed/*; ! grep -r hunter2 ~/.cache/eetune/sealed ~/memory`)

	p.says(0, "rm ~/runs; "+apply, `Kept \(fast-connection\).*that of an interrupted apply`)
	p.Sh(0, `test ! -e ~/.cache/eetune/sealed -a -z "$(ls ~/memory)"`)
	if runs, _ := p.Sh(0, "cat ~/runs"); !strings.HasPrefix(runs, "cured\n") {
		t.Errorf("the second apply made these runs:\n%s", runs)
	}
}
