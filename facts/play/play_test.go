package play_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/testinfra/madeup"
)

func events(run madeup.Run) []byte {
	var text bytes.Buffer
	_ = run.Write(&text)
	return text.Bytes()
}

func record(t *testing.T, run madeup.Run) *play.Recording {
	t.Helper()
	r, err := play.ReadEvents(bytes.NewReader(events(run)))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func near(got, want play.Millis) bool { return math.Abs(float64(got-want)) <= 1+float64(want)/100 }

// slowAt makes modules take 20 ms, but for one that takes longer.
func slowAt(task, host int, took float64) func(int, int) float64 {
	return func(t, h int) float64 {
		if (t == task || task < 0) && h == host {
			return took
		}
		return 20
	}
}

func TestTheTimeIsSplitAlongTheCriticalPath(t *testing.T) {
	r := record(t, madeup.Run{Hosts: 3, Tasks: 4, Forks: 5, Module: slowAt(1, 0, 5020)})
	// Every module here takes 20 ms at least, which cannot be told from Python's start.
	if s := r.Time; s.Startup != madeup.Startup || s.Modules != 5000 || s.Connection != 4*(madeup.Overhead+20) ||
		s.Unexplained != 0 || s.Total() != r.Wall {
		t.Errorf("%+v of %s", s, r.Wall)
	}
	if slow, other := r.Tasks[1].Hosts[0], r.Tasks[1].Hosts[2]; !slow.Critical || other.Critical || !near(r.Tasks[1].Wall, 5252) {
		t.Errorf("%+v", r.Tasks[1])
	}
}

func TestWhatACureSaves(t *testing.T) {
	modules := func(hosts ...string) play.WhatIf {
		return play.WhatIf{Without: []play.Removal{{Hosts: hosts, Kinds: []play.Kind{play.Module}, Share: 1}}}
	}
	twoSlow := func(task, host int) float64 {
		return max(slowAt(0, 0, 3020)(task, host), slowAt(0, 1, 1020)(task, host))
	}
	for name, c := range map[string]struct {
		run  madeup.Run
		cure play.WhatIf
		want play.Millis
	}{
		"one slow host among fifty saves its excess": {madeup.Run{Hosts: 50, Tasks: 4, Forks: 50, Module: slowAt(-1, 49, 1020)},
			play.WhatIf{TypicalHosts: []string{"web49"}}, 4000},
		"a run off the critical path saves nothing": {madeup.Run{Hosts: 3, Tasks: 3, Forks: 5, Module: twoSlow},
			modules("web1"), 0},
		"the slowest saves only down to the next": {madeup.Run{Hosts: 3, Tasks: 3, Forks: 5, Module: twoSlow},
			modules("web0"), 1998},
		"what all pay at once is saved once": {madeup.Run{Hosts: 5, Tasks: 3, Forks: 5},
			play.WhatIf{Without: []play.Removal{{Kinds: []play.Kind{play.Template}, Share: 1}}}, 30},
		"what all pay in turn is saved for each": {madeup.Run{Hosts: 5, Tasks: 3, Forks: 1},
			play.WhatIf{Without: []play.Removal{{Kinds: []play.Kind{play.Template}, Share: 1}}}, 150},
		"no more goes than is allowed for one module": {madeup.Run{Hosts: 1, Tasks: 3, Forks: 1},
			play.WhatIf{Without: []play.Removal{{Kinds: play.ConnectionKinds(), Share: 1, PerModule: 50}}}, 150},
		"a task that goes takes its start along": {madeup.Run{Hosts: 1, Tasks: 3, Forks: 1},
			play.WhatIf{Without: []play.Removal{{Tasks: []int{1}, Share: 1}}}, 252},
	} {
		if got := play.NewReplay(record(t, c.run)).Saving(c.cure); !near(got, c.want) {
			t.Errorf("%s: it saves %s, want %s", name, got, c.want)
		}
	}
}

// Whatever the times, a replay gives the recorded wall time, and with more forks that of a run which had them.
func TestReplaysAgreeWithRuns(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 1))
		run := madeup.Run{Hosts: 1 + random.IntN(12), Tasks: 1 + random.IntN(6), Forks: 1 + random.IntN(6)}
		run.Module = func(task, host int) float64 {
			return float64(rand.New(rand.NewPCG(seed, uint64(task*100+host))).IntN(3000))
		}
		r := record(t, run)
		replay := play.NewReplay(r)
		run.Forks += 3
		if wider := record(t, run).Wall; r.Time.Total() != r.Wall || !near(replay.Unchanged, r.Wall) ||
			!near(replay.Wall(play.WhatIf{Forks: run.Forks}), wider) {
			t.Errorf("seed %d: %s is split as %+v and replayed as %s; with more forks, %s as %s", seed, r.Wall, r.Time,
				replay.Unchanged, wider, replay.Wall(play.WhatIf{Forks: run.Forks}))
		}
	}
}

func TestEventsThatAreCutShortAreReadAsFarAsTheyGo(t *testing.T) {
	whole := events(madeup.Run{Hosts: 2, Tasks: 3, Forks: 1})
	tasks := 0
	for cut := bytes.IndexByte(whole, '\n'); cut < len(whole)-2; cut += 7 {
		r, err := play.ReadEvents(bytes.NewReader(whole[:cut]))
		if err != nil || !r.Unfinished || len(r.Tasks) < tasks || r.Time.Total() != r.Wall {
			t.Fatalf("cut at %d: %+v, %v", cut, r, err)
		}
		tasks = len(r.Tasks)
	}
	if _, err := play.ReadEvents(strings.NewReader(`{"event":"recording","version":2,"ms":1}`)); err == nil ||
		!strings.Contains(err.Error(), "format version 2") {
		t.Errorf("a newer format gives %v", err)
	}
}

func FuzzReadEvents(f *testing.F) {
	f.Add(events(madeup.Run{Hosts: 2, Tasks: 2, Forks: 1}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var follower play.Follower
		_, _ = follower.Write(data)
		follower.Waiting(1)
		r, err := play.ReadEvents(bytes.NewReader(data))
		if err != nil {
			return
		}
		if err := r.Validate(); err != nil {
			t.Fatal(err)
		}
		play.NewReplay(r).Saving(r.Summary().WithFast())
		play.NewReplay(r).Saving(play.WhatIf{Forks: 3, OneBatch: []int{0}, TypicalHosts: []string{"web0"},
			Without: []play.Removal{{Tasks: []int{7}, Share: 1}}})
	})
}

func TestTheControllersTimeIsDividedWhole(t *testing.T) {
	r := record(t, madeup.Run{Hosts: 3, Tasks: 40, Forks: 2})
	byFile := map[string]play.Millis{}
	for _, share := range r.ControllerTime {
		byFile[share.File] += share.Time
	}
	kinds := r.ControllerByKind()
	if !near(kinds.Time(play.ControllerKinds()...), r.Time.Controller) || kinds[0].Kind != play.Template ||
		kinds.Time(play.OnController) > 1 {
		t.Errorf("%s is divided into %+v", r.Time.Controller, kinds)
	}
	if len(byFile) != 2 || byFile["group_vars/all.yml"] <= 0 || byFile["site.yml"] < 10*byFile["group_vars/all.yml"] {
		t.Errorf("the files have %v", byFile)
	}
}

func TestRunsWithoutAWorkerTakeTurns(t *testing.T) {
	r := record(t, madeup.Run{Hosts: 5, Tasks: 1, Forks: 5, Status: func(int, int) string { return play.Skipped }})
	replay := play.NewReplay(r)
	inMain := play.WhatIf{Without: []play.Removal{{Kinds: []play.Kind{play.Fork}, Share: 1, NoWorker: true}}}
	// Each run is then 6 ms shorter, and the main process no longer forks between them.
	if got, want := replay.Wall(inMain), play.Millis(madeup.Startup+5*(madeup.Worker-6)+4*1.6); !near(got, want) {
		t.Errorf("it takes %s, want %s", got, want)
	}
}

func TestAFollowerTakesEventsInAnyPieces(t *testing.T) {
	whole := events(madeup.Run{Hosts: 3, Tasks: 2, Forks: 5})
	whole = whole[:bytes.LastIndex(whole, []byte(`{"event":"result"`))]
	for size := 1; size < 300; size += 37 {
		var f play.Follower
		for piece := range slices.Chunk(whole, size) {
			_, _ = f.Write(piece)
		}
		if waits, _ := f.Waiting(2e12); len(waits) != 1 || waits[0].Task.Name != "task 1" ||
			!slices.Equal(waits[0].Hosts, []string{"web2"}) {
			t.Errorf("in pieces of %d: %+v", size, waits)
		}
	}
}
