package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/cmdline"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/subset"
	"github.com/eetune/eetune/cmd/eetune/internal/host"
	"github.com/eetune/eetune/cmd/eetune/internal/host/prefetch"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// RunOptions are the choices of `eetune run`.
type RunOptions struct {
	// Agreed says that the user has agreed to changes beforehand.
	Agreed bool
	// Fast is for a run over the fast connection, before which hosts are checked only with CheckHosts.
	Fast, CheckHosts bool
	// Again times settled hosts again, and redoes what was undone or reverted.
	Again    bool
	Prefetch bool
}

// ChecksHosts reports whether the hosts are checked, and perhaps fixed, before the playbook.
func (o RunOptions) ChecksHosts() bool { return !o.Fast || o.CheckHosts }

// TuningFailed is the error of a job whose playbook can still be run.
type TuningFailed struct {
	Reason string
	Status int
}

func (t TuningFailed) Error() string { return t.Reason }

// ExitCode is the status to exit with, if the playbook is not run.
func (t TuningFailed) ExitCode() int { return t.Status }

// BeforePlaybook tunes the hosts of a playbook, and prepares its command. The result is nil
// if no host was looked at. It may come with an error, after which the command can still be run.
func (j *Job) BeforePlaybook(ctx context.Context, command *playbook.Command, o RunOptions) (*Applied, error) {
	if !o.ChecksHosts() {
		if o.Prefetch {
			j.Log.Warn().Msg("facts are not prefetched: they come from a check of the hosts, " +
				"which --fast makes only with --check-hosts")
		}
		return nil, j.passSettings(ctx, command)
	}
	b := &budget{j.Settings.Budget}
	overBudget := TuningFailed{fmt.Sprintf("tuning did not finish within the --budget of %s", b.left), report.ExitFailed}
	line, s, err := j.selectForPlaybook(ctx, b, command.Argv)
	if err != nil && b.spent() {
		return nil, overBudget
	} else if err != nil || s == nil {
		return nil, err
	}
	defer s.close()
	command.PassPasswords(line, s.site.Source.Ansible, s.site.Inventory)
	b.spend(ctx, s.stopSilentMasters)
	if why := prefetch.Obstacle(s.site.Inventory); o.Prefetch && why != "" {
		j.Log.Warn().Msgf("facts are not prefetched: %s", why)
		o.Prefetch = false
	}

	for _, h := range s.hosts {
		h.Spec().UsesSubset = o.Prefetch && prefetch.Suits(h.Spec())
	}

	applied, outcomes := s.tuneForPlaybook(ctx, b, o, line.Has(cmdline.Check))
	var specs []*inventory.Host
	for _, outcome := range outcomes {
		specs = append(specs, outcome.Plan.Subject.(*host.Host).Spec())
	}
	if gathersAll := j.addSettings(ctx, command, s.site, specs); o.Prefetch && !gathersAll {
		err = s.prefetch(command, outcomes)
	}
	switch status := applied.ExitStatus(false); {
	case b.spent():
		return applied, overBudget
	case status != 0:
		var names []string
		for _, r := range applied.Hosts {
			if r.Bad() && r.SameAs == "" {
				names = append(names, r.Name)
			}
		}
		return applied, TuningFailed{fmt.Sprintf("tuning failed on %.200s", strings.Join(names, ", ")), status}
	}
	return applied, err
}

// selectForPlaybook returns no subjects for a command that reaches no host.
func (j *Job) selectForPlaybook(ctx context.Context, b *budget, argv []string) (line *cmdline.Line, s *subjects, err error) {
	b.spend(ctx, func(ctx context.Context) { line, err = cmdline.Parse(ctx, argv) })
	if err != nil || line.ListsOnly() {
		return nil, nil, err
	}
	j.selectAs(line)
	t, err := j.newPlanner()
	if err != nil {
		return nil, nil, err
	}
	selectTargets := func(ctx context.Context) { s, err = j.selectTargets(ctx, t, plugins.Query{}) }
	if line.Prompts() {
		selectTargets(ctx)
	} else {
		b.spend(ctx, selectTargets)
	}
	return line, s, err
}

// stopSilentMasters spares the playbook from hanging on a connection that has died.
func (s *subjects) stopSilentMasters(ctx context.Context) {
	var specs []*inventory.Host
	for _, h := range s.hosts {
		specs = append(specs, h.Spec())
	}
	for _, note := range s.site.StopSilentMasters(ctx, specs) {
		s.job.Log.Warn().Msg(note)
	}
}

// selectAs gives the job the hosts and routes of a playbook's command line.
func (j *Job) selectAs(line *cmdline.Line) {
	j.Selection = Selection{
		Program: line.Program, Arguments: line.Selection(), Playbooks: line.Playbooks, AskPassword: line.Has(cmdline.AskPassword),
		AskBecomePassword: line.Has(cmdline.AskBecomePassword), AskVaultPassword: line.Has(cmdline.AskVaultPassword),
	}
	j.Settings.Inventory, j.Settings.Jails = nil, false // the playbook knows nothing of eetune's own settings
	if line.Has(cmdline.Forks) {
		j.Settings.Forks = cmp.Or(j.Settings.Forks, line.Forks)
	}
}

func (s *subjects) tuneForPlaybook(ctx context.Context, b *budget, o RunOptions, checkMode bool) (*Applied, []tune.Outcome) {
	j, t := s.job, s.tuner
	t.KeepFacts, t.ReadOnly = o.Prefetch, checkMode || !o.Agreed
	if !o.Again {
		t.MaxAge, t.DoNotRedo = j.Settings.MaxAge, []journal.State{journal.Undone, journal.Reverted}
	}
	var plans []tune.Plan
	b.spend(ctx, func(ctx context.Context) { plans = s.plan(ctx) })
	outcomes := make([]tune.Outcome, len(plans))
	for i, plan := range plans {
		outcomes[i].Plan = plan
	}

	applied := new(Applied)
	switch n := waiting(plans); {
	case n == 0:
	case checkMode || !o.Agreed && !j.User.Present():
		s.notes = append(s.notes, "Nothing was changed; that takes --yes, and a playbook run without --check.")
	case !b.spent():
		if applied.Asked = true; j.askConsent(ctx, s.document("run", resultsOf(plans)), "Change %s first?", n) == nil {
			b.spend(ctx, func(ctx context.Context) { outcomes = s.apply(ctx, tune.Approve(plans)) })
		}
	}
	applied.Run = s.document("run", resultsOf(outcomes))
	return applied, outcomes
}

// passSettings hands the project's variables to a playbook whose hosts are not checked. It reaches no host.
func (j *Job) passSettings(ctx context.Context, command *playbook.Command) error {
	if settings, err := j.Project().Read(); err != nil || settings.Empty() {
		return err
	}
	line, err := cmdline.Parse(ctx, command.Argv)
	if err != nil || line.ListsOnly() {
		return err
	}
	j.selectAs(line)
	source, inv, err := j.resolve(ctx, false)
	if err != nil {
		return err
	}
	command.PassPasswords(line, source.Ansible, inv)
	site := j.newSite(ctx, source, inv)
	defer site.Dialer.Close()
	var specs []*inventory.Host
	for _, h := range site.Hosts() {
		specs = append(specs, h.Spec())
	}
	j.addSettings(ctx, command, site, specs)
	return nil
}

// addSettings makes the command read the project's variables. If the playbook has been edited to read
// a fact that those leave out, it makes the command gather all facts, and reports that.
func (j *Job) addSettings(
	ctx context.Context, command *playbook.Command, site *host.Site, specs []*inventory.Host,
) (gathersAll bool) {
	settings, err := site.Project.Read()
	if err != nil || settings.Empty() {
		return false
	}
	command.Env = append(command.Env, site.Inventory.SettingsEnv(site.Project.Dir)...)
	readsLostFacts := func(e journal.Entry) bool { return e.State.Active() && site.ReadsLostFacts(ctx, e) != "" }
	gathersAll = slices.ContainsFunc(specs, func(spec *inventory.Host) bool {
		return spec.ExcludeReaches && !slices.Contains(spec.ExcludeIn, subset.Everywhere) &&
			slices.ContainsFunc(settings.Entries(site.Project.Key(spec.Name, spec.InventoryFile)), readsLostFacts)
	})
	if gathersAll {
		j.Log.Warn().Msg("the playbook now reads facts that eetune leaves out, so this run gathers them all")
		command.Env = append(command.Env, subset.GatherAll)
	}
	return gathersAll
}

// prefetch hands over only facts that were gathered as the play would gather them.
func (s *subjects) prefetch(command *playbook.Command, outcomes []tune.Outcome) error {
	byName := map[string]tune.Outcome{}
	for _, outcome := range outcomes {
		byName[outcome.Plan.Subject.Name()] = outcome
	}
	byHost := map[string]setup.Facts{}
	for _, h := range s.hosts {
		outcome := byName[cmp.Or(s.sameAs[h.Name()], h.Name())]
		subject, state := outcome.Now()
		spec := subject.(*host.Host).Spec()
		if state.Gathered == nil || outcome.Result().Bad() || !prefetch.Suits(h.Spec()) || !prefetch.Suits(spec) {
			continue
		}
		byHost[h.Name()] = state.Gathered
		// Ansible adds this one on the controller.
		if (facts.Python{Configured: spec.Interpreter}).Discovered() {
			state.Gathered["discovered_interpreter_python"] = state.Facts.(facts.Facts).Interpreter
		}
	}
	dir, err := command.TempDir()
	if err != nil {
		return err
	}
	env, err := prefetch.WriteCache(dir, s.site.Inventory, byHost)
	if err == nil {
		command.Env = append(command.Env, env...)
	}
	return err
}
