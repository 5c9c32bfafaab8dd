// Package repetition finds work that is done piece by piece, and that Ansible could do in one go.
package repetition

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// Backend is the diagnoser.
var Backend = playbook.Backend("playbook-repetition", "finds loops, copies and skipped includes that go one piece at a time",
	itemLoops, recursiveCopies, includeLoops, delegatedLoops, skippedTasks)

// takeLists are the modules whose name may be a list.
var takeLists = []string{
	"apk", "apt", "dnf", "dnf5", "flatpak", "homebrew", "openbsd_pkg", "package", "pacman", "pip", "pkgin", "pkgng", "portage",
	"snap", "xbps", "yum", "zypper",
}

// besidesTheModule is all that running a module costs, but for its own work.
var besidesTheModule = append(play.ConnectionKinds(), play.ControllerKinds()...)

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

// includeLoops finds includes with a loop, for which Ansible loads the tasks and starts each anew for every item.
func includeLoops(s play.Summary) []plugins.PlaybookFinding {
	within, written := map[string][]int{}, map[string]map[string]bool{}
	for i, t := range s.Tasks {
		if at := t.IncludeLoopAt; at != "" {
			if within[at] = append(within[at], i); written[at] == nil {
				written[at] = map[string]bool{}
			}
			written[at][t.Where] = true
		}
	}
	return playbook.EachTask(s, func(_ int, t play.TaskSummary) *plugins.PlaybookFinding {
		tasks, different := within[t.Where], len(written[t.Where])
		if t.Items == 0 || len(tasks) < 2*max(different, 1) {
			return nil
		}
		delete(within, t.Where) // the same include may run in several plays
		// An item of a task's own loop costs the controller about what one of the include's loop does, so that one stays.
		cure := playbook.Without(play.Removal{Tasks: tasks, Kinds: forEachTask, Share: 1},
			play.Removal{Tasks: tasks, Kinds: []play.Kind{play.Template, play.Compile}, Share: warmShare})
		f := &plugins.PlaybookFinding{
			Cause: "include-loop", Cure: cure,
			Summary: fmt.Sprintf("%s loads and starts %s anew for each of %d items", playbook.Name(t),
				english.Plural(different, "task", ""), len(tasks)/different),
			Advice: "Include it once, and put the loop on its task.",
		}
		if different > 1 {
			f.AtMost, f.Advice = true, "Include it once, and put the loop on each task that needs it, "+
				"if they may run in that order."
		}
		return f
	})
}

// forEachTask is what the controller does once for a task, or far more quickly for its further items.
var forEachTask = []play.Kind{
	play.OnController, play.Fork, play.Variables, play.Facts, play.FactCache, play.Keywords, play.Plugins,
	play.Include, play.YAML,
	play.Scheduling, play.Results, play.Action,
}

// warmShare is the part of a task's templating that goes into its first use of Jinja in a new worker.
const warmShare = 0.5

// delegatedLoops finds loops that visit hosts one after the other, which Ansible would otherwise do side by side.
func delegatedLoops(s play.Summary) []plugins.PlaybookFinding {
	forks := float64(max(s.Controller.Forks, 1))
	return playbook.EachTask(s, func(i int, t play.TaskSummary) *plugins.PlaybookFinding {
		items := float64(playbook.PerHost(t, play.Millis(t.Items)))
		if !t.DelegatesToItem || items < 2 {
			return nil
		}
		turns := math.Ceil(float64(t.Runs-t.Skipped)/forks) * items
		f := &plugins.PlaybookFinding{
			Cause: "delegated-loop", Cure: playbook.Without(play.Removal{Tasks: []int{i},
				Share: 1 - math.Ceil(items/forks)/turns}),
			Summary: fmt.Sprintf("%s is delegated to %.0f hosts one after the other, and takes %s on each",
				playbook.Name(t), items,
				t.Parts.Time(append(play.ConnectionKinds(), play.Module)...)/play.Millis(t.Items)),
			Advice: "Move it to a play of those hosts, without the loop and delegate_to, so that they work side by side.",
		}
		if t.Gathers() {
			f.Advice = "Have each host gather its own facts, side by side, in a play before this one.\n- hosts: THOSE_HOSTS\n" +
				"  gather_facts: true"
		}
		return f
	})
}
