package play

import (
	"bytes"
	"maps"
	"slices"

	"github.com/segmentio/encoding/json"
)

// A Follower is given the events of a playbook as they are written, and knows which runs have not ended.
// Its memory does not grow with the runs that have. The zero value is ready for use.
type Follower struct {
	line    []byte
	place   string // of the play
	tasks   map[int]TaskInfo
	running map[int]begun
	// progress is when a run last began or ended.
	progress Millis
}

type begun struct {
	task int
	host string
	at   Millis
}

// Waiting is a task that hosts are still in.
type Waiting struct {
	Task  TaskInfo
	Hosts []string
	// For is how long the first of them has been in it.
	For Millis
}

// Write takes any piece of the events.
func (f *Follower) Write(text []byte) (int, error) {
	for line := range bytes.Lines(text) {
		if f.line = append(f.line, line...); line[len(line)-1] == '\n' {
			f.add(f.line)
			f.line = f.line[:0]
		}
	}
	return len(text), nil
}

func (f *Follower) add(line []byte) {
	var e struct {
		Event string   `json:"event"`
		At    Millis   `json:"ms"`
		Run   int      `json:"run"`
		Task  int      `json:"task"`
		Host  string   `json:"host"`
		Where string   `json:"where"`
		About TaskInfo `json:"about"`
	}
	if bytes.HasPrefix(line, []byte(`{"event":"work`)) || json.Unmarshal(line, &e) != nil {
		return
	}
	if f.tasks == nil || e.Event == "recording" { // a script may run one playbook after another
		f.tasks, f.running = map[int]TaskInfo{}, map[int]begun{}
	}
	switch e.Event {
	case "play":
		f.place = e.Where
	case "task":
		if e.About.Where == "" {
			e.About.Where = f.place
		}
		f.tasks[e.Task] = e.About
	case "start":
		f.running[e.Run], f.progress = begun{e.Task, e.Host, e.At}, e.At
	case "result":
		delete(f.running, e.Run)
		f.progress = e.At
	}
}

// Waiting returns what the playbook waits for at a time since 1970, and for how long no run has begun or ended.
// It leaves out pause, which says so itself, and may be asking the user.
func (f *Follower) Waiting(now Millis) (waits []Waiting, quiet Millis) {
	positions := map[int]int{}
	for _, number := range slices.Sorted(maps.Keys(f.running)) {
		run := f.running[number]
		if f.tasks[run.task].Action == "pause" {
			continue
		}
		if _, known := positions[run.task]; !known {
			positions[run.task], waits = len(waits), append(waits, Waiting{Task: f.tasks[run.task], For: now - run.at})
		}
		w := &waits[positions[run.task]]
		w.Hosts = append(w.Hosts, run.host)
	}
	return waits, now - f.progress
}
