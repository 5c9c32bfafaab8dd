package play

import (
	"cmp"
	"slices"
	"strings"
)

// A Share is what one kind of work, caused by one file, took of the controller's time on the critical path.
type Share struct {
	Kind Kind `json:"kind"`
	// File holds the variable that was worked out, the variables that were gathered, or else the task.
	File string `json:"file,omitempty"`
	Time Millis `json:"ms"`
}

// FileOf returns the file of a place.
func FileOf(place string) string { return place[:max(strings.LastIndexByte(place, ':'), 0)] }

// Place is where a task is written. A play's own gathering of facts has the play's place.
func (r *Recording) Place(t TaskInfo) string {
	if t.Where != "" || t.PlayIndex >= len(r.Plays) {
		return t.Where
	}
	return r.Plays[t.PlayIndex].Where
}

// A division adds up the controller's time along the critical path.
type division struct {
	files map[Share]Millis
	// work is kept by the task's file, and gets its kinds at the end.
	work map[string]*workTimes
}

// add counts the controller's parts, each times scale. What they leave of took counts as the kind rest.
func (d *division) add(file string, took Millis, parts []Part, work workTimes, scale Millis, rest Kind) {
	d.addWithout(0, file, took, parts, work, scale, rest)
}

// addDelay counts what the main process did before it started a job. If it was idle, a result was on its way.
func (d *division) addDelay(file string, j *job, took Millis) {
	d.addWithout(j.earlierFork, file, took, j.Before, j.WorkBefore.times(), j.inDelay, Results)
}

// addWithout leaves out so much of the forking.
func (d *division) addWithout(fork Millis, file string, took Millis, parts []Part, work workTimes, scale Millis, rest Kind) {
	inWork := work.total()
	work[forking] -= fork
	if d.work[file] == nil {
		d.work[file] = new(workTimes)
	}
	d.work[file].add(work, scale)
	took -= (inWork - fork) * scale
	for _, part := range parts {
		share := Share{Kind: part.Kind, File: file}
		switch {
		case !part.Kind.isOnController():
			continue
		case part.Kind == OnController:
			part.Time = max(part.Time-inWork, 0)
		case part.Where != "":
			share.File = FileOf(part.Where)
		case part.Kind == Callback:
			share.File = ""
		case part.Name != "" && part.Kind != Lookup:
			share.File = part.Name
		}
		d.files[share] += part.Time * scale
		took -= part.Time * scale
	}
	if inWork == 0 { // the recorder did not say
		rest = OnController
	}
	d.files[Share{Kind: rest, File: file}] += max(took, 0)
}

// shares returns the largest first.
func (d *division) shares() (all []Share) {
	for file, work := range d.work {
		for i, took := range work {
			d.files[Share{Kind: workKinds[i], File: file}] += took
		}
	}
	for share, took := range d.files {
		if share.Time = took.Round(); share.Time > 0 {
			all = append(all, share)
		}
	}
	slices.SortFunc(all, func(a, b Share) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.File, b.File))
	})
	return all
}

// ControllerByKind adds ControllerTime up by kind, and returns the largest first.
func (r *Recording) ControllerByKind() (parts Parts) {
	for _, share := range r.ControllerTime {
		parts = parts.Add([]Part{{Kind: share.Kind, Time: share.Time}})
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return cmp.Compare(b.Time, a.Time) })
	return parts
}
