package job

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/plugins"
)

// Enable asks, and writes the loader of the fast connection: into the project, or with forUser among the user's own plugins.
// It runs no playbook, and reaches no host.
func (j *Job) Enable(ctx context.Context, forUser bool) (report.Run, error) {
	t, err := j.newTuner()
	if err != nil {
		return report.Run{}, err
	}
	backend, err := j.Plugins.Ready(fastBackend)
	if err != nil {
		return report.Run{}, err
	}
	change, err := backend.PlanPlaybook(ctx, plugins.Project{})
	if change == nil {
		return report.Run{}, errors.Join(fmt.Errorf("the backend %s plans no change", fastBackend), err)
	}
	s := &subjects{job: j, tuner: t}
	write := s.enableProject
	if forUser {
		write = s.enableUser
	}
	written, err := write(ctx, *change)
	if err != nil {
		return report.Run{}, err
	} else if s.config, err = j.fastChanges(forUser); err != nil {
		return report.Run{}, err
	}
	var notes []string
	if !written {
		notes = append(notes, "The loader is there already, so nothing was changed.")
	}
	if notes = append(notes, j.checkInForce(ctx, s.config)...); forUser {
		notes = append(notes, "ANSIBLE_CONNECTION_PLUGINS or another ANSIBLE_HOME would override it. "+
			"So would an ansible.cfg that sets connection_plugins or home; in such a project, run `eetune enable`.")
		return s.document("enable", nil, notes...), nil
	}
	notes = append(notes, "ANSIBLE_CONNECTION_PLUGINS would override it, and so would any other ansible.cfg, "+
		"such as molecule's. "+
		"`eetune enable --user` holds in every folder, and under molecule.")
	if written && len(s.config) > 0 {
		notes = append(notes, fmt.Sprintf("To share it, commit %s and %s. Whoever has no eetune gets plain ssh.",
			s.config[0].File,
			j.Project().Dir))
	}
	return s.document("enable", nil, notes...), nil
}

func (s *subjects) enableProject(ctx context.Context, change plugins.PlaybookChange) (written bool, _ error) {
	renewed, err := s.job.RenewLoader(ctx)
	if err != nil {
		return false, err
	}
	w := s.job.newWriter(s.tuner, nil, true)
	written, err = w.Enable(ctx, fastBackend, change, func(file, diff string) error {
		return s.agreeToEnable(ctx, change, result.ConfigChange{File: file, Lines: diff})
	})
	return written || renewed != nil, err
}

func (s *subjects) enableUser(ctx context.Context, change plugins.PlaybookChange) (written bool, _ error) {
	loader, text := playbook.UserLoader(), playbook.LoaderText()
	if recorded, _ := loader.Change(); recorded != nil && loader.Has(text) {
		return false, nil
	}
	if err := errors.Join(playbook.CheckUserFolder(), loader.Check(text)); err != nil {
		return false, err
	}
	// Without an Ansible that eetune can ask, nothing could say that the loader is in force.
	if _, err := playbook.WhyNotFast(ctx, filepath.Dir(loader.Path), s.job.Selection.Program); err != nil {
		return false, err
	}
	planned := result.ConfigChange{File: loader.Path, ForUser: true, Lines: "+++ a loader, which starts the installed eetune\n"}
	if err := s.agreeToEnable(ctx, change, planned); err != nil {
		return false, err
	}
	return true, loader.Write(journal.NewRecord(s.tuner.Stamp, fastBackend, "", plugins.Change{Summary: change.Summary}), text)
}

func enabledFor(forUser bool) string {
	if forUser {
		return "for all your playbooks"
	}
	return "in this project"
}

func (s *subjects) agreeToEnable(ctx context.Context, change plugins.PlaybookChange, planned result.ConfigChange) error {
	planned.State, planned.Backend, planned.Summary = result.ChangePlanned, fastBackend, change.Summary
	plan := s.document("enable", nil, "With the fast connection, "+change.Caution,
		"No playbook is run, so no gain is measured. "+
			"`eetune apply --fast -- ansible-playbook ...` compares the times and the results first.")
	plan.Config = []result.ConfigChange{planned}
	return s.job.agree(ctx, plan, "Turn the fast connection on "+enabledFor(planned.ForUser)+"?")
}

const willTakeOut = "Disable takes out what is listed above."

// Disable asks, and takes out the loader that [Job.Enable] or a proven cure has written. It reaches no host.
func (j *Job) Disable(ctx context.Context, forUser bool) (report.Run, error) {
	t, err := j.newTuner()
	if err != nil {
		return report.Run{}, err
	}
	s := &subjects{job: j, tuner: t}
	if s.config, err = j.fastChanges(forUser); err != nil {
		return report.Run{}, err
	}
	var notes []string
	if len(s.config) == 0 {
		notes = append(notes, "The fast connection was not turned on "+enabledFor(forUser)+", so nothing was changed.")
		if !forUser {
			notes = append(notes, j.projectElsewhere()...)
		}
	} else if err := j.agree(ctx, s.document("disable", nil, willTakeOut), "Take the fast connection out?"); err != nil {
		return report.Run{}, err
	} else if err := j.undoConfig(s.config); err != nil {
		return report.Run{}, err
	}
	switch others, _ := j.fastChanges(!forUser); { // status reports records that cannot be read
	case len(others) > 0 && forUser:
		notes = append(notes, "This project has a loader of its own, which `eetune disable` takes out.")
	case len(others) > 0:
		notes = append(notes, "You have a loader for all your playbooks, which `eetune disable --user` takes out.")
	}
	return s.document("disable", nil, notes...), nil
}

// fastChanges lists the records of the user's loader, or those of the project's.
func (j *Job) fastChanges(forUser bool) ([]result.ConfigChange, error) {
	list := j.projectChanges
	if forUser {
		list = userChanges
	}
	changes, err := list()
	return slices.DeleteFunc(changes, func(c result.ConfigChange) bool { return c.Backend != fastBackend }), err
}

func userChanges() ([]result.ConfigChange, error) {
	loader := playbook.UserLoader()
	change, err := loader.Change()
	if change == nil {
		return nil, err
	}
	entry := journal.Entry{Record: change.Record, State: journal.Kept, Drift: loader.Drift(change)}
	return []result.ConfigChange{{Entry: entry, File: loader.Path, ForUser: true}}, nil
}

// checkInForce asks Ansible about each loader among changes, notes the answer in it, and returns what to say of them all.
func (j *Job) checkInForce(ctx context.Context, changes []result.ConfigChange) (notes []string) {
	for i := range changes {
		c, folder := &changes[i], playbook.LoaderFolderOf(j.Project())
		if c.Backend != fastBackend {
			continue
		} else if c.Outdated = playbook.LoaderIsOutdated(j.Project()); c.ForUser {
			folder, c.Outdated = filepath.Dir(c.File), c.Drift == "" && !playbook.UserLoader().Has(playbook.LoaderText())
		}
		why, err := playbook.WhyNotFast(ctx, folder, j.Selection.Program)
		if err != nil {
			why = "Ansible cannot be asked: " + err.Error()
		}
		if c.NotInForce = why; why == "" {
			notes = []string{"The fast connection is in force here, for ansible-playbook. With -vvv, its tasks show \"eetune: EXEC\"."}
		}
	}
	return notes
}

// agree returns a [Refused] unless the user agrees to a plan.
func (j *Job) agree(ctx context.Context, plan report.Run, question string) error {
	if why := j.User.Agree(ctx, plan, question); why != nil {
		return &Refused{plan, why}
	}
	return nil
}
