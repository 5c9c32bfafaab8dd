package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/fleet"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/tune"
)

func (a *app) applyCommand() *cobra.Command {
	var planFile string
	cmd := &cobra.Command{
		Use:   "apply [PATTERN]",
		Short: "Check, ask, make the fixes, and keep only those that prove faster",
		Long: `Check the hosts, show the plan and ask. Then, host by host: record how to undo
the change, make it, log in afresh and time setup again. A change is kept only
if the login works, setup is faster beyond the noise and the facts are the same.

Running it again does what is left.`,
		Example: "  eetune apply -i inventory\n  eetune apply -i inventory --yes --serial 1,25% --reason 'slow deploys'\n  eetune apply --plan plan.json",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			var (
				j       *job
				results []tune.Result
				err     error
			)
			if planFile != "" {
				j, results, err = a.loadPlan(cmd, args, planFile)
			} else if j, err = a.newJob(ctx, "apply", args); err == nil {
				results = j.each(ctx, "check", j.tuner.Check)
			}
			if err != nil {
				return err
			}
			waiting := len(fleet.Where(results, tune.Result.Waiting))
			if waiting == 0 || ctx.Err() != nil {
				j.noteSettings()
				j.notes = append(j.notes, "Nothing was changed.")
				return a.print(j.document(results), report.Detail{})
			}

			plan := j.document(results)
			a.preview(plan, report.Detail{Recovery: true})
			if err := a.consent(ctx, fmt.Sprintf("Change %s?", plan.Count(waiting))); err != nil {
				return a.refused(plan, err)
			}
			apply := j.tuner.Apply
			if planFile != "" {
				apply = j.tuner.ApplySaved
			}
			j.rollOut(ctx, results, apply)
			j.noteSettings()

			var next []string
			if slices.ContainsFunc(results, tune.Result.Waiting) {
				next = append(next, "To go on:", again(cmd, "apply", args))
			}
			if slices.ContainsFunc(results, func(r tune.Result) bool { return r.Has(tune.FixKept) }) {
				next = append(next, "To take it back:", again(cmd, "undo", args, "backend")+" --run "+j.tuner.Stamp.Run)
			}
			return a.print(j.document(results), report.Detail{Brief: true}, next...)
		},
	}
	a.plans(cmd)
	a.changes(cmd)
	a.show(cmd.Flags(), "serial", "max-fail")
	cmd.Flags().StringVar(&planFile, "plan", "", "make only the changes that check --out saved in `FILE`")
	return cmd
}

func (j *job) rollOut(ctx context.Context, plans []tune.Result, apply fleet.Step) {
	defer j.progress.Start("apply", len(fleet.Where(plans, tune.Result.Waiting)))()
	if j.fleet.Roll(ctx, fleet.Rollout{Serial: j.settings.Serial, MaxFail: j.settings.MaxFail}, plans, apply) {
		j.notes = append(j.notes, "The roll-out was stopped, as more hosts failed than --max-fail allows, or a change broke its first host's login. The rest are unchanged.")
	}
}

// refused ends a command that got no consent. A program that reads JSON still gets the plan.
func (a *app) refused(plan report.Run, why error) error {
	if a.settings.Format == "json" {
		return errors.Join(report.WriteJSON(os.Stdout, plan.Public()), why)
	}
	return why
}
