package inventory

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestEveryPluginOptionIsClassified(t *testing.T) {
	lab.Need(t, "ansible-doc", "python3")
	t.Setenv("LC_ALL", "C.UTF-8")
	var options []string
	// Where doas's collection is not installed, ansible-doc leaves it out.
	for kind, names := range map[string][]string{"connection": {"ssh"}, "become": {"sudo", "su", "community.general.doas"}} {
		out, err := exec.Command("ansible-doc", append([]string{"--json", "-t", kind}, names...)...).Output()
		var plugins map[string]struct {
			Doc struct{ Options map[string]any }
		}
		if err != nil || json.Unmarshal(out, &plugins) != nil || len(plugins[names[0]].Doc.Options) == 0 {
			t.Fatalf("%s: %v: %.200s", kind, err, out)
		}
		for name, plugin := range plugins {
			for option := range plugin.Doc.Options {
				options = append(options, strings.TrimPrefix(name, "community.general.")+":"+option)
			}
		}
	}
	const check = `import sys; sys.path.append("../../../../../plugins/ansible/plugins/plugin_utils"); import options; ` +
		`print(*(arg for arg in sys.argv[1:] if not options.classified(*arg.split(":"))))`
	out, err := exec.Command("python3", append([]string{"-B", "-c", check, "ssh:made_up"}, options...)...).CombinedOutput()
	if others, ok := strings.CutPrefix(strings.TrimSpace(string(out)), "ssh:made_up"); err != nil || !ok || others != "" {
		t.Errorf("add these to the collection's options.py:%s (%v)", others, err)
	}
}

// resolve returns the hosts of an INI inventory by name.
func resolve(t *testing.T, hosts string) map[string]Host {
	lab.Need(t, "ansible")
	dir := t.TempDir()
	t.Setenv("LC_ALL", "C.UTF-8")
	t.Setenv("HOME", dir)
	if err := os.WriteFile(dir+"/hosts", []byte(hosts), 0o644); err != nil {
		t.Fatal(err)
	}
	inventory, err := Source{Ansible: &ansible.Ansible{Arguments: []string{"-i", dir + "/hosts"}},
		SettingsDir: dir}.Resolve(t.Context(), "all", true)
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]Host{}
	for _, h := range inventory.Hosts {
		if byName[h.Name] = h; h.Error != "" {
			t.Errorf("%s: %s", h.Name, h.Error)
		}
	}
	return byName
}

// standInPlugins are Ansible's own with one more option, as a later release might have them.
const standInPlugins = `
import os, re, sys, ansible.plugins
def extend(kind, name, old, new):
    text = open(os.path.join(os.path.dirname(ansible.plugins.__file__), kind, name + ".py")).read()
    text = re.sub(r"\n    options:\n( +)", r"\g<0>novelty: {description: x, vars: [{name: ansible_novelty}]}\n\1", text, count=1)
    os.mkdir(os.path.join(sys.argv[1], kind))
    open(os.path.join(sys.argv[1], kind, name + ".py"), "w").write(text.replace(old, new))
extend("connection", "ssh", "        if other_args:", "        b_command += [b'-b', self.get_option('novelty').encode()]\n        if other_args:")
extend("become", "sudo", "", "")
`

func TestAnUnknownOptionIsLeftToAnsible(t *testing.T) {
	lab.Need(t, "ansible")
	dir := t.TempDir()
	program, _ := exec.LookPath("ansible")
	out, err := exec.Command(filepath.Join(filepath.Dir(program), "python3"), "-c", standInPlugins, dir).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("ANSIBLE_CONNECTION_PLUGINS", dir+"/connection")
	t.Setenv("ANSIBLE_BECOME_PLUGINS", dir+"/become")
	hosts := resolve(t, "plain\nnovel ansible_novelty=127.0.0.7 ansible_user=app ansible_password=secret\n")
	if h := hosts["plain"]; h.SSH.UnknownOption != "" || h.Escalation.UnknownOption != "" {
		t.Errorf("an option that is not set counts: %+v", h)
	}
	h := hosts["novel"]
	if args := h.SSH.BuiltArguments; h.SSH.UnknownOption != "novelty" || h.Escalation.UnknownOption != "novelty" ||
		!strings.Contains(args, "-b 127.0.0.7") || !strings.Contains(args, `User="app"`) ||
		!strings.Contains(args, WithoutPassword) {
		t.Errorf("got %+v", h)
	}
}

// standInDoas refuses to pipeline unless it is allowed to, as the plugin of community.general 12.4 does.
const standInDoas = `
DOCUMENTATION = """
name: careful
options:
  allow_pipelining: {description: x, type: boolean, default: false, vars: [{name: ansible_doas_allow_pipelining}]}
"""
from ansible.plugins.become import BecomeBase
class BecomeModule(BecomeBase):
    name = "careful"
    pipelining = property(lambda self: self.get_option("allow_pipelining"))
    build_become_command = None
`

func TestWhatDefeatsPipelining(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/careful.py", []byte(standInDoas), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("ANSIBLE_BECOME_PLUGINS", dir)
	t.Setenv("ANSIBLE_PIPELINING", "1")
	hosts := resolve(t, `plain
overridden ansible_pipelining=true ansible_ssh_pipelining=false ansible_ssh_args=-C
su ansible_become=true ansible_become_method=su
terminal ansible_ssh_extra_args=-tt
careful ansible_become=true ansible_become_method=careful
allowed ansible_become=true ansible_become_method=careful ansible_doas_allow_pipelining=true
`)
	if h := hosts["overridden"]; h.Pipelining || h.SSH.PipeliningSetBy != "ansible_ssh_pipelining" ||
		h.SSH.ArgsSetBy != "ansible_ssh_args" {
		t.Errorf("got %+v", h)
	}
	if h := hosts["plain"]; !h.Pipelining || h.SSH.PipeliningSetBy != "ANSIBLE_PIPELINING" || h.SSH.ArgsSetBy != "" {
		t.Errorf("got %+v", h)
	}
	want := map[string]string{"su": "become"}
	if hosts["plain"].SSH.PasswordMechanism != "" { // from 2.19, which added that option
		want["terminal"], want["careful"] = "terminal", "become"
	}
	for name, h := range hosts {
		if h.SSH.PipeliningBlocker != want[name] {
			t.Errorf("%s: the blocker is %q, want %q", name, h.SSH.PipeliningBlocker, want[name])
		}
	}
}
