// Package controller finds slow work on the controller: lookups, templates and callbacks.
package controller

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// Backend is the diagnoser.
var Backend = playbook.Backend("playbook-controller", "finds slow lookups, templates and callbacks",
	lookups, variables, templates, callbacks)

// A use is one plugin or variable, over the whole run.
type use struct {
	play.Part
	// tasks are the positions of those that it ran in.
	tasks []int
}

// uses returns the costliest parts of one kind.
func uses(s play.Summary, kind play.Kind) (found []use) {
	all := play.Parts{}.Add(s.Main).Add(s.Startup)
	for _, t := range s.Tasks {
		all = all.Add(t.Parts)
	}
	for _, part := range all {
		if part.Kind == kind {
			found = append(found, use{Part: part})
		}
	}
	slices.SortStableFunc(found, func(a, b use) int { return cmp.Compare(b.Time, a.Time) })
	found = found[:min(len(found), playbook.MostFindings)]
	for i, u := range found {
		for position, t := range s.Tasks {
			if slices.ContainsFunc(t.Parts, func(p play.Part) bool {
				return p.Kind == kind && p.Name == u.Name &&
					p.Variable == u.Variable
			}) {
				found[i].tasks = append(found[i].tasks, position)
			}
		}
	}
	return found
}

func (u use) where(s play.Summary) string {
	if u.Where != "" || len(u.tasks) == 0 {
		return u.Where
	}
	return playbook.Where(s, u.tasks[0])
}

func (u use) times() string {
	return fmt.Sprintf("%s, for about %s each", english.Plural(max(u.Count, 1), "time", ""), u.Time/play.Millis(max(u.Count, 1)))
}

// once is the cure of working a variable out in one task only.
func (u use) once() play.WhatIf {
	return playbook.Without(play.Removal{
		Kinds: []play.Kind{u.Kind}, Name: u.Name, Variable: u.Variable, Share: 1 - 1/float64(max(len(u.tasks), 2)),
	})
}

func (u use) onceAdvice() string {
	return fmt.Sprintf("Ansible works a variable out each time that it is used. Do it once, at the start of the play:\n"+
		"- ansible.builtin.set_fact:\n    %s: \"{{ %[1]s }}\"", u.Variable)
}

func lookups(s play.Summary) (findings []plugins.PlaybookFinding) {
	for _, u := range uses(s, play.Lookup) {
		f := plugins.PlaybookFinding{Cause: "slow-lookup", Where: u.where(s)}
		if plugin := cmp.Or(u.Name, "under no_log"); u.Variable != "" && len(u.tasks) > 1 {
			f.Summary, f.Advice, f.Cure = fmt.Sprintf("the lookup %s, in the variable %s, ran %s",
				plugin, u.Variable, u.times()), u.onceAdvice(), u.once()
		} else {
			f.Summary, f.Advice = fmt.Sprintf("the lookup %s ran %s", plugin,
				u.times()), "Make what it asks quicker, or look the value up once, with run_once and set_fact."
			f.Cure, f.AtMost = playbook.Without(play.Removal{
				Tasks: u.tasks, Kinds: []play.Kind{play.Lookup}, Name: u.Name, Variable: u.Variable, Share: 1,
			}), true
		}
		findings = append(findings, f)
	}
	return findings
}

// slowTemplate is several times what the templates of an ordinary task take together.
const slowTemplate play.Millis = 100

func variables(s play.Summary) (findings []plugins.PlaybookFinding) {
	for _, u := range uses(s, play.Template) {
		var runs int
		for _, i := range u.tasks {
			runs += s.Tasks[i].Runs
		}
		if u.Variable != "" && len(u.tasks) > 1 && u.Time/play.Millis(runs) > slowTemplate/4 {
			findings = append(findings, plugins.PlaybookFinding{
				Cause: "slow-template", Where: u.where(s), Advice: u.onceAdvice(), Cure: u.once(),
				Summary: fmt.Sprintf("the variable %s was worked out in %d tasks, for about %s on each host",
					u.Variable, len(u.tasks), u.Time/play.Millis(runs)),
			})
		}
	}
	return findings
}

func templates(s play.Summary) []plugins.PlaybookFinding {
	return playbook.EachTask(s, func(i int, t play.TaskSummary) *plugins.PlaybookFinding {
		took := playbook.PerHost(t, t.Parts.Time(play.Template))
		if took < 5*slowTemplate || took < slowTemplate*playbook.PerHost(t, play.Millis(t.Items)) {
			return nil
		}
		return &plugins.PlaybookFinding{
			Cause: "slow-template", General: true, AtMost: true,
			Cure:    playbook.Without(play.Removal{Tasks: []int{i}, Kinds: []play.Kind{play.Template}, Share: 1}),
			Summary: fmt.Sprintf("the templates of %s take %s for each host", playbook.Name(t), took),
			Advice: "Look for a loop over all hosts' hostvars, or a long chain of filters. " +
				"Work out what is the same for every host once, with run_once and set_fact.",
		}
	})
}

func callbacks(s play.Summary) (findings []plugins.PlaybookFinding) {
	for _, u := range uses(s, play.Callback) {
		// Printing a result takes a millisecond or so, and is sampled now and then. The callback profile makes the recording.
		if u.Time/play.Millis(max(u.Count, 1)) > 25 && u.Name != "default" && u.Name != "profile" {
			findings = append(findings, plugins.PlaybookFinding{
				Cause:   "slow-callback",
				Cure:    playbook.Without(play.Removal{Kinds: []play.Kind{play.Callback}, Name: u.Name, Share: 1}),
				Summary: fmt.Sprintf("the callback %s ran %s, and Ansible starts no task meanwhile", u.Name, u.times()),
				Advice: fmt.Sprintf("Take %s out of callbacks_enabled or callback_plugins where you do not need it, "+
					"or have it send its data in the background.", u.Name),
			})
		}
	}
	return findings
}
