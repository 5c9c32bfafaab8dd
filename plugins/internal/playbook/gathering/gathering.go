// Package gathering finds facts that are gathered again, and facts so large that they slow every later task.
package gathering

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// Backend is the diagnoser.
var Backend = playbook.Backend("playbook-facts", "finds facts that a playbook gathers again, or that slow its later tasks",
	repeated, large)

// repeated leaves a setup task alone, as someone wrote it in order to get fresh facts.
func repeated(s play.Summary) []plugins.PlaybookFinding {
	var tasks []int
	for i, t := range s.Tasks {
		if t.Implicit && t.Again > 0 {
			tasks = append(tasks, i)
		}
	}
	if len(tasks) == 0 {
		return nil
	}
	return []plugins.PlaybookFinding{{
		Cause: "repeated-gathering", Where: playbook.Where(s, tasks[0]),
		Cure: playbook.Without(play.Removal{Tasks: tasks, Again: true, Share: 1}),
		Summary: fmt.Sprintf("facts that an earlier play had gathered are gathered again, in %s",
			english.Plural(len(tasks), "play", "")),
		Advice: "Gather them once, unless a later play needs facts that an earlier one changes. In ansible.cfg:\n" +
			"[defaults]\ngathering = smart",
	}}
}

// largeFacts is ten times what setup gives on an ordinary host.
const largeFacts = 200_000

func large(s play.Summary) []plugins.PlaybookFinding {
	first := slices.IndexFunc(s.Tasks, func(t play.TaskSummary) bool { return t.FactsBytes > largeFacts })
	if first < 0 {
		return nil
	}
	var hosts []string
	for _, h := range s.Hosts {
		if h.FactsBytes > largeFacts {
			hosts = append(hosts, h.Name)
		}
	}
	// The facts cost time when they arrive, and whenever variables are merged, which goes on after the last task.
	arriving := play.Removal{
		Tasks: []int{first}, Hosts: hosts, Kinds: []play.Kind{play.OnController, play.Action, play.Results, play.Fork}, Share: 1,
	}
	merging := play.Removal{Kinds: []play.Kind{play.Variables, play.Facts}, Share: 1}
	if len(hosts) < len(s.Hosts) {
		merging.Hosts = hosts
	}
	t := s.Tasks[first]
	return []plugins.PlaybookFinding{{
		Cause: "large-facts", Where: playbook.Where(s, first), Hosts: hosts,
		Cure: play.WhatIf{Without: []play.Removal{arriving, merging}},
		Summary: fmt.Sprintf("%s gives a host %s of facts, which Ansible copies for every later task",
			playbook.Name(t), humanize.Bytes(uint64(t.FactsBytes))),
		Advice: "Gather fewer, with gather_subset or filter. Or keep Ansible from copying them, " +
			"if your plays read ansible_facts.NAME and not ansible_NAME:\n[defaults]\ninject_facts_as_vars = false",
	}}
}
