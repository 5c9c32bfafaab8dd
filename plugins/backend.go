// Package plugins is the contract between eetune and its backends.
//
// A backend diagnoses, plans, or both. It never changes a host: it returns a
// [Change], which eetune shows, records, executes, times and can take back.
// Every method may be called concurrently, and again after a crash.
package plugins

import (
	"context"
	"fmt"
)

// A Backend also implements at least one of [Diagnoser], [Planner], [PlaybookDiagnoser], [PlaybookPlanner] and [Provider].
type Backend interface {
	Info() Info
}

// Info describes a backend.
type Info struct {
	Name    string `json:"name"` // lower-case letters, digits and hyphens
	Version string `json:"version,omitempty"`
	Summary string `json:"summary"`
	// Fixes lists the causes that Plan is asked about.
	Fixes []string `json:"fixes,omitempty"`
	// OS limits the backend to these values of uname -s.
	OS []string `json:"os,omitempty"`
	// Rank orders the backends that fix one cause; the lowest is asked first.
	Rank int `json:"rank,omitempty"`
	// OptIn keeps a backend's changes as advice unless the user names it.
	OptIn   bool     `json:"opt_in,omitempty"`
	Options []Option `json:"options,omitempty"`
	// Env names the environment variables that the backend's process gets. A
	// name may end in "*".
	Env []string `json:"env,omitempty"`
	// AllHosts says that a [PlaybookPlanner]'s change shows only in a run on all of the playbook's hosts.
	AllHosts bool `json:"all_hosts,omitempty"`
}

// A Diagnoser turns facts and the profile into findings. It writes nothing.
type Diagnoser interface {
	// Diagnose returns at most one finding per cause.
	Diagnose(ctx context.Context, s Subject) ([]Finding, error)
}

// A Planner proposes fixes. It leaves nothing behind on the target.
type Planner interface {
	// Plan returns candidates, best first, or a [Declined] error. Any other
	// error means that the backend failed.
	Plan(ctx context.Context, s Subject, f Finding) ([]Candidate, error)
}

// An Undoer can take its change out of files that were edited since. Files
// that are as the change left them are restored without it.
type Undoer interface {
	// Undo returns the edits that lead from the target's present state to one
	// without the applied change. They are empty if nothing of it is left.
	Undo(ctx context.Context, s Subject, applied Change) (Change, error)
}

// Declined is the error by which a backend says that it cannot help here, and
// what the user can do instead.
type Declined struct{ Reason string }

func (d *Declined) Error() string { return d.Reason }

// Decline returns a [Declined] error.
func Decline(format string, args ...any) error {
	return &Declined{Reason: fmt.Sprintf(format, args...)}
}
