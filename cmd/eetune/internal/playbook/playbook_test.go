package playbook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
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

func TestAFileIsReadAsFarAsItGoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "recording.json")
	saved := NewExplainer(record(t, madeup.Run{Hosts: 2, Tasks: 4, Forks: 2}), 0).Explain(t.Context(), nil)
	if err := Save(path, saved); err != nil {
		t.Fatal(err)
	}
	whole, _ := os.ReadFile(path)
	read := func(text string) (result.Profile, error) {
		_ = os.WriteFile(path, []byte(text), 0o644)
		if !IsRecording(path) {
			t.Fatalf("%.50q is not taken for a recording", text)
		}
		return Read(path)
	}
	if p, err := read("\uFEFF" + string(whole)); err != nil || !reflect.DeepEqual(p.Playbook.Summary(), saved.Playbook.Summary()) || p.Findings == nil {
		t.Errorf("it changed on the way: %v", err)
	}
	for cut := 40; cut < len(whole)-2; cut += 11 {
		p, err := read(string(whole[:cut]))
		if tasks := strings.Count(string(whole[:cut]), `}]},{"play"`); tasks > 0 && (err != nil || len(p.Playbook.Tasks) < tasks || p.Findings != nil || p.Playbook.Time.Total() != p.Playbook.Wall) {
			t.Fatalf("cut at %d: %+v, %v", cut, p.Playbook, err)
		}
	}
	for text, want := range map[string]string{
		`{"version":2,"command":"profile","playbook":[]}`:                            "has format version 2",
		`{"version":1,"command":"profile","playbook":{"wall_ms":`:                    "truncated before its first task",
		`{"version":1,"command":"profile","playbook":7}`:                             "is not a recording",
		`{"version":1,"command":"profile","playbook":{"tasks":[{"play_index": 3}]}}`: "belongs to no play",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func FuzzReadProfile(f *testing.F) {
	f.Add(`{"version":1,"command":"profile","playbook":{"wall_ms":9,"plays":[{}],"tasks":[{"hosts":[{"name":"a","start_ms":1,"end_ms":5}]}]},"findings":[]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := readProfile(strings.NewReader(text)); err == nil {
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
