package repetition

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// manySkipped is where an include begins to cost less than skipping its tasks.
const manySkipped = 5

// A reason is what has a group of tasks skipped: a `when` on what is around them, or one of the last three.
type reason struct{ on, where string }

const (
	sameWhen   = "the same when"
	dependency = "dependency"
	ownWhens   = "whens of their own"
)

// A group has the positions of the tasks that one edit would spare.
type group struct {
	reason
	tasks []int
	wall  play.Millis
}

func skippedTasks(s play.Summary) (findings []plugins.PlaybookFinding) {
	var groups []group
	positions := map[reason]int{}
	for i, why := range reasons(s) {
		if why.where == "" {
			continue
		}
		if _, known := positions[why]; !known {
			positions[why], groups = len(groups), append(groups, group{reason: why})
		}
		g, t := &groups[positions[why]], s.Tasks[i]
		g.tasks, g.wall = append(g.tasks, i), g.wall+t.Wall*play.Millis(t.Skipped)/play.Millis(max(t.Runs, 1))
	}
	groups = slices.DeleteFunc(groups, func(g group) bool { return len(g.tasks) < manySkipped })
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(b.wall, a.wall) })
	for _, g := range groups[:min(len(groups), playbook.MostFindings)] {
		findings = append(findings, g.finding(s))
	}
	return findings
}

// reasons returns, for each task that was skipped, the widest reason that one edit could remove.
func reasons(s play.Summary) []reason {
	all, needed := make([]reason, len(s.Tasks)), map[string]bool{}
	for _, t := range s.Tasks {
		needed[t.DependencyAt] = needed[t.DependencyAt] || t.Skipped < t.Runs
	}
	for i, t := range s.Tasks {
		switch c, known := t.FalseCondition(); {
		case t.Skipped == 0:
		case len(t.Conditions) == 0 && t.ConditionAt != "": // version 1.1 recorded no more
			all[i] = reason{"import", t.ConditionAt}
		case known && c.On != "task":
			all[i] = reason{c.On, c.Where}
		case t.DependencyAt != "" && !needed[t.DependencyAt]:
			all[i] = reason{dependency, t.DependencyAt}
		case known:
			all[i] = reason{ownWhens, play.FileOf(t.Where)}
		}
	}
	// Only neighbours can move into one include, as the order of tasks must stay.
	text := func(i int) int { c, _ := s.Tasks[i].FalseCondition(); return c.Text }
	for first, end := 0, 0; first < len(all); first = end {
		for end = first + 1; end < len(all) && all[end] == all[first] && text(end) == text(first); {
			end++
		}
		if all[first].on == ownWhens && end-first >= manySkipped {
			for i := first; i < end; i++ {
				all[i] = reason{sameWhen, s.Tasks[first].Where}
			}
		}
	}
	return all
}

func (g group) finding(s play.Summary) plugins.PlaybookFinding {
	written, plays := map[string]bool{}, map[int]bool{}
	// An include is a task too, so the first stays, each time that Ansible comes by.
	var spared []int
	for _, i := range g.tasks {
		written[s.Tasks[i].Where], plays[s.Tasks[i].PlayIndex] = true, true
		if s.Tasks[i].Where != s.Tasks[g.tasks[0]].Where || len(written) == 1 && i != g.tasks[0] || g.on == dependency ||
			g.on == ownWhens {
			spared = append(spared, i)
		}
	}
	count, again := len(g.tasks), ""
	if len(plays) > 1 {
		count, again = len(written), ", in "+english.Plural(len(plays), "play", "")
	}
	f := plugins.PlaybookFinding{
		Cause: "skipped-tasks", Where: g.where,
		Cure:    playbook.Without(play.Removal{Tasks: spared, Status: play.Skipped, Share: 1}),
		Summary: fmt.Sprintf("one `when` is passed on to %d tasks, which are then skipped one by one%s", count, again),
	}
	const tags = " Its tags then no longer pass to the tasks within."
	switch g.on {
	case "import":
		f.Advice = "Use include_tasks or include_role there, which is skipped once." + tags
	case "role":
		f.Advice = "Bring the role in with include_role, which is skipped once. " +
			"Its tags then no longer pass to the tasks within, " +
			"and other roles no longer see its variables."
	case "block":
		f.Advice = "Move the block's tasks to a file, and put the `when` on an include_tasks, which is skipped once." + tags
	case "playbook":
		f.Advice = "Have its plays select only the hosts that need them, as with a group from group_by, and drop the `when`."
	case sameWhen:
		f.Summary = fmt.Sprintf("the same `when` is false on %d tasks in a row, which are skipped one by one%s", count, again)
		f.Advice = "Move them to a file, and put that `when` on an include_tasks, which is skipped once. Give it their tags too."
	case dependency:
		f.Summary = fmt.Sprintf("the dependency %s brings in %d tasks, and every host skips them all%s",
			s.Tasks[g.tasks[0]].Role, count, again)
		f.Advice = "Take it out of the dependencies, and bring it in with include_role and a `when` where it has work to do. " +
			"Its variables go with it."
	default:
		f.Summary = fmt.Sprintf("%d tasks of this file are skipped, each by a `when` of its own%s", count, again)
		f.Advice = "A skipped task still costs the controller its time. " +
			"Move those that are skipped together to a file, behind one include_tasks with a `when`."
		f.AtMost, f.General = true, true
	}
	return f
}
