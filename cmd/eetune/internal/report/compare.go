package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/setup"
)

// A Comparison sets a host's earliest run against its latest.
type Comparison struct {
	Name    string  `json:"name"`
	Earlier Visit   `json:"earlier"`
	Later   Visit   `json:"later"`
	Verdict Verdict `json:"verdict"`
}

// A Verdict says how the later time stands to the earlier.
type Verdict string

// The verdicts, as the JSON output spells them.
const (
	Faster       Verdict = "faster"
	Slower       Verdict = "slower"
	Unproven     Verdict = "unproven"
	Incomparable Verdict = "incomparable" // one run has no time, or they timed different things
)

var verdictWords = map[Verdict]string{Faster: "faster", Slower: "slower", Unproven: "no proven difference",
	Incomparable: "not comparable"}

func compareVisits(name string, visits []Visit, minGain verdict.Gain) Comparison {
	c := Comparison{Name: name, Earlier: visits[0], Later: last(visits), Verdict: Unproven}
	was, is := c.Earlier.Timing, c.Later.Timing
	// A check of a healthy host takes one sample, which proves nothing.
	// But it can show that a gain which apply proved has lasted.
	lasts := func(v Visit) bool {
		return v.Proven && v.Timing != nil && v.Timing.Measure == is.Measure && !is.AtLeast &&
			verdict.Lasts(was.Median, v.Timing.Median, is.Median, minGain)
	}
	switch {
	case was == nil || is == nil || was.Measure != is.Measure:
		c.Verdict = Incomparable
	case verdict.Judge(was.Runs(), is.Runs(), minGain) == verdict.Faster, slices.ContainsFunc(visits[1:], lasts):
		c.Verdict = Faster
	// The apply between two checks need not have been saved, but what it kept had been proven.
	case c.Later.Kept > c.Earlier.Kept && !is.AtLeast && verdict.JudgeOnce(was.Median, is.Median, minGain) == verdict.Faster:
		c.Verdict = Faster
	case !is.AtLeast || is.Median > was.Median:
		if verdict.Judge(is.Runs(), was.Runs(), minGain) == verdict.Faster {
			c.Verdict = Slower
		}
	}
	return c
}

// saved is the time that the later run gained, if that is proven.
func (c Comparison) saved() setup.Millis {
	if c.Verdict != Faster {
		return 0
	}
	return (c.Earlier.Timing.Median - c.Later.Timing.Median).Round()
}

// savedByHost has each target's proven gain: since its earliest run, or else by the changes that its only run kept.
func (m Merged) savedByHost() map[string]setup.Millis {
	gains := savedByHost(m.Run)
	for _, c := range m.Comparisons {
		if gain, isTarget := gains[c.Name]; isTarget && gain == 0 {
			gains[c.Name] = c.saved()
		}
	}
	return gains
}

// Words gives the verdict for people.
func (c Comparison) Words() string { return verdictWords[c.Verdict] }

// String reads like "tunable, 2.10 s (check)".
func (v Visit) String() string {
	if v.Timing == nil {
		return fmt.Sprintf("%s (%s)", v.Status, v.Command)
	}
	return fmt.Sprintf("%s, %s (%s)", v.Status, timeWords(v.Timing), v.Command)
}

func timeWords(t *result.Timing) string {
	text := t.Median.String()
	if t.AtLeast {
		text = "over " + text
	}
	return strings.TrimSpace(t.Measure + " " + text)
}

// comparisonTally reads like "3 hosts in more than one run: 2 faster, 1 slower".
func comparisonTally(comparisons []Comparison) string {
	counts := map[Verdict]int{}
	for _, c := range comparisons {
		counts[c.Verdict]++
	}
	var parts []string
	for _, v := range []Verdict{Faster, Slower, Unproven, Incomparable} {
		if counts[v] > 0 {
			parts = append(parts, fmt.Sprintf("%s: %d", verdictWords[v], counts[v]))
		}
	}
	return fmt.Sprintf("%s in more than one run (%s)", english.Plural(len(comparisons), "host", ""), strings.Join(parts, ", "))
}

// Merged writes a merged run, and then its comparisons. Of many alike, only the first few get a line.
func (t *Terminal) Merged(m Merged, d Detail) {
	t.hosts(m.Run, d)
	t.cured(m.Cured, d)
	t.summary(m.Run, m.savedByHost())
	if len(m.Comparisons) == 0 {
		return
	}
	rows, alike := [][]string{{"HOST", "EARLIEST", "LATEST", "VERDICT"}}, map[string]int{}
	for _, c := range m.Comparisons {
		key := fmt.Sprint(c.Earlier.Status, "\x00", c.Later.Status, "\x00", c.Verdict)
		if alike[key]++; alike[key] <= namedInGroup || c.Verdict == Slower || d.Profiles {
			rows = append(rows, []string{c.Name, c.Earlier.String(), c.Later.String(), c.Words()})
		}
	}
	t.blank()
	t.Table(0, rows)
	if hidden := len(m.Comparisons) - (len(rows) - 1); hidden > 0 {
		t.say(0, faint, "and %d more alike; -v lists them", hidden)
	}
	t.blank()
	t.say(0, bold, "%s.", comparisonTally(m.Comparisons))
}

// Summary writes only the totals of a merged run.
func (t *Terminal) Summary(m Merged) {
	t.summary(m.Run, m.savedByHost())
	if len(m.Comparisons) > 0 {
		t.say(0, bold, "%s.", comparisonTally(m.Comparisons))
	}
}
