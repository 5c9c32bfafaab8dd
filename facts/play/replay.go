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

// A replayed job has a job's times under a what-if.
type replayed struct {
	*job
	delay, took, cpu Millis
	noWorker         bool
}

// Wall is how long the run would have taken.
func (p *Replay) Wall(w WhatIf) (wall Millis) {
	if p.Unchanged > 0 && len(w.Without)+w.Forks+w.Controllers+len(w.OneBatch)+len(w.TypicalHosts) == 0 {
		return p.Unchanged
	}
	r := p.recording
	byTask, general := w.selectorsByTask(len(r.Tasks))
	typical, controllers := p.typicalTimes(w.TypicalHosts), max(w.Controllers, 1)
	slow, end := setOf(w.TypicalHosts), Millis(0)
	var steps [][]replayed
	for _, s := range p.steps {
		works := make([]replayed, len(s.jobs))
		for i, j := range s.jobs {
			selectors := byTask[j.task]
			if j.previous == nil { // the start-up is no task's own
				selectors = slices.DeleteFunc(slices.Clone(general), func(s selector) bool { return len(s.Kinds) == 0 })
			}
			took, noWorker := stretch{j.End - j.Start, j.Parts, &j.Work, 0, 1}.shorten(j.Run, byTask[j.task])
			if usual, ok := typical[j.task]; ok && slow[j.Name] {
				took = min(took, usual)
			}
			delay, _ := stretch{j.delay, j.Before, &j.WorkBefore, j.earlierFork, j.inDelay}.shorten(j.Run, selectors)
			if noWorker = noWorker || j.NoWorker; noWorker {
				took /= Millis(controllers)
			}
			if j.previous != nil {
				delay /= Millis(controllers)
			}
			works[i] = replayed{j, delay, took, min(j.CPU, took), noWorker}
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
				if cpu += each.cpu; each.previous != nil {
					cpu += each.delay
				}
			}
			took = max(took, min(cpu/Millis(max(r.Controller.CPUs, 1)*controllers), p.runStep(works, 1)))
		}
		wall += took
	}
	ending, _ := stretch{r.Wall - end, r.Ending, &r.EndingWork, 0, 1}.shorten(new(Run), general)
	return wall + ending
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
func (p *Replay) joinBatches(steps [][]replayed, plays []int) (joined [][]replayed) {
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
func (p *Replay) runStep(works []replayed, forks int) (end Millis) {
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
		done := clock + w.took
		if running.push(entry{done, e.index}); w.noWorker {
			clock = done
		}
		if end = max(end, done); next[e.index] > 0 {
			ready.push(entry{done, next[e.index]})
		}
	}
	return end
}
