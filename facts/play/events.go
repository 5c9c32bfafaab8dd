package play

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
	"unique"

	"github.com/segmentio/encoding/json" // three times as fast as the standard library on these lines
)

// eventsVersion is the format of the events that the callback writes.
const eventsVersion = 1

// lastMillis is in the year 9999, the last that JSON can hold.
const lastMillis = 2.534e14

// MaxRuns is the most runs, each one task on one host, that a recording may have.
const MaxRuns = 1_000_000

// An event is one line of the callback's file, or one that the program which started Ansible adds.
type event struct {
	Event string `json:"event"`
	At    Millis `json:"ms"` // since 1970

	Version      int    `json:"version"`
	ProcessStart Millis `json:"process_ms"`
	Controller
	ExitStatus int `json:"exit_status"`

	Play  int       `json:"play"`
	Name  string    `json:"name"`
	Where string    `json:"where"`
	Free  bool      `json:"free"`
	Task  int       `json:"task"`
	About *TaskInfo `json:"about"`

	Run        int    `json:"run"`
	Host       string `json:"host"`
	Parts      []Part `json:"parts"`
	Doing      Kind   `json:"doing"`
	Shared     *bool  `json:"shared"`
	Status     string `json:"status"`
	Items      int    `json:"items"`
	FactsBytes int    `json:"facts_bytes"`
	Command    Millis `json:"command_ms"`
	Sleep      Millis `json:"sleep_ms"`

	Module       Millis   `json:"module_ms"`
	FellBack     []string `json:"fell_back"`
	CannotBeFast bool     `json:"cannot_be_fast"`

	Work           Work `json:"work"`
	FalseCondition int  `json:"false_condition"`
	NoWorker       bool `json:"no_worker"`
	Local          bool `json:"local"`
	PipeliningOn   bool `json:"pipelining_on"`
}

// AreEvents reports whether a file that starts with these bytes holds events.
func AreEvents(start []byte) bool { return bytes.HasPrefix(start, []byte(`{"event":`)) }

// ErrNoEvents means that Ansible never loaded the callback.
var ErrNoEvents = errors.New("nothing was recorded")

// ReadEvents makes a recording of what the callback eetune.host.profile wrote. It reads a
// file that was cut short as far as it goes, and counts the lines that it cannot read.
func ReadEvents(r io.Reader) (*Recording, error) {
	b := &builder{runs: map[int]*pending{}, tasks: map[int]int{}}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 16<<20)
	var e event
	for lines.Scan() {
		clear(e.Parts[:cap(e.Parts)])
		e = event{Parts: e.Parts[:0]}
		if len(lines.Bytes()) == 0 {
			continue
		}
		// A crash can leave a file with blocks of zeros, which may join the start of one line to the end of another.
		if bytes.IndexByte(lines.Bytes(), 0) >= 0 || json.Unmarshal(lines.Bytes(), &e) != nil || e.At <= 0 {
			b.Damaged++
			continue
		}
		if e.Event == "recording" && e.Version != eventsVersion {
			return nil, fmt.Errorf("it has format version %d, and this eetune reads version %d; upgrade eetune",
				e.Version, eventsVersion)
		}
		if b.add(&e); len(b.order) > MaxRuns {
			return nil, errTooManyRuns
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	if b.recordings == 0 {
		return nil, ErrNoEvents
	}
	b.Began = time.UnixMilli(int64(min(b.began, lastMillis))).UTC().Truncate(time.Second)
	return b.finish(), nil
}

// A pending run is one whose events are still being read.
type pending struct {
	Run
	task           int
	command, sleep Millis
	// module is the time of its modules, as the fast connection has measured it on the host.
	module Millis
	// seen is when its worker last reported.
	seen Millis
}

type builder struct {
	Recording
	began Millis
	// loading is the time before the recorder was there.
	loading    Millis
	recordings int
	sawStats   bool

	play, step int
	free       bool
	tasks      map[int]int // the callback's numbers, to positions in Tasks
	runs       map[int]*pending
	order      []*pending
}

func (b *builder) add(e *event) {
	if e.Event == "recording" {
		b.recordings++
	}
	if b.recordings > 1 { // a wrapper script ran a second playbook
		return
	}
	b.began = cmp.Or(b.began, min(cmp.Or(e.ProcessStart, e.At), e.At))
	at := max(e.At-b.began, 0).Round()
	b.Wall = max(b.Wall, at)

	switch run := b.runs[e.Run]; {
	case e.Event == "recording":
		b.loading = at
	case e.Event == "playbook":
		b.Controller = e.Controller
	case e.Event == "play":
		if e.Play < 0 || e.Play >= len(b.Plays) {
			e.Play, b.Plays = len(b.Plays), append(b.Plays, Play{Name: e.Name, Where: e.Where})
		}
		b.play, b.free, b.step = e.Play, e.Free, b.step+1
		b.Plays[b.play].Batches++
	case e.Event == "step" && !b.free:
		b.step++
	case e.Event == "task" && e.About != nil && len(b.Plays) > 0:
		e.About.Play, e.About.PlayIndex = b.Plays[b.play].Name, b.play
		b.tasks[e.Task], b.Tasks = len(b.Tasks), append(b.Tasks, Task{TaskInfo: *e.About})
	case e.Event == "start":
		if task, known := b.tasks[e.Task]; known {
			run = &pending{
				Run: Run{Name: intern(e.Host), Status: Unfinished, Start: at, Step: b.step,
					Before: e.parts(0), WorkBefore: e.Work},
				task: task,
			}
			if len(b.order) == 0 && b.loading > 0 {
				run.Before = append(run.Before, Part{Kind: Loading, Time: b.loading})
			}
			b.runs[e.Run], b.order = run, append(b.order, run)
		} else {
			b.Damaged++
		}
	case e.Event == "stats":
		b.sawStats, b.ExitStatus, b.Controller.CPU = true, e.ExitStatus, e.CPU
		b.Ending, b.EndingWork = e.parts(0), e.Work
		b.HostsFailed = b.HostsFailed || e.ExitStatus != 0
	case e.Event == "exited":
		b.ExitStatus = e.ExitStatus
	case run != nil:
		run.add(e, at)
	case e.Event == "result":
		b.Damaged++
	}
}

func (run *pending) add(e *event, at Millis) {
	switch e.Event {
	case "working", "worked":
		if e.Event == "working" && run.End > 0 && run.seen > 0 { // its thread was too late
			return
		}
		run.Parts, run.Doing, run.CPU, run.seen = e.parts(1), intern(e.Doing), e.CPU, at
		run.Work, run.FalseCondition, run.Local, run.PipeliningOn = e.Work, e.FalseCondition, e.Local, e.PipeliningOn
		run.NoWorker = e.NoWorker
		run.Unshared = e.Shared != nil && !*e.Shared
		run.module, run.Fast, run.FellBack = e.Module, e.Module > 0 && len(e.FellBack) == 0, e.FellBack
		run.CannotBeFast = e.CannotBeFast
	case "result":
		run.Status, run.Items, run.FactsBytes = intern(e.Status), e.Items, e.FactsBytes
		run.command, run.sleep = e.Command, e.Sleep
	}
	// The main process may take a result late, or before the worker has said that it is done.
	if e.Event == "worked" || e.Event == "result" {
		run.End = min(cmp.Or(run.End, at), at)
	}
}

func intern[S ~string](s S) S { return unique.Make(s).Value() }

// parts copies the event's parts that say something, with room for more, and shares their names. Its work is among them.
func (e *event) parts(more int) []Part {
	parts, work := slices.DeleteFunc(e.Parts, func(p Part) bool { return p.Kind == Idle || p.Time <= 0 }), e.Work.times()
	for i := range parts {
		p := &parts[i]
		if p.Kind, p.Count = intern(p.Kind), max(p.Count, 0); p.Name != "" || p.Variable != "" {
			p.Name, p.Variable, p.Where = intern(p.Name), intern(p.Variable), intern(p.Where)
		}
	}
	e.Parts = addTo(parts, OnController, work.total())
	return append(make([]Part, 0, len(e.Parts)+more), e.Parts...)
}

func (b *builder) finish() *Recording {
	b.Unfinished = !b.sawStats
	gathered, counts := map[string]bool{}, make([]int, len(b.Tasks))
	for _, run := range b.order {
		counts[run.task]++
		if run.End == 0 { // it was still at work when the recording ended
			if run.End = b.Wall; run.Doing != "" {
				run.Parts = addTo(run.Parts, run.Doing, b.Wall-run.seen)
			}
		}
		if run.End = max(run.End, run.Start); run.Status != Unfinished {
			run.Doing = ""
		}
		if run.Status != Skipped || run.FalseCondition < 0 || run.FalseCondition > len(b.Tasks[run.task].Conditions) {
			run.FalseCondition = 0
		}
		if b.Tasks[run.task].Gathers() && run.Status != Skipped {
			run.Again, gathered[run.Name] = gathered[run.Name], true
		}
	}
	b.divideModuleTimes()
	b.runs = nil
	for i, run := range b.order {
		task := &b.Tasks[run.task]
		if task.Hosts == nil {
			task.Hosts = make([]Run, 0, counts[run.task])
		}
		task.Hosts, b.order[i] = append(task.Hosts, run.Run), nil // so that no run is held twice
	}
	recording := b.Recording
	recording.Plays, recording.Tasks = append([]Play{}, b.Plays...), append([]Task{}, b.Tasks...)
	recording.Account()
	return &recording
}

func addTo(parts []Part, kind Kind, took Millis) []Part {
	if took <= 0 {
		return parts
	}
	if part := find(parts, kind); part.Time > 0 {
		part.Time = (part.Time + took).Round()
		return parts
	}
	return append(parts, Part{Kind: kind, Time: took.Round()})
}
