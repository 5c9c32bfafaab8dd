package verdict

import (
	"math"

	"github.com/eetune/eetune/facts/setup"
)

// A Run is one run of a playbook.
type Run struct {
	Wall, Startup setup.Millis
	Tasks         map[TaskOnHost]setup.Millis
}

// TaskOnHost names the same piece of work in every run.
type TaskOnHost struct{ Task, Host string }

// Each side needs at least MinRuns of a playbook, and a gain that has not shown after MaxRuns is none.
const (
	MinRuns = 2
	MaxRuns = 6
)

const (
	// usualRunNoise is how much whole runs differ on a shared machine. Two runs that agree by chance
	// would look exact, so it is counted as if usualRunNoiseWeight more runs had shown it.
	usualRunNoise       = 0.10
	usualRunNoiseWeight = 2
)

// JudgeRuns decides whether a playbook has become faster, from runs that took turns. It may be
// asked again after each, until it is no longer undecided. The gain must be beyond the noise, and its estimate must reach g.
//
// A busy minute slows every task of a run, so a thousand tasks are still one sample of that noise, and the
// test is on whole runs. The pairs of each task and host show what whole runs cannot: a stall, and a playbook
// whose time hangs on a few unsteady tasks.
func JudgeRuns(before, after []Run, g Gain) Verdict {
	if len(before) < MinRuns || len(after) < MinRuns {
		return Undecided
	}
	var old, now []float64
	for i, run := range before {
		old = append(old, math.Log(float64(max(run.Wall-stalledFor(before, i), run.Wall/2, 1))))
	}
	for _, run := range after { // a stall here may be the cure's own doing
		now = append(now, math.Log(float64(max(run.Wall, 1))))
	}
	usual := max(usualRunNoise, taskNoise(before), taskNoise(after))
	freedom := float64(usualRunNoiseWeight + len(old) + len(now) - 2)
	variance := (usualRunNoiseWeight*usual*usual + squares(old) + squares(now)) / freedom
	deviation := math.Sqrt(variance/float64(len(old)) + variance/float64(len(now)))

	gain := mean(old) - mean(now)
	needed := -math.Log(1 - min(max(g.Fraction, float64(g.Time)/math.Exp(mean(old))), 1))
	switch {
	case gain >= needed && gain > criticalT(freedom)*deviation:
		return Faster
	case gain+deviation/4 < needed, len(after) >= MaxRuns:
		return NoGain
	}
	return Undecided
}

// Halved reports whether every run after took at most half the time of a single run before. That is five times the usual
// noise, so a second run before would add nothing. A stall could fake it, so the gain must also stand without its largest part.
func Halved(before Run, after []Run, g Gain) bool {
	for _, run := range after {
		largest := before.Startup - run.Startup
		for key, took := range before.Tasks {
			largest = max(largest, took-run.Tasks[key])
		}
		if 2*run.Wall > before.Wall || JudgeOnce(before.Wall-largest, run.Wall, g) != Faster {
			return false
		}
	}
	return len(after) > 0
}

func squares(values []float64) (sum float64) {
	centre := mean(values)
	for _, v := range values {
		sum += (v - centre) * (v - centre)
	}
	return sum
}

// timeRatio is how many times as long as in other the usual task took in run.
func timeRatio(run, other Run) setup.Millis {
	var ratios []float64
	for key, took := range run.Tasks {
		if its, ok := other.Tasks[key]; ok {
			ratios = append(ratios, float64((took+timerNoise)/(its+timerNoise)))
		}
	}
	if len(ratios) == 0 {
		return 1
	}
	return setup.Millis(middle(ratios))
}

// stalledFor is the time that one run lost in tasks which took far longer than in another run.
func stalledFor(runs []Run, i int) (lost setup.Millis) {
	ratios := make([]setup.Millis, len(runs))
	for j, other := range runs {
		ratios[j] = timeRatio(runs[i], other)
	}
	worst := map[string]setup.Millis{} // hosts wait side by side, so only the longest of a task's stalls counts
	for key, took := range runs[i].Tasks {
		expected := took
		for j, other := range runs {
			if its, ok := other.Tasks[key]; ok {
				expected = min(expected, its*ratios[j])
			}
		}
		if took > 2*expected+leastTaskLoss {
			worst[key.Task] = max(worst[key.Task], took-expected)
		}
	}
	for _, took := range worst {
		lost += took
	}
	return lost
}

// taskNoise is the part of a run's time by which its tasks differ on their own, between the two runs in a row that agree best.
func taskNoise(runs []Run) float64 {
	least := math.Inf(1)
	for i, run := range runs[1:] {
		var sum, squared float64
		common, lost := timeRatio(run, runs[i]), stalledFor(runs, i)+stalledFor(runs, i+1)
		for key, took := range run.Tasks {
			if earlier, ok := runs[i].Tasks[key]; ok {
				difference := float64(took - earlier*common)
				sum, squared = sum+float64(took), squared+difference*difference
			}
		}
		// One stall is no measure of the noise, and is dealt with by itself.
		least = min(least, math.Sqrt(max(squared-float64(lost*lost), 0)/2)/max(sum, 1))
	}
	return least
}

// WorthTrying reports whether a saving that is only predicted would be enough.
func WorthTrying(wall, saving setup.Millis, g Gain) bool {
	return saving > 0 && g.reachedBy(wall, wall-saving)
}
