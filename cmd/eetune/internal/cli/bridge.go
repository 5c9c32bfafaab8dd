package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
	"github.com/eetune/eetune/cmd/eetune/internal/host/bridge"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
)

// bridgeCommand is what the collection's action plugins start.
func (a *app) bridgeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "bridge", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			play, task, err := bridge.New(os.Stdin, os.Stdout)
			if err != nil {
				return err
			}
			if err := a.loadWithOptions(task); err != nil {
				return err
			}
			j, err := a.newJob(nil, a.user(report.Detail{}))
			if err != nil {
				return err
			}
			result, err := j.Task(cmd.Context(), play, task)
			if err != nil {
				return err
			}
			return play.Finish(result)
		},
	}
}

// loadWithOptions reads the settings as if a task's options were flags.
func (a *app) loadWithOptions(task bridge.Task) error {
	if len(task.Options.Backends) > 0 {
		task.Options.Settings["backend"] = strings.Join(task.Options.Backends, ",")
	}
	for name, value := range task.Options.Settings {
		if err := a.settingFlags.Set(strings.ReplaceAll(name, "_", "-"), value); err != nil {
			return fmt.Errorf("%w; correct the task's options", err)
		}
	}
	return a.load()
}

func (a *app) collectionCommand() *cobra.Command {
	var path string
	install := &cobra.Command{
		Use:   "install",
		Short: "Install the Ansible collection that matches this binary",
		Long: `Install the collection eetune.host, with the modules tune and facts, the role
and the playbook. It goes to the first of Ansible's collection paths, and replaces
an earlier copy there.`,
		Example: "  eetune collection install\n  eetune collection install -p collections",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			root, err := path, error(nil)
			if root == "" {
				if root, err = new(ansible.Ansible).FirstCollectionPath(cmd.Context()); err != nil {
					return err
				}
			}
			dir, err := bundle.Install(root)
			if err != nil {
				return err
			}
			if a.settings.Format == "json" {
				return report.WriteJSON(a.stdout, map[string]any{"version": report.Version, "path": dir})
			}
			a.out.Say("Installed eetune.host %s in %s", bundle.Version(), dir)
			a.out.Command("To tune before a playbook, put this at its top:",
				"- ansible.builtin.import_playbook: eetune.host.tune")
			return nil
		},
	}
	install.Flags().StringVarP(&path, "collections-path", "p", "", "install under `FOLDER`")
	cmd := &cobra.Command{Use: "collection", Short: "Manage the Ansible collection eetune.host", Args: cobra.NoArgs}
	cmd.AddCommand(install)
	return cmd
}
