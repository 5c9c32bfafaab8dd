package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
)

func (a *app) settingsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "host-vars [HOST]",
		Short: "Print the variables that eetune has set, as host_vars files",
		Long: `Print the Ansible variables that eetune keeps in .eetune/settings.json, as one
YAML document for each host, to paste into host_vars files of your own.`,
		Example: "  eetune host-vars",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			settings, err := project.In(a.settings.Project).Read()
			if err != nil {
				return err
			}
			type hostVars struct {
				Name      string            `json:"name"`
				Inventory string            `json:"inventory,omitempty"`
				Vars      map[string]string `json:"vars"`
			}
			hosts := []hostVars{}
			for _, key := range settings.Keys() {
				if len(args) == 0 || args[0] == key.Host {
					hosts = append(hosts, hostVars{key.Host, key.Inventory, settings.Vars(key)})
				}
			}
			if a.settings.Format == "json" {
				return report.WriteJSON(a.stdout, map[string]any{"version": report.Version, "hosts": hosts})
			}
			for _, h := range hosts {
				text, err := yaml.Marshal(h.Vars)
				if err != nil {
					return err
				}
				fmt.Fprintf(a.stdout, "---\n# host_vars/%s.yml\n%s", report.Safe(h.Name), text)
			}
			return nil
		},
	}
	a.show(cmd.Flags(), "project")
	return cmd
}
