package play

// Account follows the critical path from the end back to the start. It sets Time, each task's Wall and each run's Critical.
func (r *Recording) Account() {
	r.Time = Split{}
	for i := range r.Tasks {
		r.Tasks[i].Wall = 0
	}
	steps := r.schedule()
	if len(steps) == 0 {
		r.Time.Startup = r.Wall
		return
	}
	j := steps[len(steps)-1].last
	if r.Unfinished {
		r.Time.Unexplained = r.Wall - j.End
	} else {
		r.Time.Controller = r.Wall - j.End
	}
	for waitedForItsEnd := true; j != nil; {
		task := &r.Tasks[j.task]
		if waitedForItsEnd {
			j.Critical, task.Wall = true, task.Wall+j.End-j.Start
			r.Time.addRun(j.Run)
		}
		// A prompt is the user's own time, wherever it comes.
		prompt := min(find(j.Before, Pause).Time, j.delay)
		if r.Time.Waits += prompt; j.previous == nil {
			r.Time.Startup += j.delay - prompt
			break
		}
		r.Time.Controller, task.Wall = r.Time.Controller+j.delay-prompt, task.Wall+j.delay
		if waitedForItsEnd = j.after != nil && j.after.End >= j.previous.Start; waitedForItsEnd {
			j = j.after
		} else {
			j = j.previous
		}
	}
	for i := range r.Tasks {
		r.Tasks[i].Wall = r.Tasks[i].Wall.Round()
	}
	split := &r.Time
	for _, part := range []*Millis{
		&split.Startup, &split.Controller, &split.Connection, &split.Modules, &split.Waits, &split.Unexplained,
	} {
		*part = part.Round()
	}
	r.Time.Controller = (r.Time.Controller + r.Wall - r.Time.Total()).Round() // what rounding took
}

// forkTime is the most that a worker takes to start, before it can be sampled, and to end.
const forkTime Millis = 50

// Split says where one run's time went.
func (r *Run) Split() (s Split) {
	s.addRun(r)
	return s
}

func (s *Split) addRun(run *Run) {
	took, sampled := run.End-run.Start, total(run.Parts)
	scale := Millis(1)
	if sampled > took {
		scale = took / sampled
	}
	for _, part := range run.Parts {
		s.add(part.Kind, part.Time*scale)
	}
	rest := max(took-sampled, 0)
	s.Controller += min(rest, forkTime)
	s.Unexplained += rest - min(rest, forkTime)
}
