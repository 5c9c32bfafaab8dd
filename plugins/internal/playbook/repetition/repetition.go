// Package repetition finds work that is done piece by piece, and that Ansible could do in one go.
package repetition

import (
	"fmt"
	"maps"
	"slices"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// Backend is the diagnoser.
var Backend = playbook.Backend("playbook-repetition", "finds loops, copies and skipped includes that go one piece at a time",
	itemLoops, recursiveCopies, skippedTasks)

// takeLists are the modules whose name may be a list.
var takeLists = []string{
	"apk", "apt", "dnf", "dnf5", "flatpak", "homebrew", "openbsd_pkg", "package", "pacman", "pip", "pkgin", "pkgng", "portage",
	"snap", "xbps", "yum", "zypper",
}

// besidesTheModule is all that running a module costs, but for its own work.
var besidesTheModule = append(play.ConnectionKinds(), play.OnController, play.Template, play.Variables)

func itemLoops(s play.Summary) []plugins.PlaybookFinding {
	return playbook.EachTask(s, func(i int, t play.TaskSummary) *plugins.PlaybookFinding {
		items := float64(playbook.PerHost(t, play.Millis(t.Items)))
		if !t.LoopsOverName || items < 2 || !slices.Contains(takeLists, t.Action) {
			return nil
		}
		removal := play.Removal{Tasks: []int{i}, Share: 1 - 1/items}
		if t.Changed > 0 { // the packages must still be installed
			removal.Kinds = besidesTheModule
		}
		return &plugins.PlaybookFinding{
			Cause: "item-loop", TakesList: true, Cure: playbook.Without(removal),
			Summary: fmt.Sprintf("%s runs %s %.0f times on each host, once for each item", playbook.Name(t), t.Action, items),
			Advice:  fmt.Sprintf("Give the module the whole list, and drop the loop.\n%s:\n  name: \"{{ THE_LIST }}\"", t.Action),
		}
	})
}

// archiveModules is how many modules unarchive runs.
const archiveModules = 3

func recursiveCopies(s play.Summary) []plugins.PlaybookFinding {
	return playbook.EachTask(s, func(i int, t play.TaskSummary) *plugins.PlaybookFinding {
		// One file takes two modules at most: stat, and then copy or file.
		each := float64(t.Modules) / float64(max(t.Items, t.Runs-t.Skipped, 1))
		if t.Action != "copy" || each <= 2*archiveModules {
			return nil
		}
		return &plugins.PlaybookFinding{
			Cause: "recursive-copy", Cure: playbook.Without(play.Removal{Tasks: []int{i}, Share: 1 - archiveModules/each}),
			Summary: fmt.Sprintf("%s copies a folder file by file, with %.0f modules on each host", playbook.Name(t), each),
			Advice: "Send the folder in one go, with ansible.posix.synchronize, " +
				"or as an archive with ansible.builtin.unarchive.",
		}
	})
}

// manySkipped is where an include begins to cost less than skipping its tasks.
const manySkipped = 5

func skippedTasks(s play.Summary) (findings []plugins.PlaybookFinding) {
	byCondition := map[string][]int{}
	for i, t := range s.Tasks {
		if t.ConditionAt != "" && t.Skipped > 0 {
			byCondition[t.ConditionAt] = append(byCondition[t.ConditionAt], i)
		}
	}
	places := slices.SortedFunc(maps.Keys(byCondition), func(a, b string) int {
		return len(byCondition[b]) - len(byCondition[a])
	})
	for _, place := range places[:min(len(places), playbook.MostFindings)] {
		if tasks := byCondition[place]; len(tasks) >= manySkipped {
			findings = append(findings, plugins.PlaybookFinding{
				// The include is a task too, so one stays.
				Cause: "skipped-tasks", Where: place,
				Cure:    playbook.Without(play.Removal{Tasks: tasks[1:], Status: play.Skipped, Share: 1}),
				Summary: fmt.Sprintf("one `when` is passed on to %d tasks, which are then skipped one by one", len(tasks)),
				Advice: "Use include_tasks or include_role there, which is skipped once. " +
					"Its tags then no longer pass to the tasks within.",
			})
		}
	}
	return findings
}
