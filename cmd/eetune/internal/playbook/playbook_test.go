package playbook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/testinfra/madeup"
)

func record(tb testing.TB, run madeup.Run) *play.Recording {
	var text bytes.Buffer
	_ = run.Write(&text)
	r, err := play.ReadEvents(&text)
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

// answers is a backend that finds what it holds, and fails if that is nothing.
type answers []plugins.PlaybookFinding

func (answers) Name() string { return "answers" }

func (a answers) DiagnosePlaybook(context.Context, plugins.Playbook) ([]plugins.PlaybookFinding, error) {
	if a == nil {
		return nil, errors.New("it broke")
	}
	return a, nil
}

func costs(p result.Profile) (text string) {
	for _, f := range p.Findings {
		text += fmt.Sprintf("%s %s; ", f.Cause, f.Cost)
	}
	return text
}

func TestNoTimeIsNamedTwice(t *testing.T) {
	without := func(removal play.Removal) play.WhatIf {
		removal.Share = 1
		return play.WhatIf{Without: []play.Removal{removal}}
	}
	e := NewExplainer(record(t, madeup.Run{Hosts: 1, Tasks: 10, Forks: 1}), 100)
	p := e.Explain(t.Context(), []Diagnoser{answers(nil), answers{
		{Cause: "general", General: true, Cure: without(play.Removal{Kinds: play.ConnectionKinds()})},
		{Cause: "too-small", Cure: without(play.Removal{Tasks: []int{0, 1, 2}, Kinds: []play.Kind{play.Template}})},
		{Cause: "particular", Cure: without(play.Removal{Tasks: []int{1, 2, 3, 4, 5, 6, 7, 99}})},
	}})
	if got := costs(p); got != "particular 1.76 s; general 660 ms; " || !reflect.DeepEqual(p.Notes, []string{"it broke"}) {
		t.Errorf("%s %q", got, p.Notes)
	}
}

func TestAHostsCauseIsPricedForEveryTask(t *testing.T) {
	r := record(t, madeup.Run{Hosts: 2, Tasks: 10, Forks: 2,
		Module: func(_, host int) float64 { return float64(20 + 1000*host) }})
	var p result.Profile
	NewExplainer(r, 100).AddHostCauses(&p, []result.Host{
		{Name: "web0", Error: "refused"},
		{Name: "web1", Findings: []result.Finding{{Finding: plugins.Finding{Cause: "slow-login", Cost: 900, PerTask: 900,
			Measure: plugins.MeasureTask}}}},
	})
	if got := costs(p); got != "slow-login 9.00 s; " || len(p.Notes) != 1 {
		t.Errorf("%s %q", got, p.Notes)
	}
}

func FuzzReadProfile(f *testing.F) {
	f.Add(`{"version":1,"command":"profile","playbook":{"wall_ms":9,"plays":[{}],"tasks":[{"hosts":[{"name":"a","start_ms":1,"end_ms":5}]}]},"findings":[]}`)
	path := filepath.Join(f.TempDir(), "recording.json")
	f.Fuzz(func(t *testing.T, text string) {
		_ = os.WriteFile(path, []byte(text), 0o600)
		if p, err := result.ReadProfile(path); err == nil {
			NewExplainer(p.Playbook, 0).Explain(t.Context(), nil)
			Compare(p.Playbook, p.Playbook, verdict.DefaultGain)
		}
	})
}

func TestCompareFindsTasksAfterTheirLinesHaveMoved(t *testing.T) {
	before := record(t, madeup.Run{Hosts: 2, Tasks: 10, Forks: 2})
	after := record(t, madeup.Run{
		Hosts: 2, Tasks: 11, Forks: 2, Name: func(task int) string { return fmt.Sprint("task ", task-1) },
		Module: func(task, _ int) float64 { return map[int]float64{5: 3000}[task] + 20 },
	})
	if d := Compare(before, after, verdict.DefaultGain); len(d.Tasks) != 1 || d.Tasks[0].Name != "task 4" ||
		d.Tasks[0].Where != "site.yml:8" {
		t.Errorf("%+v", d)
	}
	if d := Compare(after, before, verdict.DefaultGain); d.Regressed() {
		t.Errorf("%+v", d)
	}
	allSlower := record(t, madeup.Run{Hosts: 2, Tasks: 10, Forks: 2, Module: func(int, int) float64 { return 1500 }})
	if d := Compare(before, allSlower, verdict.DefaultGain); !d.Slower || len(d.Tasks) > 0 {
		t.Errorf("%+v", d)
	}
}

func TestABusyMomentIsNoRegressionOfAShortPlaybook(t *testing.T) {
	before := record(t, madeup.Run{Hosts: 1, Tasks: 3, Forks: 1})
	after := record(t, madeup.Run{Hosts: 1, Tasks: 3, Forks: 1, Module: func(int, int) float64 { return 700 }})
	if d := Compare(before, after, verdict.DefaultGain); d.Regressed() || d.After < 2*d.Before {
		t.Errorf("%+v", d)
	}
}

func TestAPartWithAFifthOfTheRunAlwaysHasAFinding(t *testing.T) {
	without := func(share float64, kinds ...play.Kind) answers {
		return answers{{Cause: "cure", Cure: play.WhatIf{Without: []play.Removal{{Kinds: kinds, Share: share}}}}}
	}
	skipped := madeup.Run{Hosts: 1, Tasks: 500, Forks: 1, Status: func(int, int) string { return play.Skipped }}
	slowModules := madeup.Run{Hosts: 1, Tasks: 20, Forks: 1,
		Module: func(task, _ int) float64 { return float64(20 + task%2*600) }}
	for name, c := range map[string]struct {
		run     madeup.Run
		backend answers
		want    []string
	}{
		"a kind of work, and the rest of the controller's": {skipped, answers{}, []string{
			"the controller's work, most of all rendering templates and conditions, takes 94% of the run",
			"on the controller, rendering templates and conditions takes 29% of the run",
		}},
		"cures that leave most of a part": {slowModules, without(0.1, play.Module), []string{
			"the modules' own work takes 50% of the run", "the connection takes 37% of the run",
		}},
		"a part that is cured": {slowModules, without(0.9, play.Module), []string{"the connection takes 37% of the run"}},
		"the start-up": {madeup.Run{Hosts: 1, Tasks: 1, Forks: 1, Status: skipped.Status}, answers{},
			[]string{"the start-up, "}},
	} {
		var got []string
		for _, f := range NewExplainer(record(t, c.run), 100).Explain(t.Context(), []Diagnoser{c.backend}).Findings {
			if f.Cause == result.NoKnownCure && f.AtMost {
				got = append(got, f.Summary)
			}
		}
		if !slices.EqualFunc(got, c.want, strings.HasPrefix) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatFastAloneWouldSaveIgnoresOtherCures(t *testing.T) {
	r := record(t, madeup.Run{Hosts: 1, Tasks: 10, Forks: 1})
	everything := answers{{Cause: "all", Cure: play.WhatIf{Without: []play.Removal{{Share: 1}}}}}
	saving := NewExplainer(r, 0).Explain(t.Context(), []Diagnoser{everything}).FastSaving
	if saving <= play.FastShare*r.Time.Connection {
		t.Errorf("it saves %s of %+v, which leaves out the controller", saving, r.Time)
	}
	r.Controller.Fast = true
	if saving := NewExplainer(r, 0).Explain(t.Context(), nil).FastSaving; saving != 0 {
		t.Errorf("it saves %s of a run that had it", saving)
	}
}

func TestCompareHasThePartsAndTheConnection(t *testing.T) {
	before, after := record(t, madeup.Run{Hosts: 1, Tasks: 10, Forks: 1}), record(t, madeup.Run{Hosts: 1, Tasks: 20, Forks: 1})
	d := Compare(before, after, verdict.DefaultGain)
	for _, want := range []result.PartDifference{
		{Name: "connection", Before: 2200, After: 4400}, {Name: "compile", OfController: true, Before: 20, After: 40},
	} {
		if !slices.Contains(d.Parts, want) || d.FastOnly != "" {
			t.Errorf("no %+v in %+v", want, d)
		}
	}
	after.Controller.Fast = true
	got := Compare(before, after, verdict.DefaultGain).FastOnly + " " + Compare(after, before, verdict.DefaultGain).FastOnly
	if got != "later earlier" {
		t.Error(got)
	}
}

func TestAQuietRunSaysWhatItWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "events")
		file, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		write := func(events ...string) {
			for _, event := range events {
				fmt.Fprintf(file, `{"event":%s,"ms":%d}`+"\n", event, time.Now().UnixMilli())
			}
		}
		var said []string
		stop := (&RecordingFile{events: path}).Follow(func(waits []play.Waiting) {
			said = append(said, fmt.Sprintf("%v %s %s %s", waits[0].Hosts, waits[0].Task.Name, waits[0].Task.Where, waits[0].For))
		})
		write(`"task","task":0,"about":{"name":"migrate","where":"site.yml:4"}`, `"start","run":1,"task":0,"host":"web1"`,
			`"start","run":2,"task":0,"host":"web2"`, `"start","run":3,"task":0,"host":"web3"`)
		time.Sleep(20500 * time.Millisecond)
		write(`"result","run":2`)
		time.Sleep(70 * time.Second)
		write(`"result","run":1`, `"result","run":3`, `"task","task":1,"about":{"action":"pause"}`,
			`"start","run":4,"task":1,"host":"web1"`)
		time.Sleep(time.Hour)
		stop()
		want := []string{"[web1 web3] migrate site.yml:4 51.0 s", "[web1 web3] migrate site.yml:4 82.0 s"}
		if !slices.Equal(said, want) {
			t.Errorf("got %q, want %q", said, want)
		}
	})
}
