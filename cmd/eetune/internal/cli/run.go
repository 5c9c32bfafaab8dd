package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/fleet"
	"github.com/eetune/eetune/cmd/eetune/internal/journal"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/tune"
	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/facts/setup"
)

func (a *app) runCommand() *cobra.Command {
	var prefetch, strict bool
	cmd := &cobra.Command{
		Use:   "run [flags] -- ansible-playbook ...",
		Short: "Tune a playbook's hosts, then run it with the gains in force",
		Long: `Take the inventory, limit, user, become and vault arguments from an
ansible-playbook command, tune that playbook's hosts, and run the command.

Hosts are changed only with --yes or after asking, and never under --check,
--syntax-check or --list-*. A settled host is not timed again, and what was
undone or reverted is not redone, unless --force. eetune writes to stderr; the
output, signals and exit status are the playbook's.`,
		Example: "  eetune run --yes -- ansible-playbook -i inventory site.yml\n  eetune run --prefetch -- ansible-playbook -i inventory site.yml",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the command after --, as in `eetune run -- ansible-playbook site.yml`")
			}
			p := &playbookCommand{argv: args}
			defer p.cleanUp()
			err := a.prepare(cmd.Context(), p, prefetch)
			a.close()
			switch {
			case cmd.Context().Err() != nil:
				return cmd.Context().Err()
			case err != nil && strict:
				return fmt.Errorf("%w; the playbook was not run, because of --strict", err)
			case err != nil:
				a.log.Warn().Msgf("%v; running the playbook all the same", err)
			}
			a.stopTrapping()
			return p.run()
		},
	}
	cmd.Flags().SetInterspersed(false)
	a.show(cmd.Flags(), "project", "forks", "system-ssh", "plugin-dirs", "plugin-timeout", "backend", "nofile", "min-gain", "setup-timeout", "serial", "max-fail", "max-age", "budget")
	a.changes(cmd)
	cmd.Flags().StringArrayVarP(&a.backendOptions, "option", "o", nil, "set a backend's option, as `BACKEND.NAME=VALUE`")
	cmd.Flags().BoolVar(&a.retune, "force", false, "time settled hosts again, and redo what was undone or reverted")
	cmd.Flags().BoolVar(&prefetch, "prefetch", false, "hand the facts that eetune gathers to the playbook")
	cmd.Flags().BoolVar(&strict, "strict", false, "do not run the playbook if tuning fails")
	return cmd
}

// tuningFailed carries the status that --strict exits with.
type tuningFailed struct {
	reason string
	code   int
}

func (t tuningFailed) Error() string { return t.reason }
func (t tuningFailed) ExitCode() int { return t.code }

// prepare tunes the playbook's hosts, and sets up the command's environment.
func (a *app) prepare(ctx context.Context, p *playbookCommand, prefetch bool) error {
	if err := p.parse(a); err != nil || p.listsOnly() {
		return err
	}
	a.out = report.NewTerminal(os.Stderr)
	budget := a.settings.Budget
	// Only work counts against the budget; time at a prompt is the user's own.
	within := func(work func(context.Context)) {
		began := time.Now()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer time.AfterFunc(budget, cancel).Stop()
		work(ctx)
		budget -= time.Since(began)
	}
	overBudget := tuningFailed{fmt.Sprintf("tuning did not finish within the --budget of %s", budget), report.ExitFailed}

	var j *job
	var err error
	if selectHosts := func(ctx context.Context) { j, err = a.newJob(ctx, "run", nil) }; p.prompts() {
		selectHosts(ctx)
	} else if within(selectHosts); err != nil && budget <= 0 {
		err = overBudget
	}
	if err != nil {
		return err
	}
	p.passPasswords(j.site.Ansible, j.site.Inventory)
	if why := j.site.Inventory.CannotPrefetch(); prefetch && why != "" {
		a.log.Warn().Msgf("facts are not prefetched: %s", why)
		prefetch = false
	}
	t := j.tuner
	t.KeepFacts, t.ReadOnly = prefetch, p.checkMode() || !a.yes
	if !a.retune {
		t.MaxAge, t.Hold = a.settings.MaxAge, []journal.State{journal.Undone, journal.Reverted}
	}

	var results []tune.Result
	within(func(ctx context.Context) { results = j.each(ctx, "check", t.Check) })
	detail := report.Detail{}
	if waiting := len(fleet.Where(results, tune.Result.Waiting)); waiting > 0 && (p.checkMode() || !a.yes && !interactive()) {
		j.notes = append(j.notes, "Nothing was changed; that takes --yes, and a playbook run without --check.")
	} else if waiting > 0 && budget > 0 {
		a.out.Run(j.document(results), report.Detail{Recovery: true})
		if detail.Brief = true; a.consent(ctx, fmt.Sprintf("Change %s first?", english.Plural(waiting, "host", ""))) == nil {
			within(func(ctx context.Context) { j.rollOut(ctx, results, t.Apply) })
		}
	}
	p.env = append(p.env, j.site.Inventory.SettingsEnv(a.project())...)
	run := j.document(results)
	if a.settings.Format == "json" {
		err = report.WriteJSON(os.Stderr, run.Public())
	} else {
		a.out.Run(run, detail)
	}
	if prefetch {
		err = cmp.Or(err, j.prefetch(p, results))
	}

	switch code := run.ExitStatus(false); {
	case budget <= 0:
		return overBudget
	case code != 0:
		var names []string
		for _, i := range fleet.Where(results, tune.Result.Bad) {
			names = append(names, results[i].Name)
		}
		return tuningFailed{fmt.Sprintf("tuning failed on %.200s", strings.Join(names, ", ")), code}
	}
	return err
}

// prefetch hands over only facts that were gathered as the play would gather them.
func (j *job) prefetch(p *playbookCommand, results []tune.Result) error {
	byHost := map[string]setup.Facts{}
	for _, h := range j.hosts {
		i := slices.IndexFunc(results, func(r tune.Result) bool { return r.Name == cmp.Or(j.sameAs[h.Name()], h.Name()) })
		if h.Spec().TakesPrefetched() && results[i].Gathered != nil && !results[i].Bad() {
			byHost[h.Name()] = results[i].Gathered
			// Ansible adds this one on the controller.
			if found, ok := results[i].Facts.(facts.Facts); ok && (facts.Python{Configured: h.Spec().Interpreter}).Discovered() {
				byHost[h.Name()]["discovered_interpreter_python"] = found.Interpreter
			}
		}
	}
	dir, err := os.MkdirTemp("", "eetune-facts-")
	if err != nil {
		return err
	}
	p.removers = append(p.removers, func() { os.RemoveAll(dir) })
	env, err := ansible.WriteFactCache(dir, byHost)
	if err == nil {
		p.env = append(p.env, env...)
	}
	return err
}
