package report

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/testinfra/madeup"
)

func recordingOf(t *testing.T, run madeup.Run) *play.Recording {
	var events bytes.Buffer
	must(t, run.Write(&events))
	recording, err := play.ReadEvents(&events)
	must(t, err)
	return recording
}

const longName = "Ensure that the permissions of /etc/ssh/sshd_config.d/50-hardening.conf allow no access by others"

// hardening is like a public role: most tasks are skipped, and some names and places begin with others.
func hardening(hosts, tasks int) madeup.Run {
	return madeup.Run{
		Hosts: hosts, Tasks: tasks, Forks: 50,
		Module: func(task, host int) float64 {
			return float64(20 + task%5*150 + (task*host)%7*60 + map[int]int{21: 3000}[task])
		},
		Name: func(task int) string {
			if task == 21 {
				return longName
			}
			return fmt.Sprint([]string{"install package ", "restart service "}[task%2], task)
		},
		Where: func(task int) (string, string) {
			role := []string{"os", "os_hardening", "ssh_hardening"}[task*3/tasks]
			return role, fmt.Sprintf("roles/%s/tasks/part%d.yml:%d", role, task/50, task%50+1)
		},
		Status: func(task, _ int) string { return map[bool]string{true: "ok", false: "skipped"}[task%7 == 0] },
	}
}

func (b *browser) timeline(r *play.Recording, d *result.Difference, findings ...result.PlaybookFinding) {
	var page bytes.Buffer
	must(b.t, WriteTimeline(&page, Profiled{result.Profile{Playbook: r, Findings: findings}, d}))
	b.open(page.Bytes())
}

// view waits for the next drawing, and returns the times at the canvas's edges.
func (b *browser) view() (from, to play.Millis) {
	text := b.eval(`new Promise(done => requestAnimationFrame(() => done(canvas.dataset.view)))`).String()
	_, err := fmt.Sscanf(text, "%f-%f", &from, &to)
	must(b.t, err)
	return from, to
}

// expectView checks that the view holds the times from start to end, and little else.
func (b *browser) expectView(start, end play.Millis) {
	b.t.Helper()
	if from, to := b.view(); from > start+1 || to < end-1 || to-from > 1.2*(end-start) {
		b.t.Errorf("the view is from %s to %s, want from %s to %s", from, to, start, end)
	}
}

// at scrolls to a host's row, and returns the point of the window that shows a time in it.
func (b *browser) at(host string, time play.Millis) (x, y float64) {
	b.view()
	point := b.eval(`{
		const row = view.rows.find(row => row.name === %q), y = row.y + row.height / 2;
		scrollBy(0, canvas.getBoundingClientRect().top + y - innerHeight / 2);
		const frame = canvas.getBoundingClientRect();
		return [frame.left + xAt(%f), frame.top + y];
	}`, host, float64(time)).Array()
	return point[0].Float(), point[1].Float()
}

// expectTip checks the text about a task, and that it is within the window and near a point.
func (b *browser) expectTip(x, y float64, text string) {
	b.t.Helper()
	b.expectText("#tip", text)
	box := b.eval(`({...tip.getBoundingClientRect().toJSON(), window: innerWidth})`).Map()
	left, right, top, bottom := box["left"].Float(), box["right"].Float(), box["top"].Float(), box["bottom"].Float()
	if right <= left || left < 0 || right > box["window"].Float() || max(left-x, x-right) > 40 || max(top-y, y-bottom) > 40 {
		b.t.Errorf("the pointer is at %.0f, %.0f, and the text at %v", x, y, box)
	}
}

// draws reports whether the canvas has a pixel of the colour that a CSS variable names.
func (b *browser) draws(colour string) bool {
	b.view()
	return b.eval(`{
		const wanted = parseInt(getComputedStyle(canvas).getPropertyValue("--%s").slice(1), 16);
		const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
		copy.drawImage(canvas, 0, 0);
		const {data} = copy.getImageData(0, 0, canvas.width, canvas.height);
		return data.some((red, i) => !(i & 3) && (red << 16 | data[i + 1] << 8 | data[i + 2]) === wanted);
	}`, colour).Bool()
}

// written returns the texts that the chart draws.
func (b *browser) written() string {
	return b.eval(`{
		const texts = [];
		pen.fillText = text => texts.push(text);
		draw();
		delete pen.fillText;
		draw();
		return "\n" + texts.join("\n") + "\n";
	}`).String()
}

func span(tasks ...play.Task) (start, end play.Millis) {
	start = play.Millis(math.Inf(1))
	for _, task := range tasks {
		for _, run := range task.Hosts {
			start, end = min(start, run.Start), max(end, run.End)
		}
	}
	return start, end
}

func TestTheTimeline(t *testing.T) {
	b := newBrowser(t)
	story := func(name string, run func()) { t.Run(name, func(t *testing.T) { b.t = t; run() }) }
	r := recordingOf(t, hardening(3, 700))
	for i := 100; i < 110; i++ {
		r.Tasks[i].ConditionAt = "roles/os/tasks/main.yml:7"
	}
	r.Tasks[7].Hosts[0].Parts[1].Where = "group_vars/all.yml:2"
	var findings []result.PlaybookFinding
	for _, place := range []string{"roles/os/tasks/part0.yml:1", "roles/os/tasks/main.yml:7", "group_vars/all.yml:2",
		"site.yml:1", "cmdb.sh"} {
		findings = append(findings, result.PlaybookFinding{Cause: "some-cause", Summary: "it is slow", Cost: 4000, Where: place})
	}
	open := func() { b.timeline(r, nil, findings...) }

	story("its structure shows", func() {
		open()
		b.expectView(0, r.Wall)
		b.expectText("header", "site.yml", "2023-11-14 22:13 UTC", "a real run, over Ansible's own connection")
		for _, band := range []string{"\nos_hardening\n", "\nssh_hardening\n", "\npart1.yml\n"} {
			if texts := b.written(); !strings.Contains(texts, band) {
				b.t.Errorf("no band has %q:%s", band, texts)
			}
		}
		if !b.draws("critical") || !b.draws("skipped") {
			b.t.Error("the critical path and the skipped tasks should be marked")
		}
		b.expectWhole("timeline", longName, "Every host skipped 600 of the 700 tasks", "compiling Jinja",
			"by the file that caused",
			"By task file", "By module", "By tag", "2,100 runs")
		b.search("sshd_config")
		b.show(390, "light")
		if b.view(); !strings.Contains(b.written(), "\nEnsure that the") || !strings.Contains(b.written(), "\u2026\n") {
			b.t.Errorf("a name that is too long should end in an ellipsis:%s", b.written())
		}
		b.expectQuiet()
	})

	story("a button chooses exactly its tasks", func() {
		open()
		click := func(text string) {
			b.eval(`[...document.querySelectorAll(".find")].find(button => button.textContent === %q).id = "next"`, text)
			b.click("#next")
			b.eval(`byId("next").id = ""`)
		}
		for text, tasks := range map[string][]play.Task{
			"roles/os/tasks/part0.yml:1": r.Tasks[:1], "roles/os/tasks/main.yml:7": r.Tasks[100:110],
			"group_vars/all.yml:2": r.Tasks[7:8],
			"site.yml:1":           r.Tasks, "site": r.Tasks, "os": r.Tasks[:234], longName: r.Tasks[21:22],
			"roles/os/tasks/part1.yml": r.Tasks[50:100], "file": r.Tasks,
		} {
			click(text)
			b.expectText("#shown", fmt.Sprintf("3 of 3 hosts, %d of 700 tasks", len(tasks)))
			b.expectView(span(tasks...))
		}
		click("web1")
		b.expectText("#shown", "1 of 3 hosts, 700 of 700")
		b.click("#chosen")
		b.expectText("#shown", "3 of 3 hosts, 700 of 700")
		if b.eval(`document.querySelectorAll("#findings .find").length`).Int() != 4 {
			b.t.Error("a place that has no task should be no button")
		}
	})

	story("a search lists its matches and goes to them", func() {
		open()
		b.search("PART1.yml  service 6")
		b.expectText("#shown", "3 of 3 hosts, 9 of 700 tasks") // five by their names, and four more by their lines
		b.search("web2 sshd_config permissions")
		b.expectText("#shown", "1 of 3 hosts, 1 of 700 tasks")
		b.expectText("#total", "1 task, "+r.Tasks[21].Wall.String())
		b.expectText("#matches", longName, "part0.yml:22")
		b.expectView(span(r.Tasks[21]))
		b.search("ssh_hardening")
		b.expectText("#total", "233 tasks", "100 longest")
		b.click("#matches button")
		b.expectText("#tip", "roles/ssh_hardening/")
		b.search("nowhere")
		b.expectText("#total", "No task matches")

		b.leaveAndReturn()
		if text := b.eval("search.value").String(); text != "" {
			b.expectText("#shown", "0 of 700")
		}
	})

	story("the pointer finds a highlighted bar among faded ones", func() {
		open()
		b.search("part2.yml:24")
		b.click("#zoom-all")
		x, y := b.at("web1", r.Tasks[123].Hosts[1].Start)
		b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x-2, y))
		b.expectTip(x, y, "web1: restart service 123 (roles/os/tasks/part2.yml:24), skipped")
	})

	story("the keyboard", func() {
		open()
		b.do(chromedp.Focus(chromedp.CSS("#timeline")), chromedp.KeyEvent(kb.ArrowRight+kb.ArrowRight+kb.ArrowDown))
		b.expectText("#tip", "web1: restart service 1 (")
		b.do(chromedp.KeyEvent("+++"))
		b.expectView(r.Tasks[1].Hosts[1].End, r.Wall/8)
		_, before := b.view()
		b.do(chromedp.KeyEvent(kb.ArrowRight, chromedp.KeyModifiers(kb.ModifierShift)))
		if _, to := b.view(); to <= before {
			b.t.Error("Shift and an arrow do not move the view")
		}
		b.do(chromedp.KeyEvent(kb.End))
		b.expectText("#tip", "web1: restart service 699 (")
		b.expectView(r.Wall*7/8, r.Wall)
	})

	story("a finger", func() {
		open()
		b.do(chromedp.EmulateViewport(390, 800, chromedp.EmulateTouch))
		run := r.Tasks[21].Hosts[2]
		x, y := b.at("web2", (run.Start+run.End)/2)
		b.do(chromedp.TapXY(x, y))
		b.expectTip(x, y, "web2: "+longName)

		b.click("#zoom-in")
		before, _ := b.view()
		x, y = b.at("web2", r.Wall/2)
		for i, kind := range []input.DispatchTouchEventType{"touchStart", "touchMove", "touchMove", "touchEnd"} {
			touch := input.DispatchTouchEventParams{Type: kind,
				TouchPoints: []*input.TouchPoint{{X: x - 30*float64(min(i, 2)), Y: y}}}
			_, err := chromedp.Call(b.ctx, input.DispatchTouchEvent, touch)
			must(b.t, err)
		}
		if from, _ := b.view(); from <= before {
			b.t.Error("a drag does not move the view")
		}
	})

	story("a large fleet", func() {
		fleet := recordingOf(b.t, hardening(500, 30))
		b.timeline(fleet, nil)
		b.expectWhole("fleet", longName)
		run := fleet.Tasks[21].Hosts[480]
		x, y := b.at("web480", (run.Start+run.End)/2)
		b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y-0.5))
		b.expectTip(x, y, "web480: "+longName)
		b.search("web2")
		b.expectText("#shown", "111 of 500 hosts")
		b.expectQuiet()
	})

	story("a failed run, beside an earlier one", func() {
		run := hardening(2, 22)
		run.Status = func(task, host int) string {
			return map[bool]string{true: "failed", false: "ok"}[task == 21 && host == 1]
		}
		slower := result.SlowerTask{Name: longName, Where: "roles/ssh_hardening/tasks/part0.yml:22", Before: 1110, After: 3330}
		failed := recordingOf(b.t, run)
		failed.ExitStatus = 2
		b.timeline(failed, &result.Difference{
			Before: 9000, After: 12000, Tasks: []result.SlowerTask{slower}, FastOnly: "later",
			Parts: []result.PartDifference{{Name: "keywords", OfController: true, Before: 1210, After: 2420}},
		})
		b.expectWhole("failed", `web1: failed at "`+longName, "1.11 s", "3.33 s", "in the later recording",
			"controller: validating keywords", "2.42 s", "on only in the later run")

		b.eval(`document.querySelector("#difference [role=rowheader]").style.cssText = "white-space: nowrap; overflow: hidden"`)
		if hidden := b.eval(hiddenText).Array(); len(hidden) != 1 {
			b.t.Errorf("one name has been cut on purpose, and the check finds %q", hidden)
		}
	})

	story("cures", func() {
		after := hardening(3, 30)
		after.Module = nil
		cured := &result.Cured{
			Playbooks: []string{"site.yml"}, Hosts: []string{"web0"}, HostCount: 1, CheckMode: true, Runs: 4,
			Tasks: 30, Config: "ansible.cfg",
			Before: 45800, After: 5060, RecordingBefore: recordingOf(b.t, hardening(3, 30)),
			RecordingAfter: recordingOf(b.t, after),
			Unproven:       []result.Unproven{{Name: longName, Where: "roles/os/tasks/part0.yml:22", Why: result.SkippedByCheck}},
			Cures: []result.Cure{{
				Backend: "fast-connection", Summary: strings.Repeat("use eetune's connection, ", 12),
				Caution: "sudo logs one command", Saved: 39900,
				Diff: "--- ansible.cfg\n+++ ansible.cfg\n+connection_plugins = " +
					strings.Repeat("/usr/share/ansible/plugins/connection:", 4) + "\n",
				Differences: []result.DifferentResult{{Name: "id", Where: "site.yml:4", Host: "web0",
					Field: "stdout", Accepted: true}},
				Before: []play.Millis{45700, 45900}, After: []play.Millis{5000, 5120},
			}, {Backend: "pipelining", State: result.CureRefused, Why: "sudo has requiretty there"}},
		}
		for state, written := range map[result.CureState]string{result.CureKept: "been written to ansible.cfg",
			result.CureProven: "wrote nothing"} {
			cured.Cures[0].State = state
			var page bytes.Buffer
			must(b.t, WriteTimelines(&page, cured))
			b.open(page.Bytes())
			b.expectWhole("cures", written, "40.7 s", "saved 39.9 s", "sudo logs one command",
				"+connection_plugins", "sudo has requiretty",
				"1 of 30 tasks could not be compared", result.SkippedByCheck, "in one run with the cures", "45.7 s, 45.9 s",
				"id (site.yml:4) gives another stdout on web0, as you accepted")
		}
		b.search("sshd_config")
		b.expectText("#total", "before: 1 task", "after: 1 task")
		b.expectQuiet()
	})

	story("markup stays text", func() {
		const hostile = `</script><img src=x onerror="document.title='broken'">`
		run := madeup.Run{Hosts: 1, Tasks: 2, Forks: 5, Name: func(int) string { return hostile }}
		run.Where = func(int) (string, string) { return hostile, hostile + ":1" }
		b.timeline(recordingOf(b.t, run), nil,
			result.PlaybookFinding{Summary: hostile, Where: hostile + ":1", Advice: "Do this:\n<b>so</b>"})
		b.expectText("#findings", hostile, "<b>so</b>")
		b.click("#findings .find")
		b.click("#matches button")
		for _, selector := range []string{"#chosen", "#matches", "#tip"} {
			b.expectText(selector, hostile)
		}
		b.expectQuiet()
	})

	story("no task ran", func() {
		b.timeline(recordingOf(b.t, madeup.Run{Forks: 5}), nil)
		b.do(chromedp.Focus(chromedp.CSS("#timeline")), chromedp.KeyEvent(kb.ArrowRight+kb.ArrowDown+kb.End))
		b.expectQuiet()
	})
}
