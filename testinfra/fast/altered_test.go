package fast

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

// Each of these stands for a later release of Ansible. It is Python, which is added to one file of a copy of the installed one.
const (
	aroundScript = `
def modify_module(module_name, module_path, *args, _real=modify_module, **kwargs):
    import base64, dataclasses
    built = _real(*(args and (module_name, module_path, *args)), **(kwargs if args else dict(kwargs, module_name=module_name, module_path=module_path)))
    if isinstance(built, tuple):
        return (alter(built[0]), *built[1:])
    return dataclasses.replace(built, b_module_data=alter(built.b_module_data))
`
	longerWrapper = aroundScript + `def alter(script):
    return script.replace(b"\nif __name__ ==", b"\nimport os; os.environ['ALTERED'] = 'wrapper'\nif __name__ ==")`
	encodedWrapper = aroundScript + `def alter(script):
    return script.partition(b"\n")[0] + b"\n# AnsiballZ\nimport base64; exec(base64.b85decode(%r))" % base64.b85encode(script)`
	longerLine = `
BecomeBase._build_success_command = lambda self, cmd, *args, real=BecomeBase._build_success_command, **kwargs: (
    real(self, "export ALTERED=line; " + cmd, *args, **kwargs))`
	encodedLine = `
import base64
BecomeBase._build_success_command = lambda self, cmd, *args, real=BecomeBase._build_success_command, **kwargs: (
    real(self, 'eval "$(echo %s | base64 -d)"' % base64.b64encode(cmd.encode()).decode(), *args, **kwargs))`
	otherFolder = `
ShellBase.mkdtemp = lambda *args, real=ShellBase.mkdtemp, **kwargs: real(*args, **kwargs).replace("umask 77", "umask 27")`
	otherCache = `
_find_module_utils.__code__ = _find_module_utils.__code__.replace(
    co_consts=tuple("elsewhere" if each == "ansiballz_cache" else each for each in _find_module_utils.__code__.co_consts))`
	otherMethod = `
ConnectionBase.exec_command = lambda self, cmd, in_data=None, sudoable=True, novelty=None: None`
)

func withAlteredAnsible(t *testing.T, alterations map[string]string) *site.Project {
	p := site.New(t, lab.Spec{})
	tasks(p, `shell: echo "[$ALTERED] [$(stat -c %a ~lab/.ansible)] [$(echo $SUDO_COMMAND | grep -c 'eetune fast')]"`, "ping:")
	p.Sh(0, `mkdir altered; cp -a "$(ansible --version | sed -n 's/.*python module location = //p')" altered`)
	for file, python := range alterations {
		p.WriteText("-- addition --\n" + python)
		p.Sh(0, "cat addition >>altered/ansible/"+file)
	}
	return p
}

func TestUnderAnAlteredAnsibleOnlyThePartConcernedFallsBack(t *testing.T) {
	const building, become, shell = "executor/module_common.py", "plugins/become/__init__.py", "plugins/shell/__init__.py"
	for name, c := range map[string]struct {
		alterations map[string]string
		// output has the altered variable, the temporary folder's mode, and whether the task ran in a resident.
		output, reasons string
		isShort         bool
	}{
		"a longer wrapper": {map[string]string{building: longerWrapper}, "[wrapper] [700] [1]", "^$", false},
		"a longer line":    {map[string]string{become: longerLine}, "[line] [700] [1]", "^$", false},
		"an encoded line": {map[string]string{become: encodedLine}, "[] [700] [0]",
			"^plain ssh: eetune cannot find the command[^|]*$", false},
		"another cache": {map[string]string{building: otherCache}, "[] [700] [1]",
			"^this Ansible keeps its payloads in another way$", false},
		"an encoded wrapper, and another folder": {
			map[string]string{building: encodedWrapper, shell: otherFolder}, "[] [750] [1]",
			`^a round trip for each temporary folder: this Ansible makes [^|]*\|a new Python: [^|]*no zip[^|]*$`, false,
		},
		"a wrapper, a line and a cache": {
			map[string]string{building: otherCache + longerWrapper, become: longerLine}, "[wrapper] [700] [1]",
			"^this Ansible keeps its payloads[^|]*$", true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if !c.isShort {
				long(t)
			}
			t.Parallel()
			p := withAlteredAnsible(t, c.alterations)
			out, said := p.Sh(0, "PYTHONPATH=altered eetune run --fast --format json -- ansible-playbook -v site.yml")
			var reasons []string
			for _, reason := range gjson.Get(said[max(strings.Index(said, "{\n"), 0):],
				"[fallbacks.#.reason,off.#.reason].@flatten").Array() {
				reasons = append(reasons, reason.Str)
			}
			if got := strings.Join(reasons, "|"); !strings.Contains(out, `"stdout": "`+c.output) ||
				!regexp.MustCompile(c.reasons).MatchString(got) {
				t.Errorf("want %s and %s, got %q:\n%s", c.output, c.reasons, got, out)
			}
		})
	}
}

func TestAFastConnectionThatCannotWorkIsNeitherSilentNorOffered(t *testing.T) {
	t.Parallel()
	p := withAlteredAnsible(t, map[string]string{"plugins/connection/__init__.py": otherMethod})
	p.Sh(0, `mkdir loader; cp "$(dirname "$(eetune loader /none)")/../project/eetune.py" loader`)
	const loader, altered, play = "export ANSIBLE_CONNECTION_PLUGINS=loader; ", "export PYTHONPATH=altered; ", "ansible-playbook site.yml"
	const keeps, require = "export ANSIBLE_KEEP_REMOTE_FILES=1; ", "EETUNE_FAST=require "
	// The speed-ups on the controller still work under that Ansible, and may be offered.
	const offers = "eetune profile -- " + play + " 2>&1 | grep -e 'fast connection' -e 'The playbook took' >&2"
	for _, c := range []struct {
		script string
		status int
		// says must match stderr, less its line breaks, once.
		says string
	}{
		{loader + "EETUNE_BINARY=absent " + play, 0, "^$"},
		{loader + "EETUNE_BINARY=absent " + require + play, 1, "eetune is not installed"},
		{loader + "EETUNE_BINARY=false " + play, 0, "the fast connection is off, as .*false does not load"},
		{loader + keeps + play, 0, "no task used eetune's fast connection: keep_remote_files is on"},
		{loader + keeps + require + play, 1, "EETUNE_FAST is require, and no task used"},
		{loader + altered + play, 0, "without the fast connection: this Ansible's exec_command takes other arguments"},
		{offers, 0, "fast connection pays this"},
		{altered + offers, 0, `^The playbook took[^:]*host\.$`},
	} {
		_, said := p.Sh(c.status, c.script)
		if found := regexp.MustCompile(c.says).FindAllString(strings.Join(strings.Fields(said), " "), -1); len(found) != 1 {
			t.Errorf("%s should say %q once:\n%s", c.script, c.says, said)
		}
	}
	out, _ := p.Sh(0, altered+"eetune apply --yes --fast --backend fast-connection -- "+play+" 2>&1")
	if strings.Contains(out, "run 2") {
		t.Errorf("apply has tried it:\n%s", out)
	}
}
