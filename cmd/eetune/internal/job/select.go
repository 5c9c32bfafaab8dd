package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/base/usercache"
	"github.com/eetune/eetune/cmd/eetune/internal/host"
	"github.com/eetune/eetune/cmd/eetune/internal/host/object"
	"github.com/eetune/eetune/cmd/eetune/internal/host/payload"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote/ssh"
)

// A Selection says which subjects a job is about, and how they are reached.
type Selection struct {
	// Pattern and Limit are empty if they were not given.
	Pattern, Limit string
	// Targets names the plugin whose objects take the place of hosts.
	Targets string
	// Program is the ansible command; empty means the one on PATH.
	Program string
	// Arguments are flags for Ansible, but for those that ask for a password.
	Arguments []string
	Playbooks []string

	AskPassword, AskBecomePassword, AskVaultPassword bool
}

const defaultForks = 25

// subjects are what a selection gave, with the loop that works on them.
type subjects struct {
	job   *Job
	tuner *tune.Tuner
	forks int
	// list has one subject for each target.
	list  []tune.Subject
	notes []string
	// config has the changes to ansible.cfg that the job is about.
	config []result.ConfigChange

	// site and hosts are nil for a plugin's objects. hosts has every name, and sameAs the name under which each alias is handled.
	site   *host.Site
	hosts  []*host.Host
	sameAs map[string]string
}

func (s *subjects) close() {
	if s.site != nil {
		s.site.Dialer.Close()
	}
}

// selectTargets is selectNames with one subject for all the names of a target.
func (j *Job) selectTargets(ctx context.Context, t *tune.Tuner, query plugins.Query) (*subjects, error) {
	s, err := j.selectNames(ctx, t, query)
	if err == nil && s.site != nil {
		s.keepDistinct(ctx)
	}
	return s, err
}

func (s *subjects) keepDistinct(ctx context.Context) {
	var distinct []*host.Host
	distinct, s.sameAs = host.Distinct(ctx, s.hosts, s.forks)
	s.list = asSubjects(distinct)
}

// selectNames reaches no subject, unless it must list jails. The query is completed for a plugin's objects.
func (j *Job) selectNames(ctx context.Context, t *tune.Tuner, query plugins.Query) (s *subjects, err error) {
	s = &subjects{job: j, tuner: t, forks: cmp.Or(j.Settings.Forks, defaultForks)}
	if j.Selection.Targets != "" {
		query.Pattern, query.Limit = j.Selection.Pattern, j.Selection.Limit
		s.list, err = object.List(ctx, j.Plugins.Named(j.Selection.Targets), query)
		return s, err
	}
	source, inv, err := j.resolve(ctx, true)
	if err == nil {
		err = j.askPasswords(ctx, inv)
	}
	if err != nil {
		return nil, err
	}
	s.site, s.forks = j.newSite(ctx, source, inv), cmp.Or(j.Settings.Forks, inv.Forks, defaultForks)
	s.hosts, t.TryVars = s.site.Hosts(), s.site.TryVars
	if j.Settings.Jails {
		var failures []error
		s.hosts, failures = host.WithJails(ctx, s.hosts, s.forks)
		for _, failure := range failures {
			s.notes = append(s.notes, "Jails were left out: "+failure.Error())
		}
		for _, pattern := range []string{j.Selection.Pattern, j.Selection.Limit} {
			s.hosts = parseJailChoice(pattern).choose(ctx, source, s.hosts)
		}
		if len(s.hosts) == 0 {
			return nil, errors.New("no running jail has that name; `eetune facts --jails` lists them")
		}
	}
	s.list = asSubjects(s.hosts)
	return s, nil
}

func asSubjects(hosts []*host.Host) (list []tune.Subject) {
	for _, h := range hosts {
		list = append(list, h)
	}
	return list
}

// Project is where the job's controller-side settings are.
func (j *Job) Project() project.Project { return project.In(j.Settings.Project) }

func (j *Job) source() inventory.Source {
	installed := &ansible.Ansible{Program: j.Selection.Program, Arguments: slices.Clone(j.Selection.Arguments)}
	for _, source := range j.Settings.Inventory {
		installed.Arguments = append(installed.Arguments, "--inventory="+source)
	}
	return inventory.Source{Ansible: installed, Playbooks: j.Selection.Playbooks, SettingsDir: j.Project().Dir}
}

func (j *Job) newSite(ctx context.Context, source inventory.Source, inv *inventory.Inventory) *host.Site {
	site := &host.Site{
		Source: source, Inventory: inv, Project: j.Project(), Dialer: &ssh.Dialer{Log: j.Log, UseOpenMaster: true},
		Payloads:  &payload.Cache{Ansible: source.Ansible, Inventory: inv, Dir: usercache.Path("payloads")},
		SystemSSH: j.Settings.SystemSSH, SetupTimeout: j.Settings.SetupTimeout, SettledDir: usercache.Path("settled"),
	}
	if j.User.Present() {
		site.Dialer.Passphrase = func(keyFile string) ([]byte, error) {
			secret, err := j.User.Secret(ctx, "Passphrase for "+keyFile)
			return []byte(secret), err
		}
	}
	return site
}

// Hosts returns what each selected host resolves to. It connects to nothing.
func (j *Job) Hosts(ctx context.Context) ([]inventory.Host, error) {
	_, inv, err := j.resolve(ctx, false)
	if err != nil {
		return nil, err
	}
	return inv.Hosts, nil
}

// resolve asks Ansible for the hosts, and the user for a vault password if a flag or ansible.cfg says so.
func (j *Job) resolve(ctx context.Context, secrets bool) (source inventory.Source, inv *inventory.Inventory, err error) {
	if _, err := j.Project().Read(); err != nil { // Ansible would say less of what is wrong with it
		return source, nil, err
	}
	source, pattern := j.source(), cmp.Or(j.Selection.Pattern, "all")
	if j.Settings.Jails {
		pattern = parseJailChoice(pattern).withHosts()
	}
	if j.Settings.Jails && j.Selection.Limit != "" {
		source.Ansible.Arguments = append(source.Ansible.Arguments, "--limit="+parseJailChoice(j.Selection.Limit).withHosts()) // the last one counts
	}
	if j.Selection.AskVaultPassword {
		err = j.ask(ctx, "Vault password", &source.Ansible.VaultPassword)
	}
	askVaultID := func(prompt string) (secret ansible.Secret, err error) {
		err = j.ask(ctx, prompt, &secret)
		return secret, err
	}
	if err == nil {
		err = source.Ansible.AskVaultIDs(askVaultID)
	}
	if err == nil {
		inv, err = source.Resolve(ctx, pattern, secrets)
	}
	if source.Ansible.FindVaultPrompts(ctx, err) {
		if err = source.Ansible.AskVaultIDs(askVaultID); err == nil {
			inv, err = source.Resolve(ctx, pattern, secrets)
		}
	}
	if source.Ansible.WouldAskVaultPassword(ctx, err) {
		if err = j.ask(ctx, "Vault password", &source.Ansible.VaultPassword); err == nil {
			inv, err = source.Resolve(ctx, pattern, secrets)
		}
	}
	if err != nil {
		return source, nil, err
	}
	if inv.IgnoredConfig != "" {
		j.Log.Warn().Msgf("Ansible ignores %s, as everyone can write to its folder; run `chmod o-w` on that folder",
			inv.IgnoredConfig)
	}
	for _, part := range inv.Unmatched {
		if j.Settings.Jails && strings.Contains(part, "@") {
			continue
		}
		j.Log.Warn().Msgf("%s matches no host, and so has no effect; check its spelling", part)
	}
	return source, inv, nil
}

// askPasswords asks for those that a flag or ansible.cfg wants asked for.
func (j *Job) askPasswords(ctx context.Context, inv *inventory.Inventory) (err error) {
	if j.Selection.AskPassword || inv.AskPassword {
		err = j.ask(ctx, "SSH password", &inv.Password)
	}
	if err == nil && (j.Selection.AskBecomePassword || inv.AskBecomePassword) {
		err = j.ask(ctx, "BECOME password", &inv.BecomePassword)
	}
	if j.Selection.AskBecomePassword {
		inv.BecomePassword = cmp.Or(inv.BecomePassword, inv.Password) // as in Ansible
	}
	return err
}

func (j *Job) ask(ctx context.Context, prompt string, into *ansible.Secret) error {
	secret, err := j.User.Secret(ctx, prompt)
	*into = ansible.Secret(secret)
	return err
}

// settingsAdvice says what keeps plain Ansible from using the project's settings.
func (s *subjects) settingsAdvice() (advice []string) {
	if s.site == nil || !s.hasSettings() {
		return nil
	}
	settings, _ := s.site.Project.Read()
	for _, file := range settings.GoneInventories() {
		advice = append(advice, fmt.Sprintf("%s/settings.json has variables for the inventory file %s, "+
			"which no longer exists. If it was renamed, correct its name there.", s.site.Project.Dir, file))
	}
	if !s.site.Inventory.ReadsSettings {
		advice = append(advice, s.site.Inventory.SettingsAdvice(s.site.Project.Dir))
	}
	return advice
}

func (s *subjects) hasSettings() bool {
	settings, err := s.site.Project.Read()
	return err == nil && !settings.Empty()
}

// onlyThisMachine reports whether the one host is this machine, for want of an inventory and a pattern.
func (s *subjects) onlyThisMachine() bool {
	return s.site != nil && s.site.Inventory.Implicit && cmp.Or(s.job.Selection.Pattern, "all") == "all"
}
