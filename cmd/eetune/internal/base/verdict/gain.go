package verdict

import (
	"fmt"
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
			return g, fmt.Errorf("%q is no gain; write a percentage below 100, a time with its unit, or both, as in 10%%,100ms",
				part)
		}
	}
	return g, nil
}

func (g Gain) String() string { return fmt.Sprintf("%.4g%% and %s", 100*g.Fraction, g.Time) }

// reachedBy reports whether going from before to after gains enough, leaving noise aside.
func (g Gain) reachedBy(before, after setup.Millis) bool {
	return before-after >= max(g.Time, before*setup.Millis(g.Fraction))
}
