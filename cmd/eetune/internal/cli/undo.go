package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/relay"
	"github.com/eetune/eetune/cmd/eetune/internal/job"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [PATTERN]",
		Short: "List eetune's changes, and whether anyone has edited them",
		Long: `List the changes that are in force on each host and in this project's settings:
who made each and why, whether anyone has changed it since, and how to undo it
without eetune. Nothing is timed.`,
		Example: "  eetune status -i inventory --exit-code",
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.newJob(args, a.user(report.Detail{}))
			if err != nil {
				return err
			}
			run, err := j.Status(cmd.Context(), a.filter())
			if err != nil {
				return err
			}
			if run.Lingering = relay.List(); len(run.Config) > 0 || slices.ContainsFunc(run.Hosts, hasChangeInForce) {
				return a.print(run, report.Detail{Changes: true}, "To take these back:", again(cmd, "undo", args))
			}
			if a.settings.Format == "text" && run.ExitStatus(true) == 0 {
				run.Notes = append(run.Notes, "No change of eetune's is in force.")
			}
			return a.print(run, report.Detail{Changes: true})
		},
	}
	a.filters(cmd)
	cmd.Flags().BoolVar(&a.exitCode, "exit-code", false, "exit with 3 on drift or interrupted work")
	return cmd
}

func hasChangeInForce(r result.Host) bool {
	return slices.ContainsFunc(r.Changes, func(c journal.Entry) bool { return c.State.Active() })
}

func (a *app) undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo [PATTERN]",
		Short: "Take eetune's changes back",
		Long: `Take back the changes that status lists, newest first. The records are on the
hosts, so any controller can do it. Edits that others have made since are kept.
The records stay, on the hosts and in .eetune/history.json.`,
		Example: "  eetune undo -i inventory\n  eetune undo web1 -i inventory --backend pam-limits --yes",
		RunE: func(cmd *cobra.Command, args []string) error {
			user := a.user(report.Detail{Changes: true})
			user.silent = a.yes // the result lists the same changes
			j, err := a.newJob(args, user)
			if err != nil {
				return err
			}
			run, err := j.Undo(cmd.Context(), a.filter())
			if err != nil {
				return a.explainRefusal(err)
			}
			return a.print(run, report.Detail{Changes: true}, "To see what is left:",
				again(cmd, "status", args, "run", "backend"))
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

// filter takes --backend only from the command line. In the settings it says which backends apply prefers.
func (a *app) filter() job.Filter {
	if a.settingFlags.Changed("backend") {
		return job.Filter{Backends: a.settings.Backend, Run: a.run}
	}
	return job.Filter{Run: a.run}
}
