package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/facts/play"
)

// A timeShare is one row of a table of where the time went.
type timeShare struct {
	Name, Remark string
	Time         play.Millis
	// Runs is how many runs, each one task on one host, the row sums.
	Runs int
}

// Sums reads like "12 runs".
func (s timeShare) Sums() string {
	if s.Runs == 0 {
		return ""
	}
	return english.Plural(s.Runs, "run", "")
}

func splitOf(s play.Split) []timeShare {
	return []timeShare{
		{Name: "start-up", Remark: "Ansible itself, the inventory and the playbook's files", Time: s.Startup},
		{Name: "controller", Remark: "forking, variables, templates, lookups and callbacks", Time: s.Controller},
		{Name: "connection", Remark: "ssh, become, copying, and starting Python", Time: s.Connection},
		{Name: "modules", Remark: "the tasks' own work", Time: s.Modules},
		{Name: "waits", Remark: "pauses, sleeps, retries and polls", Time: s.Waits},
		{Name: "unexplained", Time: s.Unexplained},
	}
}

// A taskKey names the rows of a table that a task counts in.
type taskKey func(*play.Recording, play.Task) []timeShare

func byTask(r *play.Recording, t play.Task) []timeShare {
	return []timeShare{{Name: taskName(t.TaskInfo), Remark: r.Place(t.TaskInfo)}}
}

func byPlay(r *play.Recording, t play.Task) []timeShare {
	return []timeShare{{Name: t.Play, Remark: r.Plays[t.PlayIndex].Where}}
}

func byFile(r *play.Recording, t play.Task) []timeShare {
	return []timeShare{{Name: play.FileOf(r.Place(t.TaskInfo))}}
}

func byRole(_ *play.Recording, t play.Task) []timeShare   { return []timeShare{{Name: t.Role}} }
func byModule(_ *play.Recording, t play.Task) []timeShare { return []timeShare{{Name: t.Action}} }

func byTag(_ *play.Recording, t play.Task) (rows []timeShare) {
	for _, tag := range t.Tags {
		rows = append(rows, timeShare{Name: tag})
	}
	return rows
}

// sums adds rows up by their names and remarks.
type sums map[timeShare]timeShare

func (s sums) add(key timeShare, took play.Millis, runs int) {
	if key.Name != "" {
		s[key] = timeShare{key.Name, key.Remark, s[key].Time + took, s[key].Runs + runs}
	}
}

// rows returns the largest first.
func (s sums) rows() (rows []timeShare) {
	for _, row := range s {
		row.Time = row.Time.Round()
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b timeShare) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name+a.Remark, b.Name+b.Remark))
	})
	return rows
}

// longest adds up the tasks' shares of the wall time by a key.
func longest(r *play.Recording, key taskKey) []timeShare {
	all := sums{}
	for _, task := range r.Tasks {
		for _, row := range key(r, task) {
			all.add(row, task.Wall, len(task.Hosts))
		}
	}
	return all.rows()
}

func byHost(r *play.Recording) []timeShare {
	all, took := sums{}, map[string]play.Millis{}
	for _, task := range r.Tasks {
		for i := range task.Hosts {
			run, critical := &task.Hosts[i], play.Millis(0)
			if took[run.Name] += run.End - run.Start; run.Critical {
				critical = run.End - run.Start
			}
			all.add(timeShare{Name: run.Name}, critical, 1)
		}
	}
	rows := all.rows()
	for i := range rows {
		rows[i].Remark = "its tasks took " + took[rows[i].Name].String() + " in all"
	}
	return rows
}

func taskName(t play.TaskInfo) string {
	if t.NoLog {
		return "(no_log)"
	}
	return t.Name
}

// A breakdown is a table of where the time went.
type breakdown struct {
	Title string
	Rows  []timeShare
	key   taskKey // nil if the rows are not of tasks
}

const hostsTitle = "By the host that the others waited for"

// breakdowns divides the wall time by the playbook's structure, and by tasks first.
func breakdowns(r *play.Recording, most int) []breakdown {
	return cut(most, []breakdown{
		{"By task", longest(r, byTask), byTask},
		{"By play", longest(r, byPlay), byPlay},
		{"By role", longest(r, byRole), byRole},
		{"By task file", longest(r, byFile), byFile},
		{"By module", longest(r, byModule), byModule},
		{"By tag", longest(r, byTag), byTag},
		{hostsTitle, byHost(r), nil},
	})
}

// controllerBreakdowns divides the controller's time by kind of work, and then by file. Version 1.1 recorded neither.
func controllerBreakdowns(r *play.Recording, most int) []breakdown {
	kinds, files, mainKinds := sums{}, sums{}, map[string]play.Kind{}
	for _, share := range r.ControllerTime {
		kinds.add(timeShare{Name: kindName(share.Kind), Remark: share.Kind.Words()}, share.Time, 0)
		mainKinds[share.File] = cmp.Or(mainKinds[share.File], share.Kind) // the largest comes first
		files.add(timeShare{Name: share.File, Remark: "most of all " + mainKinds[share.File].Words()}, share.Time, 0)
	}
	return cut(most, []breakdown{
		{"The controller, by what Ansible was doing", kinds.rows(), nil},
		{"The controller, by the file that caused its work", files.rows(), nil},
	})
}

func kindName(kind play.Kind) string {
	if kind == play.OnController {
		return "other"
	}
	return string(kind)
}

// cut keeps the first rows of each table, and drops the tables that have none.
func cut(most int, tables []breakdown) (kept []breakdown) {
	for _, b := range tables {
		if b.Rows = b.Rows[:min(len(b.Rows), most)]; len(b.Rows) > 0 {
			kept = append(kept, b)
		}
	}
	return kept
}

// skippedWords gives the count and the cost of the tasks that all hosts skipped, and the count of other skipped runs.
func skippedWords(r *play.Recording) string {
	var tasks, otherRuns int
	var took play.Millis
	for _, task := range r.Tasks {
		var skipped int
		for i := range task.Hosts {
			if task.Hosts[i].Status == play.Skipped {
				skipped++
			}
		}
		if skipped > 0 && skipped == len(task.Hosts) {
			tasks, took = tasks+1, took+task.Wall
		} else {
			otherRuns += skipped
		}
	}
	switch others := english.Plural(otherRuns, "run", ""); {
	case tasks+otherRuns == 0:
		return ""
	case tasks == 0:
		return fmt.Sprintf("Hosts skipped %s of tasks that other hosts ran.", others)
	default:
		share := "less than 1%"
		if percent := float64(100 * took / max(r.Wall, 1)); percent >= 1 {
			share = fmt.Sprintf("%.0f%%", percent)
		}
		text := fmt.Sprintf("Every host skipped %d of the %s, which took %s, or %s of the run.",
			tasks, english.Plural(len(r.Tasks), "task", ""), took, share)
		if otherRuns > 0 {
			text += fmt.Sprintf(" Some hosts also skipped %s of other tasks.", others)
		}
		return text
	}
}
