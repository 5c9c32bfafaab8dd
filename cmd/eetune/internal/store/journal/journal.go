// Package journal executes changes, having first recorded how to take them back.
//
// [Target] is the journal on a host, and [Object] the one on a plugin's own object.
package journal

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/eetune/eetune/plugins"
)

// Version is the format of all that this package stores. An eetune refuses a whole journal if one
// record has a format that it does not know. Each record is run by its own script, so new files
// in a record and new lines from that script need no new format.
const Version = 1

// A Journal belongs to one subject.
type Journal interface {
	// Lock keeps other controllers from changing the subject until unlock.
	Lock(ctx context.Context) (unlock func(), err error)
	// List returns the entries, oldest first.
	List(ctx context.Context) ([]Entry, error)
	// Begin records a change and executes it. Where it can, it arms a timer that
	// reverts the change unless Renew or Keep is called within that time. It ends an
	// earlier entry with the same ID, of which nothing can be left if the change is not stale.
	Begin(ctx context.Context, r Record, timer time.Duration) error
	Renew(ctx context.Context, r Record) error
	Keep(ctx context.Context, r Record) error
	// TakeBack restores what the change replaced, and leaves the entry in the
	// given state. It keeps later edits, and fails where it cannot tell them from the change.
	TakeBack(ctx context.Context, r Record, end State) error
	// End closes an entry of which nothing is left on the subject.
	End(ctx context.Context, r Record, end State) error
}

// ErrStale means that the subject is no longer as the change expects. Nothing was written.
var ErrStale = errors.New("changed since the plan was made")

// ErrBusy means that another controller is at work on the subject.
var ErrBusy = errors.New("another eetune is changing this target; wait for it, or see `eetune status`")

// A Stamp says who made a change, and why.
type Stamp struct {
	Run      string `json:"run,omitempty"`
	Operator string `json:"operator,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// A Record is written once, before its change.
type Record struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Time    time.Time `json:"time,omitzero"`
	Stamp
	Backend string `json:"backend"`
	Cause   string `json:"cause"`
	Summary string `json:"summary"`
	// LostFacts names the facts that setup no longer gives.
	LostFacts []string `json:"lost_facts,omitempty"`
	// Undoes is the ID of the change that this one takes out of edited files.
	Undoes string `json:"undoes,omitempty"`
	// Unlocked marks a controller that could hold no lock, so that its pending
	// change may be in flight although nobody holds one.
	Unlocked bool           `json:"unlocked,omitempty"`
	Change   plugins.Change `json:"-"`
}

// NewID returns a name that sorts by time.
func NewID() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
}

// NewRecord stamps a change. Its ID follows from the run, so that a plan can name the undo script.
func NewRecord(stamp Stamp, backend, cause string, change plugins.Change) Record {
	id := fmt.Sprintf("%s-%s-%.2x", stamp.Run, backend, sha256.Sum256([]byte(change.Summary)))
	return Record{
		Version: Version, ID: id, Time: time.Now().UTC(), Stamp: stamp,
		Backend: backend, Cause: cause, Summary: change.Summary, Change: change,
	}
}

// A State is how far a change has come.
type State string

// The first four states leave something on the subject.
const (
	Pending   State = "pending" // written, not yet proven
	Reverting State = "reverting"
	Kept      State = "kept"
	Undoing   State = "undoing"

	Reverted  State = "reverted"  // it failed its proof, or its timer ran out
	Abandoned State = "abandoned" // its run ended before a verdict
	Undone    State = "undone"
	Replaced  State = "replaced" // someone overwrote it, and eetune made it again
)

// Unfinished reports whether a controller stopped, or still is, in the middle of it.
func (s State) Unfinished() bool { return s == Pending || s == Reverting || s == Undoing }

// Active reports whether there is something to undo.
func (s State) Active() bool { return s == Kept || s.Unfinished() }

// An Entry is a record with what has become of it. Only active entries have their Change.
type Entry struct {
	Record
	State State `json:"state"`
	// Drift is a diff from what eetune left to what is there now. It is empty if all edits are unrelated to the change.
	Drift string `json:"drift,omitempty"`
	// Script undoes the change without eetune.
	Script string `json:"undo_script,omitempty"`
	// Edited says that TakeBack would meet a later edit.
	Edited bool `json:"-"`
	// Entangled says that TakeBack could not take the change out from around that edit.
	Entangled bool `json:"-"`
}

func checkVersion(what string, version int) error {
	if version != Version {
		return fmt.Errorf("%s has format version %d, and this eetune reads version %d; upgrade eetune", what, version, Version)
	}
	return nil
}
