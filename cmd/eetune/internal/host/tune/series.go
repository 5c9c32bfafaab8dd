package tune

import (
	"context"
	"fmt"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/setup"
)

// A series is samples of one thing.
type series struct {
	samples []Sample
	// session and how give further samples. The session is nil where no more can
	// be had, as of the state before a change that is already made.
	session Session
	how     Measurement
	measure string
}

func newSeries(session Session, how Measurement) *series {
	s := &series{session: session, how: how, measure: how.Measure}
	if s.measure == "" {
		s.measure = session.Info().Measure
	}
	return s
}

func (s *series) take(ctx context.Context) error {
	sample, err := s.session.Measure(ctx, s.how)
	if err == nil {
		s.samples = append(s.samples, sample)
	}
	return err
}

func (s *series) last() Sample { return s.samples[len(s.samples)-1] }

func (s *series) runs() (runs verdict.Samples) {
	for _, sample := range s.samples {
		if runs.Times = append(runs.Times, sample.Time); sample.stopped() {
			runs.Stopped++
		}
	}
	return runs
}

func (s *series) neverEnded() bool     { return s.runs().NeverEnded() }
func (s *series) median() setup.Millis { return verdict.Median(s.runs().Times) }

func (s *series) facts() (facts []setup.Facts) {
	for _, sample := range s.samples {
		facts = append(facts, sample.Facts)
	}
	return facts
}

// timing is nil if there are no samples.
func (s *series) timing() *result.Timing {
	if s == nil || len(s.samples) == 0 {
		return nil
	}
	var cpu []setup.Millis
	for _, sample := range s.samples {
		cpu = append(cpu, sample.CPU)
	}
	return &result.Timing{
		Measure: s.measure, Median: s.median(), Samples: s.runs().Times, AtLeast: s.neverEnded(), CPU: verdict.Median(cpu),
	}
}

// tooNoisy words that verdict.
func tooNoisy(before, after *series) string {
	return fmt.Sprintf("the times vary too much to prove a gain, from %s to %s; try again when the host is less busy",
		before.median(), after.median())
}

// compare samples both series in turn, until there is a verdict. The timer is nil unless a change is in force.
func compare(ctx context.Context, before, after *series, g verdict.Gain, timer *revertTimer) (verdict.Verdict, error) {
	for {
		if v := verdict.Judge(before.runs(), after.runs(), g); v != verdict.Undecided {
			return v, nil
		}
		next := after
		if before.session != nil && !before.neverEnded() && len(before.samples) < len(after.samples) {
			next = before
		}
		if err := timer.renewIfDue(ctx); err != nil {
			return verdict.Undecided, err
		}
		if err := next.take(ctx); err != nil {
			return verdict.Undecided, err
		}
	}
}
