// Demo starts a few throwaway hosts with real faults, and runs check, apply and undo on them.
//
// Usage: demo EETUNE
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/eetune/eetune/testinfra/fault"
	"github.com/eetune/eetune/testinfra/lab"
)

func main() {
	log.SetFlags(0)
	outside := lab.Enter()
	if len(os.Args) != 2 {
		log.Fatal("usage: demo EETUNE")
	}
	eetune, err := filepath.Abs(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	if err = errors.Join(errNoLab, outside); outside == nil {
		err = demo(eetune)
	}
	if errors.Is(err, errNoLab) {
		fmt.Printf("%s\nChecking this machine instead, which changes nothing. As root on Linux, the demo shows the whole loop.\n", strings.ReplaceAll(err.Error(), "\n", ": "))
		err = show(exec.Command(eetune, "check", "localhost", "-v"))
	}
	if err != nil {
		log.Fatal(err)
	}
}

var errNoLab = errors.New("no throwaway host can be started here")

type host struct {
	name, story, variables string
	faults                 []string
}

func fleet() []host {
	hosts := []host{
		{name: "web", story: "healthy, although its open-file limit is high", faults: []string{"nofile"}},
		{name: "db", story: "its own name is not in /etc/hosts, and its DNS server is silent", faults: []string{"hostname-lookup=3"}},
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
	return append(hosts, host{"legacy", "Python 2.7 under a high open-file limit, with a few interfaces", "ansible_python_interpreter=" + python, []string{"nofile", "many-interfaces=16"}})
}

func demo(eetune string) error {
	dir, err := os.MkdirTemp("", "eetune-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	l, err := lab.New(dir)
	if err != nil {
		return errors.Join(errNoLab, err)
	}
	defer l.Close()

	var inventory string
	hosts := fleet()
	fmt.Println("Starting throwaway hosts, each a real sshd with PAM and sudo, with no route out:")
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
	if err := os.WriteFile(filepath.Join(dir, "hosts"), []byte(inventory), 0o644); err != nil {
		return err
	}

	for _, command := range []string{"check -i hosts --nofile 1024 --out plan.json", "apply --plan plan.json --yes", "undo -i hosts --yes"} {
		cmd := l.Command(eetune, strings.Fields(command)...)
		cmd.Dir, cmd.Env = dir, append(cmd.Env, "ANSIBLE_PIPELINING=1")
		if err := show(cmd); err != nil {
			return err
		}
	}
	fmt.Println("\nThe throwaway hosts are now removed. On your own: bin/eetune check -i INVENTORY")
	return nil
}

func show(cmd *exec.Cmd) error {
	fmt.Printf("\n$ eetune %s\n", strings.Join(cmd.Args[1:], " "))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	err := cmd.Run()
	// On a busy machine a gain may drown in noise. That is a true result, and the demo goes on.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 2 && cmd.Args[1] == "apply" {
		return nil
	}
	return err
}
