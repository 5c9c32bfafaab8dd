package job

import (
	"context"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
	"github.com/eetune/eetune/plugins"
)

// A Filter chooses among the changes in force. Its empty parts choose all.
type Filter struct {
	Backends []string
	Run      string
}

// Status lists the changes in force.
func (j *Job) Status(ctx context.Context, filter Filter) (report.Run, error) {
	s, results, err := j.listChanges(ctx, filter)
	if err != nil {
		return report.Run{}, err
	}
	defer s.close()
	notes := append(s.settingsAdvice(), j.checkInForce(ctx, s.config)...)
	return s.document("status", results, notes...), nil
}

// Undo asks, and takes back what Status lists.
func (j *Job) Undo(ctx context.Context, filter Filter) (report.Run, error) {
	s, results, err := j.listChanges(ctx, filter)
	if err != nil {
		return report.Run{}, err
	}
	defer s.close()
	var changed []tune.Subject
	var positions []int
	for i, r := range results {
		if len(r.Changes) > 0 && r.Error == "" {
			changed, positions = append(changed, s.list[i]), append(positions, i)
		}
	}
	plan := s.document("undo", results)
	if slices.ContainsFunc(s.config, func(c result.ConfigChange) bool { return !c.ForUser }) {
		plan.Notes = append(plan.Notes, "Undo takes the lines above out of ansible.cfg, and removes their files from .eetune.")
	}
	if slices.ContainsFunc(s.config, func(c result.ConfigChange) bool { return c.ForUser }) {
		plan.Notes = append(plan.Notes, "Undo removes the loader that serves all your playbooks. To keep it, name a --run.")
	}
	switch {
	case len(changed) > 0:
		err = j.askConsent(ctx, plan, "Undo these changes on %s?", len(changed))
	case len(s.config) == 0:
		return s.document("undo", results, "Nothing was undone."), nil
	default:
		err = j.agree(ctx, plan, "Undo these changes?")
	}
	if err == nil {
		err = j.undoConfig(s.config)
	}
	if err != nil {
		return report.Run{}, err
	}
	for i, r := range s.each(ctx, "undo", changed,
		func(subject tune.Subject) result.Host { return s.tuner.Undo(ctx, subject, filter.Run) }) {
		results[positions[i]] = r
	}
	return s.document("undo", results), nil
}

func (j *Job) listChanges(ctx context.Context, filter Filter) (*subjects, []result.Host, error) {
	t, err := j.newTuner()
	if err != nil {
		return nil, nil, err
	}
	t.Chosen = filter.Backends // those that the settings prefer for apply must not hide the changes of others
	config, err := j.configChanges(filter)
	if err != nil {
		return nil, nil, err
	}
	s, err := j.selectTargets(ctx, t, plugins.Query{})
	if err != nil && (len(config) == 0 || ctx.Err() != nil) {
		return nil, nil, err
	} else if err != nil { // a setting may be the very thing that keeps Ansible from starting
		s = &subjects{job: j, tuner: t, forks: 1, notes: []string{"No host was looked at: " + err.Error()}}
	}
	s.config, s.notes = config, append(s.notes, s.placesNotSeen()...)
	return s, s.each(ctx, "status", s.list, func(subject tune.Subject) result.Host { return t.Status(ctx, subject, filter.Run) }),
		nil
}

// placesNotSeen keeps a forgotten -i, or the wrong folder, from reading as if eetune had changed nothing.
func (s *subjects) placesNotSeen() (notes []string) {
	if s.onlyThisMachine() {
		notes = append(notes, "There is no inventory, so the only host looked at is this machine. Name one with -i.")
	}
	if s.site != nil {
		notes = append(notes, s.job.projectElsewhere()...)
	}
	return notes
}

// projectElsewhere names a project of eetune's above this folder or beside an inventory, if this folder is none.
func (j *Job) projectElsewhere() (notes []string) {
	if j.Project().Exists() {
		return nil
	}
	for _, path := range append([]string{j.Project().Dir}, j.Settings.Inventory...) {
		if folder := project.Above(path); folder != "" {
			return []string{fmt.Sprintf("The project in %s was not looked at. Run eetune there, or name it with --project.", folder)}
		}
	}
	return nil
}
