// Package controller finds slow work on the controller: lookups, templates, variables and callbacks.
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
var Backend = playbook.Backend("playbook-controller", "finds slow lookups, templates, variables and callbacks",
	lookups, slowVariables, templates, manyVariables, factCache, callbacks, speedUps)

// A use is one plugin or variable, over the whole run.
type use struct {
	play.Part
	// tasks are the positions of those that it ran in.
	tasks []int
}

// uses returns the costliest parts of one kind.
func uses(s play.Summary, kind play.Kind) (found []use) {
	for _, part := range playbook.Everywhere(s) {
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

func templates(s play.Summary) []plugins.PlaybookFinding {
	return playbook.EachTask(s, func(i int, t play.TaskSummary) *plugins.PlaybookFinding {
		took := t.Parts.Time(play.Template)
		if took < t.Parts.Time(play.ControllerKinds()...)/2 || t.Wall < 2*playbook.Noticeable*s.Wall {
			return nil
		}
		return &plugins.PlaybookFinding{
			Cause: "slow-template", General: true, AtMost: true,
			Cure:    playbook.Without(play.Removal{Tasks: []int{i}, Kinds: []play.Kind{play.Template}, Share: 1}),
			Summary: fmt.Sprintf("the templates of %s take %s for each host", playbook.Name(t), playbook.PerHost(t, took)),
			Advice: "Look for a loop over all hosts' hostvars, or a long chain of filters. " +
				"Work out what is the same for every host once, with run_once and set_fact.",
		}
	})
}

func speedUps(s play.Summary) []plugins.PlaybookFinding {
	cure := s.WithSpeedUps()
	if len(cure.Without) == 0 {
		return nil
	}
	var runs int
	for _, t := range s.Tasks {
		runs += t.Runs
	}
	return []plugins.PlaybookFinding{{
		Cause: "controller-overhead", General: true, Cure: cure,
		Summary: fmt.Sprintf("Ansible forks, loads plugins and compiles Jinja anew for each task on each host, %s in all",
			english.Plural(runs, "time", "")),
		Advice: "eetune's speed-ups on the controller spare most of that, and the playbook needs no edit:\n" +
			"eetune run --fast -- ansible-playbook ...",
	}}
}

func callbacks(s play.Summary) (findings []plugins.PlaybookFinding) {
	for _, u := range uses(s, play.Callback) {
		// The callback default prints the results, and profile makes the recording.
		if u.Time > playbook.Noticeable*s.Wall && !slices.Contains([]string{"", "default", "profile"}, u.Name) {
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
