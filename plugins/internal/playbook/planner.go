package playbook

import (
	"context"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
)

// Planner returns a backend that proposes the cure which plan gives.
func Planner(info plugins.Info, plan func(plugins.Project) (*plugins.PlaybookChange, error)) plugins.Backend {
	return planner{info, plan}
}

type planner struct {
	info plugins.Info
	plan func(plugins.Project) (*plugins.PlaybookChange, error)
}

func (b planner) Info() plugins.Info { return b.info }

func (b planner) PlanPlaybook(_ context.Context, p plugins.Project) (*plugins.PlaybookChange, error) {
	return b.plan(p)
}

// Gatherings returns the positions of the tasks by which plays gather their facts.
func Gatherings(s play.Summary) (tasks []int) {
	for i, t := range s.Tasks {
		if t.Implicit && t.Gathers() {
			tasks = append(tasks, i)
		}
	}
	return tasks
}
