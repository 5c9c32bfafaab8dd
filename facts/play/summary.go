package play

import (
	"cmp"
	"slices"
)

// A Summary is a recording added up by task and by host, so that its size does not grow with their product.
type Summary struct {
	Wall       Millis     `json:"wall_ms"`
	Time       Split      `json:"time_ms"`
	Controller Controller `json:"controller"`
	// WorkerCPU is that of all workers together.
	WorkerCPU Millis `json:"worker_cpu_ms"`
	Plays     []Play `json:"plays"`
	// Tasks has the positions that a [Removal] names.
	Tasks []TaskSummary `json:"tasks"`
	Hosts []HostSummary `json:"hosts"`
	// Startup is what the main process did before the first task, and Main what it did from then on.
	Startup Parts `json:"startup,omitempty"`
	Main    Parts `json:"main,omitempty"`
}

// A TaskSummary adds up one task's runs.
type TaskSummary struct {
	TaskInfo
	Wall Millis `json:"wall_ms"` // its share of the critical path
	// Runs is how many there were, and the next three how many of them were so.
	Runs    int `json:"runs"`
	Skipped int `json:"skipped,omitempty"`
	Changed int `json:"changed,omitempty"`
	Again   int `json:"again,omitempty"`
	// Local and PipeliningOn count the runs that were so.
	Local        int `json:"local,omitempty"`
	PipeliningOn int `json:"pipelining_on,omitempty"`
	// SkippedBy counts, for each of its conditions, the runs that it was the false one of.
	SkippedBy []int `json:"skipped_by,omitempty"`
	// Items, Modules and Parts are sums over all runs, and FactsBytes is the largest.
	Items      int   `json:"items,omitempty"`
	Modules    int   `json:"modules,omitempty"`
	FactsBytes int   `json:"facts_bytes,omitempty"`
	Parts      Parts `json:"parts,omitempty"`
}

// A HostSummary adds up one host's runs.
type HostSummary struct {
	Name string `json:"name"`
	// Took is the time of its runs, and Critical the part of that which the playbook waited for.
	Took     Millis `json:"took_ms"`
	Critical Millis `json:"critical_ms"`
	// Typical is what the other hosts' median took for the tasks that it shared with them, and Excess how much longer it took.
	Typical Millis `json:"typical_ms"`
	Excess  Millis `json:"excess_ms"`
	// WorstTask is the position of the task with the most of that excess.
	WorstTask  int  `json:"worst_task"`
	Modules    int  `json:"modules,omitempty"`
	FactsBytes int  `json:"facts_bytes,omitempty"`
	Unshared   bool `json:"unshared,omitempty"`
	// CannotBeFast says that the fast connection would not cover a task there, or has fallen back.
	CannotBeFast bool `json:"cannot_be_fast,omitempty"`
	// Fast says that the host was reached over the fast connection.
	Fast  bool  `json:"fast,omitempty"`
	Parts Parts `json:"parts,omitempty"`
}

// Parts has one part for each kind, name and variable.
type Parts []Part

// Of returns the time and the count of the given kinds together.
func (parts Parts) Of(kinds ...Kind) (took Millis, count int) {
	for _, part := range parts {
		if slices.Contains(kinds, part.Kind) {
			took, count = took+part.Time, count+part.Count
		}
	}
	return took, count
}

// Time returns the time of the given kinds together.
func (parts Parts) Time(kinds ...Kind) Millis { took, _ := parts.Of(kinds...); return took }

// Add returns the parts with others added to them.
func (parts Parts) Add(others []Part) Parts {
	for _, other := range others {
		if i := slices.IndexFunc(parts, func(p Part) bool {
			return p.Kind == other.Kind && p.Name == other.Name &&
				p.Variable == other.Variable
		}); i >= 0 {
			parts[i].Time, parts[i].Count = parts[i].Time+other.Time, parts[i].Count+other.Count
		} else {
			parts = append(parts, other)
		}
	}
	return parts
}

// Summary adds the recording up.
func (r *Recording) Summary() Summary {
	s := Summary{Wall: r.Wall, Time: r.Time, Controller: r.Controller, Plays: r.Plays, Main: Parts{}.Add(r.Ending)}
	positions, worst := map[string]int{}, map[string]Millis{}
	mainWork := r.EndingWork.times()
	for i, task := range r.Tasks {
		var work workTimes
		sum, usual := TaskSummary{TaskInfo: task.TaskInfo, Wall: task.Wall, Runs: len(task.Hosts)}, task.usualTimes()
		for j := range task.Hosts {
			run := &task.Hosts[j]
			sum.add(run)
			work.add(run.Work.times(), 1)
			if s.WorkerCPU += run.CPU; i+j == 0 {
				s.Startup = s.Startup.Add(run.Before).divided(run.WorkBefore.times())
			} else {
				s.Main = s.Main.Add(run.Before)
				mainWork.add(run.WorkBefore.times(), 1)
			}
			if _, known := positions[run.Name]; !known {
				positions[run.Name], s.Hosts = len(s.Hosts), append(s.Hosts, HostSummary{Name: run.Name})
			}
			h, took := &s.Hosts[positions[run.Name]], run.End-run.Start
			if h.add(run); len(usual) < 2 || run.Status == Skipped {
				continue
			}
			// The median of the others lies one place from the middle, on the side away from this run.
			typical := usual[(len(usual)-2)/2]
			if took <= typical {
				typical = usual[(len(usual)-2)/2+1]
			}
			if h.Typical, h.Excess = h.Typical+typical, h.Excess+took-typical; took-typical > worst[run.Name] {
				worst[run.Name], h.WorstTask = took-typical, i
			}
		}
		sum.Parts = sum.Parts.divided(work)
		s.Tasks = append(s.Tasks, sum)
	}
	s.Main = s.Main.divided(mainWork)
	slices.SortStableFunc(s.Hosts, func(a, b HostSummary) int { return cmp.Compare(b.Critical, a.Critical) })
	return s
}

// usualTimes returns, in order, the times of the runs that were not skipped.
func (t Task) usualTimes() (times []Millis) {
	for i := range t.Hosts {
		if run := &t.Hosts[i]; run.Status != Skipped {
			times = append(times, run.End-run.Start)
		}
	}
	slices.Sort(times)
	return times
}

func (t *TaskSummary) add(run *Run) {
	t.Items, t.Modules, t.FactsBytes = t.Items+run.Items, t.Modules+run.modules(), max(t.FactsBytes, run.FactsBytes)
	t.Parts = t.Parts.Add(run.Parts)
	count := func(counter *int, is bool) {
		if is {
			*counter++
		}
	}
	count(&t.Skipped, run.Status == Skipped)
	count(&t.Changed, run.Status == Changed)
	count(&t.Again, run.Again)
	count(&t.Local, run.Local)
	count(&t.PipeliningOn, run.PipeliningOn)
	if at := run.FalseCondition - 1; at >= 0 && at < len(t.Conditions) {
		t.SkippedBy = append(t.SkippedBy, make([]int, len(t.Conditions)-len(t.SkippedBy))...)
		t.SkippedBy[at]++
	}
}

// FalseCondition returns the condition that had the task skipped most often, if any did.
func (t TaskSummary) FalseCondition() (c Condition, found bool) {
	if len(t.SkippedBy) == 0 || len(t.SkippedBy) > len(t.Conditions) {
		return c, false
	}
	return t.Conditions[slices.Index(t.SkippedBy, slices.Max(t.SkippedBy))], true
}

func (h *HostSummary) add(run *Run) {
	h.Fast = h.Fast || run.Fast
	h.CannotBeFast = h.CannotBeFast || run.CannotBeFast || len(run.FellBack) > 0
	if h.Took += run.End - run.Start; run.Critical {
		h.Critical += run.End - run.Start
	}
	h.Modules, h.FactsBytes, h.Parts = h.Modules+run.modules(), max(h.FactsBytes, run.FactsBytes), h.Parts.Add(run.Parts)
	h.Unshared = h.Unshared || run.Unshared
}
