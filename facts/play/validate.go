package play

import "fmt"

// Validate returns why a recording that was read from a file cannot be used.
func (r *Recording) Validate() error {
	runs := 0
	for _, task := range r.Tasks {
		if task.PlayIndex < 0 || task.PlayIndex >= len(r.Plays) {
			return fmt.Errorf("the task at %s belongs to no play", task.Where)
		}
		for _, run := range task.Hosts {
			if run.Start < 0 || run.End < run.Start || run.End > r.Wall {
				return fmt.Errorf("the task at %s has times outside the recording", task.Where)
			}
		}
		if runs += len(task.Hosts); runs > MaxRuns {
			return errTooManyRuns
		}
	}
	return nil
}

var errTooManyRuns = fmt.Errorf("it is above the limit of %d runs of a task on a host; record fewer hosts, with --limit", MaxRuns)

// EndAtLastRun makes a recording whose later tasks are missing end with the ones that it has.
func (r *Recording) EndAtLastRun() {
	r.Wall, r.Unfinished, r.Ending = 0, true, nil
	for _, task := range r.Tasks {
		for _, run := range task.Hosts {
			r.Wall = max(r.Wall, run.End)
		}
	}
	r.Account()
}
