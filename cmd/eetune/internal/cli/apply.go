package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/job"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

func (a *app) applyCommand() *cobra.Command {
	var planFile string
	var playbookFlags cureFlags
	cmd := &cobra.Command{
		Use:   "apply [PATTERN | -- ansible-playbook ...]",
		Short: "Try cures on a playbook or on hosts, and keep those that prove faster",
		Long: `Check the hosts, show the plan and ask. Then, host by host: record how to undo
the change, make it, log in afresh and time setup again. A change is kept only
if the login works, setup is faster beyond the noise and the facts are the same.

Running it again does what is left.

Given an ansible-playbook command after --, or a script that runs one, also try
cures on that playbook, under --check, and write those that prove faster with the
same results to the project's ansible.cfg. A cure that changes behaviour is asked
about, and --yes alone takes none: --fast agrees to the fast connection, and
--backend names the others.`,
		Example: `  eetune apply -i inventory
  eetune apply -i inventory --yes --serial 1,25% --reason 'slow deploys'
  eetune apply --plan plan.json
  eetune apply --fast -- ansible-playbook -i inventory site.yml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if done, err := a.renewLoader(cmd, namesPlaybook(cmd, args)); done || err != nil {
				return err
			}
			if namesPlaybook(cmd, args) {
				return a.curePlaybook(cmd, args, playbookFlags.CureOptions)
			}
			applied, err := a.apply(cmd, args, planFile)
			if err != nil {
				return a.explainRefusal(err)
			}
			var next []string
			if applied.Asked && slices.ContainsFunc(applied.Hosts, result.Host.Waiting) {
				next = append(next, "To go on:", again(cmd, "apply", args))
			}
			if applied.Changed() {
				next = append(next, "To take it back:", again(cmd, "undo", args, "backend")+" --run "+applied.ID)
			}
			return a.print(applied.Run, report.Detail{Brief: applied.Asked}, next...)
		},
	}
	a.plans(cmd)
	a.changes(cmd)
	a.show(cmd.Flags(), "serial", "max-fail")
	cmd.Flags().StringVar(&planFile, "plan", "", "make only the changes that --out saved in `FILE`")
	playbookFlags.add(cmd)
	return cmd
}

func (a *app) apply(cmd *cobra.Command, args []string, planFile string) (job.Applied, error) {
	user := a.user(report.Detail{Recovery: true})
	if planFile == "" {
		j, err := a.newJob(args, user)
		if err != nil {
			return job.Applied{}, err
		}
		return j.Apply(cmd.Context())
	}
	saved, err := job.ReadPlan(planFile)
	if err != nil {
		return job.Applied{}, err
	}
	narrowed := len(args) > 0 || cmd.Flags().Changed("limit")
	if args, err = a.restoreFlags(cmd, args, saved.Flags); err != nil {
		return job.Applied{}, fmt.Errorf("%s: %w", planFile, err)
	}
	user.detail.Reviewed = a.yes
	j, err := a.newJob(args, user)
	if err != nil {
		return job.Applied{}, err
	}
	return j.ApplySaved(cmd.Context(), saved, narrowed, a.yes)
}
