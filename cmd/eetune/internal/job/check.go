package job

import (
	"context"

	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/plugins"
)

// Facts reads the facts of every name, as aliases are of interest here too.
func (j *Job) Facts(ctx context.Context) (report.Run, error) {
	t, err := j.newPlanner()
	if err != nil {
		return report.Run{}, err
	}
	s, err := j.selectNames(ctx, t, plugins.Query{})
	if err != nil {
		return report.Run{}, err
	}
	defer s.close()
	return s.document("facts", s.each(ctx, "facts", s.list,
		func(subject tune.Subject) result.Host { return t.Facts(ctx, subject) })), nil
}

// Checked is what a check found.
type Checked struct {
	report.Run
	// Pattern is the one that selects the same subjects for apply.
	Pattern string
}

// Check times the subjects and plans their fixes. With noTrials it runs setup just once on each.
func (j *Job) Check(ctx context.Context, noTrials bool) (Checked, error) {
	t, err := j.newPlanner()
	if err != nil {
		return Checked{}, err
	}
	t.NoTrials = noTrials
	s, err := j.selectTargets(ctx, t, plugins.Query{})
	if err != nil {
		return Checked{}, err
	}
	defer s.close()
	checked := Checked{j.notePlainSSH(s.document("check", resultsOf(s.plan(ctx)), s.settingsAdvice()...)), j.Selection.Pattern}
	if s.onlyThisMachine() {
		checked.Pattern = "localhost"
	}
	return checked, nil
}
