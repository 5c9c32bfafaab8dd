package play

// Account follows the critical path from the end back to the start. It sets Time, ControllerTime,
// each task's Wall and each run's Critical.
func (r *Recording) Account() {
	r.Time, r.ControllerTime = Split{}, nil
	for i := range r.Tasks {
		r.Tasks[i].Wall = 0
	}
	steps := r.schedule()
	if len(steps) == 0 {
		r.Time.Startup = r.Wall
		return
	}
	j, d := steps[len(steps)-1].last, division{map[Share]Millis{}, map[string]*workTimes{}}
	if r.Unfinished {
		r.Time.Unexplained = r.Wall - j.End
	} else {
		r.Time.Controller = r.Wall - j.End
		// After its recap, Ansible only ends its processes.
		d.add("", r.Time.Controller, r.Ending, r.EndingWork.times(), fit(total(r.Ending), r.Time.Controller), Fork)
	}
	for waitedForItsEnd := true; j != nil; {
		task := &r.Tasks[j.task]
		file := FileOf(r.Place(task.TaskInfo))
		if waitedForItsEnd {
			j.Critical, task.Wall = true, task.Wall+j.End-j.Start
			r.Time.addRun(j.Run)
			d.add(file, j.Split().Controller, j.Parts, j.Work.times(), fit(total(j.Parts), j.End-j.Start), Fork)
		}
		// A prompt is the user's own time, wherever it comes.
		prompt := min(find(j.Before, Pause).Time, j.delay)
		if r.Time.Waits += prompt; j.previous == nil {
			r.Time.Startup += j.delay - prompt
			break
		}
		r.Time.Controller, task.Wall = r.Time.Controller+j.delay-prompt, task.Wall+j.delay
		d.addDelay(file, j, j.delay-prompt)
		if waitedForItsEnd = j.after != nil && j.after.End >= j.previous.Start; waitedForItsEnd {
			j = j.after
		} else {
			j = j.previous
		}
	}
	for i := range r.Tasks {
		r.Tasks[i].Wall = r.Tasks[i].Wall.Round()
	}
	r.ControllerTime = d.shares()
	split := &r.Time
	for _, part := range []*Millis{
		&split.Startup, &split.Controller, &split.Connection, &split.Modules, &split.Waits, &split.Unexplained,
	} {
		*part = part.Round()
	}
	r.Time.Controller = (r.Time.Controller + r.Wall - r.Time.Total()).Round() // what rounding took
}

// forkTime is the most that a worker takes to start, before it can be timed, and to end.
const forkTime Millis = 50

// Split says where one run's time went.
func (r *Run) Split() (s Split) {
	s.addRun(r)
	return s
}

func (s *Split) addRun(run *Run) {
	took, timed := run.End-run.Start, total(run.Parts)
	scale := fit(timed, took)
	for _, part := range run.Parts {
		s.add(part.Kind, part.Time*scale)
	}
	rest := max(took-timed, 0)
	s.Controller += min(rest, forkTime)
	s.Unexplained += rest - min(rest, forkTime)
}

// fit returns the factor by which parts must shrink to fit into a time.
func fit(parts, took Millis) Millis {
	if parts > took {
		return took / parts
	}
	return 1
}
