package cure

import (
	"testing"

	"github.com/eetune/eetune/facts/play"
)

func TestTheExpectedTimeOfTheTrials(t *testing.T) {
	for name, c := range map[string]struct {
		savings []play.Millis
		runs    int
		took    play.Millis
	}{
		"a small gain needs a second slow run":     {[]play.Millis{16}, 3, 48 + 64 + 48},
		"half the time does not":                   {[]play.Millis{32}, 2, 32 + 32},
		"a later cure is tried on the faster play": {[]play.Millis{48, 32}, 5, 16 + 16 + 8 + 16 + 8},
	} {
		var candidates []*candidate
		for _, saving := range c.savings {
			candidates = append(candidates, &candidate{predicted: saving})
		}
		if runs, took := expectedTrials(64, candidates); runs != c.runs || took != c.took {
			t.Errorf("%s: got %d runs and %s, want %d and %s", name, runs, took, c.runs, c.took)
		}
	}
}
