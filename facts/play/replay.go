package play

import (
	"cmp"
	"slices"
)

// A Replay runs a recorded schedule again on paper, to find what a cure would save.
// So one slow host among fifty saves its excess, and a task off the critical path saves nothing.
type Replay struct {
	recording *Recording
	steps     []step
	// Unchanged is the replayed wall time with nothing different. Savings are
	// measured against it, so that the model's own error cancels.
	Unchanged Millis
}

// NewReplay prepares a recording, which must not change afterwards.
func NewReplay(r *Recording) *Replay {
	replay := &Replay{recording: r, steps: r.schedule()}
	replay.Unchanged = replay.Wall(WhatIf{})
	return replay
}

// Saving is the wall time that the difference would have saved.
func (p *Replay) Saving(w WhatIf) Millis { return max(p.Unchanged-p.Wall(w), 0).Round() }

// work is a job's times under a what-if.
type work struct {
	*job
	delay, took, cpu Millis
}

// Wall is how long the run would have taken.
func (p *Replay) Wall(w WhatIf) (wall Millis) {
	r := p.recording
	byTask, general := w.selectorsByTask(len(r.Tasks))
	typical, controllers := p.typicalTimes(w.TypicalHosts), max(w.Controllers, 1)
	slow, end := setOf(w.TypicalHosts), Millis(0)
	var steps [][]work
	for _, s := range p.steps {
		works := make([]work, len(s.jobs))
		for i, j := range s.jobs {
			selectors := byTask[j.task]
			if j.previous == nil { // the start-up is no task's own
				selectors = slices.DeleteFunc(slices.Clone(general), func(s selector) bool { return len(s.Kinds) == 0 })
			}
			took := shorten(j.End-j.Start, j.Parts, j.Run, byTask[j.task])
			if usual, ok := typical[j.task]; ok && slow[j.Name] {
				took = min(took, usual)
			}
			works[i] = work{j, shorten(j.delay, j.Before, j.Run, selectors), took, min(j.CPU, took)}
			if j.previous != nil {
				works[i].delay /= Millis(controllers)
			}
		}
		steps, end = append(steps, works), s.last.End
	}

	forks := cmp.Or(w.Forks, r.Controller.Forks) * controllers
	for _, works := range p.joinBatches(steps, w.OneBatch) {
		took := p.runStep(works, forks)
		// More forks help only as long as the controller has CPUs for them.
		if forks > r.Controller.Forks || len(w.OneBatch) > 0 {
			var cpu Millis
			for _, each := range works {
				cpu += each.cpu
			}
			took = max(took, min(cpu/Millis(max(r.Controller.CPUs, 1)*controllers), p.runStep(works, 1)))
		}
		wall += took
	}
	return wall + shorten(r.Wall-end, r.Ending, new(Run), general)
}

// typicalTimes returns, for each task, the median time of the hosts that are not named.
func (p *Replay) typicalTimes(except []string) map[int]Millis {
	typical, excepted := map[int]Millis{}, setOf(except)
	for i, task := range p.recording.Tasks {
		if len(except) == 0 {
			break
		}
		var times []Millis
		for _, run := range task.Hosts {
			if !excepted[run.Name] && run.Status != Skipped {
				times = append(times, run.End-run.Start)
			}
		}
		if len(times) > 0 {
			typical[i] = median(times)
		}
	}
	return typical
}

func median(times []Millis) Millis {
	slices.Sort(times)
	return times[(len(times)-1)/2]
}

// joinBatches puts the steps in which the batches of a play run the same task into one.
func (p *Replay) joinBatches(steps [][]work, plays []int) (joined [][]work) {
	first := map[int]int{} // a task, to the position of its first step
	for _, works := range steps {
		task := works[0].task
		at, seen := first[task]
		switch {
		case !slices.Contains(plays, p.recording.Tasks[task].PlayIndex):
			joined = append(joined, works)
		case seen:
			joined[at] = append(joined[at], works...)
		default:
			first[task], joined = len(joined), append(joined, works)
		}
	}
	return joined
}

// runStep does as Ansible does: the main process starts one job at a time, as soon as its host and a fork are free.
func (p *Replay) runStep(works []work, forks int) (end Millis) {
	// Each host's jobs follow one another, and a host is taken again when its job has ended.
	next, lastOfHost := make([]int, len(works)), make(map[string]int, len(works))
	ready := make(queue, 0, len(works))
	for i, w := range works {
		if last, ok := lastOfHost[w.Name]; ok {
			next[last] = i
		} else {
			ready = append(ready, entry{0, i})
		}
		lastOfHost[w.Name] = i
	}
	running := make(queue, 0, min(max(forks, 0), len(works)))
	for clock := Millis(0); len(ready) > 0; {
		e := ready.pop()
		w := works[e.index]
		for clock = max(clock, e.at); len(running) >= p.recording.forksFor(w.task, forks); {
			clock = max(clock, running.pop().at)
		}
		clock += w.delay
		running.push(entry{clock + w.took, e.index})
		if end = max(end, clock+w.took); next[e.index] > 0 {
			ready.push(entry{clock + w.took, next[e.index]})
		}
	}
	return end
}
