// Package verdict answers one question: is it faster? Nothing else in eetune judges a gain.
package verdict

import (
	"math"

	"github.com/eetune/eetune/facts/setup"
)

// A Verdict says whether a gain is proven.
type Verdict int

// The verdicts.
const (
	Undecided Verdict = iota // more samples are needed
	Faster
	NoGain
	TooNoisy // the medians show a gain, but all the samples that are allowed did not prove it
)

// Each side needs at least MinSamples, and a gain that has not shown after MaxSamples is none.
const (
	MinSamples = 3
	MaxSamples = 16
)

// Samples are the times of several runs of one thing.
type Samples struct {
	Times []setup.Millis
	// Stopped is how many of the runs were cut short, so that their times are only lower bounds.
	Stopped int
}

// NeverEnded reports whether every run was cut short.
func (s Samples) NeverEnded() bool { return s.Stopped > 0 && s.Stopped == len(s.Times) }

// Judge decides whether after is faster than before by g, beyond the noise. It
// may be asked again after each new sample, until it is no longer undecided.
func Judge(before, after Samples, g Gain) Verdict {
	switch {
	case after.Stopped > 0:
		return NoGain
	case len(after.Times) < MinSamples:
		return Undecided
	case before.NeverEnded():
		return Faster // any run that reliably ends is a gain
	case len(before.Times) < MinSamples:
		return Undecided
	}
	return welch(before.Times, after.Times, g)
}

// welch is Welch's test on logarithms. Asking after each sample gives chance many
// tries, so a gain needs 99.5% confidence. Giving up needs less, as it changes nothing.
func welch(before, after []setup.Millis, g Gain) Verdict {
	b, a := summarise(before), summarise(after)
	needed := -math.Log(1 - min(max(g.Fraction, float64(g.Time)/math.Exp(b.mean)), 1))
	variance := b.variance + a.variance
	freedom := variance * variance / (b.variance*b.variance/b.freedom + a.variance*a.variance/a.freedom)
	score := (b.mean - a.mean - needed) / math.Sqrt(variance)

	switch critical := criticalT(freedom); {
	case score > critical:
		return Faster
	case len(after) >= MaxSamples && g.reachedBy(Median(before), Median(after)):
		return TooNoisy
	case score < -critical/2, len(after) >= MaxSamples:
		return NoGain
	}
	return Undecided
}

// JudgeOnce is for what is too costly to time twice. The noise is unknown, so it asks for a gain of a third.
func JudgeOnce(before, after setup.Millis, g Gain) Verdict {
	if g.Fraction = max(g.Fraction, 1.0/3); g.reachedBy(before, after) {
		return Faster
	}
	return NoGain
}

// Enough reports whether a baseline is steady enough that two thirds of the
// expected gain would show. It is for a baseline that cannot be added to later.
func Enough(before []setup.Millis, expected setup.Millis, g Gain) bool {
	hoped := make([]setup.Millis, len(before))
	for i, took := range before {
		hoped[i] = max(took-expected*2/3, took/4)
	}
	return len(before) >= MaxSamples || len(before) > MinSamples && welch(before, hoped, g) == Faster
}

// Lasts reports whether a gain that was proven, from before to proven, still shows
// now: the present time gains enough, and is nearer by ratio to the proven one.
func Lasts(before, proven, now setup.Millis, g Gain) bool {
	return g.reachedBy(before, now) && now*now < proven*before
}
