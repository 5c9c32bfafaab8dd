// Package ansible runs the user's own Ansible, and asks it questions through a callback.
// The packages below it each ask one kind of question.
package ansible

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Ansible is the user's installation, with the arguments that select hosts and routes.
type Ansible struct {
	// Program is the path of the ansible command; empty means the one on PATH.
	Program string
	// Arguments are spelt as ansible spells them.
	Arguments []string
	// VaultPassword was typed by the user.
	VaultPassword Secret
	Vault         VaultPrompts
}

const timeLimit = 10 * time.Minute

// running bounds the Ansible processes, as each keeps a CPU busy.
var running = make(chan struct{}, runtime.NumCPU())

// program returns the ansible command.
// Where PATH has none, eetune may have been installed beside one, in an environment that is not active.
func (a *Ansible) program() string {
	if _, err := exec.LookPath("ansible"); err == nil || a.Program != "" {
		return cmp.Or(a.Program, "ansible")
	}
	self, _ := os.Executable() // without it, LookPath is asked for the plain name again
	return filepath.Join(filepath.Dir(self), "ansible")
}

// Run runs the ansible command without a terminal, so that it can never wait at a prompt.
func (a *Ansible) Run(ctx context.Context, arguments, env []string, files ...*os.File) error {
	program, err := exec.LookPath(a.program())
	switch {
	case err != nil && a.Program != "":
		return fmt.Errorf("there is no %s beside the playbook command; name Ansible's own ansible-playbook, not a wrapper",
			a.Program)
	case err != nil:
		return errors.New("the ansible command is not on PATH; install ansible-core, or activate the environment that has it")
	}
	select {
	case running <- struct{}{}:
		defer func() { <-running }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit,
		fmt.Errorf("ansible did not finish within the time limit of %s; try `ansible-inventory --list`", timeLimit))
	defer cancel()

	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{
		"ANSIBLE_NOCOLOR=1", "ANSIBLE_FORCE_COLOR=0", "ANSIBLE_VERBOSITY=0", "ANSIBLE_DEBUG=0",
		"ANSIBLE_ASK_PASS=0", "ANSIBLE_BECOME_ASK_PASS=0", "ANSIBLE_ASK_VAULT_PASS=0",
		"EETUNE_FAST=0", // these runs capture, check and time what plain Ansible does
	})
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &output, &output, files
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return Explain(cmp.Or(output.String(), err.Error()))
	}
	return nil
}

// Beside returns the ansible command that belongs to an ansible-playbook command, or "" if that is none.
func Beside(playbookCommand string) string {
	program, err := exec.LookPath(playbookCommand)
	if folder, name := filepath.Split(program); err == nil && strings.HasPrefix(name, "ansible-playbook") {
		return folder + strings.Replace(name, "-playbook", "", 1)
	}
	return ""
}
