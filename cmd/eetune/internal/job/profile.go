package job

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/cmdline"
	"github.com/eetune/eetune/cmd/eetune/internal/base/usercache"
	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/plugins"
)

// StartRecording prepares a command to be recorded.
// Without a path, the profile is kept in the user's cache folder until the next.
func (j *Job) StartRecording(ctx context.Context, command *playbook.Command, path string) (*playbook.RecordingFile, error) {
	if last := usercache.Path("last-profile.json"); path == "" && os.MkdirAll(filepath.Dir(last), 0o700) == nil {
		path = last
	}
	return command.RecordTo(ctx, path)
}

// FinishRecording explains the run of argv that has ended with status, and saves the profile. It returns
// nil if the command ran no playbook. With checkHosts, it checks slow hosts without asking.
func (j *Job) FinishRecording(
	ctx context.Context, file *playbook.RecordingFile, argv []string, status int, checkHosts bool,
) (*result.Profile, error) {
	recording, err := file.Finish(status)
	if recording == nil {
		return nil, err
	}
	explainer := playbook.NewExplainer(recording, j.Settings.MinGain.Time)
	profile := explainer.Explain(ctx, j.diagnosers())
	profile.SpeedUps = file.SpeedUps()

	if hosts := playbook.HostsToCheck(profile); len(hosts) > 0 && !recording.Unfinished {
		question := fmt.Sprintf("The cause may lie on %s. Run setup there a few times, to find it? Nothing is changed.",
			wording.List(hosts))
		if checkHosts || j.User.Present() && j.User.Agree(ctx, report.Run{}, question) == nil {
			checked, err := j.checkHosts(ctx, argv, hosts)
			if explainer.AddHostCauses(&profile, checked); err != nil {
				profile.Notes = append(profile.Notes, "The hosts were not checked: "+err.Error())
			}
		}
	}
	return &profile, file.Save(profile)
}

func (j *Job) diagnosers() (backends []playbook.Diagnoser) {
	for _, p := range j.Plugins {
		if p.Description().DiagnosesPlaybooks {
			backends = append(backends, p)
		}
	}
	return backends
}

// checkHosts checks some of a playbook's hosts, by the route that its command line gives them.
func (j *Job) checkHosts(ctx context.Context, argv, hosts []string) ([]result.Host, error) {
	line, err := cmdline.Parse(ctx, argv)
	if err != nil {
		return nil, err
	}
	j.selectAs(line)
	t, err := j.newPlanner()
	if err != nil {
		return nil, err
	}
	t.ReadOnly = true
	s, err := j.selectNames(ctx, t, plugins.Query{})
	if err != nil {
		return nil, err
	}
	defer s.close()
	s.list = slices.DeleteFunc(s.list, func(subject tune.Subject) bool { return !slices.Contains(hosts, subject.Name()) })
	return resultsOf(s.plan(ctx)), nil
}

// ReportProfiles reads the last of one or two recordings, explains it if that has yet to be done, and compares it with the first.
func (j *Job) ReportProfiles(ctx context.Context, paths []string) (shown report.Profiled, err error) {
	if shown.Profile, err = result.ReadProfile(paths[len(paths)-1]); err != nil {
		return shown, err
	}
	if shown.Findings == nil {
		shown.Profile = playbook.NewExplainer(shown.Playbook, j.Settings.MinGain.Time).Explain(ctx, j.diagnosers())
	}
	if len(paths) == 2 {
		earlier, err := result.ReadProfile(paths[0])
		if err != nil {
			return shown, err
		}
		shown.Difference = new(playbook.Compare(earlier.Playbook, shown.Playbook, j.Settings.MinGain))
	}
	return shown, nil
}
