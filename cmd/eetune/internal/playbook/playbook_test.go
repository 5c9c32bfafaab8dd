package playbook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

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
		{Cause: "too-small", Cure: without(play.Removal{Kinds: []play.Kind{play.Template}})},
		{Cause: "particular", Cure: without(play.Removal{Tasks: []int{1, 2, 3, 4, 5, 6, 7, 99}})},
	}})
	if got := costs(p); got != "particular 1.76 s; general 660 ms; " || !reflect.DeepEqual(p.Notes, []string{"it broke"}) {
		t.Errorf("%s %q", got, p.Notes)
	}
}

func TestAHostsCauseIsPricedForEveryTask(t *testing.T) {
	r := record(t, madeup.Run{Hosts: 2, Tasks: 10, Forks: 2, Module: func(_, host int) float64 { return float64(20 + 1000*host) }})
	var p result.Profile
	NewExplainer(r, 100).AddHostCauses(&p, []result.Host{
		{Name: "web0", Error: "refused"},
		{Name: "web1", Findings: []result.Finding{{Finding: plugins.Finding{Cause: "slow-login", Cost: 900, PerTask: 900, Measure: plugins.MeasureTask}}}},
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
	if d := Compare(before, after, verdict.DefaultGain); len(d.Tasks) != 1 || d.Tasks[0].Name != "task 4" || d.Tasks[0].Where != "site.yml:8" {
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
