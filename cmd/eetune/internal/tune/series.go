package tune

import (
	"context"
	"slices"

	"github.com/eetune/eetune/facts/setup"
)

// A series is samples of one thing, with the means to take more.
type series struct {
	samples []Sample
	measure string
	// next is nil where no more can be had, as before a change that is already made.
	next func(context.Context) (Sample, error)
}

func sampling(session Session, way Way) *series {
	s := &series{measure: way.Measure, next: func(ctx context.Context) (Sample, error) { return session.Measure(ctx, way) }}
	if s.measure == "" {
		s.measure = session.Traits().Measure
	}
	return s
}

func (s *series) take(ctx context.Context) error {
	sample, err := s.next(ctx)
	if err == nil {
		s.samples = append(s.samples, sample)
	}
	return err
}

func (s *series) last() Sample { return s.samples[len(s.samples)-1] }

// stopped reports whether no run ever ended, and stalled whether some run did not.
func (s *series) stopped() bool {
	return s.stalled() && !slices.ContainsFunc(s.samples, func(s Sample) bool { return !s.stopped() })
}

func (s *series) stalled() bool { return slices.ContainsFunc(s.samples, Sample.stopped) }

func (s *series) times() []setup.Millis {
	return project(s.samples, func(s Sample) setup.Millis { return s.Time })
}

func (s *series) facts() []setup.Facts {
	return project(s.samples, func(s Sample) setup.Facts { return s.Facts })
}

func (s *series) median() setup.Millis { return median(s.times()) }

func (s *series) timing() *Timing {
	if len(s.samples) == 0 {
		return nil
	}
	return &Timing{
		Measure: s.measure, Median: s.median(), Samples: s.times(), AtLeast: s.stopped(),
		CPU: median(project(s.samples, func(s Sample) setup.Millis { return s.CPU })),
	}
}

// compare samples both series in turn, and only until the verdict is in.
func compare(ctx context.Context, before, after *series, g Gain) (verdict, error) {
	for {
		v, turn := judge(before.times(), after.times(), g), after
		switch {
		case after.stalled():
			return noGain, nil
		case before.stopped():
			// Before never ended, so any run that reliably does is a gain.
			if len(after.samples) >= minSamples {
				return faster, nil
			}
		case v != undecided:
			return v, nil
		case before.next != nil && len(before.samples) < len(after.samples):
			turn = before
		}
		if err := turn.take(ctx); err != nil {
			return undecided, err
		}
	}
}

func median(values []setup.Millis) setup.Millis {
	sorted := slices.Sorted(slices.Values(values))
	return ((sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2).Round()
}

func project[From, To any](items []From, part func(From) To) []To {
	parts := make([]To, len(items))
	for i, item := range items {
		parts[i] = part(item)
	}
	return parts
}
