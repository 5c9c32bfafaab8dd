package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/fleet"
	"github.com/eetune/eetune/cmd/eetune/internal/host"
	"github.com/eetune/eetune/cmd/eetune/internal/journal"
	"github.com/eetune/eetune/cmd/eetune/internal/object"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/tune"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote/ssh"
)

const defaultForks = 25

// A job is one command's subjects, with the tuner that works on them.
type job struct {
	*app
	command string
	tuner   *tune.Tuner
	fleet   fleet.Fleet
	// site and hosts are nil under --targets.
	site  *host.Site
	hosts []*host.Host
	// sameAs gives the name under which an alias is handled.
	sameAs map[string]string
	// extra holds the results of hosts that are no subjects.
	extra []tune.Result
	notes []string
}

// newJob selects the subjects. It reaches none of them, unless it must list jails.
func (a *app) newJob(ctx context.Context, command string, args []string) (*job, error) {
	j := &job{app: a, command: command, fleet: fleet.Fleet{Forks: cmp.Or(a.settings.Forks, defaultForks), Done: a.progress.Done}}
	var err error
	if j.tuner, err = a.newTuner(); err != nil {
		return nil, err
	}
	var pattern string
	if len(args) > 0 {
		pattern = args[0]
	}
	if a.targets != "" {
		limit, _ := a.ansibleFlags.GetString("limit")
		j.fleet.Subjects, err = object.List(ctx, a.backends.Named(a.targets), plugins.Query{Pattern: pattern, Limit: limit, Changing: command == "apply"})
		return j, err
	}
	return j, j.selectHosts(ctx, cmp.Or(pattern, "all"))
}

func (a *app) newTuner() (*tune.Tuner, error) {
	s := a.settings
	backends, err := a.chooseBackends()
	return &tune.Tuner{
		Backends: backends, Progress: a.progress.Step,
		Policy: tune.Policy{
			Wishes: plugins.Wishes{Nofile: s.Nofile, MinGain: s.MinGain.Time, Force: a.force},
			Gain:   s.MinGain, Chosen: s.Backend, NoTrials: a.noTrials, RevertAfter: s.RevertAfter,
			Stamp: journal.Stamp{Run: journal.NewID(), Operator: operator(), Reason: s.Reason},
		},
	}, err
}

func operator() string {
	name := os.Getenv("SUDO_USER")
	if me, err := user.Current(); err == nil && name == "" {
		name = me.Username
	}
	controller, _ := os.Hostname()
	return cmp.Or(name, fmt.Sprint("uid ", os.Getuid())) + "@" + controller
}

func (a *app) project() journal.Project {
	return journal.Project{Dir: filepath.Join(a.settings.Project, ".eetune")}
}

func (a *app) newAnsible() *ansible.Ansible {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.DevNull // nothing can be cached below it
	}
	installed := &ansible.Ansible{
		Program: a.ansibleProgram, Playbooks: a.playbooks, Project: a.project(), CacheDir: filepath.Join(cache, "eetune"),
		Arguments: spell(a.ansibleFlags, func(name string) bool { return !isPrompt(name) }),
	}
	for _, source := range a.settings.Inventory {
		installed.Arguments = append(installed.Arguments, "--inventory="+source)
	}
	return installed
}

// resolve asks Ansible for the hosts, and the user for the passwords that flags or ansible.cfg want asked for.
func (a *app) resolve(ctx context.Context, pattern string, secrets bool) (*ansible.Ansible, *ansible.Inventory, error) {
	installed := a.newAnsible()
	ask := func(flag string, configured bool, prompt string, into *ansible.Secret) error {
		if wanted, _ := a.ansibleFlags.GetBool(flag); !wanted && !configured {
			return nil
		}
		secret, err := askSecret(ctx, prompt)
		*into = ansible.Secret(secret)
		return err
	}
	if err := ask("ask-vault-pass", false, "Vault password", &installed.VaultPassword); err != nil {
		return nil, nil, err
	}
	inventory, err := installed.Resolve(ctx, pattern, secrets)
	if installed.WouldAskVaultPassword(ctx, err) {
		if err = ask("ask-vault-pass", true, "Vault password", &installed.VaultPassword); err == nil {
			inventory, err = installed.Resolve(ctx, pattern, secrets)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	for _, part := range inventory.Unmatched {
		a.log.Warn().Msgf("%s matches no host, and so has no effect; check its spelling", part)
	}
	if !secrets {
		return installed, inventory, nil
	}
	if err := ask("ask-pass", inventory.AskPassword, "SSH password", &inventory.Password); err != nil {
		return nil, nil, err
	}
	err = ask("ask-become-pass", inventory.AskBecomePassword, "BECOME password", &inventory.BecomePassword)
	if typed, _ := a.ansibleFlags.GetBool("ask-become-pass"); typed {
		inventory.BecomePassword = cmp.Or(inventory.BecomePassword, inventory.Password) // as in Ansible
	}
	return installed, inventory, err
}

func (j *job) selectHosts(ctx context.Context, pattern string) error {
	installed, inventory, err := j.resolve(ctx, pattern, true)
	if err != nil {
		return err
	}
	if inventory.Implicit && pattern == "all" && j.command == "apply" {
		return errors.New("there is no inventory; name one with -i, or change this machine with `eetune apply localhost`")
	}
	dialer := &ssh.Dialer{Log: j.log}
	if interactive() {
		dialer.Passphrase = func(keyFile string) (secret []byte, err error) {
			j.progress.Pause(func() {
				var text string
				text, err = askSecret(ctx, "Passphrase for "+keyFile)
				secret = []byte(text)
			})
			return secret, err
		}
	}
	j.closers = append(j.closers, func() { dialer.Close() })
	j.site = j.newSite(installed, inventory)
	j.site.Dialer = dialer
	j.fleet.Forks, j.tuner.FactUse = cmp.Or(j.settings.Forks, inventory.Forks, defaultForks), inventory.FactUse

	j.hosts = j.site.Hosts()
	if j.settings.Jails {
		var failures []error
		j.hosts, failures = host.WithJails(ctx, j.hosts, j.fleet.Forks)
		for _, failure := range failures {
			j.notes = append(j.notes, "Jails were left out: "+failure.Error())
		}
	}
	distinct := j.hosts
	if j.command != "facts" {
		distinct, j.sameAs = host.Distinct(ctx, j.hosts, j.fleet.Forks)
	}
	for _, h := range distinct {
		j.fleet.Subjects = append(j.fleet.Subjects, h)
	}
	return nil
}

func (a *app) newSite(installed *ansible.Ansible, inventory *ansible.Inventory) *host.Site {
	return &host.Site{
		Ansible: installed, Inventory: inventory, Version: ansible.CollectionVersion(),
		SystemSSH: a.settings.SystemSSH, SetupTimeout: a.settings.SetupTimeout,
	}
}

// each runs one phase over all the subjects.
func (j *job) each(ctx context.Context, phase string, work func(context.Context, tune.Subject) tune.Result) []tune.Result {
	defer j.progress.Start(phase, len(j.fleet.Subjects))()
	return j.fleet.Each(ctx, work)
}

// document puts results in the inventory's order, with an entry for each alias.
func (j *job) document(results []tune.Result) report.Run {
	run := report.Run{
		Version: report.Version, Command: j.command, ID: j.tuner.Stamp.Run, Time: time.Now().UTC().Truncate(time.Second),
		Targets: j.targets, Hosts: append([]tune.Result{}, results...), Notes: slices.Clone(j.notes),
	}
	if len(j.sameAs) == 0 {
		run.Hosts = append(run.Hosts, j.extra...)
		return run
	}
	byName := map[string]tune.Result{}
	for _, r := range results {
		byName[r.Name] = r
	}
	run.Hosts = append([]tune.Result{}, j.extra...)
	for _, h := range j.hosts {
		if r, ok := byName[cmp.Or(j.sameAs[h.Name()], h.Name())]; ok {
			r.Name, r.SameAs = h.Name(), j.sameAs[h.Name()]
			run.Hosts = append(run.Hosts, r)
		}
	}
	return run
}

// print writes a run to stdout, and returns its exit status as an error.
func (a *app) print(run report.Run, detail report.Detail, next ...string) error {
	if a.settings.Format == "json" {
		if err := report.WriteJSON(os.Stdout, run.Public()); err != nil {
			return err
		}
		return status(run.ExitStatus(a.exitCode))
	}
	detail.Profiles = detail.Profiles || a.verbose > 0
	a.out.Run(run, detail)
	for pair := range slices.Chunk(next, 2) {
		a.out.Command(pair[0], pair[1])
	}
	return status(run.ExitStatus(a.exitCode))
}

// preview shows what is about to be done. Beside JSON it goes to stderr, and only if someone will be asked.
func (a *app) preview(run report.Run, detail report.Detail) {
	detail.Profiles = a.verbose > 0
	if a.settings.Format == "text" {
		a.out.Run(run, detail)
		a.out.Say("")
	} else if !a.yes && interactive() {
		report.NewTerminal(os.Stderr).Run(run, detail)
	}
}

// noteSettings says how to make plain Ansible read the project's settings, if it does not yet.
func (j *job) noteSettings() {
	if j.site == nil || j.site.Inventory.ReadsSettings {
		return
	}
	if settings, err := j.project().Read(); err == nil && !settings.Empty() {
		j.notes = append(j.notes, j.site.Inventory.SettingsAdvice(j.project()))
	}
}
