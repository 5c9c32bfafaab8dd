package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/relay"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
)

// fastFlags gives a command that runs a playbook the choice of the fast connection.
func (a *app) fastFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.fast, "fast", false, "run the playbook over eetune's fast connection")
	cmd.Flags().DurationVar(&a.linger, "linger", 0, "with --fast, keep the ssh logins for `TIME`, such as 10m, for the next run")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if a.linger < 0 || a.linger > 0 && !a.fast {
			return errors.New("--linger takes a time above zero, and needs --fast")
		}
		return nil
	}
}

func (a *app) useFastConnection(ctx context.Context, command *playbook.Command) error {
	if !a.fast {
		return nil
	}
	return command.UseFastConnection(ctx, playbook.FastOptions{Linger: a.linger, SystemSSH: a.settings.SystemSSH})
}

// sayFastUse writes to stderr, as stdout is the playbook's. It returns the exit status, given the playbook's.
func (a *app) sayFastUse(command *playbook.Command, status int) int {
	use := command.FastUse()
	switch {
	case !a.fast, !use.Loaded && status != 0, !use.HasNews():
		return status
	case a.settings.Format == "json":
		_ = report.WriteJSON(os.Stderr, struct { // there is nowhere else to say so
			result.FastUse
			Version int `json:"version"`
		}{use, report.Version})
	default:
		report.NewTerminal(os.Stderr).FastUse(use)
	}
	if !use.Loaded && os.Getenv("EETUNE_FAST") == "require" {
		return 1
	}
	return status
}

// renewLoader goes ahead of all that apply does. For a playbook it is all that one apply does, since each trial is a whole run.
func (a *app) renewLoader(cmd *cobra.Command, forPlaybook bool) (done bool, _ error) {
	if cmd.Flags().Changed("out") || !playbook.LoaderIsOutdated(project.In(a.settings.Project)) {
		return false, nil
	}
	j, err := a.newJob(nil, a.user(report.Detail{}))
	if err != nil {
		return false, err
	}
	renewed, err := j.RenewLoader(cmd.Context())
	switch {
	case err != nil || renewed == nil:
		return false, a.explainRefusal(err)
	case forPlaybook:
		renewed.Notes = append(renewed.Notes, "To look for further cures, run this command again.")
		return true, a.print(*renewed, report.Detail{})
	}
	a.log.Warn().Msg(renewed.Notes[len(renewed.Notes)-1])
	return false, nil
}

func (a *app) disconnectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "disconnect",
		Short: "End the ssh logins that --linger has kept",
		Long: `End every ssh login that "eetune run --fast --linger" has kept for you.
Those that a playbook is using end when it does.`,
		Example: "  eetune disconnect",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			ended := relay.Disconnect()
			if a.settings.Format == "json" {
				return report.WriteJSON(a.stdout, map[string]any{"version": report.Version, "disconnected": ended})
			}
			a.out.Disconnected(ended)
			return nil
		},
	}
}
