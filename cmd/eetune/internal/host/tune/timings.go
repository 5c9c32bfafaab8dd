package tune

import (
	"context"
	"fmt"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/plugins"
)

// timings are the samples that one login takes while it checks and plans. They
// are kept, as a cause and its fix are often proven by the same trial.
type timings struct {
	tuner    *Tuner
	subject  Subject
	session  Session
	baseline *series
	trials   map[string]*series
	// done gives back the CPUs that were reserved.
	done func()
}

func (t *Tuner) newTimings(subject Subject, session Session) *timings {
	return &timings{t, subject, session, newSeries(session, Measurement{WithLogin: true}), map[string]*series{}, func() {}}
}

// mayRepeat reports whether the subject may be timed more than once.
func (ts *timings) mayRepeat() bool { return !ts.tuner.NoTrials && !ts.session.Info().Disrupts }

// try compares a trial with the baseline.
func (ts *timings) try(ctx context.Context, trial plugins.Trial, g verdict.Gain) (*series, verdict.Verdict, error) {
	ts.tuner.step(ts.subject, "running trials")
	key := fmt.Sprint(trial)
	if ts.trials[key] == nil {
		ts.trials[key] = newSeries(ts.session, Measurement{Trial: trial})
	}
	v, err := compare(ctx, ts.baseline, ts.trials[key], g, nil)
	return ts.trials[key], v, err
}
