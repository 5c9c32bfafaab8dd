package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/report"
)

func (a *app) reportCommand() *cobra.Command {
	var page string
	cmd := &cobra.Command{
		Use:   "report RUN...",
		Short: "Merge and compare saved runs, as text, JSON or one HTML page",
		Long: `Read runs that were saved with --format json, and show them as one. Slices of an
inventory add up. A host that is in several runs is shown as the latest left it,
and compared with the earliest; a difference is called faster or slower only if
it is proven. No host is contacted, and their statuses do not set the exit status.`,
		Example: "  eetune report slice-*.json --format json >all.json\n  eetune report before.json after.json --html report.html",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a saved run; make one with `eetune check --format json >run.json`")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			merged, err := report.Merge(args...)
			if err != nil {
				return err
			}
			if page != "" {
				if err := writePage(page, merged); err != nil {
					return err
				}
			}
			switch {
			case a.settings.Format == "json":
				return report.WriteJSON(os.Stdout, merged)
			case page != "":
				a.out.Summary(merged)
				a.out.Command("The page is", page)
			default:
				a.out.Merged(merged, report.Detail{Profiles: a.verbose > 0, Changes: true})
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&page, "html", "", "write one self-contained page to `FILE`")
	cmd.Flags().CountVarP(&a.verbose, "verbose", "v", "list every host, with where its time goes")
	return cmd
}

func writePage(path string, merged report.Merged) error {
	// `--html *.json` takes the first run for the page's name.
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if _, err := report.Read(path); err == nil {
			return fmt.Errorf("%s is a saved run, and --html would overwrite it; give the page a name of its own", path)
		}
	}
	var page bytes.Buffer
	if err := report.WriteHTML(&page, merged); err != nil {
		return err
	}
	if err := os.WriteFile(path, page.Bytes(), 0o666); err != nil {
		return fmt.Errorf("the page cannot be written: %w", err)
	}
	return nil
}
