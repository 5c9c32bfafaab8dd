package verdict

import (
	"math"
	"slices"

	"github.com/eetune/eetune/facts/setup"
)

// Median returns the middle of one or more times.
func Median(times []setup.Millis) setup.Millis {
	sorted := slices.Sorted(slices.Values(times))
	return ((sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2).Round()
}

// minNoise keeps a few samples that agree by chance from looking exact.
const minNoise = 0.01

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
