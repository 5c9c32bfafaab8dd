package playbook

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
)

// Compare says which tasks are slower in the later of two recordings.
func Compare(before, after *play.Recording, least verdict.Gain) result.Difference {
	earlier := map[string]play.Millis{}
	for i, key := range taskKeys(before) {
		earlier[key] = before.Tasks[i].Wall
	}
	// The start-up is compared as one more task.
	tasks := []result.SlowerTask{{Name: "start-up", Before: before.Time.Startup, After: after.Time.Startup}}
	for i, key := range taskKeys(after) {
		t := after.Tasks[i]
		tasks = append(tasks, result.SlowerTask{Play: t.Play, Name: t.Name, Where: t.Where, Before: earlier[key], After: t.Wall})
	}
	pairs := make([]verdict.Pair, len(tasks))
	for i, t := range tasks {
		pairs[i] = verdict.Pair{Before: t.Before, After: t.After}
	}

	d := result.Difference{Before: before.Wall, After: after.Wall, Tasks: []result.SlowerTask{},
		CannotJudge: cannotJudge(before, after)}
	d.Parts = compareParts(before, after)
	if was, is := before.WasFast(), after.WasFast(); was != is {
		d.FastOnly = map[bool]string{true: "earlier", false: "later"}[was]
	}
	d.Slower = verdict.SlowerRun(verdict.Pair{Before: before.Wall, After: after.Wall}, least)
	for _, i := range verdict.SlowerTasks(pairs, least) {
		d.Tasks = append(d.Tasks, tasks[i])
	}
	slices.SortStableFunc(d.Tasks, func(a, b result.SlowerTask) int { return cmp.Compare(b.After-b.Before, a.After-a.Before) })
	return d
}

// compareParts leaves out the parts that neither run has.
func compareParts(before, after *play.Recording) []result.PartDifference {
	was, is := before.Time, after.Time
	parts := []result.PartDifference{
		{Name: "start-up", Before: was.Startup, After: is.Startup},
		{Name: "controller", Before: was.Controller, After: is.Controller},
		{Name: "connection", Before: was.Connection, After: is.Connection},
		{Name: "modules", Before: was.Modules, After: is.Modules},
		{Name: "waits", Before: was.Waits, After: is.Waits},
		{Name: "unexplained", Before: was.Unexplained, After: is.Unexplained},
	}
	// A recording of version 1.1 does not divide the controller's time.
	if earlier, later := before.ControllerByKind(), after.ControllerByKind(); len(earlier) > 0 && len(later) > 0 {
		for _, part := range slices.Clone(later).Add(earlier) {
			parts = append(parts, result.PartDifference{
				Name: string(part.Kind), OfController: true, Before: earlier.Time(part.Kind).Round(),
				After: later.Time(part.Kind).Round(),
			})
		}
	}
	return slices.DeleteFunc(parts, func(p result.PartDifference) bool { return p.Before+p.After <= 0 })
}

// cannotJudge says why the later run could be quick without being good, or returns "".
func cannotJudge(before, after *play.Recording) string {
	if why := cmp.Or(flaw(after, "the later"), flaw(before, "the earlier")); why != "" {
		return why
	}
	if before.Controller.CheckMode != after.Controller.CheckMode {
		return "only one of them ran under --check"
	}
	// Any two playbooks may gather facts, so that counts only if they do nothing else.
	earlier, later := writtenTasks(before), writtenTasks(after)
	shared := slices.ContainsFunc(later, func(key string) bool { return slices.Contains(earlier, key) })
	if !shared && len(earlier)+len(later) > 0 {
		return "they share no task"
	}
	return ""
}

func flaw(r *play.Recording, which string) string {
	switch {
	case r.Damaged > 0:
		return which + " recording is damaged"
	case r.Unfinished:
		return which + " run was cut short"
	case r.ExitStatus != 0:
		return fmt.Sprintf("%s run failed, with status %d", which, r.ExitStatus)
	case r.HostsFailed:
		return which + " run failed on a host"
	case len(r.Tasks) == 0:
		return which + " run has no task"
	}
	return ""
}

// writtenTasks returns the keys of all tasks but the plays' own gathering of facts.
func writtenTasks(r *play.Recording) (keys []string) {
	for i, key := range taskKeys(r) {
		if !r.Tasks[i].Implicit {
			keys = append(keys, key)
		}
	}
	return keys
}

// taskKeys names tasks so that they are found again after an edit has moved their lines.
func taskKeys(r *play.Recording) (keys []string) {
	seen := map[string]int{}
	for _, t := range r.Tasks {
		key := strings.Join([]string{t.Play, t.Name, play.FileOf(t.Where)}, "\x00")
		seen[key]++
		keys = append(keys, fmt.Sprint(key, seen[key]))
	}
	return keys
}
