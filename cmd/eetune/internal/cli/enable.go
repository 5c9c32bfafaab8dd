package cli

import (
	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/report"
)

func (a *app) enableCommand() *cobra.Command {
	var forUser bool
	cmd := &cobra.Command{
		Use:   "enable",
		Short: "Make plain ansible-playbook fast, in this project or for this user",
		Long: `Write a loader, by which plain ansible-playbook uses eetune's fast connection and
its speed-ups. It goes into .eetune, with one line in the project's ansible.cfg.
With --user it goes into ~/.ansible/plugins/connection, and no project is edited.

eetune shows the change and asks. It then checks with Ansible that the loader is
in force. It runs no playbook; "eetune apply --fast" measures the gain first.`,
		Example: "  eetune enable\n  eetune enable --user",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			j, err := a.newJob(nil, a.user(report.Detail{}))
			if err != nil {
				return err
			}
			run, err := j.Enable(cmd.Context(), forUser)
			if err != nil {
				return a.explainRefusal(err)
			}
			return a.print(run, report.Detail{}, "To take it back:", again(cmd, "disable", nil))
		},
	}
	a.loaderFlags(cmd, &forUser)
	a.show(cmd.Flags(), "reason")
	return cmd
}

func (a *app) disableCommand() *cobra.Command {
	var forUser bool
	cmd := &cobra.Command{
		Use:   "disable",
		Short: "Take the fast connection out of this project, or out for this user",
		Long: `Take out the loader that enable or apply has written, with its line in
ansible.cfg. Other cures and later edits stay, and no host is reached.`,
		Example: "  eetune disable\n  eetune disable --user",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			user := a.user(report.Detail{})
			user.silent = a.yes // the result lists the same changes
			run, err := a.jobWithoutPlugins(nil, user).Disable(cmd.Context(), forUser)
			if err != nil {
				return a.explainRefusal(err)
			}
			return a.print(run, report.Detail{})
		},
	}
	a.loaderFlags(cmd, &forUser)
	return cmd
}

func (a *app) loaderFlags(cmd *cobra.Command, forUser *bool) {
	cmd.Flags().BoolVar(forUser, "user", false, "for all your playbooks, and not in this project")
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	a.show(cmd.Flags(), "project")
}
