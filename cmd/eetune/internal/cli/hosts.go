package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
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
			_, inventory, err := a.resolve(cmd.Context(), append(args, "all")[0], false)
			if err != nil {
				return err
			}
			return a.printHosts(inventory.Hosts)
		},
	}
	a.selects(cmd)
	return cmd
}

func (a *app) printHosts(hosts []ansible.Host) error {
	var (
		public []ansible.Public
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
		rows = append(rows, []string{h.Name, h.Connection, orDash(h.Address), orDash(h.Port), orDash(h.User), become, h.Interpreter})
	}
	if a.settings.Format == "text" {
		a.out.Table(0, rows)
	} else if err := report.WriteJSON(os.Stdout, map[string]any{"version": report.Version, "hosts": public}); err != nil {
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
