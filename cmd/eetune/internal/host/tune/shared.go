package tune

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
)

// timedSubjects is how many subjects a shared fix is timed on.
const timedSubjects = 3

// sharedFixes holds, by diff, the fixes for causes that lie with the controller.
type sharedFixes map[string]*sharedFix

// A sharedFix sets the same variables for many subjects.
type sharedFix struct {
	subjects []Subject

	mu sync.Mutex
	// gained and reverted name the subjects on which it was timed.
	gained, reverted []string
	// failures has, once a real task has been run on the other subjects, the result for each.
	failures map[string]error
	changed  map[string]Subject
}

func findSharedFixes(plans []Plan) sharedFixes {
	shared := sharedFixes{}
	for _, p := range plans {
		for i, fix := range p.Planned() {
			if !fix.Cause.Shared || fix.Candidate.Change.OnSubject() {
				continue
			}
			group := shared[fix.Diff()]
			if group == nil {
				group = new(sharedFix)
				shared[fix.Diff()] = group
			}
			// After another fix the subject may have other variables, so it is then tried by itself.
			if i == 0 {
				group.subjects = append(group.subjects, p.Subject)
			}
		}
	}
	return shared
}

// attemptShared times a fix on the first few subjects, in turn. The rest get it only if it
// gained on all of those, and a real task works with it. They claim no time of their own.
func (t *Tuner) attemptShared(ctx context.Context, c change, group *sharedFix) Attempt {
	group.mu.Lock()
	if len(group.gained)+len(group.reverted) < timedSubjects {
		defer group.mu.Unlock()
		a := t.attempt(ctx, c)
		if a.Kept() {
			group.gained = append(group.gained, c.subject.Name())
		} else if a.Reverted() {
			group.reverted = append(group.reverted, c.subject.Name())
		}
		return a
	}
	group.mu.Unlock() // gained and reverted no longer change
	if len(group.reverted) > 0 {
		return Attempt{
			Fix: c.Fix,
			Err: leftOut("not every host on which the change was timed gained from it; apply it to a narrower pattern"),
		}
	}
	a := Attempt{Fix: c.Fix, timedOn: group.gained}
	a.subject, a.state, a.Err = t.keepUntimed(ctx, c, group)
	return a
}

func (t *Tuner) keepUntimed(ctx context.Context, c change, group *sharedFix) (Subject, State, error) {
	old, err := t.reopen(ctx, c)
	if err != nil {
		return nil, State{}, err
	}
	defer old.Close()
	record := t.record(c.Fix)
	changed, err := t.tryOnTheRest(ctx, c, group)
	if err != nil {
		if ctx.Err() != nil {
			return nil, State{}, ctx.Err()
		}
		why := reverted("a task failed with it, so it was not made: " + err.Error())
		return nil, State{}, t.revert(ctx, c.subject, old, record, 0, why, journal.Reverted)
	}
	now, err := changed.Open(ctx)
	if err != nil {
		return nil, State{}, err
	}
	defer now.Close()
	if err := now.Journal().Keep(ctx, record); err != nil {
		return nil, State{}, err
	}
	return changed, t.stateAfter(ctx, c, now), nil
}

// tryOnTheRest runs one real task on all the subjects that were not timed, and returns this one's result.
func (t *Tuner) tryOnTheRest(ctx context.Context, c change, group *sharedFix) (Subject, error) {
	if t.TryVars == nil {
		return nil, errors.New("no task can be run here")
	}
	t.step(c.subject, "running a task")
	vars := c.Candidate.Change.Vars
	if !slices.Contains(group.subjects, c.subject) {
		changed, failures := t.TryVars(ctx, []Subject{c.subject}, vars)
		return changed[0], failures[0]
	}
	group.mu.Lock()
	defer group.mu.Unlock()
	if group.failures == nil {
		rest := slices.DeleteFunc(slices.Clone(group.subjects), func(s Subject) bool {
			return slices.Contains(group.gained, s.Name())
		})
		changed, failures := t.TryVars(ctx, rest, vars)
		group.changed, group.failures = map[string]Subject{}, map[string]error{}
		for i, s := range rest {
			group.changed[s.Name()], group.failures[s.Name()] = changed[i], failures[i]
		}
	}
	return group.changed[c.subject.Name()], group.failures[c.subject.Name()]
}
