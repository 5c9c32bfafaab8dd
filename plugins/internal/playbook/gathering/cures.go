package gathering

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// The planners.
var (
	Smart = playbook.Planner(plugins.Info{
		Name: "smart-gathering", Summary: "has a playbook gather each host's facts once", OptIn: true,
	}, planSmart)
	FewerFacts = playbook.Planner(plugins.Info{Name: "fewer-facts", Summary: "has a playbook gather only the kinds of facts " +
		"that it reads", OptIn: true}, planFewer)
	NoInjection = playbook.Planner(plugins.Info{
		Name: "no-fact-injection", Summary: "keeps Ansible from copying each fact into a variable", OptIn: true,
	}, planInjection)
)

// firstRead names one of the facts that match, and where it is read.
func firstRead(reads map[string]string, matches func(name string) bool) (name, place string) {
	for _, name := range slices.Sorted(maps.Keys(reads)) {
		if matches(name) {
			return name, reads[name]
		}
	}
	return "", ""
}

func cannotTell(use plugins.FactUse) string {
	if len(use.Unknown) == 0 {
		return ""
	}
	return "there is no telling which facts the playbook reads: see " + use.Unknown[0]
}

var (
	// lasting matches the facts that no task changes, short of installing another system.
	lasting = regexp.MustCompile(`^ansible_(architecture|machine|userspace_\w+|system|os_family|distribution|distribution_(major_version|release|file_\w+)|` +
		`pkg_mgr|service_mgr|virtualization_\w+|bios_\w+|board_\w+|chassis_\w+|product_\w+|system_vendor|form_factor)$`)
	// onlyLook are the actions that change nothing on a host.
	onlyLook = []string{
		"add_host", "assert", "debug", "fail", "find", "gather_facts", "getent", "group_by", "include_role", "include_tasks",
		"include_vars", "package_facts", "ping", "service_facts", "set_fact", "setup", "slurp", "stat",
	}
)

func planSmart(p plugins.Project) (*plugins.PlaybookChange, error) {
	findings := repeated(p.Summary)
	if len(findings) == 0 {
		return nil, nil
	}
	return &plugins.PlaybookChange{
		Summary:  "gather each host's facts once in a run",
		Settings: []plugins.ConfigSetting{{Section: "defaults", Key: "gathering", Value: "smart"}},
		Cure:     findings[0].Cure, MaySkipGathering: true,
		Unsafe: needsFactsAgain(p, slices.Max(findings[0].Cure.Without[0].Tasks)),
		Caution: "In every playbook of this project, a later play then gets the facts of the first, " +
			"and not what has changed since.",
	}, nil
}

// needsFactsAgain looks beyond the trial. On a host that is set up already, or under
// --check, no task changes a fact; on a new host it does.
func needsFactsAgain(p plugins.Project, lastGathering int) string {
	differs := func(name string) bool { return slices.Contains(p.Facts.Differ, name) }
	if name, place := firstRead(p.Facts.ReadLater, differs); name != "" {
		return fmt.Sprintf("a play needs its facts gathered again: %s reads %s, which was not the same the second time. "+
			"Add a setup task to that play, and then pass --force", place, name)
	}
	changing := slices.IndexFunc(p.Tasks[:lastGathering], func(t play.TaskSummary) bool {
		return !slices.Contains(onlyLook, t.Action)
	})
	if name, place := firstRead(p.Facts.ReadLater, func(name string) bool { return !lasting.MatchString(name) }); name != "" &&
		changing >= 0 {
		return fmt.Sprintf("a play may need its facts gathered again: "+
			"%s reads %s, and an earlier play changes the host, as at %s. "+
			"If that play leaves this fact alone, pass --force", place, name, playbook.Where(p.Summary, changing))
	}
	return cannotTell(p.Facts)
}

// collectors are the costly ones, with the facts that give a playbook's need of each away. This only
// chooses what to try: eetune holds the facts that a trial really lost against those that the playbook reads.
var collectors = map[string]*regexp.Regexp{
	"hardware": regexp.MustCompile(`^ansible_(processor|mem|swap|mounts|device|lvm|bios_|board_|chassis_|product_|system_vendor|form_factor|uptime)`),
	"network":  regexp.MustCompile(`^ansible_(interfaces|default_ipv|all_ipv|locally_reachable|lo$|eth\d|en[ops]\d|bond|br)`),
	"virtual":  regexp.MustCompile(`^ansible_virtualization_`),
	"facter":   regexp.MustCompile(`^(ansible_)?facter`),
	"ohai":     regexp.MustCompile(`^(ansible_)?ohai`),
}

// collectorShare is about what each of them takes of setup's own time on a healthy host.
const collectorShare = 0.15

func planFewer(p plugins.Project) (*plugins.PlaybookChange, error) {
	var unread []string
	for _, collector := range slices.Sorted(maps.Keys(collectors)) {
		if name, _ := firstRead(p.Facts.Read, collectors[collector].MatchString); name == "" {
			unread = append(unread, collector)
		}
	}
	tasks := playbook.Gatherings(p.Summary)
	if len(tasks) == 0 || len(unread) == 0 {
		return nil, nil
	}
	// The time of a host's quickest modules counts as Python's start, and in a short playbook setup is among those.
	kinds := []play.Kind{play.Module, play.Overhead}
	return &plugins.PlaybookChange{
		Summary: "leave out the facts of " + strings.Join(unread, ", "), LeaveOut: unread, Unsafe: cannotTell(p.Facts),
		Cure: playbook.Without(play.Removal{Tasks: tasks, Kinds: kinds, Share: collectorShare * float64(len(unread))}),
		Caution: "If this playbook is later edited to read one of those facts, it finds that undefined. " +
			"Other playbooks gather all facts.",
	}, nil
}

func planInjection(p plugins.Project) (*plugins.PlaybookChange, error) {
	var largest int
	for _, h := range p.Hosts {
		largest = max(largest, h.FactsBytes)
	}
	if largest == 0 {
		return nil, nil
	}
	change := &plugins.PlaybookChange{
		Summary:  "keep facts in ansible_facts alone, and copy none into a variable",
		Settings: []plugins.ConfigSetting{{Section: "defaults", Key: "inject_facts_as_vars", Value: "false"}},
		// The larger the facts, the more of the work on variables is theirs.
		Cure: playbook.Without(play.Removal{
			Kinds: []play.Kind{play.Variables, play.Facts}, Share: 0.85 * float64(largest) / float64(largest+largeFacts/4),
		}),
		Caution: "Every playbook of this project must then read ansible_facts.NAME, as ansible_NAME is undefined; " +
			"only this one was looked at.",
		Unsafe: cannotTell(p.Facts),
	}
	if name, place := firstRead(p.Facts.Injected, func(string) bool { return true }); name != "" {
		change.Unsafe = fmt.Sprintf("%s reads the injected fact %s; write ansible_facts.%s there",
			place, name, strings.TrimPrefix(name, "ansible_"))
	}
	return change, nil
}
