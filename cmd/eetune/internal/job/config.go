package job

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/cfgfile"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
)

// notePlainSSH says whom the causes on the controller concern, where the project has the fast connection.
// Hosts are timed without it.
func (j *Job) notePlainSSH(run report.Run) report.Run {
	ofProject, _ := j.fastChanges(false) // status reports records that cannot be read
	ofUser, _ := j.fastChanges(true)
	if len(ofProject)+len(ofUser) > 0 && len(run.Public().Findings) > 0 {
		run.Notes = append(run.Notes, "This project has the fast connection. "+
			"What is said of the connection above holds only for plain ssh, which those without eetune get.")
	}
	return run
}

// RenewLoader asks, and replaces the plugins that an older eetune has put into the project. It returns nil if there are none.
// What they do has been proven, so no trial is made.
func (j *Job) RenewLoader(ctx context.Context) (*report.Run, error) {
	if !playbook.LoaderIsOutdated(j.Project()) {
		return nil, nil
	}
	t, err := j.newTuner()
	if err != nil {
		return nil, err
	}
	folder := filepath.Join(filepath.Base(j.Project().Dir), playbook.LoaderFolder)
	note := folder + " holds the plugins of an older eetune. A loader takes their place, " +
		"which asks the installed eetune for its code."
	if err := (cureUser{j.Progress, j, t}).Agree(ctx, nil, []string{note}, "Replace them?"); err != nil {
		return nil, err
	}
	if err := j.Project().ReplaceFolder(playbook.LoaderFolder, playbook.LoaderFiles()); err != nil {
		return nil, err
	}
	note = "The outdated plugins in " + folder + " were replaced by a loader, without a trial. To share that, commit .eetune."
	return new((&subjects{job: j, tuner: t}).document("apply", nil, note)), nil
}

// configChanges lists the changes to the project's ansible.cfg, and then the user's loader.
// They hold for all hosts, so a job for some has none.
func (j *Job) configChanges(filter Filter) ([]result.ConfigChange, error) {
	if cmp.Or(j.Selection.Pattern, "all") != "all" || j.Selection.Limit != "" || j.Selection.Targets != "" {
		return nil, nil
	}
	ofProject, projectErr := j.projectChanges()
	ofUser, userErr := userChanges()
	return slices.DeleteFunc(append(ofProject, ofUser...), func(c result.ConfigChange) bool {
		return filter.Run != "" && filter.Run != c.Run || len(filter.Backends) > 0 && !slices.Contains(filter.Backends, c.Backend)
	}), cmp.Or(projectErr, userErr)
}

// projectChanges lists the changes to the project's ansible.cfg, newest first.
func (j *Job) projectChanges() (changes []result.ConfigChange, err error) {
	records, err := j.Project().ConfigChanges()
	for _, c := range slices.Backward(records) {
		entry := journal.Entry{Record: c.Record, State: journal.Kept, Drift: strings.Join(j.Project().Drift(c), "\n")}
		changes = append(changes, result.ConfigChange{Entry: entry, File: c.File, Lines: cfgfile.Lines(c.Edits)})
	}
	return changes, err
}

// undoConfig takes changes back, and notes it in each. It stops at the first that fails, as an earlier one may lie beneath that.
func (j *Job) undoConfig(changes []result.ConfigChange) error {
	for i, c := range changes {
		undo := func() error { return j.Project().UndoConfig(c.ID) }
		if c.ForUser {
			undo = playbook.RemoveUserLoader
		}
		if err := undo(); err != nil {
			return err
		}
		changes[i].State = journal.Undone
	}
	return nil
}
