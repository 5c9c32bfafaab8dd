package tune

import (
	"context"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/facts/setup"
)

// A baseline is the subject just before a change.
type baseline struct {
	*series
	// facts are those of two logins, so that what differs between any two is known.
	facts []setup.Facts
	// expected has the value that each of the backend's expectations asks for.
	expected []string
	// overwritten lists earlier changes that this one makes again.
	overwritten []journal.Entry
}

// measureBefore times the subject over two logins, which also shows that a second login works.
func (t *Tuner) measureBefore(ctx context.Context, c change, old Session) (b baseline, err error) {
	t.step(c.subject, "timing before")
	b.series = newSeries(old, Measurement{Measure: c.Cause.Measure})
	if err := b.take(ctx); err != nil {
		return b, err
	}
	if b.expected, err = expectedValues(ctx, old, b.last(), c.Candidate.Expect); err != nil || old.Info().Disrupts {
		return b, err
	}
	second, err := c.subject.Open(ctx)
	if err != nil {
		return b, err
	}
	sample, err := second.Measure(ctx, b.how)
	second.Close()
	if b.samples = append(b.samples, sample); err != nil || b.neverEnded() {
		return b, err
	}
	// A stall that does not repeat must not count as time that the change saves.
	b.samples = slices.DeleteFunc(b.samples, Sample.stopped)
	b.facts = b.series.facts()

	for !c.canAlternate() && err == nil && !verdict.Enough(b.runs().Times, c.Cause.Cost, t.MinGain) {
		err = b.take(ctx)
	}
	return b, err
}

// canAlternate reports whether the state before the change can still be timed after it.
func (c change) canAlternate() bool {
	return len(c.Candidate.Change.Vars) > 0 || c.Candidate.Baseline != nil
}

// continued returns the baseline's series, with the means to add to it now that the change is made.
func (b baseline) continued(c change, now Session) *series {
	switch {
	case len(c.Candidate.Change.Vars) > 0: // the old login runs without the variables
	case c.Candidate.Baseline != nil:
		b.session, b.how.Trial = now, *c.Candidate.Baseline
	default:
		b.session = nil
	}
	return b.series
}

// overwritten returns the earlier changes of which nothing is left, and which this one makes again.
func (t *Tuner) overwritten(
	ctx context.Context, session Session, history []journal.Entry, record journal.Record,
) []journal.Entry {
	return slices.DeleteFunc(history, func(e journal.Entry) bool {
		if e.State != journal.Kept || e.Drift == "" || e.Backend != record.Backend || e.Summary != record.Summary {
			return true
		}
		if !e.Edited {
			return false
		}
		left, err := t.askUndo(ctx, session, e)
		return err != nil || !left.Empty()
	})
}
