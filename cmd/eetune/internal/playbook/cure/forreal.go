package cure

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// runForReal asks, and returns a real run in which no task reports a change but those that the user accepts.
func (t *trials) runForReal(ctx context.Context, checked *run) (*run, error) {
	notes, err := t.realRunNotes(checked)
	if err != nil {
		return nil, err
	}
	question := fmt.Sprintf("Really run %s on %s, several times?", t.title(), english.Plural(len(t.hosts), "host", ""))
	if err := t.User.Agree(ctx, nil, notes, question); err != nil {
		return nil, err
	}
	t.base.Check = false
	first, err := t.observe(ctx, t.base, "for real, without any cure")
	if first.first((*outcome).changesHost) == nil {
		return first, err
	}
	if err == nil {
		err = t.checkBaseline(first)
	}
	if err != nil {
		return nil, &failure{reason: "a real run has reported a change, and then " + err.Error()}
	}
	if changes := t.unacceptedChanges(first); len(changes) > 0 {
		notes = nil
		for _, o := range changes {
			notes = append(notes, fmt.Sprintf("%s reported a change in the real run, and may do so in every run.",
				first.describe(o)))
		}
		if !t.AskEach || t.User.Agree(ctx, nil, notes, "Go on, and let these tasks act in every run?") != nil {
			return nil, changedInRealRun(first, changes)
		}
		t.Accepted = slices.Concat(t.Accepted, changeIDs(changes))
	}
	// That run may have done work which no later one has to do, so a cure would look faster beside it.
	return t.run(ctx, t.base, "for real again, without any cure")
}

// realRunNotes says what a real run will do beyond the one under --check, or returns why it must not be made.
func (t *trials) realRunNotes(checked *run) (notes []string, err error) {
	for _, o := range checked.failures() {
		if checked.failureCause(o) == thePlaybook {
			return nil, t.failsAsItIs(checked, o)
		}
		notes = append(notes, fmt.Sprintf("--check stopped at %s, so nothing is known of the tasks after it.",
			checked.describe(o)))
	}
	checked.followCheckMode()
	// A handler only follows another task's change.
	changes := slices.DeleteFunc(t.unacceptedChanges(checked), func(o *outcome) bool { return o.Handler })
	certain := slices.DeleteFunc(slices.Clone(changes), func(o *outcome) bool { return o.doubt != noDoubt })
	if len(certain) > 0 && !t.AskEach {
		return nil, fmt.Errorf("--for-real needs hosts on which the playbook changes nothing, "+
			"and under --check %s reports a change; "+
			"run the playbook first or, if that is so in every run, pass %s", checked.describe(certain[0]), acceptFlag(changeIDs(certain)))
	}
	for _, o := range changes {
		if o.doubt == noDoubt {
			notes = append(notes, fmt.Sprintf("Under --check, %s reports a change, which will now really be made.",
				checked.describe(o)))
		} else {
			notes = append(notes, fmt.Sprintf("Under --check, %s reports a change, "+
				"perhaps only because a task before it was skipped.",
				checked.describe(o)))
		}
	}
	skipped, _ := unproven([]*run{checked}, true)
	for _, task := range skipped {
		if task.Why == result.SkippedByCheck {
			notes = append(notes, fmt.Sprintf("--check skipped %q (%s), which may now really run.", task.Name, task.Where))
		}
	}
	return append(notes, "After a run that reports a change, no further run is made unless you accept that change."), nil
}

// unacceptedChanges returns one outcome for each task that reports a change which the user has not accepted.
// Of a task's outcomes, it takes the one with the least doubt.
func (t *trials) unacceptedChanges(r *run) (changes []*outcome) {
	for _, o := range r.outcomes {
		if !o.changesHost() || slices.Contains(t.Accepted, changeID(o)) {
			continue
		}
		if i := slices.IndexFunc(changes, func(other *outcome) bool { return other.Where == o.Where }); i < 0 {
			changes = append(changes, o)
		} else if o.doubt < changes[i].doubt {
			changes[i] = o
		}
	}
	return changes
}

func changeID(o *outcome) string { return o.Where + ":changed" }

func changeIDs(changes []*outcome) (ids []string) {
	for _, o := range changes {
		ids = append(ids, changeID(o))
	}
	return ids
}

func changedInRealRun(r *run, changes []*outcome) *failure {
	return &failure{reason: fmt.Sprintf("%s reported a change in a real run, so no further run was made; "+
		"if it may do so in every run, pass %s",
		r.describe(changes[0]), acceptFlag(changeIDs(changes)))}
}
