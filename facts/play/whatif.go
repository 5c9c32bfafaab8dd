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
}

// selectorsByTask returns the removals that concern each task, and those that concern no task in particular.
func (w WhatIf) selectorsByTask(tasks int) (byTask [][]selector, general []selector) {
	byTask = make([][]selector, tasks)
	for _, removal := range w.Without {
		s := selector{Removal: removal, hosts: setOf(removal.Hosts)}
		s.Share = min(max(s.Share, 0), 1)
		for task := range byTask {
			if len(s.Tasks) == 0 || slices.Contains(s.Tasks, task) {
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

func (s selector) selects(run *Run) bool {
	return (len(s.Hosts) == 0 || s.hosts[run.Name]) && (s.Status == "" || s.Status == run.Status) && (run.Again || !s.Again)
}

// shorten returns what is left of a time that the parts were sampled from.
func shorten(took Millis, parts []Part, run *Run, selectors []selector) Millis {
	if len(selectors) == 0 {
		return max(took, 0)
	}
	var buffer [16]Millis
	left, whole := buffer[:0], Millis(1)
	for _, part := range parts {
		left = append(left, part.Time)
	}
	for _, s := range selectors {
		if !s.selects(run) {
			continue
		}
		if len(s.Kinds) == 0 {
			whole *= Millis(1 - s.Share)
		}
		allowed := s.PerModule * Millis(run.modules())
		for i, part := range parts {
			if slices.Contains(s.Kinds, part.Kind) && (s.Name == "" || s.Name == part.Name) &&
				(s.Variable == "" || s.Variable == part.Variable) {
				gone := left[i] * Millis(s.Share)
				if s.PerModule > 0 {
					gone = min(gone, allowed)
					allowed -= gone
				}
				left[i], took = left[i]-gone, took-gone
			}
		}
	}
	return max(took, 0) * whole
}
