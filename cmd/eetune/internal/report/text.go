package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/plugins"
)

// Detail says how much of a run is shown.
type Detail struct {
	// Profiles adds where each host's time goes, and lists every host.
	Profiles bool
	// Recovery adds how to undo each planned change without eetune.
	Recovery bool
	// Brief leaves out what a plan has just shown.
	Brief bool
	// Reviewed cuts each fix down to its summary and its undo command, as a saved plan was shown when it was made.
	Reviewed bool
	// Changes lists what the journal holds.
	Changes bool
}

// namedInGroup is how many hosts of a group get a line of their own.
const namedInGroup = 8

// Run writes a run.
func (t *Terminal) Run(run Run, d Detail) {
	t.hosts(run, d)
	t.configChanges(run.Config)
	t.cured(run.Cured, d)
	t.summary(run.Public(), savedByHost(run))
	t.lingering(run.Lingering)
}

// hosts writes each host's result. Hosts with the same outcome stand together, so that a large fleet reads as a few blocks.
func (t *Terminal) hosts(run Run, d Detail) {
	run = run.Public()
	width := 0
	for _, host := range run.Hosts {
		width = max(width, min(len(host.Name), 32))
	}
	for _, group := range groupHosts(run.Hosts, d) {
		for i, host := range group {
			if i == namedInGroup && len(group) > namedInGroup+1 && !host.Bad() {
				t.say(0, faint, "and %d more alike; -v lists them", len(group)-i)
				break
			}
			fmt.Fprintln(t.w, strings.TrimSpace(fmt.Sprintf("%s  %s  %s",
				t.paint(bold, fmt.Sprintf("%-*s", width, Safe(host.Name))),
				t.paint(statusStyles[host.Status], string(host.Status)), Safe(d.headline(host)))))
		}
		t.host(group, d)
		t.blank()
	}
	for _, shared := range run.Findings {
		t.say(0, bold, "On the controller, for %s", english.Plural(len(shared.Hosts), "host", ""))
		t.finding(shared.Finding, d)
		t.blank()
	}
}

func groupHosts(hosts []result.Host, d Detail) (groups [][]result.Host) {
	positions := map[string]int{}
	for _, host := range hosts {
		key := fmt.Sprint(host.Status, host.Error, host.Notes, host.SameAs != "")
		for _, f := range host.Findings {
			key += withoutOwnName(likeness(f), host)
		}
		for _, c := range host.Changes {
			if d.Changes {
				key += fmt.Sprint(c.Stamp, c.Summary, c.State, c.Drift)
			}
		}
		if d.Profiles {
			key = host.Name
		}
		if _, seen := positions[key]; !seen {
			positions[key], groups = len(groups), append(groups, nil)
		}
		groups[positions[key]] = append(groups[positions[key]], host)
	}
	return groups
}

// withoutOwnName lets changes that differ only in the host's own name stand together.
func withoutOwnName(text string, host result.Host) string {
	own := []string{host.Name}
	if host.Profile != nil {
		short, _, _ := strings.Cut(host.Profile.FQDN, ".")
		own = append(own, host.Profile.FQDN, short)
	}
	return word.ReplaceAllStringFunc(text, func(w string) string {
		if slices.Contains(own, w) {
			return "\x01"
		}
		return w
	})
}

var word = regexp.MustCompile(`[\w.-]+`)

// headline counts the changes where nothing was timed, as a group lists them only once, below its last host.
func (d Detail) headline(r result.Host) string {
	if headline := Headline(r); headline != "" || !d.Changes || len(r.Changes) == 0 {
		return headline
	}
	return english.Plural(len(r.Changes), "change", "")
}

// Headline gives a host's times in a few words.
func Headline(r result.Host) string {
	switch {
	case r.SameAs != "":
		return "the same target as " + r.SameAs
	case r.Settled:
		return "unchanged since it was last timed"
	case r.Before == nil:
		return ""
	case r.After == nil && r.Before.AtLeast:
		return fmt.Sprintf("%s was stopped after %s", measured(r.Before), r.Before.Median)
	case r.After == nil:
		return fmt.Sprintf("%s takes %s", measured(r.Before), r.Before.Median)
	case r.Status != result.Tuned && !r.Has(result.FixKept):
		return fmt.Sprintf("%s before %s, after %s", measured(r.Before), r.Before.Median, r.After.Median)
	case r.Before.AtLeast:
		return fmt.Sprintf("%s before never ended, after %s", measured(r.Before), r.After.Median)
	}
	return fmt.Sprintf("%s before %s, after %s, %.1f times faster", measured(r.Before), r.Before.Median, r.After.Median,
		float64(r.Before.Median/r.After.Median))
}

func measured(t *result.Timing) string {
	switch t.Measure {
	case "":
		return "setup"
	case plugins.MeasureTask:
		return "the whole setup task"
	}
	return t.Measure
}

// host writes the details of a group, by its first host.
func (t *Terminal) host(group []result.Host, d Detail) {
	r := group[0]
	if r.SameAs != "" {
		return
	}
	if r.Error != "" && !r.Has(result.FixReverted) {
		t.say(2, statusStyles[r.Status], "%s", r.Error)
	}
	if len(group) > 1 && len(r.Findings) > 0 && !d.Brief {
		t.say(2, faint, "These hosts have the same causes. The details are those of %s.", r.Name)
	}
	if len(group) > 1 && len(r.Changes) > 0 && d.Changes {
		t.say(2, faint, "These hosts have the same changes. The details are those of %s.", r.Name)
	}
	for _, f := range r.Findings {
		t.finding(f, d)
	}
	for _, c := range r.Changes {
		if d.Changes || c.State.Unfinished() || c.Drift != "" {
			t.change(c)
		}
	}
	for _, note := range r.Notes {
		t.say(2, faint, "Note: %s", note)
	}
	if d.Profiles && r.Profile != nil {
		t.profile(r.Profile)
	}
}

func (t *Terminal) finding(f result.Finding, d Detail) {
	switch {
	case f.Is(result.FixKept):
		t.say(2, normal, "Kept (%s): %s", f.Backend, f.Fix.Summary)
		if f.Fix.Why != "" {
			t.say(4, faint, "%s", f.Fix.Why)
		}
	case f.Is(result.FixReverted):
		t.say(2, red, "Reverted (%s): %s", f.Backend, f.Fix.Summary)
		t.say(4, normal, "%s", f.Fix.Why)
	case d.Reviewed && f.Is(result.Planned):
		t.say(2, bold, "Fix (%s): %s", f.Backend, f.Fix.Summary)
		t.recovery(4, f.Fix)
	case d.Brief:
		t.say(2, normal, "Left: %s, %s: %s", f.Cause, f.Cost, f.Summary)
	}
	if d.Brief || d.Reviewed {
		return
	}
	if f.Cost > 0 {
		t.say(2, yellow, "%s costs %s: %s", f.Cause, f.Cost, f.Summary)
		if f.PerTask > 0 {
			t.say(4, normal, "every task pays %s for it", f.PerTask)
		}
	} else {
		t.say(2, yellow, "%s, cost unknown: %s", f.Cause, f.Summary)
	}
	for _, line := range f.Evidence {
		t.say(4, faint, "%s", line)
	}
	if f.Fix != nil {
		t.fix(f, d)
	}
	for _, passed := range f.PassedOver {
		reason, template, _ := strings.Cut(passed.Reason, "\n")
		t.say(4, faint, "Not %s: %s", passed.Backend, reason)
		t.diff(6, template)
	}
	if f.Advice != "" && (f.Shared || !f.Is(result.Planned)) {
		advice, lines, _ := strings.Cut(f.Advice, "\n")
		t.say(4, normal, "Advice: %s", advice)
		t.diff(6, lines)
	}
}

func (t *Terminal) fix(f result.Finding, d Detail) {
	fix := f.Fix
	if fix.State == result.Offered {
		t.say(4, bold, "Possible (%s): %s", f.Backend, fix.Summary)
		t.say(6, normal, "not planned, as %s", fix.Why)
	} else {
		t.say(4, bold, "Fix (%s): %s", f.Backend, fix.Summary)
	}
	if fix.Trial != nil {
		t.say(6, normal, "in a trial, %s took %s", measured(fix.Trial), fix.Trial.Median)
	}
	if n := len(fix.LostFacts); n > 0 {
		const most = 6
		shown := strings.Join(fix.LostFacts, ", ")
		if n > most && !d.Profiles {
			shown = strings.Join(fix.LostFacts[:most], ", ") + ", and more that -v lists"
		}
		t.say(6, normal, "%s would go: %s", english.Plural(n, "fact", ""), shown)
	}
	for _, note := range fix.Notes {
		t.say(6, normal, "%s", note)
	}
	t.diff(6, fix.Diff)
	if d.Recovery && fix.State == result.Planned {
		t.recovery(6, fix)
	}
}

func (t *Terminal) recovery(indent int, fix *result.Fix) {
	if fix.Recovery != "" {
		t.say(indent, faint, "to undo it from the console, without eetune:")
		t.diff(indent+2, fix.Recovery)
	}
}

func (t *Terminal) change(c journal.Entry) {
	t.say(2, normal, "%s (%s): %s", c.State, c.Backend, c.Summary)
	if c.Run != "" {
		stamp := fmt.Sprintf("run %s, %s, by %s", c.Run, c.Time.Format(time.RFC3339), c.Operator)
		if c.Reason != "" {
			stamp += ": " + c.Reason
		}
		t.say(4, faint, "%s", stamp)
	}
	if c.State.Unfinished() {
		t.say(4, red,
			"This was interrupted, or is still in flight. `eetune undo` takes it back, and `eetune apply` starts it afresh.")
		t.diff(6, journal.Diff(c.Change))
	}
	if c.Script != "" {
		t.diff(4, "without eetune: sh "+c.Script)
	}
	if c.Drift != "" {
		t.say(4, yellow, "It differs from what eetune left:")
		t.diff(6, c.Drift)
	}
}
