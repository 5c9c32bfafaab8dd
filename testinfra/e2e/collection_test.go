package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
)

func TestCollectionExamplesRun(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.MustStart(t, r.fixed("web", "nofile=8000"))
	r.eetune(0, "collection", "install")
	for module, changes := range map[string]string{"eetune.host.tune": "changed=2", "eetune.host.facts": "changed=0"} {
		docs := gjson.Parse(r.expect(0, r.start("ansible-doc", "--json", module))).Map()[module]
		if !docs.Get("doc.options.executable").Exists() || !docs.Get("return.facts").Exists() {
			t.Errorf("ansible-doc lacks options or return values: %s", docs)
		}
		r.write("examples.yml", docs.Get("examples").String())
		r.write("play.yml", "- hosts: all\n  gather_facts: false\n  tasks:\n    - import_tasks: examples.yml\n")
		if out := r.expect(0, r.start("ansible-playbook", "-i", "web,", "play.yml")); !strings.Contains(out, changes) {
			t.Errorf("want %s:\n%s", changes, out)
		}
	}
}

// The controller is here the target itself, so that the local connection changes no file of this machine.
func TestCollectionOverTheLocalConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ansible, err := exec.LookPath("ansible-playbook")
	r.must(err)
	spec := r.fixed("controller", "nofile=8000")
	spec.Share, spec.HasAnsible = []string{bin, r.project}, true
	if installation, _ := filepath.EvalSymlinks(filepath.Dir(filepath.Dir(ansible))); installation != "/usr" {
		spec.Share, ansible = append(spec.Share, installation), installation+"/bin/ansible-playbook"
	}
	spec.Setup += "echo 'lab ALL=(ALL) ALL' >/etc/sudoers.d/lab; echo lab:" + marker + " | chpasswd\n"
	r.write("play.yml", `- hosts: localhost
  gather_facts: false
  become: true
  vars: {ansible_become_password: `+marker+`, ansible_python_interpreter: `+fixedPython+`}
  tasks:
    - eetune.host.tune: {nofile: 1024, state: "{{ state | default('tuned') }}"}
    # Core 2.14's local connection drops output that arrives together with sudo's, so the limit goes to a file.
    - raw: echo "limit is $(ulimit -Sn)" >/run/limit
      changed_when: false
      check_mode: false
`)
	r.must(os.Chmod(r.project, 0o755))
	target := r.MustStart(t, spec)
	asLab := func(command string) string {
		return target.MustSh(t, "su - lab -c 'export LC_ALL=C.UTF-8 PATH="+bin+":$PATH; "+command+"' 2>&1")
	}
	asLab("eetune collection install -p .ansible/collections")
	for _, step := range [][3]string{
		{"--check", "changed=1", "limit is 8000"},
		{"", "changed=1", "limit is 1024"},
		{"-e ansible_pipelining=true", "changed=0", "limit is 1024"},
		{"-e ansible_pipelining=true -e state=absent", "changed=1", "limit is 8000"},
	} {
		out := asLab(ansible + " -v " + r.project + "/play.yml " + step[0] + "; cat /run/limit")
		if !strings.Contains(out, step[1]) || !strings.Contains(out, step[2]) || strings.Contains(out, marker) {
			t.Fatalf("want %q:\n%s", step, out)
		}
	}
}

// As in an execution environment, there is no terminal and the home folder is read-only.
func TestCollectionUnderAnsibleRunner(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	lab.Need(t, "ansible-runner")
	r.MustStart(t, r.fixed("web", "nofile=8000"))
	r.eetune(0, "collection", "install", "-p", "project/collections")
	r.write("inventory", "web\n")
	r.write("project/site.yml", "- import_playbook: eetune.host.tune\n  vars: {tune_options: {nofile: 1024}, "+
		"tune_gather_facts: false}\n")
	out := r.expect(0, r.start("unshare", "--mount", "sh", "-ec", `mount --bind -o ro "$HOME" "$HOME"
ANSIBLE_LOCAL_TEMP=$TMPDIR/local exec ansible-runner run . -p site.yml`))
	if !strings.Contains(out, "changed=1") {
		t.Error(out)
	}
}

func TestCollectionPassesAnsibleLint(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tools := filepath.Join(os.Getenv("EETUNE_TOOLS"), "ansible-lint", "bin")
	lab.Need(t, tools+"/ansible-lint")
	r.eetune(0, "collection", "install")
	r.must(os.CopyFS(r.project, os.DirFS(root+"/plugins/ansible")))
	r.expect(0, r.start("sh", "-c", `PATH=$0:$PATH ansible-lint --offline --strict`, tools))
}
