package verdict

import (
	"math"
	"slices"

	"github.com/eetune/eetune/facts/setup"
)

// A Pair is the time of one task, or of the whole playbook, in two runs. A new task has none before.
type Pair struct{ Before, After setup.Millis }

const (
	// timerNoise is added to each time, as a few milliseconds say nothing by their ratio.
	timerNoise = 100
	// leastTaskNoise keeps tasks that agree by chance from looking exact.
	leastTaskNoise = 0.08
	// noiseMultiple is high because hundreds of tasks each get their chance.
	noiseMultiple = 5
	// leastTaskLoss is what one hiccup of a busy machine can cost.
	leastTaskLoss setup.Millis = 1000
	// leastRunLoss is what a few of them cost. A short playbook can take half as long again from that alone.
	leastRunLoss = 3 * leastTaskLoss
)

// SlowerRun reports whether a playbook became slower as a whole, from one run on each side.
func SlowerRun(p Pair, g Gain) bool {
	g.Time = max(g.Time, leastRunLoss)
	return JudgeOnce(p.After, p.Before, g) == Faster
}

// SlowerTasks returns the positions of the tasks that became slower beyond the noise.
//
// With one run on each side, the other tasks are the only measure of the noise. A busy machine
// slows them all, so each task is held against their common change, and against their spread.
func SlowerTasks(pairs []Pair, g Gain) (slower []int) {
	change := func(p Pair) float64 { return math.Log(float64((p.After + timerNoise) / (p.Before + timerNoise))) }
	var changes []float64
	for _, p := range pairs {
		if p.Before > 0 {
			changes = append(changes, change(p))
		}
	}
	common, spread := 0.0, 2*leastTaskNoise
	if len(changes) >= 2*MinSamples {
		common = middle(changes)
		for i := range changes {
			changes[i] = math.Abs(changes[i] - common)
		}
		spread = max(1.48*middle(changes), leastTaskNoise) // 1.48 median deviations are one standard deviation
	}
	g.Time = max(g.Time, leastTaskLoss)
	for i, p := range pairs {
		expected := p.Before * setup.Millis(math.Exp(max(common, 0)))
		if change(p)-common > noiseMultiple*spread && g.reachedBy(p.After, expected) {
			slower = append(slower, i)
		}
	}
	return slower
}

func middle(values []float64) float64 { return slices.Sorted(slices.Values(values))[(len(values)-1)/2] }
