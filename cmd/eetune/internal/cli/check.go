package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/tune"
)

func (a *app) checkCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "check [PATTERN]",
		Short: "Time setup, name the causes and plan the fixes; change nothing",
		Long: `Time Ansible's setup module on each host, name what makes it slow, and show the
changes that apply would make, with the time that each gave in a trial.

PATTERN defaults to all. With no inventory, the host is this machine. Pass the
-u and -b that your plays use: limits depend on the route.`,
		Example: "  eetune check -i inventory\n  eetune check web -i inventory -b -v\n  eetune check -i inventory --out plan.json",
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.newJob(cmd.Context(), "check", args)
			if err != nil {
				return err
			}
			results := j.each(cmd.Context(), "check", j.tuner.Check)
			j.noteSettings()
			run := j.document(results)
			next := again(cmd, "apply", j.named(args))
			if out != "" && cmd.Context().Err() == nil {
				if err := savePlan(out, run, cmd, args); err != nil {
					return err
				}
				next = again(cmd, "apply", []string{"--plan", out}, planningFlags...)
			}
			if slices.ContainsFunc(results, tune.Result.Waiting) {
				return a.print(run, report.Detail{}, "Nothing was changed. Next:", next)
			}
			return a.print(run, report.Detail{})
		},
	}
	a.plans(cmd)
	cmd.Flags().BoolVar(&a.noTrials, "no-trials", false, "run setup just once on each host")
	cmd.Flags().StringVar(&out, "out", "", "save the plan to `FILE`, for apply --plan")
	cmd.Flags().BoolVar(&a.exitCode, "exit-code", false, "exit with 3 if fixes wait")
	return cmd
}

// named adds the name by which apply wants this machine called.
func (j *job) named(args []string) []string {
	if len(args) == 0 && j.site != nil && j.site.Inventory.Implicit {
		return []string{"localhost"}
	}
	return args
}

func (a *app) factsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "facts [PATTERN]",
		Short: "Show each host's limits and OS facts",
		Long: `Show the resource limits that a task gets on each host, the kernel's figures,
where the open-file limit comes from, and the interpreter that Ansible would
pick. It takes one round trip, and needs no Python on the host.`,
		Example: "  eetune facts -i inventory -b",
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.newJob(cmd.Context(), "facts", args)
			if err != nil {
				return err
			}
			run := j.document(j.each(cmd.Context(), "facts", j.tuner.Facts))
			if a.settings.Format == "json" {
				return a.print(run, report.Detail{})
			}
			a.out.Facts(run)
			return status(run.ExitStatus(false))
		},
	}
	a.connects(cmd)
	return cmd
}
