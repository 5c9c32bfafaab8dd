// Package playbook holds what the backends that explain a playbook share. Each folder below is one of them.
package playbook

import (
	"cmp"
	"context"
	"slices"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
)

// A Rule finds one cause.
type Rule func(play.Summary) []plugins.PlaybookFinding

// Backend returns a diagnoser that applies rules.
func Backend(name, summary string, rules ...Rule) plugins.Backend {
	return backend{plugins.Info{Name: name, Summary: summary}, rules}
}

type backend struct {
	info  plugins.Info
	rules []Rule
}

func (b backend) Info() plugins.Info { return b.info }

func (b backend) DiagnosePlaybook(_ context.Context, p plugins.Playbook) (findings []plugins.PlaybookFinding, err error) {
	for _, rule := range b.rules {
		findings = append(findings, rule(p.Summary)...)
	}
	return findings, nil
}

// MostFindings bounds the findings of one cause, as pricing each takes a replay.
const MostFindings = 10

// EachTask returns what find makes of each task, for the tasks that the playbook waited longest for.
func EachTask(
	s play.Summary, find func(position int, t play.TaskSummary) *plugins.PlaybookFinding,
) (findings []plugins.PlaybookFinding) {
	positions := make([]int, len(s.Tasks))
	for i := range positions {
		positions[i] = i
	}
	slices.SortStableFunc(positions, func(a, b int) int { return cmp.Compare(s.Tasks[b].Wall, s.Tasks[a].Wall) })
	for _, i := range positions {
		if f := find(i, s.Tasks[i]); f != nil && len(findings) < MostFindings {
			f.Where = cmp.Or(f.Where, Where(s, i))
			findings = append(findings, *f)
		}
	}
	return findings
}

// Where is a task's place. A play's own gathering of facts has the play's.
func Where(s play.Summary, task int) string {
	return cmp.Or(s.Tasks[task].Where, s.Plays[s.Tasks[task].PlayIndex].Where)
}

// Name is a task's name in a sentence.
func Name(t play.TaskSummary) string {
	if t.NoLog {
		return "a task under no_log"
	}
	return `"` + t.Name + `"`
}

// PerHost divides a task's total among the runs that were not skipped.
func PerHost(t play.TaskSummary, total play.Millis) play.Millis {
	return total / play.Millis(max(t.Runs-t.Skipped, 1))
}

// Noticeable is the least share of a run that ordinary work must take, to be worth a finding.
// It is a share, so that a slow machine and a quick one give the same findings.
const Noticeable = 0.05

// Everywhere adds up the parts of the start-up, the main process and all tasks.
func Everywhere(s play.Summary) play.Parts {
	all := play.Parts{}.Add(s.Startup).Add(s.Main)
	for _, t := range s.Tasks {
		all = all.Add(t.Parts)
	}
	return all
}

// Without is a cure that takes time out of a run.
func Without(removals ...play.Removal) play.WhatIf { return play.WhatIf{Without: removals} }
