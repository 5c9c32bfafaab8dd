package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

// slowPlaybook explains a playbook, cures it, and runs it again under plain Ansible.
func slowPlaybook(l *lab.Lab) error {
	fmt.Println("1. A playbook of 41 everyday tasks, with Ansible's default settings, on a healthy host that is 30 ms away.")
	dir := filepath.Join(l.Dir, "site")
	if _, err := l.Start(lab.Spec{Name: "shop", RoundTrip: 30 * time.Millisecond}); err != nil {
		return errors.Join(errNoLab, err)
	}
	err := errors.Join(os.CopyFS(dir, site.Playbook()),
		os.WriteFile(dir+"/hosts", []byte("shop\n"), 0o644), os.WriteFile(dir+"/ansible.cfg", []byte(site.Config), 0o644))
	if err != nil {
		return err
	}
	fmt.Println("It is run once first, so that the runs below have nothing to change.")
	if out, err := bash(l, dir, "eetune run --fast -- ansible-playbook site.yml").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return showScripts(l, dir,
		"eetune profile -- ansible-playbook site.yml >/dev/null",
		"eetune apply --fast --yes -- ansible-playbook site.yml",
		"time ansible-playbook site.yml | tail -n 2",
		"eetune undo --yes")
}

func bash(l *lab.Lab, dir, script string) *exec.Cmd {
	cmd := l.Command("bash", "-o", "pipefail", "-c", script)
	cmd.Dir = dir
	return cmd
}

func showScripts(l *lab.Lab, dir string, scripts ...string) error {
	for _, script := range scripts {
		if err := show(script, bash(l, dir, script)); err != nil {
			return err
		}
	}
	return nil
}
