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

	d := result.Difference{Before: before.Wall, After: after.Wall, Tasks: []result.SlowerTask{}}
	d.Slower = verdict.SlowerRun(verdict.Pair{Before: before.Wall, After: after.Wall}, least)
	for _, i := range verdict.SlowerTasks(pairs, least) {
		d.Tasks = append(d.Tasks, tasks[i])
	}
	slices.SortStableFunc(d.Tasks, func(a, b result.SlowerTask) int { return cmp.Compare(b.After-b.Before, a.After-a.Before) })
	return d
}

// taskKeys names tasks so that they are found again after an edit has moved their lines.
func taskKeys(r *play.Recording) (keys []string) {
	seen := map[string]int{}
	for _, t := range r.Tasks {
		file := t.Where[:max(strings.LastIndexByte(t.Where, ':'), 0)]
		key := strings.Join([]string{t.Play, t.Name, file}, "\x00")
		seen[key]++
		keys = append(keys, fmt.Sprint(key, seen[key]))
	}
	return keys
}
