package tune

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eetune/eetune/facts/setup"
)

// A Gain is the least improvement that is worth a change. Both parts must be met.
type Gain struct {
	Fraction float64
	Time     setup.Millis
}

// DefaultGain is 10% and 100 ms.
var DefaultGain = Gain{Fraction: 0.10, Time: 100}

// ParseGain reads "20%", "250ms" or "20%,250ms". A part that is left out keeps its default.
func ParseGain(text string) (Gain, error) {
	g := DefaultGain
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		number, isPercent := strings.CutSuffix(part, "%")
		if percent, err := strconv.ParseFloat(number, 64); isPercent && err == nil && percent >= 0 && percent < 100 {
			g.Fraction = percent / 100
		} else if d, err := time.ParseDuration(part); err == nil && d >= 0 {
			g.Time = setup.ToMillis(d)
		} else {
			return g, fmt.Errorf("%q is no gain; write a percentage below 100, a time with its unit, or both, as in 10%%,100ms", part)
		}
	}
	return g, nil
}

func (g Gain) String() string { return fmt.Sprintf("%.4g%% and %s", 100*g.Fraction, g.Time) }

type verdict int

const (
	undecided verdict = iota // more samples are needed
	faster
	noGain
)

const (
	minSamples = 3
	maxSamples = 16
	// minNoise keeps a few samples that agree by chance from looking exact.
	minNoise = 0.01
)

// judge decides whether after is faster than before by g, beyond the noise. It is
// Welch's test on logarithms, asked anew after each sample; to allow for that, a
// gain needs 99.5% confidence. Giving up needs less, as it changes nothing.
func judge(before, after []setup.Millis, g Gain) verdict {
	if len(before) < minSamples || len(after) < minSamples {
		return undecided
	}
	b, a := summarise(before), summarise(after)
	needed := -math.Log(1 - min(max(g.Fraction, float64(g.Time)/math.Exp(b.mean)), 1))
	variance := b.variance + a.variance
	freedom := variance * variance / (b.variance*b.variance/b.freedom + a.variance*a.variance/a.freedom)
	score := (b.mean - a.mean - needed) / math.Sqrt(variance)

	switch critical := criticalT(freedom); {
	case score > critical:
		return faster
	case score < -critical/2, len(after) >= maxSamples:
		return noGain
	}
	return undecided
}

// judgeOnce is for a measure that is too costly to repeat. The noise is unknown, so it asks for a third.
func judgeOnce(before, after setup.Millis, g Gain) verdict {
	if gained := before - after; gained >= g.Time && float64(gained/before) >= max(g.Fraction, 1.0/3) {
		return faster
	}
	return noGain
}

// estimate is the mean of logarithms, with that mean's variance.
type estimate struct{ mean, variance, freedom float64 }

// summarise trims a fifth at each end, as Yuen's test does, so that one stall does not decide.
func summarise(samples []setup.Millis) estimate {
	logs := make([]float64, len(samples))
	for i, s := range samples {
		logs[i] = math.Log(max(float64(s), 0.1))
	}
	slices.Sort(logs)
	cut := len(logs) / 5
	kept := logs[cut : len(logs)-cut]
	trimmedMean, low, high := mean(kept), kept[0], kept[len(kept)-1]

	for i := range logs {
		logs[i] = min(max(logs[i], low), high)
	}
	var squares float64
	for centre, i := mean(logs), 0; i < len(logs); i++ {
		squares += (logs[i] - centre) * (logs[i] - centre)
	}
	n := float64(len(kept))
	return estimate{trimmedMean, max(squares/(n-1), minNoise*minNoise) / n, n - 1}
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

// criticalT is Student's t at 99.5%, one-sided, for 2 or more degrees of freedom.
func criticalT(freedom float64) float64 {
	table := []float64{9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250, 3.169, 3.106, 3.055, 3.012, 2.977, 2.947}
	return table[min(max(int(freedom)-2, 0), len(table)-1)]
}
