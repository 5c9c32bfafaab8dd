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
	delay, took Millis
	noWorker    bool
}

// Wall is how long the run would have taken.
func (p *Replay) Wall(w WhatIf) (wall Millis) {
	if p.Unchanged > 0 && len(w.Without)+w.Forks+w.Controllers+len(w.OneBatch)+len(w.TypicalHosts) == 0 {
		return p.Unchanged
	}
	r, controllers := p.recording, max(w.Controllers, 1)
	c := change{typical: p.typicalTimes(w.TypicalHosts), slow: setOf(w.TypicalHosts), controllers: Millis(controllers)}
	c.byTask, c.general = w.selectorsByTask(len(r.Tasks))
	main, forks := dispatcher{recording: r}, cmp.Or(w.Forks, r.Controller.Forks)*controllers
	var works []replayed
	for _, jobs := range p.joinBatches(w.OneBatch) {
		var cpu Millis
		works = works[:0]
		for _, j := range jobs {
			each := c.apply(j)
			if works, cpu = append(works, each), cpu+min(j.CPU, each.took); j.previous != nil {
				cpu += each.delay
			}
		}
		took := main.runStep(works, forks)
		// More forks help only as long as the controller has CPUs for them.
		if onCPUs := cpu / Millis(max(r.Controller.CPUs, 1)*controllers); onCPUs > took &&
			(forks > r.Controller.Forks || len(w.OneBatch) > 0) {
			took = max(took, min(onCPUs, main.runStep(works, 1)))
		}
		wall += took
	}
	var end Millis
	if len(p.steps) > 0 {
		end = p.steps[len(p.steps)-1].last.End
	}
	ending, _ := stretch{r.Wall - end, r.Ending, &r.EndingWork, 0, 1}.shorten(new(Run), c.general)
	return wall + ending
}

// A change is a what-if that is ready to be applied to many jobs.
type change struct {
	byTask      [][]selector
	general     []selector
	typical     map[int]Millis
	slow        map[string]bool
	controllers Millis
}

func (c *change) apply(j *job) replayed {
	selectors := c.byTask[j.task]
	took, noWorker := stretch{j.End - j.Start, j.Parts, &j.Work, 0, 1}.shorten(j.Run, selectors)
	if usual, ok := c.typical[j.task]; ok && c.slow[j.Name] {
		took = min(took, usual)
	}
	if noWorker = noWorker || j.NoWorker; noWorker {
		took /= c.controllers
	}
	sharedBy := c.controllers
	if j.previous == nil { // the start-up is no task's own
		selectors, sharedBy = slices.DeleteFunc(slices.Clone(c.general), func(s selector) bool { return len(s.Kinds) == 0 }), 1
	}
	delay, _ := stretch{j.delay, j.Before, &j.WorkBefore, j.earlierFork, j.inDelay}.shorten(j.Run, selectors)
	return replayed{j, delay / sharedBy, took, noWorker}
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
func (p *Replay) joinBatches(plays []int) (joined [][]*job) {
	first := map[int]int{} // a task, to the position of its first step
	for _, s := range p.steps {
		task := s.jobs[0].task
		at, seen := first[task]
		switch {
		case !slices.Contains(plays, p.recording.Tasks[task].PlayIndex):
			joined = append(joined, s.jobs)
		case seen:
			joined[at] = append(joined[at], s.jobs...)
		default:
			first[task], joined = len(joined), append(joined, slices.Clone(s.jobs))
		}
	}
	return joined
}

// A dispatcher is Ansible's main process. It keeps its memory from one step to the next.
type dispatcher struct {
	recording *Recording
	// next has, for each job of a step, its host's next one. lastOfHost counts jobs from 1.
	next, lastOfHost []int
	ready, running   queue
}

// runStep does as Ansible does: the main process starts one job at a time, as soon as its host and a fork are free.
func (d *dispatcher) runStep(works []replayed, forks int) (end Millis) {
	// Each host's jobs follow one another, and a host is taken again when its job has ended.
	d.next, d.ready, d.running = append(d.next[:0], make([]int, len(works))...), d.ready[:0], d.running[:0]
	for i, w := range works {
		d.lastOfHost = append(d.lastOfHost, make([]int, max(w.host+1-len(d.lastOfHost), 0))...)
		if last := d.lastOfHost[w.host]; last > 0 {
			d.next[last-1] = i
		} else {
			d.ready = append(d.ready, entry{0, i})
		}
		d.lastOfHost[w.host] = i + 1
	}
	for clock := Millis(0); len(d.ready) > 0; {
		e := d.ready.pop()
		w := works[e.index]
		for clock = max(clock, e.at); len(d.running) >= d.recording.forksFor(w.task, forks); {
			clock = max(clock, d.running.pop().at)
		}
		clock += w.delay
		done := clock + w.took
		if d.running.push(entry{done, e.index}); w.noWorker {
			clock = done
		}
		if end, d.lastOfHost[w.host] = max(end, done), 0; d.next[e.index] > 0 {
			d.ready.push(entry{done, d.next[e.index]})
		}
	}
	return end
}
