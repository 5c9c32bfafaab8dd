package cli

import (
	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/report"
)

func (a *app) reportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "report RUN...",
		Short: "Render saved runs",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			run, err := report.Read(args[0])
			if err != nil {
				return err
			}
			return a.print(run, report.Detail{})
		},
	}
}
