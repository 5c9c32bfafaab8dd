package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/eetune/eetune/testinfra/fault"
	"github.com/eetune/eetune/testinfra/lab"
)

type host struct {
	name, story, variables string
	faults                 []string
}

func fleet() []host {
	hosts := []host{
		{name: "web", story: "healthy, although its open-file limit is high", faults: []string{"nofile"}},
		{
			name: "db", story: "its own name is not in /etc/hosts, and its DNS server is silent",
			faults: []string{"hostname-lookup=3"},
		},
		{name: "app", story: "a facts script takes a second and a half", faults: []string{"local-facts=1.5"}},
	}
	var minor int
	version, _ := exec.Command("ansible", "--version").Output()
	_, _ = fmt.Sscanf(string(version), "ansible [core 2.%d", &minor)
	python, err := lab.Python27()
	if err != nil || minor > 16 {
		fmt.Println("The Python 2.7 host is left out: it takes that Python, and ansible-core 2.16 or older.")
		return hosts
	}
	// This machine's limit is far below a large host's, so more commands make up for it.
	return append(hosts, host{
		"legacy", "Python 2.7 under a high open-file limit, with a few interfaces", "ansible_python_interpreter=" + python,
		[]string{"nofile", "many-interfaces=16"},
	})
}

// sickHosts runs check, apply and undo on hosts with real faults.
func sickHosts(l *lab.Lab) error {
	var inventory string
	hosts := fleet()
	fmt.Println("\n3. Hosts on which gathering facts is slow:")
	for _, h := range hosts {
		spec, err := fault.Add(lab.Spec{Name: h.name}, h.faults...)
		if err == nil {
			_, err = l.Start(spec)
		}
		if err != nil {
			return errors.Join(errNoLab, err)
		}
		fmt.Printf("  %-7s %s\n", h.name, h.story)
		inventory += h.name + " " + h.variables + "\n"
	}
	if err := os.WriteFile(filepath.Join(l.Dir, "hosts"), []byte(inventory), 0o644); err != nil {
		return err
	}

	commands := []string{"check -i hosts --nofile 1024 --out plan.json", "apply --plan plan.json --yes", "undo -i hosts --yes"}
	for _, command := range commands {
		cmd := l.Command("eetune", strings.Fields(command)...)
		cmd.Dir, cmd.Env = l.Dir, append(cmd.Env, "ANSIBLE_PIPELINING=1")
		if err := show("eetune "+command, cmd); err != nil {
			return err
		}
	}
	return nil
}
