package relay

import (
	"cmp"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

func inShell(script string) string { return "/bin/sh -c " + quote(script+" && sleep 0") }

func TestTheEnvironmentIsWhatAShellWouldRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`'`, `"`, `\`, " ", "\n", "$(id)", "é", "=", "~", "A=b ", "#", "; "}
	for range 200 {
		var value string
		for range random.IntN(6) {
			value += pieces[random.IntN(len(pieces))]
		}
		line := "VALUE=" + quote(value) + " printenv"
		become := "/bin/sh -c " + quote("echo MARKER ; "+line)
		for _, command := range []string{"sudo -u root " + become, "su root -c " + quote(become)} {
			inner, err := unwrap(inShell(command), "MARKER")
			if c, ok := parseModuleCommand(inner); err != nil || !ok || len(c.environment) != 1 || c.environment[0][1] != value {
				t.Fatalf("%q was read as %+v: %v", command, c, err)
			}
		}
		if out, _ := exec.Command("sh", "-c", line+" VALUE").Output(); string(out) != value+"\n" {
			t.Fatalf("the shell reads %q as %q", line, out)
		}
	}
}

func TestOnlyAPlainInterpreterStaysResident(t *testing.T) {
	for line, want := range map[string]bool{
		"/usr/bin/python3": true, "/usr/bin/env python3 -E": true, "A=b python /tmp/x/AnsiballZ_ping.py": true,
		"timeout 5 python3": false, ". /opt/enable && python3": false, "A=$HOME python3": false,
		"A=~ python3": false, "python3 -m coverage": false,
	} {
		if _, got := parseModuleCommand(line); got != want {
			t.Errorf("%s: %v", line, got)
		}
	}
}

func FuzzCommand(f *testing.F) {
	f.Add(inShell("sudo /bin/sh -c " + quote("echo M ; A='b c' python")))
	f.Add(mkdirLine("/a/ansible-tmp-1"))
	f.Add("rm -f -r /a/ansible-tmp-1/ > /dev/null 2>&1")
	f.Fuzz(func(t *testing.T, line string) {
		if inner, err := unwrap(line, "M"); err == nil {
			line = inner
		}
		c, _ := parseModuleCommand(line)
		step := cmp.Or(storedStep(line), &tempStep{})
		// These go into a shell or stand for one, so none may hold its syntax.
		if words := c.interpreter + c.script + strings.Join(step.Paths, ""); strings.ContainsAny(words, "$`'\"\\;&|<>*\n") {
			t.Errorf("%q came out of %q", words, line)
		}
	})
}
