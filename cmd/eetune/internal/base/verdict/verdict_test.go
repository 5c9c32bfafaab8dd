package verdict

import (
	"math/rand/v2"
	"testing"

	"github.com/eetune/eetune/facts/setup"
)

// simulate returns the share of comparisons that end in Faster, and their mean number of samples.
// Samples alternate, unless fixedBefore says how many are taken of the old state first.
func simulate(gain float64, draw func(*rand.Rand) float64, fixedBefore int) (kept, samples float64) {
	const runs = 4000
	random := rand.New(rand.NewPCG(1, 2))
	take := func(s *Samples, centre float64) {
		s.Times = append(s.Times, setup.Millis(centre*max(draw(random), 0.05)))
	}
	for range runs {
		var before, after Samples
		for range fixedBefore {
			take(&before, 2000)
		}
		for Judge(before, after, DefaultGain) == Undecided {
			if fixedBefore == 0 && len(before.Times) < len(after.Times) {
				take(&before, 2000)
			} else {
				take(&after, 2000*(1-gain))
			}
		}
		if Judge(before, after, DefaultGain) == Faster {
			kept++
		}
		samples += float64(len(before.Times) + len(after.Times))
	}
	return kept / runs, samples / runs
}

func normal(noise float64) func(*rand.Rand) float64 {
	return func(r *rand.Rand) float64 { return 1 + noise*r.NormFloat64() }
}

// stalls is 5% noise in which one run in ten takes up to three times as long.
func stalls(r *rand.Rand) float64 {
	if r.IntN(10) == 0 {
		return 1 + 2*r.Float64()
	}
	return normal(0.05)(r)
}

func TestVerdictOnSimulatedNoise(t *testing.T) {
	for _, c := range []struct {
		name        string
		gain        float64
		draw        func(*rand.Rand) float64
		fixedBefore int
		low, high   float64
	}{
		{"no gain, 2% noise", 0, normal(0.02), 0, 0, 0.01},
		{"no gain, 10% noise", 0, normal(0.10), 0, 0, 0.01},
		{"no gain, 30% noise", 0, normal(0.30), 0, 0, 0.01},
		{"no gain, stalls", 0, stalls, 0, 0, 0.01},
		{"no gain, not interleaved", 0, normal(0.10), MinSamples + 1, 0, 0.01},
		{"too small a gain", 0.05, normal(0.05), 0, 0, 0.01},
		{"30% gain, 10% noise", 0.30, normal(0.10), 0, 0.95, 1},
		{"30% gain, not interleaved", 0.30, normal(0.10), MaxSamples / 2, 0.95, 1},
		{"70% gain, stalls", 0.70, stalls, 0, 0.99, 1},
	} {
		kept, samples := simulate(c.gain, c.draw, c.fixedBefore)
		t.Logf("%s: kept %.2f%%, with %.1f samples", c.name, 100*kept, samples)
		if kept < c.low || kept > c.high {
			t.Errorf("%s: kept %.2f%%, want %.0f%% to %.0f%%", c.name, 100*kept, 100*c.low, 100*c.high)
		}
	}
}

func TestClearCasesTakeFewSamples(t *testing.T) {
	for _, gain := range []float64{0, 0.9} {
		if _, samples := simulate(gain, normal(0.02), 0); samples > 2*MinSamples+1 {
			t.Errorf("a gain of %v took %.1f samples", gain, samples)
		}
	}
}

func TestBothPartsOfTheGainCount(t *testing.T) {
	same := func(ms setup.Millis) Samples { return Samples{Times: []setup.Millis{ms, ms, ms, ms}} }
	for _, c := range []struct {
		before, after setup.Millis
		want          Verdict
	}{{150, 75, NoGain}, {90, 1, NoGain}, {10000, 9500, NoGain}, {1000, 800, Faster}} {
		if got := Judge(same(c.before), same(c.after), DefaultGain); got != c.want {
			t.Errorf("%v to %v: verdict %v, want %v", c.before, c.after, got, c.want)
		}
	}
	if JudgeOnce(1000, 700, DefaultGain) != NoGain || JudgeOnce(1000, 600, DefaultGain) != Faster {
		t.Error("a single measure must gain a third")
	}
}

func TestParseGain(t *testing.T) {
	for text, want := range map[string]Gain{"20%": {0.2, 100}, "1s": {0.1, 1000}, "0%, 50ms": {0, 50}} {
		if got, err := ParseGain(text); got != want || err != nil {
			t.Errorf("ParseGain(%q) = %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "10", "100%", "-1%", "NaN%", "-1s"} {
		if _, err := ParseGain(text); err == nil {
			t.Errorf("ParseGain(%q) passed", text)
		}
	}
}

func TestRunsThatWereStopped(t *testing.T) {
	steady := []setup.Millis{1000, 1000, 1000}
	for name, c := range map[string]struct {
		before, after Samples
		want          Verdict
	}{
		"one stall among finished runs": {Samples{[]setup.Millis{60000, 1000, 1000, 1000, 1000}, 1},
			Samples{Times: steady}, NoGain},
		"no run before ever ended": {Samples{[]setup.Millis{60000, 60000}, 2}, Samples{Times: steady}, Faster},
		"too few runs after":       {Samples{[]setup.Millis{60000, 60000}, 2}, Samples{Times: steady[:2]}, Undecided},
		"a run after did not end":  {Samples{[]setup.Millis{60000, 60000}, 2}, Samples{steady, 1}, NoGain},
	} {
		if got := Judge(c.before, c.after, DefaultGain); got != c.want {
			t.Errorf("%s: verdict %v, want %v", name, got, c.want)
		}
	}
}

func TestANoisyBaselineNeedsMoreSamples(t *testing.T) {
	if !Enough([]setup.Millis{2000, 2010, 1990, 2005}, 1000, DefaultGain) ||
		Enough([]setup.Millis{2000, 3000, 1200, 2500}, 1000, DefaultGain) {
		t.Error("four steady samples should be enough, and four noisy ones not")
	}
}
