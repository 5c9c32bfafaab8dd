package report

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"math"
	"sync"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
)

var (
	//go:embed page/timeline.html
	timelineHTML string
	//go:embed page/timeline.css
	timelineCSS string
	//go:embed page/timeline.js
	timelineJS string
)

var timelineTemplate = sync.OnceValue(func() *template.Template { return parsePage(timelineHTML) })

// timelineData is what the page's script draws.
type timelineData struct {
	Wall     play.Millis    `json:"wall"`
	Hosts    []string       `json:"hosts"`
	Statuses []string       `json:"statuses"`
	Tasks    []timelineTask `json:"tasks"`
}

type timelineTask struct {
	Name  string `json:"name"`
	Where string `json:"where"`
	// Runs has numbers and no names, as there may be a million: for each run its host, status, whether it is
	// critical, its start and end, and its time on the controller, on the connection, in the module and waiting.
	Runs []int `json:"runs"`
}

// WriteTimeline writes one page that loads nothing and runs only its own script.
func WriteTimeline(w io.Writer, p Profiled) error {
	page := newTimelinePage(p)
	page.Data.add(p.Playbook, "")
	return timelineTemplate().Execute(w, page)
}

// WriteTimelines writes that page for what apply made of a playbook, with the runs before and after on one scale.
func WriteTimelines(w io.Writer, c *result.Cured) error {
	page := newTimelinePage(Profiled{Profile: result.Profile{Playbook: cmp.Or(c.RecordingAfter, c.RecordingBefore), Findings: c.Left, Notes: []string{curedLabel(c)}}})
	page.Headline, page.Cures = curedHeadline(c), c.Cures
	if page.Data.add(c.RecordingBefore, "before: "); c.RecordingAfter != nil {
		page.Data.add(c.RecordingAfter, "after: ")
	}
	return timelineTemplate().Execute(w, page)
}

type timelinePage struct {
	Profiled
	assets
	Headline   string
	Stuck      []string
	Split      []timeShare
	Breakdowns []breakdown
	Cures      []result.Cure
	Data       timelineData
}

func newTimelinePage(p Profiled) timelinePage {
	const rows = 15
	r := p.Playbook
	return timelinePage{
		Profiled: p, assets: newAssets(pageCSS+timelineCSS, timelineJS), Headline: headline(r), Stuck: stuck(r),
		Split: splitOf(r.Time), Breakdowns: breakdowns(r, rows), Data: timelineData{Hosts: []string{}, Tasks: []timelineTask{}},
	}
}

// add gives each host of a recording a row, whose name starts with label.
func (data *timelineData) add(r *play.Recording, label string) {
	data.Wall = max(data.Wall, r.Wall)
	positions := map[*[]string]map[string]int{&data.Hosts: {}, &data.Statuses: {}}
	position := func(list *[]string, name string) int {
		if _, known := positions[list][name]; !known {
			positions[list][name], *list = len(*list), append(*list, Safe(name))
		}
		return positions[list][name]
	}
	for _, task := range r.Tasks {
		drawn := timelineTask{Name: Safe(taskName(task.TaskInfo)), Where: Safe(taskPlace(r, task)), Runs: []int{}}
		for _, run := range task.Hosts {
			critical, split := 0, run.Split()
			if run.Critical {
				critical = 1
			}
			drawn.Runs = append(drawn.Runs, position(&data.Hosts, label+run.Name), position(&data.Statuses, run.Status), critical)
			for _, took := range []play.Millis{run.Start, run.End, split.Controller, split.Connection, split.Modules, split.Waits} {
				drawn.Runs = append(drawn.Runs, int(math.Round(float64(took))))
			}
		}
		data.Tasks = append(data.Tasks, drawn)
	}
}
