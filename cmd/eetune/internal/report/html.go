package report

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/setup"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/page.js
	pageJS string
)

var pageTemplate = sync.OnceValue(func() *template.Template { return parsePage(pageHTML) })

func parsePage(text string) *template.Template {
	// Indentation would be a third of a large page. The template has no line that needs it.
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text":  func(v any) string { return Safe(fmt.Sprint(v)) },
		"count": func(n int) string { return humanize.Comma(int64(n)) },
		"plural": func(n int, word string) string {
			return humanize.Comma(int64(n)) + " " + english.PluralWord(n, word, "")
		},
		"when":       func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") },
		"took":       timeWords,
		"total":      totalWords,
		"share":      share,
		"tone":       tone,
		"cureTone":   func(s result.CureState) string { return toneOf(cureStyles[s]) },
		"lines":      diffLines,
		"passage":    passage,
		"steps":      profileSteps,
		"headline":   Headline,
		"saving":     savingWords,
		"difference": differenceWords,
		"before":     beforeWords,
	}).Parse(strings.ReplaceAll(text, "\t", "")))
}

// WriteHTML writes one page that loads nothing and runs only its own script.
func WriteHTML(w io.Writer, m Merged) error {
	if m.Cured != nil && m.Cured.RecordingBefore != nil {
		return WriteTimelines(w, m.Cured)
	}
	return pageTemplate().Execute(w, newPage(m))
}

type page struct {
	Merged
	assets

	Sources  []Source
	Statuses []statusTotal
	Causes   []causeTotal
	Rows     []row
	// Saved is by kept changes, and Left the cost of the findings that are not fixed.
	Saved, Left setup.Millis
	// Longest is the length of a full bar.
	Longest  setup.Millis
	Troubled int
	Compared string
}

type statusTotal struct {
	Status result.Status
	Hosts  int
}

// A row is one host.
type row struct {
	result.Host
	Causes     []string
	Improved   bool
	Saved      setup.Millis
	Visits     []Visit
	Comparison *Comparison
}

// assets are a page's style and script, with the policy that allows those and nothing else.
type assets struct {
	Policy string
	Style  template.CSS
	Script template.JS
}

func newAssets(css, js string) assets {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return assets{
		"default-src 'none'; base-uri 'none'; form-action 'none'; style-src " + hash(css) + "; script-src " + hash(js),
		template.CSS(css), template.JS(js),
	}
}

func newPage(m Merged) page {
	p := page{Merged: m, assets: newAssets(pageCSS, pageJS), Sources: m.sources(), Causes: byCause(m.Run)}
	gains := m.savedByHost()
	p.Saved = sum(gains)
	comparisons, statuses, sharedCauses := map[string]*Comparison{}, map[result.Status]int{}, map[string][]string{}
	for i, c := range m.Comparisons {
		comparisons[c.Name] = &m.Comparisons[i]
	}
	if len(m.Comparisons) > 0 {
		p.Compared = comparisonTally(m.Comparisons)
	}
	for _, shared := range m.Findings {
		for _, host := range shared.Hosts {
			sharedCauses[host] = append(sharedCauses[host], shared.Cause)
		}
		if !shared.Is(result.FixKept) {
			p.Left += shared.Cost * setup.Millis(len(shared.Hosts))
		}
	}
	for _, r := range m.Hosts {
		host := row{Host: r, Improved: r.Improved(), Visits: m.History[r.Name], Comparison: comparisons[r.Name]}
		for _, f := range r.Findings {
			if host.Causes = append(host.Causes, f.Cause); !f.Is(result.FixKept) && r.SameAs == "" {
				p.Left += f.Cost
			}
		}
		host.Causes = append(host.Causes, sharedCauses[r.Name]...)
		if host.Improved {
			host.Saved = (r.Before.Median - r.After.Median).Round()
		} else {
			host.Saved = gains[r.Name]
		}
		if r.Before != nil {
			p.Longest = max(p.Longest, r.Before.Median)
		}
		if tone(r.Status) == "bad" {
			p.Troubled++
		}
		statuses[r.Status]++
		p.Rows = append(p.Rows, host)
	}
	for _, status := range slices.Sorted(maps.Keys(statuses)) {
		p.Statuses = append(p.Statuses, statusTotal{status, statuses[status]})
	}
	return p
}

// tone is the class that colours a status as the terminal does.
func tone(s result.Status) string { return toneOf(statusStyles[s]) }

func toneOf(s style) string {
	return cmp.Or(map[style]string{green: "good", yellow: "warn", red: "bad"}[s], "quiet")
}

// share is a bar's width.
func share(part, whole setup.Millis) string {
	if part <= 0 || whole <= 0 {
		return "0"
	}
	return fmt.Sprintf("%.1f%%", min(max(float64(100*part/whole), 0.5), 100))
}

// totalWords suits a sum over a fleet, which may run to hours.
func totalWords(m setup.Millis) string {
	switch d := m.Duration(); {
	case d == 0:
		return "0 s"
	case d >= 2*time.Hour:
		return fmt.Sprintf("%.1f h", d.Hours())
	case d >= 2*time.Minute:
		return fmt.Sprintf("%.1f min", d.Minutes())
	}
	return m.String()
}

type diffLine struct{ Class, Text string }

func diffLines(diff string) (lines []diffLine) {
	for line := range strings.Lines(diff) {
		class := map[byte]string{'+': "add", '-': "del", '@': "quiet"}[line[0]]
		if strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "--- ") {
			class = "quiet"
		}
		lines = append(lines, diffLine{class, strings.TrimSuffix(line, "\n")})
	}
	return lines
}

// passage splits a backend's advice into its sentence and the block that follows.
func passage(text string) (p struct{ Sentence, Block string }) {
	p.Sentence, p.Block, _ = strings.Cut(text, "\n")
	return p
}

// A profileStep is one bar of a profile.
type profileStep struct {
	Label       string
	Time, Whole setup.Millis
	Inner       bool
	Unfinished  bool
}

// profileSteps leaves out what takes under a fiftieth of the time, but for its sum.
func profileSteps(p *setup.Profile) []profileStep {
	small := p.Wall / 50
	steps := []profileStep{{Label: "interpreter start", Time: p.Start}, {Label: "imports", Time: p.Imports}}
	rest := profileStep{Label: "other collectors"}
	longestFirst := func(a, b setup.Collector) int { return cmp.Compare(b.Time, a.Time) }
	for _, c := range slices.SortedStableFunc(slices.Values(p.Collectors), longestFirst) {
		if c.Time < small && !c.Unfinished {
			rest.Time += c.Time
			continue
		}
		steps = append(steps, profileStep{Label: c.Name, Time: c.Time, Unfinished: c.Unfinished})
		for _, s := range c.Steps {
			if s.Time < small && !s.Unfinished {
				continue
			}
			label := s.Kind + " " + cmp.Or(s.Name, "points")
			if s.Count > 1 {
				label += fmt.Sprintf(", %d calls", s.Count)
			}
			steps = append(steps, profileStep{Label: label, Time: s.Time, Inner: true, Unfinished: s.Unfinished})
		}
	}
	steps = append(steps, rest, profileStep{Label: "result and exit", Time: p.Exit})
	for i := range steps {
		steps[i].Whole = p.Wall
	}
	return steps
}
