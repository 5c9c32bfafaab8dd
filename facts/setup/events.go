package setup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
)

// seconds is a reading of the target's clock.
type seconds float64

func (s seconds) millis() Millis { return Millis(max(s, 0) * 1000).Round() }

// summary is what supervise.py saw from outside.
type summary struct {
	Began, Ended, CPU seconds
	Stalled           bool
}

// event is a line of probe.py's log.
type event struct {
	Event, Kind, Name, Detail  string
	ID, Thread                 int
	At, Began                  seconds
	Python, Executable, Stdlib string
	Nofile                     int64
}

type span struct {
	kind, name, detail    string
	began, spawned, ended seconds
	calls                 []*span // of a collector
}

const (
	collectorKind = "collector"
	maxSteps      = 20
)

// A mount that answers faster than slowMount is not named.
const slowMount seconds = 0.1

func buildProfile(run summary, log []byte) *Profile {
	p := &Profile{Collectors: []Collector{}}
	if run.Stalled {
		p.Stopped = Stalled
	}
	var (
		open       = map[int]*span{}
		worksFor   = map[int]*span{} // each thread's collector
		collectors []*span
		started    = run.Ended
		extra      seconds // the probe's own work after the module
	)
	for line := range bytes.Lines(log) {
		var e event
		if json.Unmarshal(line, &e) != nil {
			continue // a killed run may end in mid-line
		}
		s := open[e.ID]
		switch {
		case e.Event == "started":
			started, p.Python, p.Executable, p.Stdlib = e.At, e.Python, e.Executable, e.Stdlib
		case e.Event == "limit":
			p.Nofile = e.Nofile
		case e.Event == "flooded":
			p.Stopped = Flooded
		case e.Event == "recompiled":
			extra = e.At - e.Began
		case e.Event == "begin":
			s = &span{kind: e.Kind, name: e.Name, detail: e.Detail, began: e.At}
			open[e.ID] = s
			if e.Kind == collectorKind {
				collectors, worksFor[e.Thread] = append(collectors, s), s
			} else if n := len(collectors); n > 0 {
				// Collectors run in turn, so a new thread works for the latest. It goes on after
				// the gather timeout has ended that collector, but then nobody waits for it.
				latest := collectors[n-1]
				if worksFor[e.Thread] = cmp.Or(worksFor[e.Thread], latest); worksFor[e.Thread] == latest {
					latest.calls = append(latest.calls, s)
				}
			}
		case e.Event == "spawned" && s != nil:
			s.spawned = e.At
		case e.Event == "end" && s != nil:
			s.ended, s.detail = e.At, cmp.Or(e.Detail, s.detail)
		}
	}

	end := run.Ended - extra
	p.Wall, p.CPU, p.Compile = (end - run.Began).millis(), (run.CPU - extra).millis(), extra.millis()
	p.Start, p.Imports = (started - run.Began).millis(), (end - started).millis()
	if n := len(collectors); n > 0 {
		p.Imports = (collectors[0].began - started).millis()
		p.Exit = (end - cmp.Or(collectors[n-1].ended, end)).millis()
	}
	for _, c := range collectors {
		p.Collectors = append(p.Collectors, c.collector(end))
	}
	return p
}

func (c *span) collector(runEnd seconds) Collector {
	end := cmp.Or(c.ended, runEnd)
	type key struct{ kind, name string }
	groups := map[key][]*span{}
	for _, call := range c.calls {
		k := key{call.kind, call.name}
		if call.kind == Mount && call.ended != 0 && call.ended-call.began < slowMount {
			k.name = ""
		}
		groups[k] = append(groups[k], call)
	}
	var steps []Step
	for k, calls := range groups {
		steps = append(steps, sumCalls(Step{Kind: k.kind, Name: k.name}, calls, end))
	}
	slices.SortFunc(steps, func(a, b Step) int { return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name)) })
	return Collector{
		Name: c.name, Time: (end - c.began).millis(), Unfinished: c.ended == 0, Steps: steps[:min(len(steps), maxSteps)],
	}
}

// sumCalls counts calls until their collector ends: one that it gave up on delays nobody after that.
func sumCalls(step Step, calls []*span, end seconds) Step {
	var whole, spawning [][2]seconds
	for _, call := range calls {
		ended := min(cmp.Or(call.ended, end), end)
		whole = append(whole, [2]seconds{call.began, ended})
		if call.kind == Command {
			spawning = append(spawning, [2]seconds{call.began, min(cmp.Or(call.spawned, ended), ended)})
		}
		step.Unfinished = step.Unfinished || call.ended == 0 || call.ended > end
		if took := (ended - call.began).millis(); took >= step.Slowest {
			step.Slowest, step.Detail = took, call.detail
		}
	}
	step.Count, step.Time, step.Spawn = len(calls), covered(whole).millis(), covered(spawning).millis()
	return step
}

// covered is the length of the union of intervals, which are in the order of their starts.
func covered(intervals [][2]seconds) (total seconds) {
	var reached seconds
	for _, in := range intervals {
		total += max(0, in[1]-max(in[0], reached))
		reached = max(reached, in[1])
	}
	return total
}
