package cure

import (
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
)

// A doubt says how far a variable, or a task that reads it, may be other than in a real run.
type doubt int

const (
	noDoubt doubt = iota
	// mayDiffer is for what was registered after --check had left some work undone.
	mayDiffer
	// differs is for what comes from a task that --check skipped.
	differs
)

// followCheckMode gives each outcome its doubt, by following the results of tasks through register and set_fact.
func (r *run) followCheckMode() {
	type variable struct{ host, name string }
	// Without a host, it is the latest on any host, as run_once and hostvars pass values from one to another.
	doubts := map[variable]doubt{{"", "ansible_check_mode"}: differs}
	var leftUndone bool
	for _, o := range r.outcomes {
		o.doubt, o.afterUndoneWork = noDoubt, leftUndone
		for _, word := range o.Words {
			d, own := doubts[variable{o.Host, word}]
			if !own || slices.Contains(o.Words, "hostvars") {
				d = max(d, doubts[variable{"", word}])
			}
			if !slices.Contains(o.Registers, word) {
				o.doubt = max(o.doubt, d)
			}
		}
		leftUndone = leftUndone || o.skippedByCheck || o.changesHost() || o.Status == play.Skipped && o.doubt == differs
		gives := o.doubt
		if o.skippedByCheck {
			gives = differs
		} else if leftUndone && !slices.Contains(onController, o.Action) {
			gives = max(gives, mayDiffer)
		}
		for _, name := range o.Registers {
			doubts[variable{o.Host, name}], doubts[variable{"", name}] = gives, gives
		}
	}
}

// onController are the actions that see nothing of a host but its variables, and change nothing there.
var onController = []string{"add_host", "assert", "debug", "fail", "group_by", "set_fact"}

func (o *outcome) changesHost() bool { return o.Changed && !slices.Contains(onController, o.Action) }

// A failureCause says what has caused a failure under --check.
type failureCause int

const (
	thePlaybook failureCause = iota
	checkMode
	maybeCheckMode
)

func (r *run) failureCause(failed *outcome) failureCause {
	switch r.followCheckMode(); {
	case failed.Status == unreachable:
		return thePlaybook
	case failed.doubt == differs:
		return checkMode
	case failed.doubt == mayDiffer, failed.afterUndoneWork && !slices.Contains(onController, failed.Action):
		return maybeCheckMode
	}
	return thePlaybook
}

// unproven lists the tasks of which the runs cannot say that a real run would give the same, and counts all tasks.
// A task that a real run would skip too is not among them.
func unproven(runs []*run, checkMode bool) (list []result.Unproven, tasks int) {
	runs[0].followCheckMode()
	seen, listed := map[string]bool{}, map[string]bool{}
	for _, o := range runs[0].outcomes {
		var why string
		switch {
		case checkMode && (o.skippedByCheck || o.Status == play.Skipped && o.doubt != noDoubt):
			why = result.SkippedByCheck
		case !steady(runs, o.key):
			why = result.Unsteady
		case o.NoLog && o.Status != play.Skipped:
			why = result.Hidden
		}
		if seen[o.Where] = true; why != "" && !listed[o.Where] {
			listed[o.Where], list = true, append(list, result.Unproven{Name: runs[0].name(o), Where: o.Where, Why: why})
		}
	}
	return list, len(seen)
}
