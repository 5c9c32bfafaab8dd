package play

import (
	"slices"
)

// A WhatIf says how a run would have been different under a cure.
type WhatIf struct {
	Without []Removal `json:"without,omitempty"`
	// Forks, unless zero, takes the place of the recorded number.
	Forks int `json:"forks,omitempty"`
	// Controllers, if above one, share the hosts, each with that many forks.
	Controllers int `json:"controllers,omitempty"`
	// OneBatch lists plays, by position, that run without serial.
	OneBatch []int `json:"one_batch,omitempty"`
	// TypicalHosts take no longer for each task than the other hosts' median.
	TypicalHosts []string `json:"typical_hosts,omitempty"`
}

// A Removal takes time out of the runs that it selects. An empty field selects all.
type Removal struct {
	Tasks  []int    `json:"tasks,omitempty"` // positions in the recording
	Hosts  []string `json:"hosts,omitempty"`
	Status string   `json:"status,omitempty"`
	Again  bool     `json:"again,omitempty"` // only runs that gather facts again

	// Kinds, Name and Variable select parts. Without Kinds it is the whole run, and the work of starting it.
	Kinds    []Kind `json:"kinds,omitempty"`
	Name     string `json:"name,omitempty"`
	Variable string `json:"variable,omitempty"`

	// Share is the fraction of that time which goes, above 0 and up to 1.
	Share float64 `json:"share"`
	// PerModule, unless zero, is the most that goes for each module that was run.
	PerModule Millis `json:"per_module_ms,omitempty"`
	// NoWorker has the main process do what is left of the runs, one after the other.
	NoWorker bool `json:"no_worker,omitempty"`
}

// And returns both differences at once.
func (w WhatIf) And(other WhatIf) WhatIf {
	return WhatIf{
		Without: slices.Concat(w.Without, other.Without), Forks: max(w.Forks, other.Forks),
		Controllers: max(w.Controllers, other.Controllers),
		OneBatch:    slices.Concat(w.OneBatch, other.OneBatch), TypicalHosts: slices.Concat(w.TypicalHosts, other.TypicalHosts),
	}
}

// A selector is a removal that is ready to be asked about many runs.
type selector struct {
	Removal
	hosts map[string]bool
	// work has the positions in a Work of the kinds that it selects.
	work []int
}

// selectorsByTask returns the removals that concern each task, and those that concern no task in particular.
func (w WhatIf) selectorsByTask(tasks int) (byTask [][]selector, general []selector) {
	byTask = make([][]selector, tasks)
	for _, removal := range w.Without {
		s := selector{Removal: removal, hosts: setOf(removal.Hosts)}
		s.Share = min(max(s.Share, 0), 1)
		for i, kind := range workKinds {
			if s.Name == "" && s.Variable == "" && slices.Contains(s.Kinds, kind) {
				s.work = append(s.work, i)
			}
		}
		for task := range byTask {
			if len(s.Tasks) == 0 {
				byTask[task] = append(byTask[task], s)
			}
		}
		for _, task := range slices.Compact(slices.Sorted(slices.Values(s.Tasks))) {
			if task >= 0 && task < tasks {
				byTask[task] = append(byTask[task], s)
			}
		}
		if len(s.Tasks)+len(s.Hosts) == 0 && s.Status == "" && !s.Again {
			general = append(general, s)
		}
	}
	return byTask, general
}

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}

func (s *selector) selects(run *Run) bool {
	return (len(s.Hosts) == 0 || s.hosts[run.Name]) && (s.Status == "" || s.Status == run.Status) && (run.Again || !s.Again)
}

// A stretch is a time, with what was done in it.
type stretch struct {
	took  Millis
	parts []Part
	work  *Work
	// earlierFork and scale take out what was done before the time began.
	earlierFork, scale Millis
}

// shorten returns what is left of the time, and whether the run would have no worker.
func (t stretch) shorten(run *Run, selectors []selector) (took Millis, noWorker bool) {
	if len(selectors) == 0 || t.took <= 0 {
		return max(t.took, 0), false
	}
	var buffer [16]Millis
	left, work, whole, gone := buffer[:0], t.work.times(), Millis(1), Millis(0)
	for i := range t.parts {
		if left = append(left, t.parts[i].Time); t.parts[i].Kind == OnController {
			left[i] = max(left[i]-work.total(), 0)
		}
	}
	work[forking] -= t.earlierFork
	for n := range selectors {
		s := &selectors[n]
		if !s.selects(run) {
			continue
		}
		if noWorker = noWorker || s.NoWorker; len(s.Kinds) == 0 {
			whole *= Millis(1 - s.Share)
			continue
		}
		allowed := t.took
		if s.PerModule > 0 {
			allowed = s.PerModule * Millis(run.modules())
		}
		take := func(from *Millis) {
			part := min(*from*Millis(s.Share), allowed/t.scale)
			*from, gone, allowed = *from-part, gone+part, allowed-part*t.scale
		}
		for _, i := range s.work {
			take(&work[i])
		}
		for i := range t.parts {
			if part := &t.parts[i]; (s.Name == "" || s.Name == part.Name) && (s.Variable == "" || s.Variable == part.Variable) &&
				slices.Contains(s.Kinds, part.Kind) {
				take(&left[i])
			}
		}
	}
	return max(t.took-gone*t.scale, 0) * whole, noWorker
}
