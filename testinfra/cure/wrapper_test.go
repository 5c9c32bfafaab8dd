package cure

import "testing"

const wrapped = `-- infra/hosts --
localhost ansible_connection=local
-- infra/site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: [stage == 'test', "lookup('env', 'REGION') == 'north'", ansible_check_mode]}
    - copy: {content: ran, dest: ../ran}
-- deploy.sh --
#!/bin/sh
cd infra
echo "stage: $1" >~/vars.yml
export REGION=north ANSIBLE_STDOUT_CALLBACK=default $2
ansible-playbook -i hosts -e @~/vars.yml site.yml
touch ../went-on
`

func TestAScriptIsStoppedAtItsPlaybookWhichIsThenTried(t *testing.T) {
	t.Parallel()
	p := newProject(t, wrapped)
	before := p.state()
	p.says(1, "eetune apply --yes -- ./deploy.sh test", "was not run.*--run-script")
	p.Sh(0, "test ! -e ~/vars.yml")
	p.says(0, "eetune apply --yes --run-script --backend more-forks -- ./deploy.sh test",
		"Measured under --check.*runs the playbook in .*/infra")
	p.expectState(before)
	p.says(1, "eetune apply --yes --run-script -- ./deploy.sh test ANSIBLE_CALLBACK_PLUGINS=own", "saw no ansible-playbook start")
	p.Sh(0, "test ! -e ran")
}
