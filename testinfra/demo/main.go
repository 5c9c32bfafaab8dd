// Demo starts a few throwaway hosts. It speeds up two playbooks on one, and fixes real faults on the others.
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
		fmt.Printf("%s\nChecking this machine instead, which changes nothing. "+
			"As root on Linux, the demo shows the whole loop.\n", strings.ReplaceAll(err.Error(), "\n", ": "))
		err = show("eetune check localhost -v", exec.Command(eetune, "check", "localhost", "-v"))
	}
	if err != nil {
		log.Fatal(err)
	}
}

var errNoLab = errors.New("no throwaway host can be started here")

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

	if err := os.Symlink(eetune, filepath.Join(l.Bin, "eetune")); err != nil {
		return err
	}
	fmt.Print("The hosts below are throwaway ones, each a real sshd with PAM and sudo, with no route out.\n\n")
	for _, part := range []func(*lab.Lab) error{slowPlaybook, skippedTasks, sickHosts} {
		if err := part(l); err != nil {
			return err
		}
	}
	fmt.Println("\nThe throwaway hosts are now removed. In your own project: eetune profile -- ansible-playbook site.yml --check")
	return nil
}

func show(typed string, cmd *exec.Cmd) error {
	fmt.Printf("\n$ %s\n", typed)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	err := cmd.Run()
	// On a busy machine a gain may drown in noise. That is a true result, and the demo goes on.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 2 && strings.HasPrefix(typed, "eetune apply") {
		return nil
	}
	return err
}
