package report

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// madeUpHost is by turns tuned, unreachable, advised and healthy. Its time grows with i.
func madeUpHost(i int) result.Host {
	slow := setup.Millis(2000 + 5*i)
	r := result.Host{Name: fmt.Sprintf("web%d.example.com", i), Status: result.OK, Before: timed(700)}
	switch i % 10 {
	case 1, 4, 7:
		r.Status, r.Before, r.After = result.Tuned, timed(slow+700, slow+720, slow+690), timed(700, 710, 695)
		r.Findings = []result.Finding{{
			Finding: plugins.Finding{Cause: "nofile",
				Summary: "Python 2.7.18 closes 1,048,576 possible descriptors for each command", Cost: slow,
				Evidence: []string{"the limit comes from /etc/security/limits.d/50-high.conf:1"}},
			Backend: "pam-limits", PassedOver: []result.Passed{{Backend: "wrapper", Reason: "pam-limits ranks higher"}},
			Fix: &result.Fix{State: result.FixKept, Summary: "cap the soft open-file limit of deploy at 65536",
				Notes: []string{"daemons that tasks start inherit it"},
				Diff: "--- /etc/security/limits.conf\n+++ /etc/security/limits.conf\n@@ -1,2 +1,2 @@\n # limits\n" +
					"-deploy soft nofile 1048576\n+deploy soft nofile 65536\n"},
		}}
	case 2:
		return result.Host{Name: r.Name, Status: result.Unreachable, Error: "connection refused; check that sshd runs"}
	case 3:
		r.Status, r.Before = result.Advice, timed(slow+700)
		r.Findings = []result.Finding{{Finding: plugins.Finding{Cause: "dead-mount",
			Summary: "the mount /srv/old does not answer in time", Cost: slow, Advice: "Unmount it:\numount -l /srv/old"}}}
	}
	spent := r.Before.Median - 500
	r.Profile = &setup.Profile{Wall: r.Before.Median, CPU: 480, Start: 60, Imports: 330, Exit: 20, Python: "2.7.18",
		Login: &setup.Login{Auth: 90, Shell: 8}, Collectors: []setup.Collector{
			{Name: "hardware", Time: spent, Steps: []setup.Step{{Kind: setup.Command, Name: "lsblk", Count: 4, Time: spent * 0.8}}},
			{Name: "network", Time: 80}, {Name: "env", Time: 10},
		}}
	return r
}

func madeUpFleet(hosts int) (results []result.Host) {
	for i := range hosts {
		results = append(results, madeUpHost(i+1))
	}
	return results
}

func (b *browser) report(runs ...Run) {
	b.t.Helper()
	var page bytes.Buffer
	must(b.t, WriteHTML(&page, mergeSaved(b.t, runs...)))
	start := time.Now()
	b.open(page.Bytes())
	b.t.Logf("%d kB opened in %s", page.Len()/1000, time.Since(start).Round(time.Millisecond))
}

// names lists the hosts that show, in order.
func (b *browser) names() (names []string) {
	for _, name := range b.eval(`[...document.querySelectorAll("#hosts > details")].filter(row => row.checkVisibility()).map(row => row.querySelector(".name").textContent)`).Array() {
		names = append(names, strings.TrimSuffix(name.String(), ".example.com"))
	}
	return names
}

// expectRows checks how many hosts show, and the first of them.
func (b *browser) expectRows(count int, first ...string) {
	b.t.Helper()
	if names := b.names(); len(names) != count || !slices.Equal(names[:len(first)], first) {
		b.t.Fatalf("%d hosts show, first %q; want %d, first %q", len(names), names[:min(len(names), 3)], count, first)
	}
}

func (b *browser) expectText(selector string, texts ...string) {
	b.t.Helper()
	shown := b.eval(`document.querySelector(%q).innerText`, selector).String()
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			b.t.Errorf("%s does not show %q:\n%s", selector, text, shown)
		}
	}
}

func TestPageInChromium(t *testing.T) {
	b := newBrowser(t)
	story := func(name string, run func()) { t.Run(name, func(t *testing.T) { b.t = t; run() }) }

	story("3 hosts", func() {
		earlier := result.Host{Name: "web1.example.com", Status: result.Tunable, Before: madeUpHost(1).Before}
		b.report(runAt(1, "check", earlier), runAt(2, "apply", madeUpFleet(3)...))
		b.expectRows(3, "web1", "web2", "web3")
		b.expectText("#saved", "2.00 s")
		b.click("#hosts summary")
		b.expectText("#hosts details", "3.9 times faster", "50-high.conf:1", "+deploy soft nofile 65536",
			"command lsblk, 4 calls", "against latest: faster")
		b.screenshot("3-light")
		light := b.eval("getComputedStyle(document.body).backgroundColor").String()
		b.show(1280, "dark")
		if dark := b.eval("getComputedStyle(document.body).backgroundColor").String(); dark == light {
			b.t.Errorf("the background is %s in both schemes", dark)
		}
		b.screenshot("3-dark")
		b.show(390, "light")
		if width := b.eval("document.documentElement.scrollWidth").Int(); width > 390 {
			b.t.Errorf("on a narrow screen the page is %d pixels wide", width)
		}
		b.screenshot("3-narrow")
		b.expectQuiet()
	})

	story("2500 hosts", func() {
		fleet := madeUpFleet(2500)
		b.report(runAt(1, "apply", fleet[:1200]...), runAt(2, "apply", fleet[1200:]...))
		b.expectRows(2500, "web1", "web2")
		b.screenshot("2500")
		start := time.Now()
		b.click("#columns [value=before]")
		b.expectRows(2500, "web2497", "web2494", "web2493")
		b.t.Logf("sorted in %s", time.Since(start).Round(time.Millisecond))
		b.click("#columns [value=saved]")
		b.click("#columns [value=saved]")
		b.expectRows(2500, "web1", "web4", "web7")
		b.click("#columns [value=name]")
		b.expectRows(2500, "web1", "web2", "web3")

		b.search("WEB24 refused")
		b.expectRows(11, "web242", "web2402")
		b.expectText("#shown", "11 of 2,500")
		b.search("nowhere")
		b.expectRows(0)
		b.search("web")
		b.click("#causes [value=dead-mount]")
		b.expectRows(250, "web3", "web13")
		b.click("#causes [value=dead-mount]")
		b.eval(`Object.assign(document.querySelector("#status"), {value: "tuned"}).dispatchEvent(new Event("input"))`)
		b.expectRows(750, "web1", "web4")
		b.expectQuiet()
	})

	story("a filter after going back", func() {
		b.report(runAt(1, "apply", madeUpFleet(10)...))
		b.search("refused")
		b.click("#causes [value=dead-mount]")
		b.leaveAndReturn()
		filtered := b.eval(`[...document.querySelectorAll("search input, search select")].some(field => field.value)`).Bool()
		if shown := len(b.names()); filtered != (shown < 10) {
			b.t.Errorf("%d of 10 hosts show, and a filter shows: %t", shown, filtered)
		}
	})

	story("markup stays text", func() {
		const markup = `"'></summary></details></script><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>{{.}}&lt;`
		r := madeUpHost(1)
		f := &r.Findings[0]
		r.Name, r.Error, r.Notes, r.Status = markup, markup, []string{"\x1b[2J\u202e" + strings.Repeat("long", 500)}, markup
		f.Cause, f.Summary, f.Evidence, f.Advice, f.Backend, f.Fix.Diff = markup, markup, []string{markup}, markup+"\n"+
			markup, markup, "+"+markup
		r.Profile.Python, r.Profile.Collectors[0].Name, r.Before.Measure = markup, markup, markup
		run := runAt(1, markup, r, madeUpHost(2))
		run.Notes = []string{markup}
		b.report(run)
		b.expectRows(2, markup, "web2")
		b.click("#hosts summary")
		b.expectText("#hosts details", `\x1b[2J\u202elong`, "+"+markup)
		b.screenshot("markup")
		b.search("<img")
		b.expectRows(1, markup)
		got := b.eval(`[document.title, document.scripts.length, document.images.length].join()`).String()
		if got != "eetune report: 2 hosts,1,0" {
			b.t.Errorf("the title and the numbers of scripts and images are %s", got)
		}
		b.expectQuiet()

		// Should escaping ever fail, the policy stands behind it.
		b.eval(`document.body.append(Object.assign(document.createElement("script"), {text: "document.title = 'ran'"}))`)
		if b.eval("document.title").String() == "ran" {
			b.t.Error("the page ran a script that is not its own")
		}
		if _, problems := b.reported(); len(problems) == 0 {
			b.t.Error("the refused script was not reported, so expectQuiet would see no problem either")
		}
	})
}
