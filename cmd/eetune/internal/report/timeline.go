package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
)

var (
	//go:embed page/timeline.html
	timelineHTML string
	//go:embed page/timeline.css
	timelineCSS string
	//go:embed page/chart.js
	chartJS string
	//go:embed page/timeline.js
	timelineJS string
)

var timelineTemplate = sync.OnceValue(func() *template.Template { return parsePage(timelineHTML) })

// WriteTimeline writes one page that loads nothing and runs only its own script.
func WriteTimeline(w io.Writer, p Profiled) error {
	var data chart
	data.add(p.Playbook, "")
	page := newTimelinePage(p, &data)
	if p.Difference != nil {
		page.From = "the later recording"
	}
	return timelineTemplate().Execute(w, page)
}

// WriteTimelines writes that page for what apply made of a playbook, with the runs before and after on one scale.
func WriteTimelines(w io.Writer, c *result.Cured) error {
	var data chart
	from := "one run without a cure"
	if data.add(c.RecordingBefore, "before"); c.RecordingAfter != nil {
		data.add(c.RecordingAfter, "after")
		from = "one run with the cures"
	}
	shown := result.Profile{
		Playbook: cmp.Or(c.RecordingAfter, c.RecordingBefore), Findings: c.Left, Notes: []string{curedLabel(c)},
	}
	page := newTimelinePage(Profiled{Profile: shown}, &data)
	page.Command, page.Title, page.From = "apply", strings.Join(c.Playbooks, " and "), from
	page.Headline, page.Cured, page.Written = curedHeadline(c), c, writtenWords(c)
	if c.After > 0 {
		page.Saved = (c.Before - c.After).Round()
	}
	if c.Error != "" {
		page.Errors = append(page.Errors, c.Error)
	}
	return timelineTemplate().Execute(w, page)
}

type timelinePage struct {
	Profiled
	assets
	Command, Title, Mode string
	Headline             string
	Errors               []string
	Skipped, Fast        string
	// From names the run that the figures are of, where the page is about several.
	From   string
	Split  []timeShare
	Causes []pageFinding
	Tables []pageTable
	// Parts and FastOnly are of the comparison.
	Parts    []result.PartDifference
	FastOnly string
	Speed    [][2]string
	Data     *chart

	Cured   *result.Cured
	Saved   play.Millis
	Written string
}

// Each of these has the number of its choice in the chart, or 0 if the chart has nothing of it.
type (
	pageFinding struct {
		result.PlaybookFinding
		Choice int
	}
	pageRow struct {
		timeShare
		Choice int
	}
)

type pageTable struct {
	Title string
	Rows  []pageRow
}

func newTimelinePage(p Profiled, data *chart) timelinePage {
	const rows = 15
	r := p.Playbook
	page := timelinePage{
		Profiled: p, assets: newAssets(pageCSS+timelineCSS, chartJS+timelineJS), Data: data,
		Command: result.ProfileCommand, Title: playbookFiles(r), Mode: modeWords(r), Headline: headline(r),
		Errors: append(stuck(r), failures(r)...), Skipped: skippedWords(r), Split: splitOf(r.Time),
	}
	for _, f := range p.Findings {
		page.Causes = append(page.Causes, pageFinding{f, data.choosePlace(f.Where)})
	}
	page.Tables = data.tables(append(controllerBreakdowns(r, rows), breakdowns(r, rows)...))
	for _, each := range p.SpeedUps {
		page.Speed = append(page.Speed, [2]string{each.Name, speedUpWords(each)})
	}
	if page.Fast = fastWords(p.Profile); p.Difference != nil {
		page.Parts, page.FastOnly = partsToShow(*p.Difference), fastOnlyWords(*p.Difference)
	}
	return page
}

func (c *chart) tables(all []breakdown) (tables []pageTable) {
	for _, b := range all {
		table := pageTable{Title: b.Title}
		for _, row := range b.Rows {
			table.Rows = append(table.Rows, pageRow{row, c.chooseRow(b, row)})
		}
		tables = append(tables, table)
	}
	return tables
}

// playbookFiles names the files that the plays are written in. A recording holds nothing of the command line.
func playbookFiles(r *play.Recording) string {
	var files []string
	for _, p := range r.Plays {
		if file := play.FileOf(p.Where); file != "" && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return wording.List(files)
}

func modeWords(r *play.Recording) string {
	mode, connection := "a real run", "Ansible's own connection"
	if r.Controller.CheckMode {
		mode = "under --check"
	}
	if r.WasFast() {
		connection = "the fast connection"
	}
	return mode + ", over " + connection
}

// failures says where the first few hosts failed, unless every failure was rescued.
func failures(r *play.Recording) (lines []string) {
	const few = 5
	if r.ExitStatus == 0 && !r.HostsFailed {
		return nil
	}
	for _, task := range r.Tasks {
		for _, status := range []string{"failed", "unreachable"} {
			var hosts []string
			for _, run := range task.Hosts {
				if run.Status == status {
					hosts = append(hosts, run.Name)
				}
			}
			if len(hosts) > 0 {
				lines = append(lines,
					fmt.Sprintf("%s: %s at %q (%s)", wording.List(hosts), status, taskName(task.TaskInfo),
						r.Place(task.TaskInfo)))
			}
		}
	}
	if len(lines) > few+1 {
		return append(lines[:few], fmt.Sprintf("and at %d more tasks", len(lines)-few))
	}
	return lines
}

// writtenWords says whether the cures were in the project when the run was saved.
func writtenWords(c *result.Cured) string {
	switch {
	case c.Has(result.CureKept):
		return "The kept cures have been written to " + c.Config + "."
	case c.Has(result.CureProven) && c.Lines != "":
		return "Nothing has been written. Put the lines below into " + c.Config + "."
	case c.Has(result.CureProven):
		return "This run wrote nothing. `eetune apply --plan`, with the file that it saved, writes the proven cures."
	}
	return "No cure has been written."
}
