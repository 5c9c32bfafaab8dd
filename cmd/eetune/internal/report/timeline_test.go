package report

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/testinfra/madeup"
)

func (b *browser) timeline(run madeup.Run) *play.Recording {
	var events, page bytes.Buffer
	must(b.t, run.Write(&events))
	recording, err := play.ReadEvents(&events)
	must(b.t, err)
	finding := result.PlaybookFinding{Cause: "slow-task", Summary: run.Name(1), Cost: 4000, Where: "site.yml:4", Advice: "Do this:\n<b>so</b>"}
	must(b.t, WriteTimeline(&page, Profiled{Profile: result.Profile{Playbook: recording, Findings: []result.PlaybookFinding{finding}}}))
	b.open(page.Bytes())
	return recording
}

// view waits for the next drawing, and returns the times at the canvas's edges.
func (b *browser) view() string {
	return b.eval(`new Promise(done => requestAnimationFrame(() => done(document.getElementById("timeline").dataset.view)))`).String()
}

func TestTheTimeline(t *testing.T) {
	const hostile = `</script><img src=x onerror="document.title='broken'">`
	for _, hosts := range []int{3, 500} {
		b := newBrowser(t)
		r := b.timeline(madeup.Run{
			Hosts: hosts, Tasks: 30, Forks: 50,
			Module: func(task, host int) float64 { return float64(20 + task%5*150 + (task*host)%7*60) },
			Name: func(task int) string {
				if task == 1 {
					return hostile
				}
				return fmt.Sprint("install package ", task)
			},
		})
		whole := b.view()
		if want := fmt.Sprintf("0-%.0f", float64(r.Wall)); whole != want {
			t.Errorf("it shows %s, want %s", whole, want)
		}
		b.screenshot(fmt.Sprint("timeline-", hosts))
		b.expectText("#findings", hostile, "<b>so</b>")
		const critical = `(c => c.getContext("2d").getImageData(0, 0, c.width, c.height).data.some((v, i, d) => i %% 4 == 0 && v == 0xd9 && d[i+1] == 0x2d))(document.getElementById("timeline"))`
		if !b.eval(critical).Bool() {
			t.Error("the critical path is not marked")
		}

		if b.click("#zoom-in"); b.view() == whole {
			t.Error("it does not zoom")
		}
		if b.click("#zoom-all"); b.view() != whole {
			t.Error("it does not zoom out")
		}
		b.search("package 2")
		b.expectText("#shown", fmt.Sprintf("%d of %[1]d hosts, 11 of 30 tasks", hosts))
		b.search("web2")
		b.expectText("#shown", fmt.Sprintf("%d of %d hosts", map[int]int{3: 1, 500: 111}[hosts], hosts))
		b.expectQuiet()
	}
}
