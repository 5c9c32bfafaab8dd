package play

import (
	"cmp"
	"slices"
)

// A job is a run, with what it had to wait for.
type job struct {
	*Run
	// task is its position in the recording, and host a number that its host's jobs share.
	task, host int
	// after is the job whose end let this one start: its host's last, one that freed a fork, or the last of the step before.
	after *job
	// previous is the job that the main process started just before this one.
	previous *job
	// delay is the main process's own time, from the later of those two to this start.
	delay Millis
	// Before reaches back to the start of previous. earlierFork is as much of its forking as came before
	// the delay, and inDelay is the share of the rest that fits into the delay.
	earlierFork, inDelay Millis
}

// A step is jobs that all end before the next step begins.
type step struct {
	jobs []*job
	last *job
}

// schedule rebuilds why each run started when it did.
func (r *Recording) schedule() (steps []step) {
	var jobs []*job
	hosts := map[string]int{}
	for i := range r.Tasks {
		for j := range r.Tasks[i].Hosts {
			run := &r.Tasks[i].Hosts[j]
			host, known := hosts[run.Name]
			if !known {
				host = len(hosts)
				hosts[run.Name] = host
			}
			jobs = append(jobs, &job{Run: run, task: i, host: host})
		}
	}
	slices.SortStableFunc(jobs, func(a, b *job) int { return cmp.Compare(a.Start, b.Start) })

	var previous, barrier *job
	var running queue
	lastOfHost := make([]*job, len(hosts))
	for i, j := range jobs {
		// A strategy that eetune does not know may not have waited, whatever it announced.
		if n := len(steps); n == 0 || j.Step != previous.Step && steps[n-1].last.End <= j.Start {
			if steps, running = append(steps, step{last: j}), nil; n > 0 {
				barrier = steps[n-1].last
			}
		}
		s := &steps[len(steps)-1]
		waitedFor := [...]*job{barrier, lastOfHost[j.host], nil, nil}
		if previous != nil && previous.NoWorker {
			waitedFor[3] = previous
		}
		if len(running) >= r.forksFor(j.task, r.Controller.Forks) {
			waitedFor[2] = jobs[running.pop().index]
		}
		for _, other := range waitedFor {
			if other != nil && other.End <= j.Start && (j.after == nil || other.End > j.after.End) {
				j.after = other
			}
		}
		j.previous = previous
		j.delay, j.inDelay = j.Start-j.ready(), 1
		if previous != nil && j.WorkBefore != (Work{}) {
			j.earlierFork = min(max(Millis(j.WorkBefore.Fork), 0), j.ready()-previous.Start)
			j.inDelay = fit(total(j.Before)-j.earlierFork, j.delay)
		}
		running.push(entry{j.End, i})
		if s.jobs, previous, lastOfHost[j.host] = append(s.jobs, j), j, j; j.End >= s.last.End {
			s.last = j
		}
	}
	return steps
}

// ready is when the main process could have begun to start the job.
func (j *job) ready() (at Millis) {
	if j.previous != nil {
		at = j.previous.Start
	}
	if j.after != nil {
		at = max(at, j.after.End)
	}
	return at
}

func (r *Recording) forksFor(task, forks int) int {
	if throttle := r.Tasks[task].Throttle; throttle > 0 {
		return min(throttle, max(forks, 1))
	}
	return max(forks, 1)
}
