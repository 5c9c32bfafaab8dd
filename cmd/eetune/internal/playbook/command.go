// Package playbook runs the user's ansible-playbook command.
package playbook

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/cmdline"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
)

// A Command is the user's command, with what eetune adds to it for one run.
type Command struct {
	Argv, Env []string
	removers  []func()
	// fastNotes is the file in which the fast connection notes what went without it.
	fastNotes string
	// callbacks are loaded beside the recorder, by name.
	callbacks []string
}

// TempDir makes a private folder that lasts until Close.
func (c *Command) TempDir() (string, error) {
	dir, err := os.MkdirTemp("", "eetune-")
	if err == nil {
		c.removers = append(c.removers, func() { os.RemoveAll(dir) })
	}
	return dir, err
}

// Close removes the files that the command was given.
func (c *Command) Close() {
	for _, remove := range c.removers {
		remove()
	}
}

// PassPasswords spares the user typing them twice: each goes to the playbook by a pipe, in place of its prompt.
func (c *Command) PassPasswords(line *cmdline.Line, installed *ansible.Ansible, inv *inventory.Inventory) {
	var answered, files []string
	for _, prompt := range []struct {
		option, fileFlag, variable string
		configured                 bool
		secret                     ansible.Secret
	}{
		{cmdline.AskPassword, "--connection-password-file", "ANSIBLE_ASK_PASS", inv.AskPassword, inv.Password},
		{cmdline.AskBecomePassword, "--become-password-file", "ANSIBLE_BECOME_ASK_PASS",
			inv.AskBecomePassword, inv.BecomePassword},
		{cmdline.AskVaultPassword, "--vault-password-file", "ANSIBLE_ASK_VAULT_PASS", installed.VaultPassword != "",
			installed.VaultPassword},
	} {
		if !line.Has(prompt.option) && !prompt.configured || prompt.secret == "" {
			continue
		}
		if file, remove, err := prompt.secret.File(); err == nil {
			answered, files = append(answered, prompt.option), append(files, prompt.fileFlag+"="+file)
			c.Env = append(c.Env, prompt.variable+"=0") // ansible.cfg may ask too
			c.removers = append(c.removers, remove)
		}
	}
	argv, env, remove, err := installed.Vault.Answer(line.Replace(answered, files...))
	if c.removers = append(c.removers, remove); err == nil && (len(answered) > 0 || line.Prompts() || env != nil) {
		c.Argv, c.Env = argv, append(c.Env, env...)
	}
}

// Run runs the command on eetune's own terminal, and returns its status.
func (c *Command) Run() (status int, err error) {
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdin, os.Stdout, os.Stderr, append(os.Environ(), c.Env...)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	defer func() { signal.Stop(signals); close(signals) }()
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("%w; check the command after --", err)
	}
	go func() {
		for s := range signals {
			// The terminal has already sent its keys' signals to the whole foreground group.
			if typed := s == syscall.SIGINT || s == syscall.SIGQUIT; !typed || !inForeground() {
				_ = cmd.Process.Signal(s)
			}
		}
	}()
	_ = cmd.Wait()
	state := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if state.Signaled() {
		return 128 + int(state.Signal()), nil
	}
	return state.ExitStatus(), nil
}

func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}
