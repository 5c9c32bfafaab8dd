package verdict

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/eetune/eetune/facts/setup"
)

// A machine makes up runs of 20 tasks on 4 hosts.
type machine struct {
	// run is the noise that all tasks of a run share, and task that of each task on each host.
	run, task float64
	// memory is how much of one run's noise is still there in the next.
	memory float64
	// stalls is the chance that a run loses a third of its time in one task.
	stalls float64

	random *rand.Rand
	load   float64
}

func (m *machine) play(share float64) Run {
	const tasks, hosts = 20, 4
	m.load = m.memory*m.load + math.Sqrt(1-m.memory*m.memory)*m.run*m.random.NormFloat64()
	run, stalled := Run{Tasks: make(map[TaskOnHost]setup.Millis, tasks*hosts)}, -1
	if m.random.Float64() < m.stalls {
		stalled = m.random.IntN(tasks)
	}
	for task := range tasks {
		var slowest setup.Millis
		for host := range hosts {
			took := setup.Millis(share * float64(300+100*task) * math.Exp(m.load+m.task*m.random.NormFloat64()))
			if task == stalled && host == 0 {
				took += setup.Millis(share * 9000)
			}
			run.Tasks[TaskOnHost{string(rune('a' + task)), string(rune('a' + host))}], slowest = took, max(slowest, took)
		}
		run.Wall += slowest
	}
	return run
}

// try takes turns as a trial does, and returns whether the cure is kept and after how many runs.
func (m *machine) try(gain float64) (kept bool, runs int) {
	m.load = m.run * m.random.NormFloat64()
	var before, after []Run
	for {
		before, after = append(before, m.play(1)), append(after, m.play(1-gain))
		if len(before) == 1 && Halved(before[0], after, DefaultGain) && Halved(before[0], []Run{m.play(1 - gain)}, DefaultGain) {
			return true, 3
		}
		if v := JudgeRuns(before, after, DefaultGain); v != Undecided {
			return v == Faster, len(before) + len(after)
		}
	}
}

func TestRunsUnderSimulatedNoise(t *testing.T) {
	trials := 200
	if os.Getenv("EETUNE_TEST_FULL") != "" {
		trials = 5000
	}
	for name, m := range map[string]machine{
		"quiet":            {run: 0.02, task: 0.05},
		"shared":           {run: 0.06, task: 0.15, stalls: 0.05},
		"busy":             {run: 0.10, task: 0.25},
		"busy for minutes": {run: 0.10, task: 0.25, memory: 0.7},
		"stalling":         {run: 0.03, task: 0.10, stalls: 0.10},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m.random = rand.New(rand.NewPCG(1, 2))
			rate := func(gain float64) (percent float64, text string) {
				var keeps, runs int
				for range trials {
					kept, n := m.try(gain)
					if runs += n; kept {
						keeps++
					}
				}
				percent = 100 * float64(keeps) / float64(trials)
				return percent, fmt.Sprintf("of cures that gain %.0f%%, %.1f%% are kept, after %.1f runs", 100*gain, percent,
					float64(runs)/float64(trials))
			}
			useless, first := rate(0)
			useful, second := rate(0.3)
			if t.Logf("%s; %s", first, second); useless >= 1 || useful <= 95 {
				t.Fail()
			}
		})
	}
}

func TestTheTasksOfOneRunAreOneSample(t *testing.T) {
	m := machine{random: rand.New(rand.NewPCG(1, 2))}
	if v := JudgeRuns([]Run{m.play(1), m.play(1)}, []Run{m.play(0.85), m.play(0.85)}, DefaultGain); v != Undecided {
		t.Errorf("160 pairs that all gain 15%%, from two runs a side, gave verdict %d", v)
	}
	if v := JudgeRuns([]Run{m.play(1), m.play(1)}, []Run{m.play(0.2), m.play(0.2)}, DefaultGain); v != Faster {
		t.Errorf("five times as fast gave verdict %d", v)
	}
}

func TestStallsBeforeAreNoGain(t *testing.T) {
	m := machine{random: rand.New(rand.NewPCG(1, 2)), stalls: 1}
	before := []Run{m.play(1), m.play(1), m.play(1), m.play(1)}
	m.stalls = 0
	if v := JudgeRuns(before, []Run{m.play(1), m.play(1), m.play(1), m.play(1)}, DefaultGain); v != NoGain {
		t.Errorf("verdict %d", v)
	}
}

func TestOneRunBeforeIsEnoughOnlyForAWideAndTwofoldGain(t *testing.T) {
	run := func(startup setup.Millis, tasks ...setup.Millis) Run {
		r := Run{Wall: startup, Startup: startup, Tasks: map[TaskOnHost]setup.Millis{}}
		for i, took := range tasks {
			r.Wall, r.Tasks[TaskOnHost{Task: fmt.Sprint(i)}] = r.Wall+took, took
		}
		return r
	}
	quick := run(500, 200, 200, 200, 200)
	for name, c := range map[string]struct {
		before Run
		after  []Run
		want   bool
	}{
		"every task":           {run(500, 900, 900, 900, 900), []Run{quick, quick}, true},
		"less than twofold":    {run(500, 500, 500, 500, 500), []Run{quick, quick}, false},
		"only one run after":   {run(500, 900, 900, 900, 900), []Run{quick, run(500, 500, 500, 500, 500)}, false},
		"a stall in a task":    {run(500, 200, 9000, 200, 200), []Run{quick, quick}, false},
		"a stall at the start": {run(9000, 200, 200, 200, 200), []Run{quick, quick}, false},
	} {
		if got := Halved(c.before, c.after, DefaultGain); got != c.want {
			t.Errorf("%s: %t", name, got)
		}
	}
}
