package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
)

func (a *app) hostsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hosts [PATTERN]",
		Short: "Show what each host resolves to; connect to nothing",
		Long: `Show the connection, address, user, become and interpreter that your Ansible
resolves for each host. A dash, or null, means that Ansible passes nothing and
ssh_config decides. Passwords and keys are never shown.`,
		Example: "  eetune hosts -i inventory",
		RunE: func(cmd *cobra.Command, args []string) error {
			hosts, err := a.jobWithoutPlugins(args, a.user(report.Detail{})).Hosts(cmd.Context())
			if err != nil {
				return err
			}
			return a.printHosts(hosts)
		},
	}
	a.selects(cmd)
	return cmd
}

func (a *app) printHosts(hosts []inventory.Host) error {
	var (
		public []inventory.Public
		failed error
		rows   = [][]string{{"HOST", "CONNECTION", "ADDRESS", "PORT", "USER", "BECOME", "INTERPRETER"}}
	)
	for _, h := range hosts {
		public = append(public, h.Public)
		become := "no"
		if h.Become {
			become = orDash(h.BecomeMethod) + " to " + orDash(h.BecomeUser)
		}
		if h.Error != "" {
			a.log.Error().Msgf("%s: %s", h.Name, h.Error)
			failed = exitStatus(report.ExitFailed)
			continue
		}
		rows = append(rows, []string{h.Name, h.Connection, orDash(h.Address), orDash(h.Port), orDash(h.User),
			become, h.Interpreter})
	}
	if a.settings.Format == "text" {
		a.out.Table(0, rows)
	} else if err := report.WriteJSON(a.stdout, map[string]any{"version": report.Version, "hosts": public}); err != nil {
		return err
	}
	return failed
}

func orDash[T any](value *T) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprint(*value)
}
