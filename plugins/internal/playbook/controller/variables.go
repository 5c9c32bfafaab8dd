package controller

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// slowVariables adds up what a variable costs in all tasks and items, however little that is in each.
func slowVariables(s play.Summary) (findings []plugins.PlaybookFinding) {
	all := playbook.Everywhere(s)
	for _, u := range uses(s, play.Template) {
		if u.Variable == "" {
			continue
		}
		var hosts int
		for _, i := range u.tasks {
			hosts = max(hosts, s.Tasks[i].Runs)
		}
		if i := slices.IndexFunc(all, func(p play.Part) bool { return p.Kind == play.Compile && p.Variable == u.Variable }); i >= 0 {
			u.Time += all[i].Time
		}
		// With set_fact, each host still works it out once.
		times := max(u.Count/max(hosts, 1), len(u.tasks))
		if times < 2 || u.Time < playbook.Noticeable*s.Wall {
			continue
		}
		findings = append(findings, plugins.PlaybookFinding{
			Cause: "slow-template", Where: u.where(s), Advice: u.onceAdvice(),
			Cure: playbook.Without(play.Removal{
				Kinds: []play.Kind{play.Template, play.Compile}, Variable: u.Variable, Share: 1 - 1/float64(times),
			}),
			Summary: fmt.Sprintf("the variable %s was worked out in %s, %d times on each host, for about %s each",
				u.Variable, english.Plural(len(u.tasks), "task", ""), times, u.Time/play.Millis(times*max(hosts, 1))),
		})
	}
	return findings
}

// manyVariables finds the files whose variables every task pays for, whether it reads them or not.
func manyVariables(s play.Summary) (findings []plugins.PlaybookFinding) {
	all := playbook.Everywhere(s)
	for _, part := range all {
		if part.Kind != play.Variables || part.Name == "" || part.Time < 2*playbook.Noticeable*s.Wall {
			continue
		}
		findings = append(findings, plugins.PlaybookFinding{
			Cause: "many-variables", Where: part.Name,
			Cure: playbook.Without(play.Removal{Kinds: []play.Kind{play.Variables, play.YAML}, Name: part.Name, Share: 1}),
			Summary: fmt.Sprintf("Ansible copies the variables of %s for each task on each host, whether they are read or not; "+
				"they are %.0f%% of its work on variables", part.Name, float64(100*part.Time/all.Time(play.Variables))),
			Advice: "Take out those that no task reads. Those that few tasks read can go below one key, " +
				"or into a file that those tasks look up.",
		})
	}
	// Ansible keeps no copy of a file in vars_files, nor of one that is included again and again.
	for _, u := range uses(s, play.YAML) {
		if u.Name != "" && u.Count > 2*len(s.Hosts) && u.Time > 2*playbook.Noticeable*s.Wall &&
			!slices.ContainsFunc(findings, func(f plugins.PlaybookFinding) bool { return f.Where == u.Name }) {
			findings = append(findings, plugins.PlaybookFinding{
				Cause: "many-variables", Where: u.Name, AtMost: true,
				Cure: playbook.Without(play.Removal{Kinds: []play.Kind{play.YAML}, Name: u.Name,
					Share: 1 - 1/float64(u.Count)}),
				Summary: fmt.Sprintf("Ansible read %s %s", u.Name, u.times()),
				Advice: "A file in vars_files is read for each task on each host. Load it once, with include_vars, " +
					"or move it to group_vars.",
			})
		}
	}
	return findings[:min(len(findings), playbook.MostFindings)]
}

func factCache(s play.Summary) []plugins.PlaybookFinding {
	took := playbook.Everywhere(s).Time(play.FactCache)
	if took < playbook.Noticeable*s.Wall {
		return nil
	}
	return []plugins.PlaybookFinding{{
		Cause: "slow-fact-cache", Cure: playbook.Without(play.Removal{Kinds: []play.Kind{play.FactCache}, Share: 1}),
		Summary: fmt.Sprintf("Ansible takes a host's facts from its cache anew for each task, which took %s in all", took),
		Advice: "If no run needs the facts of an earlier one, keep them in memory. In ansible.cfg:\n" +
			"[defaults]\nfact_caching = memory",
	}}
}
