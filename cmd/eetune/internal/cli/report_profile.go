package cli

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// reportProfiles shows the last of one or two recordings, and how it differs from the first.
func (a *app) reportProfiles(ctx context.Context, paths []string, page, trace string) error {
	switch {
	case slices.ContainsFunc(paths, func(path string) bool { return !playbook.IsRecording(path) }):
		return errors.New("a recording of a playbook cannot be merged with other files; name one recording, or two to compare them")
	case len(paths) > 2:
		return errors.New("name one recording, or two to compare them")
	case a.exitCode && len(paths) == 1:
		return errors.New("--exit-code compares two recordings; name the earlier one first")
	}
	j, err := a.newJob(nil, a.user(report.Detail{}))
	if err != nil {
		return err
	}
	var shown report.Profiled
	if shown.Profile, err = j.ReadProfile(ctx, paths[len(paths)-1]); err != nil {
		return err
	}
	if len(paths) == 2 {
		var earlier result.Profile
		if earlier, err = playbook.Read(paths[0]); err != nil {
			return err
		}
		shown.Difference = new(playbook.Compare(earlier.Playbook, shown.Playbook, a.settings.MinGain))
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
	if err == nil && a.exitCode && shown.Difference.Regressed() {
		return exitStatus(report.ExitWaiting)
	}
	return err
}
