package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/job"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

func (a *app) checkCommand() *cobra.Command {
	var out string
	var noTrials bool
	cmd := &cobra.Command{
		Use:   "check [PATTERN]",
		Short: "Find why gathering facts is slow on each host; change nothing",
		Long: `Time Ansible's setup module on each host, name what makes it slow, and show the
changes that apply would make, with the time that each gave in a trial.

PATTERN defaults to all. With no inventory, the host is this machine. Pass the
-u and -b that your plays use, since another user may have other limits.`,
		Example: "  eetune check -i inventory\n  eetune check web -i inventory -b -v\n" +
			"  eetune check -i inventory --out plan.json",
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.newJob(args, a.user(report.Detail{}))
			if err != nil {
				return err
			}
			checked, err := j.Check(cmd.Context(), noTrials)
			if err != nil {
				return err
			}
			next := again(cmd, "apply", slices.DeleteFunc([]string{checked.Pattern}, func(word string) bool {
				return word == ""
			}))
			if out != "" && cmd.Context().Err() == nil {
				if err := job.SavePlan(out, checked.Run, flagsToSave(cmd, args)); err != nil {
					return err
				}
				next = again(cmd, "apply", []string{"--plan", out}, planningFlags...)
			}
			if slices.ContainsFunc(checked.Hosts, result.Host.Waiting) {
				return a.print(checked.Run, report.Detail{}, "Nothing was changed. Next:", next)
			}
			if checked.Targets == "" {
				return a.print(checked.Run, report.Detail{}, "This timed only the gathering of facts. For a whole playbook:",
					"eetune profile -- ansible-playbook site.yml")
			}
			return a.print(checked.Run, report.Detail{})
		},
	}
	a.plans(cmd)
	cmd.Flags().BoolVar(&noTrials, "no-trials", false, "run setup just once on each host")
	cmd.Flags().StringVar(&out, "out", "", "save the plan to `FILE`, for apply --plan")
	cmd.Flags().BoolVar(&a.exitCode, "exit-code", false, "exit with 3 if a fix is available")
	return cmd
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
			j, err := a.newJob(args, a.user(report.Detail{}))
			if err != nil {
				return err
			}
			run, err := j.Facts(cmd.Context())
			if err != nil {
				return err
			}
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
