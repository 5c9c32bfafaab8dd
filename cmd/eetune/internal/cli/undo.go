package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/fleet"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/tune"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [PATTERN]",
		Short: "List eetune's changes, with drift and interrupted work",
		Long: `List the changes that are in force on each host and in this project's settings:
who made each and why, whether anyone has changed it since, and how to undo it
without eetune. Nothing is timed.`,
		Example: "  eetune status -i inventory --exit-code",
		RunE: func(cmd *cobra.Command, args []string) error {
			j, results, err := a.listChanges(cmd.Context(), "status", args)
			if err != nil {
				return err
			}
			j.noteSettings()
			return a.print(j.document(results), report.Detail{Changes: true})
		},
	}
	a.filters(cmd)
	cmd.Flags().BoolVar(&a.exitCode, "exit-code", false, "exit with 3 on drift or interrupted work")
	return cmd
}

func (a *app) undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo [PATTERN]",
		Short: "Take eetune's changes back",
		Long: `Take back the changes that status lists, newest first. The records are on the
hosts, so any controller can do it. Edits that others have made since are kept.`,
		Example: "  eetune undo -i inventory\n  eetune undo web1 -i inventory --backend pam-limits --yes",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			j, results, err := a.listChanges(ctx, "undo", args)
			if err != nil {
				return err
			}
			changed := fleet.Where(results, func(r tune.Result) bool { return len(r.Changes) > 0 && r.Error == "" })
			if len(changed) == 0 {
				j.notes = append(j.notes, "Nothing was undone.")
				return a.print(j.document(results), report.Detail{})
			}
			plan := j.document(results)
			if !a.yes {
				a.preview(plan, report.Detail{Changes: true})
			}
			if err := a.consent(ctx, fmt.Sprintf("Undo these changes on %s?", plan.Count(len(changed)))); err != nil {
				return a.refused(plan, err)
			}
			stop := a.progress.Start("undo", len(changed))
			j.fleet.Update(ctx, results, changed, func(ctx context.Context, s tune.Subject, _ tune.Result) tune.Result {
				return j.tuner.Undo(ctx, s, a.run)
			})
			stop()
			return a.print(j.document(results), report.Detail{Changes: true})
		},
	}
	a.filters(cmd)
	a.changes(cmd)
	return cmd
}

func (a *app) filters(cmd *cobra.Command) {
	a.connects(cmd)
	a.show(cmd.Flags(), "backend")
	cmd.Flags().StringVar(&a.run, "run", "", "only the changes of the run `ID`")
}

func (a *app) listChanges(ctx context.Context, command string, args []string) (*job, []tune.Result, error) {
	// Backends that the settings prefer for apply must not hide the changes of others.
	if a.listsChanges = true; !a.settingFlags.Changed("backend") {
		a.settings.Backend = nil
	}
	j, err := a.newJob(ctx, command, args)
	if err != nil {
		return nil, nil, err
	}
	return j, j.each(ctx, "status", func(ctx context.Context, s tune.Subject) tune.Result { return j.tuner.Status(ctx, s, a.run) }), nil
}
