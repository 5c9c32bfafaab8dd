package verdict

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eetune/eetune/facts/setup"
)

// The noise of a run is shared by its tasks, and each has some of its own.
func TestSlowerTasksOnSimulatedNoise(t *testing.T) {
	const runs, tasks = 500, 100
	for _, noise := range []float64{0.03, 0.15} {
		random := rand.New(rand.NewPCG(1, 2))
		var falseAlarms, found float64
		for range runs {
			common, pairs := math.Exp(0.15*random.NormFloat64()), make([]Pair, tasks)
			for i := range pairs {
				took := 300 + 9000*random.Float64()
				pairs[i] = Pair{setup.Millis(took * math.Exp(noise*random.NormFloat64())),
					setup.Millis(common * took * math.Exp(noise*random.NormFloat64()))}
			}
			if len(SlowerTasks(pairs, DefaultGain)) > 0 {
				falseAlarms++
			}
			pairs[0].After = 5*pairs[0].After + 2000
			if slices.Contains(SlowerTasks(pairs, DefaultGain), 0) {
				found++
			}
		}
		t.Logf("with %.0f%% noise: %.1f%% false alarms, and %.1f%% of fivefold tasks found", 100*noise,
			100*falseAlarms/runs, 100*found/runs)
		if falseAlarms/runs > 0.01 || found/runs < 0.95 {
			t.Fail()
		}
	}
}
