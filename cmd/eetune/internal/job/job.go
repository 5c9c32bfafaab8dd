// Package job does the work of each command: it selects the subjects, takes them through
// the loop, asks for consent, and returns the run. It parses no flag and prints nothing.
package job

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"

	"github.com/rs/zerolog"

	"github.com/eetune/eetune/cmd/eetune/internal/backend/launch"
	"github.com/eetune/eetune/cmd/eetune/internal/config"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/protocol"
)

// A Job is one command, as the user typed it.
type Job struct {
	Settings  config.Settings
	Selection Selection
	Plugins   launch.Set
	// Force allows what a backend or a playbook would otherwise forbid.
	Force bool

	User     User
	Progress *report.Progress
	Log      zerolog.Logger
}

// A User is whoever runs the command.
type User interface {
	// Present reports whether there is a terminal to ask on.
	Present() bool
	Secret(ctx context.Context, prompt string) (string, error)
	// Agree shows what is about to be done, and returns nil only if the user agrees, or has done so beforehand.
	Agree(ctx context.Context, plan report.Run, question string) error
}

// newTuner returns the loop with the backends for this job's kind of subject.
func (j *Job) newTuner() (*tune.Tuner, error) {
	s := j.Settings
	t := &tune.Tuner{Progress: j.Progress.Step, Options: tune.Options{
		Preferences: plugins.Preferences{Nofile: s.Nofile, MinGain: s.MinGain.Time, Force: j.Force},
		MinGain:     s.MinGain, Chosen: s.Backend, RevertAfter: s.RevertAfter,
		Stamp: journal.Stamp{Run: journal.NewID(), Operator: operator(), Reason: s.Reason},
	}}
	if j.Selection.Targets != "" {
		provider, err := j.Plugins.Provider(j.Selection.Targets)
		t.Backends = []tune.Backend{provider}
		return t, err
	}
	for _, p := range j.Plugins {
		t.Backends = append(t.Backends, forHosts{p})
	}
	return t, nil
}

// newPlanner is newTuner for a job that plans, and so needs each chosen backend. A change can be undone without its backend.
func (j *Job) newPlanner() (*tune.Tuner, error) {
	for _, name := range j.Settings.Backend {
		if _, err := j.Plugins.Ready(name); err != nil {
			return nil, err
		}
	}
	return j.newTuner()
}

// forHosts hides a provider's other abilities, as it knows only its own objects.
type forHosts struct{ *launch.Plugin }

func (b forHosts) Description() protocol.Description {
	d := b.Plugin.Description()
	if d.Provides {
		return protocol.Description{Info: d.Info}
	}
	return d
}

func operator() string {
	name := os.Getenv("SUDO_USER")
	if me, err := user.Current(); err == nil && name == "" {
		name = me.Username
	}
	controller, _ := os.Hostname()
	return cmp.Or(name, fmt.Sprint("uid ", os.Getuid())) + "@" + controller
}
