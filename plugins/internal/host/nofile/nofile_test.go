package nofile

import (
	"testing"

	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

func TestLimitThatSetupDoesNotFeelIsOnlyANote(t *testing.T) {
	for limit, notes := range map[int64]int{1 << 30: 1, 524288: 0} {
		s := plugins.Subject{Facts: facts.Facts{NofileSoft: facts.Limit(limit)}, Profile: &setup.Profile{Nofile: limit},
			Preferences: plugins.Preferences{MinGain: 100}}
		findings, err := backend{}.Diagnose(t.Context(), s)
		if err != nil || len(findings) != notes || notes > 0 && !findings[0].Unmeasured {
			t.Errorf("at %d: %+v, %v", limit, findings, err)
		}
	}
}
