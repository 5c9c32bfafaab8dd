package cure

import (
	"strings"
	"testing"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

const (
	overEetune = "eetune fast connection"
	overSSH    = "BECOME-SUCCESS.*AnsiballZ"
)

// homeState lists the user's files, but for the folders that Ansible and any cache make by themselves.
func (p project) homeState() string {
	out, _ := p.Sh(0, `cd; rm -f who.yml; find . | grep -vxE './.ansible(/tmp|/debug)?|./.cache' | sort`)
	return out
}

func TestEnableForAUserEditsNoProjectAndDisableLeavesNothing(t *testing.T) {
	t.Parallel()
	// As in kubespray, the project has an ansible.cfg of its own, which ANSIBLE_CONFIG names from outside.
	p := newProject(t, "-- upstream/ansible.cfg --\n"+site.Config+"-- upstream/hosts --\nweb1\n", lab.Spec{})
	const upstream = "export ANSIBLE_CONFIG=$PWD/upstream/ansible.cfg; "
	before, home := p.state(), p.homeState()

	p.says(1, "eetune enable --user", "plugins/connection/eetune.py.*sudo logs one command.*no gain is measured.*--yes")
	p.says(0, upstream+"eetune enable --user --yes", "is in force here.*ANSIBLE_CONNECTION_PLUGINS.*eetune disable --user")
	p.expectState(before)
	if strings.Contains(p.Targets[0].Log(), "Accepted") {
		t.Error("the host was reached")
	}
	p.says(0, upstream+whoRuns, overEetune)
	p.says(0, "ANSIBLE_CONNECTION_PLUGINS=/none eetune status",
		"for all your playbooks.*not in force here: .*ANSIBLE_CONNECTION_PLUGINS")
	p.says(0, "eetune disable --yes", "nothing was changed.*eetune disable --user")
	p.says(0, "eetune disable --user --yes", "undone")
	if now := p.homeState(); now != home {
		t.Errorf("the home folder has\n%s, want\n%s", now, home)
	}
}

func TestEnableForAProjectAndDisableLeaveItAsItWas(t *testing.T) {
	t.Parallel()
	p := newProject(t, "-- ansible.cfg --\n"+site.Config+"connection_plugins = mine ; ours\n", lab.Spec{})
	before := p.state()
	p.says(1, "cp ansible.cfg ~/outside.cfg; ANSIBLE_CONFIG=~/outside.cfg eetune enable --yes",
		"outside the project.*enable --user")
	p.expectState(before)
	p.says(0, "eetune enable --yes", `\+connection_plugins = mine:.eetune/.connection.*is in force here.*commit ansible.cfg`)
	p.says(0, whoRuns, overEetune)
	const elsewhere = "The project in .* was not looked at.*--project"
	p.says(0, "inventory=$PWD/hosts; cd /; eetune status -i $inventory", elsewhere)
	p.says(0, "mkdir below; cd below; eetune disable --yes; eetune undo --yes; rmdir ../below",
		"nothing was changed.*"+elsewhere+".*no inventory.*"+elsewhere)
	p.says(0, "eetune disable --yes", "undone")
	p.expectState(before)
}

func TestBothLoadersAtOnce(t *testing.T) {
	long(t)
	t.Parallel()
	p := newProject(t, fewTasks, lab.Spec{})
	before, home := p.state(), p.homeState()
	p.says(0, "printf '[defaults]\\nconnection_plugins = mine' >~/own.cfg; "+
		"ANSIBLE_CONFIG=~/own.cfg eetune enable --user --yes; rm ~/own.cfg",
		"not in force here: Ansible reads .*own.cfg, where connection_plugins lacks")
	p.says(0, "eetune enable --user --yes", "there already.*is in force here")
	p.says(0, "EETUNE_FAST=0 eetune status; export EETUNE_FAST=0; "+whoRuns, "not in force here: EETUNE_FAST is 0.*"+overSSH)
	p.expectCure(p.apply("--fast --backend fast-connection"), "fast-connection", "unneeded", "runs over it already")

	p.says(0, "eetune enable --yes; eetune enable --yes", "kept.*there already")
	p.says(0, "export EETUNE_FAST=require; "+whoRuns, overEetune)
	p.says(0, "eetune run --fast -- ansible-playbook -v ~/who.yml", overEetune)
	p.says(3, "rm ~/.ansible/plugins/connection/eetune.py; eetune status --exit-code", "its loader is gone")
	p.says(0, "eetune enable --user --yes; eetune undo --yes", "undone.*for all your playbooks.*undone")
	p.says(0, whoRuns, overSSH)
	p.Sh(0, "rm -r ~/.cache/eetune") // which apply and undo have written to
	if p.expectState(before); p.homeState() != home {
		t.Errorf("the home folder has\n%s, want\n%s", p.homeState(), home)
	}
}
