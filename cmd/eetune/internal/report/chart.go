package report

import (
	"math"
	"slices"

	"github.com/eetune/eetune/facts/play"
)

// A chart is what the timeline's script draws: one recording, or several on one scale.
type chart struct {
	Wall     play.Millis  `json:"wall"`
	Groups   []chartGroup `json:"groups"`
	Statuses []string     `json:"statuses"`
	// Choices are what the page's buttons select. Their numbers start at 1.
	Choices []chartChoice `json:"choices"`

	recordings []*play.Recording
}

type chartGroup struct {
	Label string      `json:"label"`
	Hosts []string    `json:"hosts"`
	Tasks []chartTask `json:"tasks"`
}

type chartTask struct {
	Name   string      `json:"name"`
	Where  string      `json:"where"`
	File   string      `json:"file"`
	Role   string      `json:"role"`
	Play   string      `json:"play"`
	Action string      `json:"action"`
	Wall   play.Millis `json:"wall"`
	// Runs has numbers and no names, as there may be a million: for each run its host, status, whether it is
	// critical, its start and end, and its time on the controller, on the connection, in the module and waiting.
	Runs []int `json:"runs"`
}

// A chartChoice is one host, or for each group the positions of some tasks.
type chartChoice struct {
	Label string  `json:"label"`
	Host  bool    `json:"host,omitempty"`
	Tasks [][]int `json:"tasks,omitempty"`
}

// add gives a recording a group of rows.
func (c *chart) add(r *play.Recording, label string) {
	group := chartGroup{Label: label, Hosts: []string{}, Tasks: []chartTask{}}
	hosts := map[string]int{}
	for _, task := range r.Tasks {
		place := r.Place(task.TaskInfo)
		drawn := chartTask{
			Name: Safe(taskName(task.TaskInfo)), Where: Safe(place), File: Safe(play.FileOf(place)),
			Role: Safe(task.Role), Play: Safe(task.Play), Action: Safe(task.Action), Wall: task.Wall, Runs: []int{},
		}
		for _, run := range task.Hosts {
			if _, known := hosts[run.Name]; !known {
				hosts[run.Name], group.Hosts = len(group.Hosts), append(group.Hosts, Safe(run.Name))
			}
			critical, split := 0, run.Split()
			if run.Critical {
				critical = 1
			}
			drawn.Runs = append(drawn.Runs, hosts[run.Name], c.status(Safe(run.Status)), critical)
			times := []play.Millis{run.Start, run.End, split.Controller, split.Connection, split.Modules, split.Waits}
			for _, took := range times {
				drawn.Runs = append(drawn.Runs, int(math.Round(float64(took))))
			}
		}
		group.Tasks = append(group.Tasks, drawn)
	}
	c.Wall, c.Groups, c.recordings = max(c.Wall, r.Wall), append(c.Groups, group), append(c.recordings, r)
}

func (c *chart) status(name string) int {
	if !slices.Contains(c.Statuses, name) {
		c.Statuses = append(c.Statuses, name)
	}
	return slices.Index(c.Statuses, name)
}

// choose adds the choice of the tasks that match, and returns its number, or 0 if none does.
func (c *chart) choose(label string, matches func(*play.Recording, play.Task) bool) int {
	choice, found := chartChoice{Label: Safe(label)}, false
	for _, r := range c.recordings {
		positions := []int{}
		for i, task := range r.Tasks {
			if matches(r, task) {
				positions, found = append(positions, i), true
			}
		}
		choice.Tasks = append(choice.Tasks, positions)
	}
	if !found {
		return 0
	}
	c.Choices = append(c.Choices, choice)
	return len(c.Choices)
}

// chooseRow chooses the tasks that count in a row of a table, or its host.
func (c *chart) chooseRow(table breakdown, row timeShare) int {
	if table.Title == hostsTitle {
		c.Choices = append(c.Choices, chartChoice{Label: Safe(row.Name), Host: true})
		return len(c.Choices)
	} else if table.key == nil {
		return 0
	}
	row.Time, row.Runs = 0, 0
	return c.choose(row.Name, func(r *play.Recording, t play.Task) bool { return slices.Contains(table.key(r, t), row) })
}

// choosePlace chooses the tasks of what is written at a place: a task, a play, a `when`, a dependency, an include or a variable.
func (c *chart) choosePlace(place string) int {
	if place == "" {
		return 0
	}
	usesVariable := func(run play.Run) bool {
		return slices.ContainsFunc(run.Parts, func(p play.Part) bool { return p.Where == place })
	}
	return c.choose(place, func(r *play.Recording, t play.Task) bool {
		places := []string{t.Where, play.FileOf(t.Where), t.ConditionAt, t.DependencyAt, t.IncludeLoopAt,
			r.Plays[t.PlayIndex].Where}
		for _, condition := range t.Conditions {
			places = append(places, condition.Where)
		}
		return slices.Contains(places, place) || slices.ContainsFunc(t.Hosts, usesVariable)
	})
}
