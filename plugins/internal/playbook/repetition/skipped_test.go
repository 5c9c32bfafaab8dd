package repetition

import (
	"fmt"
	"slices"
	"testing"

	"github.com/eetune/eetune/facts/play"
)

func TestSkippedTasksAreBlamedOnTheConditionThatWasFalse(t *testing.T) {
	block, role := play.Condition{On: "block", Where: "a.yml:1", Text: 100}, play.Condition{On: "role",
		Where: "site.yml:3", Text: 101}
	own := func(text int) play.Condition { return play.Condition{On: "task", Text: text} }
	for name, c := range map[string]struct {
		// conditions returns those of one of ten tasks, up to the false one.
		conditions func(task int) []play.Condition
		want       []string
	}{
		"a false block in a true role": {func(int) []play.Condition { return []play.Condition{role, block} },
			[]string{"a.yml:1 spares 9"}},
		"a false role": {func(int) []play.Condition { return []play.Condition{role} },
			[]string{"site.yml:3 spares 9"}},
		"the same when in a true block": {
			func(task int) []play.Condition { return []play.Condition{block, own(task / 6)} }, []string{"a.yml:10 spares 5"},
		},
		"the same when, but not in a row": {
			func(task int) []play.Condition { return []play.Condition{own(task % 2)} }, []string{"a.yml spares at most 10"},
		},
	} {
		var s play.Summary
		for i := range 10 {
			task := play.TaskSummary{Runs: 1, Skipped: 1}
			task.Where, task.Conditions = fmt.Sprint("a.yml:", 10+i), append(c.conditions(i), own(99))
			task.SkippedBy = make([]int, len(task.Conditions))
			task.SkippedBy[len(task.Conditions)-2] = 1
			s.Tasks = append(s.Tasks, task)
		}
		var got []string
		for _, f := range skippedTasks(s) {
			got = append(got, fmt.Sprint(f.Where, " spares ", map[bool]string{true: "at most "}[f.AtMost],
				len(f.Cure.Without[0].Tasks)))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
