package job

import (
	"context"
	"errors"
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
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
)

// A Recording is a run of a playbook that is being recorded.
type Recording struct {
	// Path is where the profile is saved.
	Path     string
	events   string
	argv     []string
	recorder *playbook.Recorder
}

// StartRecording prepares a command to be recorded. Without a path, the profile is kept in the user's cache folder until the next.
func (j *Job) StartRecording(ctx context.Context, command *playbook.Command, path string) (*Recording, error) {
	r := &Recording{Path: path, events: path, argv: command.Argv}
	// The events are written in the profile's place, so that they are there even if eetune is killed.
	if info, err := os.Stat(path); path == "" || err == nil && !info.Mode().IsRegular() {
		dir, err := command.TempDir()
		if err != nil {
			return nil, err
		}
		r.events = filepath.Join(dir, "events")
	}
	if last := usercache.Path("last-profile.json"); path == "" && os.MkdirAll(filepath.Dir(last), 0o700) == nil {
		r.Path = last
	}
	var err error
	r.recorder, err = command.Record(ctx, r.events)
	return r, err
}

// FinishRecording explains the run that has ended with status, and saves the profile. It returns
// nil if the command ran no playbook. With checkHosts, it checks slow hosts without asking.
func (j *Job) FinishRecording(ctx context.Context, r *Recording, status int, checkHosts bool) (*result.Profile, error) {
	finishErr := r.recorder.Finish(status) // what was written is still of use
	read, err := playbook.Read(r.events)
	// A command that succeeds without a play, as with --list-tasks, has still read its inventory.
	if errors.Is(err, play.ErrNoEvents) || err == nil && status == 0 && read.Playbook.Unfinished && len(read.Playbook.Tasks) == 0 {
		return nil, os.Remove(r.events)
	} else if err != nil {
		return nil, errors.Join(finishErr, err)
	}
	explainer := playbook.NewExplainer(read.Playbook, j.Settings.MinGain.Time)
	profile := explainer.Explain(ctx, j.diagnosers())

	if hosts := playbook.HostsToCheck(profile); len(hosts) > 0 && !read.Playbook.Unfinished {
		question := fmt.Sprintf("The cause may lie on %s. Run setup there a few times, to find it? Nothing is changed.", wording.List(hosts))
		if checkHosts || j.User.Present() && j.User.Agree(ctx, report.Run{}, question) == nil {
			checked, err := j.checkHosts(ctx, r.argv, hosts)
			if explainer.AddHostCauses(&profile, checked); err != nil {
				profile.Notes = append(profile.Notes, "The hosts were not checked: "+err.Error())
			}
		}
	}
	if r.Path != "" {
		if err := playbook.Save(r.Path, profile); err != nil {
			return &profile, fmt.Errorf("the recording cannot be saved: %w", err)
		}
	}
	return &profile, nil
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

// ReadProfile reads a recording, and explains it if that has yet to be done.
func (j *Job) ReadProfile(ctx context.Context, path string) (result.Profile, error) {
	profile, err := playbook.Read(path)
	if err != nil || profile.Findings != nil {
		return profile, err
	}
	return playbook.NewExplainer(profile.Playbook, j.Settings.MinGain.Time).Explain(ctx, j.diagnosers()), nil
}
