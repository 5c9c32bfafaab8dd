package fast

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/eetune/eetune/testinfra/site"
)

const threeLocalHosts = `-- hosts --
a ansible_connection=local
b ansible_connection=local
c ansible_connection=local
-- callback_plugins/forks.py --
import os
from ansible.plugins.callback import CallbackBase
os.register_at_fork(after_in_parent=lambda: print(file=open("forks", "a")))
class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME, CALLBACK_NEEDS_ENABLED = 2.0, "aggregate", "forks", False
`

// TestSpeedUpsChangeNoOutput runs each play of testdata/traps without eetune and with it. With one fork, the order is fixed;
// that of a play with "[five forks]" is not compared.
// before.sh and after.sh run around the play. With "[few forks]", eetune must spare half of them, and otherwise at least one.
func TestSpeedUpsChangeNoOutput(t *testing.T) {
	names, _ := filepath.Glob("testdata/traps/*.txtar")
	for _, name := range names {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}
		p := play{Archive: archive}
		for _, flags := range []string{"-v", "-vvv"} {
			t.Run(strings.TrimSuffix(filepath.Base(name), ".txtar")+flags, func(t *testing.T) {
				if flags != "-v" && !p.has("[few forks]") {
					t.Skip("with -vvv, a lookup or a module prints paths that differ by nature")
				}
				t.Parallel()
				plain, plainForks := p.output(t, "ansible-playbook site.yml "+flags)
				fast, fastForks := p.output(t, "eetune run --fast -- ansible-playbook site.yml "+flags)
				if diff := cmp.Diff(plain, fast); diff != "" {
					t.Errorf("output (-plain +eetune):\n%s", diff)
				}
				if flags == "-v" && (fastForks >= plainForks || p.has("[few forks]") && fastForks > plainForks/2) {
					t.Errorf("Ansible forked %d times, and with eetune %d times", plainForks, fastForks)
				}
			})
		}
	}
}

var hostResult = regexp.MustCompile(`(?m)^\w+: \[[\w >-]+\](: FAILED!)?( => \{|\s*$)`)

func (p play) output(t *testing.T, command string) (lines []string, forks int) {
	project := site.New(t)
	project.WriteText(threeLocalHosts + "-- vault --\npassword\n")
	project.Write(p.Files...)
	project.Sh(0, p.file("before.sh"))
	if !p.has("[five forks]") {
		command += " --forks 1"
	}
	// Core 2.19.3 outlives SIGTERM, and now and then hangs by itself with a KeyError in its results thread (ansible/ansible#86027).
	stdout, stderr := project.Sh(0, "timeout -k 5 100 "+command+" --vault-password-file vault\n"+p.file("after.sh"))
	// Ansible wraps a warning at a width that the length of a path decides.
	stderr = strings.Join(strings.Fields(stderr), "")
	paths := regexp.MustCompile(`/tmp/[\w.-]+(/\d{3}\b)?|"(start|end|delta)": "[^"]*"|WorkerProcess.*?errantly`)
	if lines = outputLines(paths.ReplaceAllString(stdout+stderr, "*")); p.has("[five forks]") {
		slices.Sort(lines)
	}
	return lines, len(project.Read("forks"))
}

// outputLines returns the lines of Ansible's output. Ansible prints a loop's items in another thread than the rest,
// so within a task only the hosts' results have an order.
func outputLines(output string) (lines []string) {
	for task := range strings.SplitSeq(output, "\nTASK ") {
		all := slices.DeleteFunc(strings.Split(task, "\n"), func(line string) bool {
			return strings.Contains(line, "callback 'eetune'")
		})
		lines = slices.Concat(lines, hostResult.FindAllString(task, -1), slices.Sorted(slices.Values(all)))
	}
	return lines
}

func TestEachSpeedUpHasASwitchAndIsExplained(t *testing.T) {
	t.Parallel()
	p := site.New(t)
	p.WriteText(threeLocalHosts)
	tasks(p, "{debug: {var: inventory_hostname}, become: false}", "{ping: , when: false}")
	_, said := p.Sh(0, "EETUNE_WITHOUT=templates eetune profile --fast -- ansible-playbook site.yml; "+
		"rm forks 2>/dev/null || true")
	found := regexp.MustCompile(`(?s)forks +(\d+) tasks.*templates +off: EETUNE_WITHOUT`).FindStringSubmatch(said)
	if found == nil {
		t.Errorf("profile does not explain the speed-ups:\n%s", said)
	} else if spared, _ := strconv.Atoi(found[1]); spared < 4 {
		t.Errorf("%d of 6 tasks needed no worker", spared)
	}
	if p.Sh(0, "EETUNE_WITHOUT=forks eetune run --fast -- ansible-playbook site.yml"); len(p.Read("forks")) < 6 {
		t.Error("the switch does not turn the speed-up off")
	}
}
