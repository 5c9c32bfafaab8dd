package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
)

// A playbookCommand is the user's ansible-playbook command line.
type playbookCommand struct {
	argv  []string
	flags *pflag.FlagSet

	env []string
	// removers take away the files that the command is given.
	removers []func()
}

// parse gives the app the selection that the command line makes.
func (p *playbookCommand) parse(a *app) error {
	if !strings.HasPrefix(filepath.Base(p.argv[0]), "ansible-playbook") {
		return fmt.Errorf("%s is not ansible-playbook, so its hosts are unknown", p.argv[0])
	}
	f := pflag.NewFlagSet(p.argv[0], pflag.ContinueOnError)
	f.SetOutput(io.Discard)
	f.SetNormalizeFunc(ansibleAliases)
	f.AddFlagSet(a.ansibleFlags)
	f.StringArrayP("inventory", "i", nil, "")
	f.IntP("forks", "f", 0, "")
	f.CountP("verbose", "v", "")
	for name, short := range map[string]string{"tags": "t", "skip-tags": "", "module-path": "M", "start-at-task": "", "sftp-extra-args": "", "scp-extra-args": ""} {
		f.StringArrayP(name, short, nil, "")
	}
	for name, short := range map[string]string{"check": "C", "diff": "D", "flush-cache": "", "force-handlers": "", "step": "", "help": "h"} {
		f.BoolP(name, short, false, "")
	}
	for _, name := range listingFlags[1:] {
		f.Bool(name, false, "")
	}
	if err := f.Parse(p.argv[1:]); err != nil {
		return fmt.Errorf("eetune cannot read the command line (%w); spell its options in full", err)
	}
	p.flags = f
	if a.playbooks = f.Args(); len(a.playbooks) == 0 && !p.listsOnly() {
		return errors.New("the command line names no playbook")
	}
	// The playbook knows nothing of eetune's own inventory setting.
	a.settings.Inventory, _ = f.GetStringArray("inventory")
	a.settings.Jails = false
	if forks, _ := f.GetInt("forks"); a.settings.Forks == 0 {
		a.settings.Forks = forks
	}
	if program, err := exec.LookPath(p.argv[0]); err == nil {
		a.ansibleProgram = filepath.Join(filepath.Dir(program), strings.Replace(filepath.Base(program), "-playbook", "", 1))
	}
	return nil
}

// listingFlags make ansible-playbook reach no host.
var listingFlags = []string{"help", "version", "syntax-check", "list-hosts", "list-tasks", "list-tags"}

func (p *playbookCommand) listsOnly() bool { return slices.ContainsFunc(listingFlags, p.flags.Changed) }
func (p *playbookCommand) checkMode() bool { return p.flags.Changed("check") }

func (p *playbookCommand) prompts() bool { return len(spell(p.flags, isPrompt)) > 0 }

// passPasswords spares the user typing them twice: each goes to the playbook by a pipe, in place of its prompt.
func (p *playbookCommand) passPasswords(installed *ansible.Ansible, inventory *ansible.Inventory) {
	var answered, replacements []string
	for _, prompt := range []struct {
		flag, file, variable string
		typed                bool
		secret               ansible.Secret
	}{
		{"ask-pass", "connection-password-file", "ANSIBLE_ASK_PASS", inventory.AskPassword, inventory.Password},
		{"ask-become-pass", "become-password-file", "ANSIBLE_BECOME_ASK_PASS", inventory.AskBecomePassword, inventory.BecomePassword},
		{"ask-vault-pass", "vault-password-file", "ANSIBLE_ASK_VAULT_PASS", installed.VaultPassword != "", installed.VaultPassword},
	} {
		if !p.flags.Changed(prompt.flag) && !prompt.typed || prompt.secret == "" {
			continue
		}
		if file, remove, err := prompt.secret.File(); err == nil {
			replacements = append(replacements, "--"+prompt.file+"="+file)
			p.env = append(p.env, prompt.variable+"=0") // ansible.cfg may ask too
			answered, p.removers = append(answered, prompt.flag), append(p.removers, remove)
		}
	}
	if len(answered) > 0 {
		kept := spell(p.flags, func(name string) bool { return !slices.Contains(answered, name) })
		p.argv = slices.Concat(p.argv[:1], kept, replacements, []string{"--"}, p.flags.Args())
	}
}

func (p *playbookCommand) cleanUp() {
	for _, remove := range p.removers {
		remove()
	}
}

// run runs the command on eetune's own terminal, and returns its status.
func (p *playbookCommand) run() error {
	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdin, os.Stdout, os.Stderr, append(os.Environ(), p.env...)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	defer func() { signal.Stop(signals); close(signals) }()
	if err := cmd.Start(); err != nil {
		return tuningFailed{fmt.Sprintf("%v; check the command after --", err), report.ExitNotRun}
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
		return exitStatus(128 + int(state.Signal()))
	}
	return status(state.ExitStatus())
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
