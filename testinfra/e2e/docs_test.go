package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var shown = regexp.MustCompile(`(?m)^(?:\$ |    - RUN |bin/)?(eetune [a-z-]+.*)$`)

// TestCommandsInTheDocsRun runs every eetune command that stands in a code block, in the docs' order.
// The short form leaves out those that write no file, and whose flags have all been run with that command.
func TestCommandsInTheDocsRun(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.MustStart(t, r.fixed("web1", "nofile=8000"))
	r.write("inventory", "[web]\nweb1\n[retired]\nold[1:10] eetune_skip=true\n")
	r.write("hosts", "web1\n")
	r.write("ansible.cfg", "[defaults]\ninventory = inventory\n")
	r.write("site.yml", "- hosts: web\n  gather_facts: false\n  tasks: [debug: ]\n")
	r.must(os.WriteFile(r.project+"/deploy.sh", []byte("#!/bin/sh\nansible-playbook site.yml -e \"stage=$1\"\n"), 0o755))
	r.must(os.MkdirAll(r.project+"/roles/base/files", 0o755))
	run := r.eetune(0, "facts", "-i", "hosts", "--format", "json")
	for _, name := range []string{"slice-1.json", "before.json", "after.json"} {
		r.write(name, run)
	}
	r.write("roles/base/files/login.conf", "default:openfiles=unlimited:\n")
	r.write("login.conf", "default:openfiles=unlimited:\nroot:tc=default:\n")

	pages, _ := filepath.Glob(root + "/docs/*.md")
	found, seen := 0, map[string]bool{}
	for _, page := range append([]string{root + "/README.md"}, pages...) {
		text, err := os.ReadFile(page)
		r.must(err)
		for i, block := range strings.Split(string(text), "```") {
			for _, m := range shown.FindAllStringSubmatch(block, -1) {
				command := strings.NewReplacer("/usr/share", "share", "/etc/login.conf", "login.conf").Replace(m[1])
				// Usage lines are no commands. The plugins' pages and the walk-through have tests of their own.
				if i%2 == 0 || strings.Contains(command, " [") || strings.Contains(command, "--targets") ||
					filepath.Base(page) == "plugins.md" || filepath.Base(page) == "walkthrough.md" {
					continue
				}
				if found++; !addsTo(seen, command) && !full() {
					continue
				}
				command = regexp.MustCompile(`^eetune (apply|undo|enable|disable)`).ReplaceAllString(command, "$0 --yes")
				p := r.start("sh", "-c", command)
				if <-p.done; p.ProcessState.ExitCode() != 0 {
					t.Errorf("%s: %s", filepath.Base(page), p)
				}
			}
		}
	}
	if found < 30 {
		t.Errorf("only %d commands were found", found)
	}
}

// addsTo notes a command's flags and the program that it runs. It reports whether one
// of them is new to that command, or it writes a file for a later one.
func addsTo(seen map[string]bool, command string) (adds bool) {
	command, _, _ = strings.Cut(command, "#")
	words := strings.Fields(command)
	for i, word := range words[1:] {
		if i == 0 || strings.HasPrefix(word, "-") || words[i] == "--" {
			adds, seen[words[1]+" "+word] = adds || !seen[words[1]+" "+word], true
		}
	}
	return adds || strings.Contains(command, "--out") || strings.Contains(command, ">")
}
