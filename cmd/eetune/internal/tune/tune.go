// Package tune is the loop for one subject: time, diagnose, trial, apply, time
// again, and keep or revert. It knows no backend and no cause by name.
package tune

import (
	"context"
	"slices"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/journal"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/protocol"
	"github.com/eetune/eetune/remote"
)

// A Subject is something that can be timed and changed: usually a host and its setup.
type Subject interface {
	Name() string
	// Admit returns an error if vars would have no effect on the subject.
	Admit(ctx context.Context, vars map[string]string) error
	// Open reaches the subject afresh, as it would be with vars, which it has just
	// admitted. It returns a [Skip] error for a subject that is not to be tuned.
	Open(ctx context.Context, vars map[string]string) (Session, error)
}

// Skip is the reason why a subject is left alone.
type Skip string

func (s Skip) Error() string { return string(s) }

// A Session is one login to a subject.
type Session interface {
	Traits() Traits
	// View is what backends are shown. It has no Admin handle.
	View() plugins.Subject
	// Admin returns the handle that writes, which is nil for an object.
	Admin(ctx context.Context) (remote.Runner, error)
	Measure(ctx context.Context, way Way) (Sample, error)
	Journal() journal.Journal
	// Settled reports whether MarkSettled was called after since, under the same
	// terms and with the subject as it is now. A shared mark is left on the subject.
	Settled(terms string, since time.Time) bool
	MarkSettled(ctx context.Context, terms string, shared bool)
	Close()
}

// Traits are what the loop needs to know of a subject.
type Traits struct {
	Facts any // for the report
	// Fingerprint changes with all that a plan or a result depends on.
	Fingerprint string
	// Machine is shared by subjects that compete for CPUs.
	Machine string
	CPUs    int
	// Measure names what is timed, if it is not the module.
	Measure string
	// Disrupts says that measuring harms the subject.
	Disrupts bool
	// Backends, unless nil, lists the only backends that may change the subject.
	Backends []string
	// NoVars says that Ansible does not know the subject, so that no variable can reach it.
	NoVars bool
	// Recovery, if set, returns the command that undoes a change without eetune.
	Recovery func(id string) string
	Notes    []string
}

// A Way is what to measure.
type Way struct {
	plugins.Trial
	Measure string // as in plugins.Finding
	// WithRoute has the profile show the way to the subject too, which only a diagnosis needs.
	WithRoute bool
	// FactsOnly says that the sample's times will not be used.
	FactsOnly bool
}

// A Sample is one measurement.
type Sample struct {
	Time, CPU setup.Millis
	Profile   *setup.Profile
	Facts     setup.Facts
}

// stopped reports whether the run was cut short, so that Time is only a lower bound.
func (s Sample) stopped() bool { return s.Profile != nil && s.Profile.Stopped != "" }

// A Backend is a plugin. Its description says which methods answer.
type Backend interface {
	Description() protocol.Description
	plugins.Diagnoser
	plugins.Planner
	plugins.Undoer
}

// A Policy holds the user's choices for one run.
type Policy struct {
	Wishes plugins.Wishes
	Gain   Gain
	Stamp  journal.Stamp
	// Chosen, unless empty, lists the only backends that may plan or be undone, best first.
	Chosen []string
	// NoTrials runs setup once for each subject.
	NoTrials bool
	// RevertAfter is how long a target waits for word from the controller.
	RevertAfter time.Duration
	// MaxAge, unless zero, is how long a settled subject is not timed again.
	MaxAge time.Duration
	// ReadOnly keeps even the settled mark off targets.
	ReadOnly bool
	// Hold lists the ends of a change after which its cause is left alone.
	Hold []journal.State
	// KeepFacts has every result carry the facts that setup gathered.
	KeepFacts bool
	// FactUse, if a playbook was read, says which facts it needs.
	FactUse *FactUse
}

// FactUse is what a playbook does with facts.
type FactUse struct {
	// Used gives, for each name that may be a fact's, one place that reads it.
	Used map[string]string `json:"used"`
	// Dynamic lists places where the name cannot be told.
	Dynamic []string `json:"dynamic"`
}

// A Tuner runs the loop, for any number of subjects at once.
type Tuner struct {
	Policy
	Backends []Backend
	// Progress, if set, is told each step that a subject starts.
	Progress func(subject, step string)

	machines machines
	proofs   sharedProofs
}

func (t *Tuner) step(subject, step string) {
	if t.Progress != nil {
		t.Progress(subject, step)
	}
}

// visit opens a subject, lets work fill in its result, and turns an error into a status.
func (t *Tuner) visit(ctx context.Context, subject Subject, work func(Session, *Result) error) Result {
	r := Result{Name: subject.Name(), Status: OK, Findings: []Finding{}}
	t.step(r.Name, "connecting")
	session, err := subject.Open(ctx, nil)
	if err == nil {
		defer session.Close()
		r.Facts, r.Fingerprint = session.Traits().Facts, session.Traits().Fingerprint
		r.Notes = slices.Clone(session.Traits().Notes)
		err = work(session, &r)
	}
	r.fail(err)
	return r
}

// Facts only gathers.
func (t *Tuner) Facts(ctx context.Context, subject Subject) Result {
	return t.visit(ctx, subject, func(Session, *Result) error { return nil })
}
