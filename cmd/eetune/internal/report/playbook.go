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

// A timeShare is one row of a table of where the time went.
type timeShare struct {
	Name, Remark string
	Time         play.Millis
}

func splitOf(s play.Split) []timeShare {
	return []timeShare{
		{"start-up", "Ansible itself, the inventory and the playbook's files", s.Startup},
		{"controller", "templates, lookups, callbacks and forking", s.Controller},
		{"connection", "ssh, become, copying, and starting Python", s.Connection},
		{"modules", "the tasks' own work", s.Modules},
		{"waits", "pauses, sleeps, retries and polls", s.Waits},
		{"unexplained", "", s.Unexplained},
	}
}

// A taskKey names the row of a table that a task counts in.
type taskKey func(*play.Recording, play.Task) timeShare

func byTask(r *play.Recording, t play.Task) timeShare {
	return timeShare{Name: taskName(t.TaskInfo), Remark: taskPlace(r, t)}
}

func byPlay(r *play.Recording, t play.Task) timeShare {
	return timeShare{Name: t.Play, Remark: r.Plays[t.PlayIndex].Where}
}

func byRole(_ *play.Recording, t play.Task) timeShare { return timeShare{Name: t.Role} }

// longest adds up the tasks' shares of the wall time by a key, and returns the largest first.
func longest(r *play.Recording, key taskKey) []timeShare {
	sums := map[timeShare]play.Millis{}
	for _, task := range r.Tasks {
		if k := key(r, task); k.Name != "" {
			sums[k] += task.Wall
		}
	}
	rows := slices.Collect(maps.Keys(sums))
	for i := range rows {
		rows[i].Time = sums[rows[i]].Round()
	}
	slices.SortFunc(rows, func(a, b timeShare) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name+a.Remark, b.Name+b.Remark))
	})
	return rows
}

func taskName(t play.TaskInfo) string {
	if t.NoLog {
		return "(no_log)"
	}
	return t.Name
}

func taskPlace(r *play.Recording, t play.Task) string {
	return cmp.Or(t.Where, r.Plays[t.PlayIndex].Where)
}

// A breakdown is the wall time by plays, roles, tasks or hosts.
type breakdown struct {
	Title string
	Rows  []timeShare
	key   taskKey // nil for hosts
}

func breakdowns(r *play.Recording, most int) (all []breakdown) {
	var hosts []timeShare
	for _, h := range r.Summary().Hosts {
		hosts = append(hosts, timeShare{h.Name, "its tasks took " + h.Took.String() + " in all", h.Critical})
	}
	for _, b := range []breakdown{
		{"By task", longest(r, byTask), byTask},
		{"By play", longest(r, byPlay), byPlay},
		{"By role", longest(r, byRole), byRole},
		{"By the host that the others waited for", hosts, nil},
	} {
		if b.Rows = b.Rows[:min(len(b.Rows), most)]; len(b.Rows) > 0 {
			all = append(all, b)
		}
	}
	return all
}

// headline reads like "41.2 s, 43 tasks on 4 hosts".
func headline(r *play.Recording) string {
	hosts := map[string]bool{}
	for _, task := range r.Tasks {
		for _, run := range task.Hosts {
			hosts[run.Name] = true
		}
	}
	text := fmt.Sprintf("%s, for %s on %s", r.Wall, english.Plural(len(r.Tasks), "task", ""), english.Plural(len(hosts), "host", ""))
	if r.Controller.CheckMode {
		text += ", under --check"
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
			lines = append(lines, fmt.Sprintf("%s: still in %q (%s) after %s, %s", wording.List(hosts[doing]), taskName(task.TaskInfo),
				taskPlace(r, task), r.Wall-since, doing))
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
	const findingsOnOneScreen, tasksOnOneScreen, rowsInDetail = 3, 3, 25
	r := p.Playbook
	t.blank()
	t.say(0, bold, "%s.", headline(r))
	for _, line := range stuck(r) {
		t.say(2, red, "%s", line)
	}
	t.shares(splitOf(r.Time), r.Wall)

	tables, findings := breakdowns(r, rowsInDetail), p.Findings
	if !verbose {
		tables = breakdowns(r, tasksOnOneScreen)
		tables = tables[:min(len(tables), 1)]
		if len(findings) > findingsOnOneScreen+1 { // one more takes hardly more room than saying so
			findings = findings[:findingsOnOneScreen]
		}
	}
	for _, table := range tables {
		t.say(0, bold, "%s:", table.Title)
		t.shares(table.Rows, r.Wall)
	}

	t.blank()
	if len(findings) == 0 {
		t.say(0, bold, "No cause was found that is worth a cure.")
	} else {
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
	for _, note := range p.Notes {
		t.Say("%s", note)
	}
	t.blank()
}

// upperFirst leaves alone a sentence that starts with a name, such as a setting's or a host's.
func upperFirst(sentence string) string {
	first, _, _ := strings.Cut(sentence, " ")
	if slices.Contains([]string{"a", "all", "each", "facts", "on", "one", "reading", "the", "this"}, first) {
		return strings.ToUpper(sentence[:1]) + sentence[1:]
	}
	return sentence
}

func (t *Terminal) shares(shares []timeShare, wall play.Millis) {
	var rows [][]string
	for _, s := range shares {
		if s.Time > 0 {
			rows = append(rows, []string{fmt.Sprintf("%*s %3.0f%%", max(len(wall.String()), 7), s.Time, float64(100*s.Time/wall)),
				fmt.Sprintf("%.50s", s.Name), s.Remark})
		}
	}
	t.Table(2, rows)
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
