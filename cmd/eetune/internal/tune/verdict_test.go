package tune

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/eetune/eetune/facts/setup"
)

// simulate returns the share of comparisons that end in faster, and their mean number of samples.
func simulate(gain float64, draw func(*rand.Rand) float64, fixedBefore int) (kept, samples float64) {
	const runs = 4000
	random := rand.New(rand.NewPCG(1, 2))
	noisy := func(centre float64) *series {
		return &series{next: func(context.Context) (Sample, error) {
			return Sample{Time: setup.Millis(centre * max(draw(random), 0.05))}, nil
		}}
	}
	for range runs {
		before, after := noisy(2000), noisy(2000*(1-gain))
		if fixedBefore > 0 {
			for range fixedBefore {
				_ = before.take(context.Background())
			}
			before.next = nil
		}
		if v, _ := compare(context.Background(), before, after, DefaultGain); v == faster {
			kept++
		}
		samples += float64(len(before.samples) + len(after.samples))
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
		{"no gain, not interleaved", 0, normal(0.10), minSamples + 1, 0, 0.01},
		{"too small a gain", 0.05, normal(0.05), 0, 0, 0.01},
		{"30% gain, 10% noise", 0.30, normal(0.10), 0, 0.95, 1},
		{"30% gain, not interleaved", 0.30, normal(0.10), maxSamples / 2, 0.95, 1},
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
		if _, samples := simulate(gain, normal(0.02), 0); samples > 2*minSamples+1 {
			t.Errorf("a gain of %v took %.1f samples", gain, samples)
		}
	}
}

func TestBothPartsOfTheGainCount(t *testing.T) {
	same := func(ms setup.Millis) []setup.Millis { return []setup.Millis{ms, ms, ms, ms} }
	for _, c := range []struct {
		before, after setup.Millis
		want          verdict
	}{{150, 75, noGain}, {90, 1, noGain}, {10000, 9500, noGain}, {1000, 800, faster}} {
		if got := judge(same(c.before), same(c.after), DefaultGain); got != c.want {
			t.Errorf("%v to %v: verdict %v, want %v", c.before, c.after, got, c.want)
		}
	}
	if judgeOnce(1000, 700, DefaultGain) != noGain || judgeOnce(1000, 600, DefaultGain) != faster {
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

func TestOneStallAmongFinishedRunsProvesNothing(t *testing.T) {
	steady := func(context.Context) (Sample, error) { return Sample{Time: 1000}, nil }
	stall := Sample{Time: 60000, Profile: &setup.Profile{Stopped: setup.Stalled}}
	for want, samples := range map[verdict][]Sample{noGain: {stall, {Time: 1000}}, faster: {stall, stall}} {
		if got, _ := compare(t.Context(), &series{samples: samples, next: steady}, &series{next: steady}, DefaultGain); got != want {
			t.Errorf("from %v: verdict %v, want %v", samples, got, want)
		}
	}
}
