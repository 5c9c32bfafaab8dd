// Package tune is the loop for one subject, which is usually a host. It has five
// steps, and each takes the value that the one before it returns:
//
//	check.go    Session   -> Diagnosis  time the subject, and ask backends why it is slow
//	plan.go     Diagnosis -> Plan       ask backends for fixes, and try them without changing anything
//	consent.go  Plan      -> Approved   record what the user agreed to
//	apply.go    Approved  -> Outcome    make each fix; attempt.go keeps or reverts it
//	result.go   Outcome   -> result.Host
//
// The loop knows no backend and no cause. What must be true after a change comes
// from its backend, as data.
package tune

import (
	"context"
	"slices"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/protocol"
)

// A Backend is a plugin. Its description says which methods answer.
type Backend interface {
	Description() protocol.Description
	plugins.Diagnoser
	plugins.Planner
	plugins.Undoer
}

// Options are the user's choices for one run.
type Options struct {
	Preferences plugins.Preferences
	MinGain     verdict.Gain
	Stamp       journal.Stamp
	// Chosen, unless empty, lists the only backends that may plan or be undone, best first.
	Chosen []string
	// NoTrials runs setup once for each subject.
	NoTrials bool
	// RevertAfter is how long a target waits to hear from the controller.
	RevertAfter time.Duration
	// MaxAge, unless zero, is how long a subject with nothing to fix is not timed again.
	MaxAge time.Duration
	// ReadOnly keeps a check from noting on the subject that it has nothing to fix.
	ReadOnly bool
	// DoNotRedo leaves a cause alone if its last fix ended in one of these states.
	DoNotRedo []journal.State
	// KeepFacts keeps the facts that setup gathered, for the playbook that follows.
	KeepFacts bool
}

// A Tuner runs the loop, for any number of subjects at once.
type Tuner struct {
	Options
	Backends []Backend
	// TryVars runs a real task on each subject with vars in force. It returns the
	// subjects as they are with them, and the failures, both in order.
	TryVars func(ctx context.Context, subjects []Subject, vars map[string]string) ([]Subject, []error)
	// Progress, if set, is told each step that a subject starts.
	Progress func(subject, step string)

	machines machines
}

func (t *Tuner) step(subject Subject, step string) {
	if t.Progress != nil {
		t.Progress(subject.Name(), step)
	}
}

func (t *Tuner) open(ctx context.Context, subject Subject) (Session, error) {
	t.step(subject, "connecting")
	return subject.Open(ctx)
}

func (t *Tuner) chose(backend string) bool {
	return len(t.Chosen) == 0 || slices.Contains(t.Chosen, backend)
}

// Plan checks a subject and plans its fixes. It changes nothing.
func (t *Tuner) Plan(ctx context.Context, subject Subject) Plan {
	session, err := t.open(ctx, subject)
	if err != nil {
		return Plan{Diagnosis: Diagnosis{Subject: subject, Err: err}}
	}
	defer session.Close()
	timings := t.newTimings(subject, session)
	defer func() { timings.done() }()
	return t.plan(ctx, timings, t.check(ctx, timings))
}
