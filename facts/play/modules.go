package play

import "slices"

// move gives up to took of one kind's time to another.
func (run *pending) move(from, to Kind, took Millis) {
	source := find(run.Parts, from)
	took = max(min(took, source.Time), 0)
	source.Time = (source.Time - took).Round()
	run.Parts = addTo(run.Parts, to, took)
}

// divideModuleTimes takes sleeps and Python's start out of each module's time. The
// controller cannot see the start, but every module pays it, so a host's quickest ones show it.
// The fast connection needs no such estimate.
func (b *builder) divideModuleTimes() {
	pool := func(run *pending) string {
		if b.Tasks[run.task].Delegated {
			return run.Name + "\x00delegated"
		}
		return run.Name
	}
	quick, known, actions := map[string][]Millis{}, map[string]Millis{}, map[string][]string{}
	for _, run := range b.order {
		// Only a command says how much of its time was its own. The others count if they are among the quickest.
		if n := run.modules(); n > 0 && !run.Fast && run.Status != Unfinished && b.Tasks[run.task].Action != "raw" {
			took := find(run.Parts, Module).Time
			if !b.Tasks[run.task].Async {
				if took -= run.command; run.command > 0 {
					known[pool(run)] = max(known[pool(run)], took/Millis(n))
				}
			}
			quick[pool(run)] = append(quick[pool(run)], max(took, 0)/Millis(n))
			if seen, action := actions[pool(run)], b.Tasks[run.task].Action; len(seen) < enoughActions &&
				!slices.Contains(seen, action) {
				actions[pool(run)] = append(seen, action)
			}
		}
	}
	for _, times := range quick {
		slices.Sort(times)
	}
	for _, run := range b.order {
		task := b.Tasks[run.task]
		if run.Fast {
			run.move(Module, Login, find(run.Parts, Module).Time-run.module)
		} else if times := quick[pool(run)]; len(times) > 0 && task.Action != "raw" {
			overhead := times[(len(times)-1)/3]
			if len(actions[pool(run)]) < enoughActions {
				overhead = min(overhead, b.slowestStart(run, known[pool(run)]))
			}
			overhead *= Millis(run.modules())
			if run.command > 0 && !task.Async {
				overhead = find(run.Parts, Module).Time - run.command
			}
			run.move(Module, Overhead, overhead)
		}
		// While an async job runs, the wait for it is the job's own time.
		if polled := find(run.Parts, Poll); task.Async && run.command > 0 {
			run.move(Poll, Module, run.command)
		} else if task.Async {
			run.move(Poll, Module, polled.Time-polled.Time/Millis(2*max(polled.Count, 1)))
		}
		run.move(Module, Sleep, run.sleep)
	}
}

// enoughActions is how many different modules a host must have run, for one of them to be a quick one.
const enoughActions = 3

// slowestStart is the most that starting Python can have cost a module, on a host whose modules may all be slow. Unless a
// command has shown more, that is half of what starting Ansible took the controller, and what a command without Python takes.
func (b *builder) slowestStart(run *pending, shownByCommands Millis) Millis {
	if b.loading == 0 {
		return b.Wall
	}
	cleanup := find(run.Parts, Cleanup)
	return max(shownByCommands, b.loading/2+cleanup.Time/Millis(max(cleanup.Count, 1)))
}
