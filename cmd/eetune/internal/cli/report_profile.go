package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// collectEarly keeps a large recording, nearly all of which stays in use, from taking twice its size.
func collectEarly() { debug.SetGCPercent(50) }

// reportProfiles shows the last of one or two recordings, and how it differs from the first.
func (a *app) reportProfiles(ctx context.Context, paths []string, page, trace string) error {
	switch other := slices.IndexFunc(paths, func(path string) bool { return !result.IsProfile(path) }); {
	case other >= 0:
		return fmt.Errorf("%s is missing, damaged or no recording of a playbook; name one recording, or two to compare them",
			paths[other])
	case len(paths) > 2:
		return errors.New("name one recording, or two to compare them")
	case a.exitCode && len(paths) == 1:
		return errors.New("--exit-code compares two recordings; name the earlier one first")
	}
	j, err := a.newJob(nil, a.user(report.Detail{}))
	if err != nil {
		return err
	}
	collectEarly()
	shown, err := j.ReportProfiles(ctx, paths)
	if err != nil {
		return err
	}
	if err := errors.Join(
		writeFile(page, func(w io.Writer) error { return report.WriteTimeline(w, shown) }),
		writeFile(trace, func(w io.Writer) error { return report.WriteTrace(w, shown.Playbook) }),
	); err != nil {
		return err
	}
	if a.settings.Format == "json" {
		err = report.WriteJSON(a.stdout, shown)
	} else {
		a.out.Profiled(shown, a.verbose > 0)
		for label, path := range map[string]string{"The page is": page, "Open this in Perfetto:": trace} {
			if path != "" {
				a.out.Command(label, path)
			}
		}
	}
	if err == nil && a.exitCode {
		return status(shown.ExitStatus())
	}
	return err
}
