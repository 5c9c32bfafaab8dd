package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

func (a *app) reportCommand() *cobra.Command {
	var page, trace string
	cmd := &cobra.Command{
		Use:   "report RUN...",
		Short: "Show and compare saved runs or recordings, as text, JSON or one HTML page",
		Long: `Read runs that were saved with --format json, and show them as one. Slices of an
inventory add up. A host that is in several runs is shown as the latest left it,
and compared with the earliest; a difference is called faster or slower only if
it is proven. No host is contacted, and their statuses do not set the exit status.

Given a recording of a playbook, explain it. Given two, say which tasks are slower
in the second.`,
		Example: `  eetune report slice-*.json --format json >all.json
  eetune report before.json after.json --html report.html
  eetune report recording.json --html timeline.html`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a saved run; make one with `eetune check --format json >run.json`")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.ContainsFunc(args, result.IsProfile) {
				return a.reportProfiles(cmd.Context(), args, page, trace)
			}
			if trace != "" || a.exitCode {
				return errors.New("--trace and --exit-code are for recordings of a playbook; make one with `eetune profile --out FILE`")
			}
			merged, err := report.Merge(a.settings.MinGain, args...)
			if err != nil {
				return err
			}
			if err := writeFile(page, func(w io.Writer) error { return report.WriteHTML(w, merged) }); err != nil {
				return err
			}
			switch {
			case a.settings.Format == "json":
				return report.WriteJSON(a.stdout, merged)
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
	cmd.Flags().StringVar(&trace, "trace", "", "write a recording to `FILE` in Chrome's trace format, for Perfetto")
	cmd.Flags().BoolVar(&a.exitCode, "exit-code", false,
		"exit with 3 if the second of two recordings is slower beyond the noise, and with 2 if they cannot be judged")
	a.show(cmd.Flags(), "min-gain", "plugin-dirs")
	cmd.Flags().CountVarP(&a.verbose, "verbose", "v", "list every host, with where its time goes")
	return cmd
}

// writeFile does nothing if path is empty.
func writeFile(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	// `--html *.json` takes the first run for the page's name.
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if _, err := report.Read(path); err == nil || result.IsProfile(path) {
			return fmt.Errorf("%s is a saved run, and would be overwritten; give the new file a name of its own", path)
		}
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	if err := os.WriteFile(path, content.Bytes(), 0o666); err != nil {
		return fmt.Errorf("the file cannot be written: %w", err)
	}
	return nil
}
