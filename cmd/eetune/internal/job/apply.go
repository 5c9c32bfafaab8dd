package job

import (
	"context"
	"errors"
	"fmt"

	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/plugins"
)

// Applied is what apply did.
type Applied struct {
	report.Run
	// Asked says that a plan was shown and agreed to.
	Asked bool
}

// Refused is the error of a job that got no consent. It has changed nothing.
type Refused struct {
	Plan report.Run
	Why  error
}

func (r *Refused) Error() string { return r.Why.Error() }
func (r *Refused) Unwrap() error { return r.Why }

func (j *Job) askConsent(ctx context.Context, plan report.Run, format string, subjects int) error {
	if err := j.User.Agree(ctx, plan, fmt.Sprintf(format, plan.Count(subjects))); err != nil {
		return &Refused{plan, err}
	}
	return nil
}

const nothingChanged = "Nothing was changed."

// Apply checks the subjects, asks, and makes the fixes.
func (j *Job) Apply(ctx context.Context) (Applied, error) {
	t, err := j.newPlanner()
	if err != nil {
		return Applied{}, err
	}
	s, err := j.selectTargets(ctx, t, plugins.Query{Changing: true})
	if err != nil {
		return Applied{}, err
	}
	defer s.close()
	if s.onlyThisMachine() {
		return Applied{},
			errors.New("there is no inventory; name one with -i, or change this machine with `eetune apply localhost`")
	}

	plans := s.plan(ctx)
	if waiting(plans) == 0 || ctx.Err() != nil {
		return Applied{Run: s.document("apply", resultsOf(plans), append(s.settingsAdvice(), nothingChanged)...)}, nil
	}
	if err := j.askConsent(ctx, j.notePlainSSH(s.document("apply", resultsOf(plans))), "Change %s?", waiting(plans)); err != nil {
		return Applied{}, err
	}
	outcomes := s.apply(ctx, tune.Approve(plans))
	return Applied{j.notePlainSSH(s.document("apply", resultsOf(outcomes), s.settingsAdvice()...)), true}, nil
}
