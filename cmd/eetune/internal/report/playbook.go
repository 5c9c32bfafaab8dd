package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
)

// Profiled is a recording's profile, with how it differs from an earlier recording, if one was named.
type Profiled struct {
	result.Profile
	Difference *result.Difference `json:"comparison,omitempty"`
}

// ExitStatus is the status of a comparison that is used as a gate.
func (p Profiled) ExitStatus() int {
	switch {
	case p.Difference.Regressed():
		return ExitWaiting
	case p.Difference.CannotJudge != "":
		return ExitFailed
	}
	return 0
}

// headline reads like "41.2 s, 43 tasks on 4 hosts".
func headline(r *play.Recording) string {
	hosts := map[string]bool{}
	for _, task := range r.Tasks {
		for _, run := range task.Hosts {
			hosts[run.Name] = true
		}
	}
	text := fmt.Sprintf("%s, for %s on %s", r.Wall, english.Plural(len(r.Tasks), "task", ""),
		english.Plural(len(hosts), "host", ""))
	if r.Controller.CheckMode {
		text += ", under --check"
	}
	if r.WasFast() { // after `eetune enable`, nothing in the command says so
		text += ", over the fast connection"
	}
	if r.Damaged > 0 {
		text += fmt.Sprintf(", but the recording is damaged in %s, and may lack tasks", english.Plural(r.Damaged, "place", ""))
	}
	if r.Unfinished {
		return "The playbook did not finish. The recording has " + text
	}
	return "The playbook took " + text
}

var doingWords = map[play.Kind]string{
	play.Module: "running its module", play.Login: "logging in, or in become", play.Upload: "copying its module",
	play.Transfer: "on the connection",
	play.Cleanup:  "on the connection", play.Lookup: "in a lookup", play.Template: "in a template", play.Pause: "in a pause",
	play.Retry: "waiting to retry", play.Poll: "waiting for its async job", play.Wait: "waiting",
}

// stuck says what the hosts were in when an unfinished recording ended.
func stuck(r *play.Recording) (lines []string) {
	for _, task := range r.Tasks {
		hosts, since := map[string][]string{}, r.Wall
		for _, run := range task.Hosts {
			if run.Status == play.Unfinished && r.Unfinished {
				doing := cmp.Or(doingWords[run.Doing], "at work")
				hosts[doing], since = append(hosts[doing], run.Name), min(since, run.Start)
			}
		}
		for _, doing := range slices.Sorted(maps.Keys(hosts)) {
			lines = append(lines, fmt.Sprintf("%s: still in %q (%s) after %s, %s", wording.List(hosts[doing]),
				taskName(task.TaskInfo),
				r.Place(task.TaskInfo), r.Wall-since, doing))
		}
	}
	return lines
}

func savingWords(f result.PlaybookFinding) string {
	if f.AtMost {
		return "up to " + f.Cost.String()
	}
	return f.Cost.String()
}

// Profile writes one screen about a playbook's run, or with verbose all findings and where the time went in detail.
func (t *Terminal) Profile(p result.Profile, verbose bool) {
	r := p.Playbook
	t.blank()
	t.say(0, bold, "%s.", headline(r))
	for _, line := range stuck(r) {
		t.say(2, red, "%s", line)
	}
	t.shares(splitOf(r.Time), r.Wall)
	if skipped := skippedWords(r); skipped != "" {
		t.say(0, normal, "%s", skipped)
	}
	for _, table := range tablesToShow(r, verbose) {
		t.say(0, bold, "%s:", table.Title)
		t.shares(table.Rows, r.Wall)
	}
	t.speedUps(p.SpeedUps)

	findings := p.Findings
	if !verbose {
		findings = firstFindings(findings)
	}

	t.blank()
	switch {
	case len(findings) == 0:
		t.say(0, bold, "No cause was found that is worth a cure.")
	case !slices.ContainsFunc(findings, func(f result.PlaybookFinding) bool { return !f.AtMost }):
		t.say(0, bold, "The largest costs, for which no sure cure is known:")
	default:
		t.say(0, bold, "What a cure would have saved:")
	}
	for _, f := range findings {
		t.say(2, yellow, "%s", strings.TrimSuffix(fmt.Sprintf("%s  %s  %s", savingWords(f), f.Cause, f.Where), "  "))
		t.say(4, normal, "%s.", upperFirst(f.Summary))
		advice, block, _ := strings.Cut(f.Advice, "\n")
		t.say(4, normal, "%s", advice)
		for line := range strings.Lines(block) {
			fmt.Fprintln(t.w, "      "+t.paint(bold, Safe(strings.TrimSuffix(line, "\n"))))
		}
	}
	if more := len(p.Findings) - len(findings); more > 0 {
		t.say(2, faint, "and %d more; `eetune report -v` on the recording lists them", more)
	}
	if words := fastWords(p); words != "" {
		t.say(0, bold, "%s", words)
	}
	for _, note := range p.Notes {
		t.Say("%s", note)
	}
	t.blank()
}

// tablesToShow has the longest tasks, and the controller's largest kinds of work if it has a fifth of the run.
func tablesToShow(r *play.Recording, verbose bool) []breakdown {
	const onOneScreen, inDetail = 3, 25
	if verbose {
		return append(controllerBreakdowns(r, inDetail), breakdowns(r, inDetail)...)
	}
	tables := cut(onOneScreen, []breakdown{{"By task", longest(r, byTask), byTask}})
	if kinds := controllerBreakdowns(r, onOneScreen+1); len(kinds) > 0 && r.Time.Controller > r.Wall/5 {
		return append(kinds[:1], tables...)
	}
	return tables
}

// firstFindings returns those for one screen. A part with no known cure stays, and takes no other finding's place.
func firstFindings(all []result.PlaybookFinding) []result.PlaybookFinding {
	const onOneScreen = 3
	var others int
	first := slices.DeleteFunc(slices.Clone(all), func(f result.PlaybookFinding) bool {
		if f.Cause == result.NoKnownCure {
			return false
		}
		others++
		return others > onOneScreen
	})
	if len(all) == len(first)+1 { // one more takes hardly more room than saying so
		return all
	}
	return first
}

func fastWords(p result.Profile) string {
	if p.FastSaving <= p.Playbook.Wall/20 {
		return ""
	}
	return fmt.Sprintf("--fast alone, which needs no edit, would have saved about %s, or %.0f%% of the run.",
		p.FastSaving, float64(100*p.FastSaving/p.Playbook.Wall))
}

// upperFirst leaves alone a sentence that starts with a name, such as a setting's or a host's.
func upperFirst(sentence string) string {
	first, _, _ := strings.Cut(sentence, " ")
	if slices.Contains([]string{"a", "all", "each", "facts", "on", "one", "reading", "the", "this", "time", "waiting"}, first) {
		return strings.ToUpper(sentence[:1]) + sentence[1:]
	}
	return sentence
}

func (t *Terminal) shares(shares []timeShare, wall play.Millis) {
	var rows [][]string
	for _, s := range shares {
		if s.Time > 0 {
			row := []string{
				fmt.Sprintf("%*s %3.0f%%", max(len(wall.String()), 7), s.Time, float64(100*s.Time/wall)), shortName(s.Name),
			}
			if s.Runs > 0 {
				row = append(row, s.Sums())
			}
			rows = append(rows, append(row, s.Remark))
		}
	}
	t.Table(2, rows)
}

// shortName keeps the end of a path, and the start of any other name.
func shortName(name string) string {
	const most = 50
	letters := []rune(name)
	switch {
	case len(letters) <= most:
		return name
	case strings.Contains(name, "/") && !strings.Contains(name, " "):
		return "..." + string(letters[len(letters)-most+3:])
	}
	return string(letters[:most-3]) + "..."
}

// Profiled writes a profile, or how it differs from an earlier one.
func (t *Terminal) Profiled(p Profiled, verbose bool) {
	d := p.Difference
	if d == nil || verbose {
		t.Profile(p.Profile, verbose)
	}
	if d == nil {
		return
	}
	t.say(0, bold, "%s", differenceWords(*d))
	rows := [][]string{{"BEFORE", "AFTER", "TASK", "WHERE"}}
	for _, task := range d.Tasks {
		rows = append(rows, []string{beforeWords(task), task.After.String(), cmp.Or(task.Name, "(no_log)"), task.Where})
	}
	if len(d.Tasks) > 0 {
		t.Table(2, rows)
	}
	if words := fastOnlyWords(*d); words != "" {
		t.say(0, yellow, "%s", words)
	}
	rows = [][]string{{"BEFORE", "AFTER", "PART"}}
	for _, part := range partsToShow(*d) {
		rows = append(rows, []string{part.Before.String(), part.After.String(), part.Name})
	}
	if len(rows) > 1 {
		t.blank()
		t.Table(2, rows)
	}
}

// partsToShow leaves out the kinds of the controller's work that have changed by less than a fiftieth of the run.
func partsToShow(d result.Difference) (parts []result.PartDifference) {
	for _, part := range d.Parts {
		if part.OfController {
			part.Name = "controller: " + play.Kind(part.Name).Words()
		}
		if !part.OfController || max(part.After-part.Before, part.Before-part.After) > max(d.Before, d.After)/50 {
			parts = append(parts, part)
		}
	}
	return parts
}

func fastOnlyWords(d result.Difference) string {
	if d.FastOnly == "" {
		return ""
	}
	return "The fast connection was on only in the " + d.FastOnly + " run, so the times differ even if the playbook does not."
}

// Waiting says what a run in which nothing has ended is waiting for.
func (t *Terminal) Waiting(waits []play.Waiting) {
	for _, w := range waits {
		t.Say("eetune: waiting for %s, in %q (%s), for %s now.", wording.List(w.Hosts), taskName(w.Task), w.Task.Where, w.For)
	}
}

func beforeWords(task result.SlowerTask) string {
	if task.Before == 0 {
		return "new"
	}
	return task.Before.String()
}

func differenceWords(d result.Difference) string {
	text := fmt.Sprintf("The playbook took %s before, and %s after. ", d.Before, d.After)
	if d.CannotJudge != "" {
		text += "The two runs cannot be judged as a whole, as " + d.CannotJudge + ". "
	}
	switch {
	case d.CannotJudge != "" && !d.Regressed():
		return strings.TrimSpace(text)
	case len(d.Tasks) > 0:
		return text + fmt.Sprintf("%s became slower, beyond the noise:", english.Plural(len(d.Tasks), "task", ""))
	case d.Slower:
		return text + "It is slower as a whole, beyond the noise, and no single task stands out."
	}
	return text + "Nothing is slower beyond the noise."
}
