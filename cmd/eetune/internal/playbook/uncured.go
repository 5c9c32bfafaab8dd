package playbook

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
)

// largeShare is the share of a run that no part may hold without a finding.
const largeShare = 0.2

// A largePart is a part of the run's time, and the kinds of work that make it up.
type largePart struct {
	words string
	took  play.Millis
	kinds []play.Kind
	where string
}

// addUncured adds a finding for each large part of which the cures that were found leave half or more.
func (e *Explainer) addUncured(profile *result.Profile, s play.Summary, cured play.WhatIf) {
	r, wall := e.recording, play.Millis(-1)
	for _, part := range e.parts(s) {
		if part.took < largeShare*r.Wall || part.took <= 0 {
			continue
		}
		left, without := part.took, play.WhatIf{Without: []play.Removal{{Kinds: part.kinds, Share: 1}}}
		if len(part.kinds) > 0 {
			if wall < 0 {
				wall = e.replay.Wall(cured)
			}
			// A part may save less than it took, if other work runs beside it.
			left = min(wall-e.replay.Wall(cured.And(without)), part.took)
			if left < part.took/2 && left < min(e.replay.Saving(without), part.took)/2 {
				continue
			}
		}
		addFinding(profile, "", plugins.PlaybookFinding{
			Cause: result.NoKnownCure, Where: part.where, AtMost: true, Advice: "No cure is known.",
			Summary: fmt.Sprintf("%s takes %.0f%% of the run", part.words, float64(100*part.took/r.Wall)),
		}, left)
		if len(part.kinds) > 0 {
			cured, wall = cured.And(without), -1
		}
	}
}

// parts lists each kind of the controller's work before the whole of it, so that a finding is as exact as it can be.
func (e *Explainer) parts(s play.Summary) (parts []largePart) {
	r := e.recording
	for _, part := range r.ControllerByKind() {
		// The shares are sorted, so this is the file that has caused the most of it.
		first := slices.IndexFunc(r.ControllerTime, func(share play.Share) bool { return share.Kind == part.Kind })
		parts = append(parts, largePart{
			"on the controller, " + part.Kind.Words(), part.Time, []play.Kind{part.Kind}, r.ControllerTime[first].File,
		})
	}
	starting := []play.Kind{play.Loading, play.Inventory, play.InventoryHost, play.Include, play.YAML, play.Vault,
		play.Plugins, play.OnController}
	if len(s.Startup) > 0 { // a cure for that kind is one for the start-up too
		starting = append(starting, largest(s.Startup))
	}
	modules := []play.Kind{play.Module}
	return append(parts,
		largePart{ledBy("the controller's work", r.ControllerByKind()), r.Time.Controller, play.ControllerKinds(), ""},
		largePart{"the connection", r.Time.Connection, play.ConnectionKinds(), ""},
		largePart{"the modules' own work", r.Time.Modules, modules, mostOf(r, s, modules)},
		largePart{"waiting", r.Time.Waits, play.WaitKinds(), mostOf(r, s, play.WaitKinds())},
		largePart{ledBy("the start-up", s.Startup), r.Time.Startup, starting, ""},
		largePart{"time that the recorder did not see", r.Time.Unexplained, nil, ""},
	)
}

// ledBy adds the largest kind of work to the name of a part.
func ledBy(name string, parts play.Parts) string {
	if len(parts) < 2 {
		return name
	}
	return fmt.Sprintf("%s, most of all %s,", name, largest(parts).Words())
}

func largest(parts play.Parts) play.Kind {
	return slices.MaxFunc(parts, func(a, b play.Part) int { return cmp.Compare(a.Time, b.Time) }).Kind
}

// mostOf returns the place of the task that has over half of some kinds of work, if one has.
func mostOf(r *play.Recording, s play.Summary, kinds []play.Kind) string {
	var all play.Millis
	for _, t := range s.Tasks {
		all += t.Parts.Time(kinds...)
	}
	if i := slices.IndexFunc(s.Tasks, func(t play.TaskSummary) bool { return t.Parts.Time(kinds...) > all/2 }); i >= 0 {
		return r.Place(s.Tasks[i].TaskInfo)
	}
	return ""
}
