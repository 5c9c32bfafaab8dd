package tune

import (
	"context"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

// A Subject is something that can be timed and changed: a host, or a plugin's own object.
type Subject interface {
	Name() string
	// Open logs in afresh. It returns a [Skip] error for a subject that is not to be tuned.
	Open(ctx context.Context) (Session, error)
	// With returns the subject as it would be with these Ansible variables, or an
	// error if they would have no effect. It changes nothing.
	With(ctx context.Context, vars map[string]string) (Subject, error)
}

// Skip is the reason why a subject is left alone.
type Skip string

func (s Skip) Error() string { return string(s) }

// ErrStopped is the reason of subjects that a cancelled run did not finish.
const ErrStopped = Skip("the run was stopped first")

// A Session is one login to a subject. One goroutine uses it.
type Session interface {
	Info() Info
	// View is what backends are shown. It has no Admin handle.
	View() plugins.Subject
	// Admin returns the handle that writes, which is nil for an object.
	Admin(ctx context.Context) (remote.Runner, error)
	Measure(ctx context.Context, m Measurement) (Sample, error)
	// Review says what a proposed fix would mean for this subject.
	Review(ctx context.Context, p Proposal) Review
	// Warnings says what the user should know of the changes that are in force.
	Warnings(ctx context.Context, changes []journal.Entry) []string
	Journal() journal.Journal
	// Settled reports whether MarkSettled was called after since, with the same key and
	// the subject as it is now. With onSubject, other controllers see the mark too.
	Settled(key string, since time.Time) bool
	MarkSettled(ctx context.Context, key string, onSubject bool)
	Close()
}

// Info is what the loop needs to know of a subject.
type Info struct {
	Facts any // for the report
	// Fingerprint changes with all that a plan or a result depends on.
	Fingerprint string
	// Machine is equal for subjects that compete for the same CPUs.
	Machine string
	CPUs    int
	// Measure names what is timed, if it is not the module.
	Measure string
	// Disrupts says that measuring interrupts the subject's work, as a restart does.
	Disrupts bool
	// Unprovable, unless empty, says why no change on the subject itself could be proven over a new login.
	Unprovable string
	// AllowedBackends, unless nil, lists the only backends that may change the subject.
	AllowedBackends []string
	Notes           []string
}

// A Measurement says what to time.
type Measurement struct {
	Trial   plugins.Trial
	Measure string // as in plugins.Finding
	// WithLogin has the profile show the login too, which only a diagnosis needs.
	WithLogin bool
	// FactsOnly says that the sample's times will not be used.
	FactsOnly bool
}

// A Sample is one timed run.
type Sample struct {
	Time, CPU setup.Millis
	Profile   *setup.Profile
	Facts     setup.Facts
}

// stopped reports whether the run was cut short, so that Time is only a lower bound.
func (s Sample) stopped() bool { return s.Profile != nil && s.Profile.Stopped != "" }

// A Proposal is a backend's change, before it is part of a plan.
type Proposal struct {
	Record journal.Record
	// Before and After are the facts without the change and in its trial. Before is
	// nil if setup never ended, and After if there was no trial.
	Before, After setup.Facts
	// Forced says that the user has passed --force.
	Forced bool
}

// A Review is a subject's answer to a [Proposal].
type Review struct {
	// Change is the proposed change, with anything that the subject must add to it.
	Change plugins.Change
	// Impossible says why the change cannot be made here, and Unsafe why it needs --force.
	Impossible, Unsafe string
	Notes              []string
	// Recovery is the command that undoes the change without eetune.
	Recovery string
}
