package report

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

func timed(samples ...setup.Millis) *result.Timing {
	return &result.Timing{Median: slices.Sorted(slices.Values(samples))[len(samples)/2], Samples: samples}
}

func runAt(day int, command string, hosts ...result.Host) Run {
	return Run{Version: Version, Command: command, ID: fmt.Sprint("day", day),
		Time: time.Date(2026, 3, day, 9, 0, 0, 0, time.UTC), Hosts: hosts}
}

func saveDocument(t *testing.T, document any) string {
	t.Helper()
	var text bytes.Buffer
	must(t, WriteJSON(&text, document))
	path := filepath.Join(t.TempDir(), "run.json")
	must(t, os.WriteFile(path, text.Bytes(), 0o644))
	return path
}

func mergeSaved[Document any](t *testing.T, documents ...Document) Merged {
	t.Helper()
	var paths []string
	for _, document := range documents {
		paths = append(paths, saveDocument(t, document))
	}
	m, err := Merge(verdict.DefaultGain, paths...)
	must(t, err)
	return m
}

func TestMergeKeepsTheLatestInAnyOrderOrGrouping(t *testing.T) {
	host := func(name string, status result.Status) result.Host { return result.Host{Name: name, Status: status} }
	first := runAt(1, "check", host("a", result.Tunable), host("b", result.Failed))
	second := runAt(2, "check", host("a", result.OK))
	third := runAt(3, "check", host("c", result.Advice))

	want := mergeSaved(t, first, second, third)
	if got := tally(want.Run); got != "3 hosts: 1 advice, 1 failed, 1 ok" || len(want.Comparisons) != 1 {
		t.Fatalf("merged to %s, with %d comparisons", got, len(want.Comparisons))
	}
	for name, got := range map[string]Merged{
		"out of order": mergeSaved(t, second, first, third),
		"named twice":  mergeSaved(t, first, second, third, first, third),
		"read again":   mergeSaved(t, want),
		// The merged run is dated day 3, but knows that its host a is of day 1.
		"in two steps": mergeSaved[any](t, mergeSaved(t, first, third), second),
	} {
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestMergeJoinsSharedFindingsOfCurrentHosts(t *testing.T) {
	slow := func(name string) result.Host {
		return result.Host{Name: name, Status: result.OK,
			Findings: []result.Finding{{Finding: plugins.Finding{Cause: "connection", Summary: "no pipelining",
				Cost: 300, Shared: true}}}}
	}
	slice := runAt(2, "apply", slow("c")).Public()
	slice.Notes = []string{"Nothing was changed."}
	m := mergeSaved(t, runAt(1, "check", slow("a"), slow("b")).Public(), slice,
		runAt(3, "check", result.Host{Name: "a", Status: result.OK}))
	if len(m.Findings) != 1 || !slices.Equal(m.Findings[0].Hosts, []string{"b", "c"}) {
		t.Errorf("the shared findings are %+v, want one for b and c", m.Findings)
	}
	if want := []string{"Run day2: Nothing was changed."}; !slices.Equal(m.Notes, want) {
		t.Errorf("the notes are %q, want %q", m.Notes, want)
	}
}

func TestMergeLeavesOutAPlansFiles(t *testing.T) {
	r := madeUpHost(1)
	r.Findings[0].Fix.Candidate = &plugins.Candidate{Change: plugins.Change{Files: []plugins.Edit{{Path: "/etc/private",
		Before: plugins.Text("private")}}}}
	plan := runAt(1, "check", r)
	plan.Plan = &Plan{}
	if m := mergeSaved(t, plan); m.Plan != nil || m.Hosts[0].Findings[0].Fix.Candidate != nil {
		t.Error("the merged run still holds the plan's files")
	}
}

func TestComparisonVerdicts(t *testing.T) {
	checked := func(timing *result.Timing) result.Host {
		return result.Host{Name: "a", Status: result.OK, Before: timing}
	}
	applied := func(status result.Status) result.Host {
		return result.Host{Name: "a", Status: status, Before: timed(3000), After: timed(700)}
	}
	slow, quick := checked(timed(3000, 3100, 2900)), checked(timed(700, 710, 690))
	task, stopped := timed(700, 710, 690), timed(700, 710, 690)
	task.Measure, stopped.AtLeast = plugins.MeasureTask, true
	for name, c := range map[string]struct {
		runs []result.Host
		want Verdict
	}{
		"samples apart":                {[]result.Host{slow, quick}, Faster},
		"samples apart, the other way": {[]result.Host{quick, slow}, Slower},
		"one sample":                   {[]result.Host{slow, checked(timed(700))}, Unproven},
		"samples overlap":              {[]result.Host{slow, checked(timed(700, 710, 2950))}, Unproven},
		"too small a gain":             {[]result.Host{slow, checked(timed(2700, 2710, 2720))}, Unproven},
		"stopped before its end":       {[]result.Host{slow, checked(stopped)}, Unproven},
		"proven by apply":              {[]result.Host{checked(timed(3000)), applied(result.Tuned)}, Faster},
		"proven, and it lasts":         {[]result.Host{slow, applied(result.Tuned), checked(timed(750))}, Faster},
		"proven, and lost again":       {[]result.Host{slow, applied(result.Tuned), checked(timed(2500))}, Unproven},
		"reverted":                     {[]result.Host{slow, applied(result.Reverted)}, Unproven},
		"another measure":              {[]result.Host{slow, checked(task)}, Incomparable},
		"not timed":                    {[]result.Host{slow, checked(nil)}, Incomparable},
	} {
		var runs []Run
		for i, r := range c.runs {
			runs = append(runs, runAt(i+1, "check", r))
		}
		m := mergeSaved(t, runs...)
		var text strings.Builder
		NewTerminal(&text).Merged(m, Detail{})
		if got := m.Comparisons[0].Verdict; got != c.want || !strings.Contains(text.String(), "(check)  "+verdictWords[c.want]) {
			t.Errorf("%s: the verdict is %s, want %s\n%s", name, got, c.want, &text)
		}
	}
}

func TestMergeRefusesAFileByName(t *testing.T) {
	good := saveDocument(t, runAt(1, "check", madeUpHost(1)))
	whole, err := os.ReadFile(good)
	must(t, err)
	for content, want := range map[string]string{
		string(whole[:len(whole)/2]):   "is truncated",
		"":                             "is truncated",
		`{"version": 2, "hosts": []}`:  "has format version 2",
		"web1  ok  setup takes 700 ms": "is not a saved run",
		`{"version": 1, "hosts": [{"name": "a"}]}`: "has hosts without a status",
	} {
		bad := filepath.Join(t.TempDir(), "bad.json")
		must(t, os.WriteFile(bad, []byte(content), 0o644))
		if _, err := Merge(verdict.DefaultGain, good, bad); err == nil || !strings.Contains(err.Error(), bad+" "+want) {
			t.Errorf("%.40q gave %v, want %q", content, err, want)
		}
	}
}

func TestTheLeastGainDecidesAComparison(t *testing.T) {
	before := saveDocument(t, runAt(1, "check", result.Host{Name: "a", Status: result.OK, Before: timed(1000, 1001, 1002)}))
	after := saveDocument(t, runAt(2, "check", result.Host{Name: "a", Status: result.OK, Before: timed(700, 701, 702)}))
	for gain, want := range map[verdict.Gain]Verdict{verdict.DefaultGain: Faster, {Fraction: 0.5}: Unproven} {
		if m, err := Merge(gain, before, after); err != nil || m.Comparisons[0].Verdict != want {
			t.Errorf("a least gain of %s gives %+v, %v", gain, m.Comparisons, err)
		}
	}
}

func TestChecksAroundKeptFixesShowTheSaving(t *testing.T) {
	before := runAt(1, "check", result.Host{Name: "a", Status: result.Tunable, Before: timed(3000, 3100, 2900)})
	for want, changes := range map[string][]journal.Entry{"2.30 s": {{State: journal.Kept}, {State: journal.Kept}},
		"not measured": nil} {
		m := mergeSaved(t, before, runAt(2, "check",
			result.Host{Name: "a", Status: result.OK, Before: timed(700), Changes: changes}))
		var page, text strings.Builder
		must(t, WriteHTML(&page, m))
		NewTerminal(&text).Summary(m)
		if !strings.Contains(page.String(), ">"+want+"</b>") || strings.Contains(text.String(), "2.30 s") != (changes != nil) {
			t.Errorf("want %q, and got %s", want, &text)
		}
	}
}
