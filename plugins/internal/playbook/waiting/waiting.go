// Package waiting finds the tasks in which a playbook waits: for a fixed time, or for a module that is simply slow.
package waiting

import (
	"fmt"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// Backend is the diagnoser.
var Backend = playbook.Backend("playbook-waits", "finds pauses, sleeps, long intervals and slow modules", fixedWaits, slowTasks)

// shortest is the least interval that Ansible takes for retries and polls.
const shortest play.Millis = 1000

func fixedWaits(s play.Summary) []plugins.PlaybookFinding {
	return playbook.EachTask(s, func(i int, t play.TaskSummary) *plugins.PlaybookFinding {
		f := &plugins.PlaybookFinding{Cause: "fixed-wait"}
		removal := play.Removal{Tasks: []int{i}}
		fixed, polled := playbook.PerHost(t, t.Parts.Time(play.Pause, play.Sleep)), playbook.PerHost(t, t.Parts.Time(play.Poll))
		retried, retries := t.Parts.Of(play.Retry)
		switch delay := retried / play.Millis(max(retries, 1)); {
		case fixed > shortest/2:
			removal.Kinds, removal.Share = []play.Kind{play.Pause, play.Sleep}, 1
			f.Summary = fmt.Sprintf("%s waits for a fixed %s", playbook.Name(t), fixed)
			f.Advice = "Wait for the thing itself, so that the play goes on as soon as that is there.\n" +
				"- ansible.builtin.wait_for:\n    port: PORT  # or path: FILE"
		case polled > shortest:
			removal.Kinds, removal.Share = []play.Kind{play.Poll}, float64(1-shortest/2/polled)
			f.Summary = fmt.Sprintf("the async job of %s had ended %s before Ansible next asked", playbook.Name(t), polled)
			f.Advice = "Ask more often.\npoll: 1"
		case delay > 1.5*shortest:
			// All delays but each host's last were needed, as the condition did not yet hold after them.
			removal.Kinds, removal.Share = []play.Kind{play.Retry}, float64((delay-shortest)/playbook.PerHost(t, retried))
			f.AtMost = true
			f.Summary = fmt.Sprintf("%s waits %s between retries, so its condition may have held for nearly that long unseen",
				playbook.Name(t), delay)
			f.Advice = "Try more often, and raise retries to match.\ndelay: 1"
		default:
			return nil
		}
		f.Cure = playbook.Without(removal)
		return f
	})
}

// slowModule is the least share of the run that a slow module takes.
const slowModule = 2 * playbook.Noticeable

func slowTasks(s play.Summary) []plugins.PlaybookFinding {
	return playbook.EachTask(s, func(i int, t play.TaskSummary) *plugins.PlaybookFinding {
		took := playbook.PerHost(t, t.Parts.Time(play.Module, play.Wait))
		// On a slow or busy host every module is slow, and so is starting one.
		if start := t.Parts.Time(play.Overhead) / play.Millis(max(t.Modules, 1)); took < max(slowModule*s.Wall, 5*start) {
			return nil
		}
		f := &plugins.PlaybookFinding{
			Cause: "slow-task", General: true, AtMost: true,
			Cure:    playbook.Without(play.Removal{Tasks: []int{i}, Kinds: []play.Kind{play.Module, play.Wait}, Share: 1}),
			Summary: fmt.Sprintf("%s works for %s on each host", playbook.Name(t), took),
			Advice: "This is the module's own time, which no setting shortens. " +
				"Skip it when there is nothing to do, with creates or when, or run it beside other tasks, with async.",
		}
		if f.CheckHosts = t.Gathers(); f.CheckHosts {
			f.Advice = "`eetune check` finds out why gathering facts is slow on a host."
		}
		return f
	})
}
