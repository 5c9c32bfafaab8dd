package plugins

import (
	"context"

	"github.com/eetune/eetune/facts/setup"
)

// A Provider supplies subjects that are not hosts. It is started only by
// --targets NAME, and is then the only backend asked about its objects.
//
// An object's change consists of [Setting] values. Its measure is taken to
// disrupt: check never runs it, and apply runs it once before and once after.
type Provider interface {
	// Objects lists the objects that a query selects.
	Objects(ctx context.Context, q Query) ([]Object, error)
	// Measure times the object once.
	Measure(ctx context.Context, s Subject) (setup.Millis, error)
	// Load reads the object's state.
	Load(ctx context.Context, s Subject) (State, error)
	// Store writes the journal and the given values together, and returns when
	// the object works with them. It writes nothing, and returns [Declined], if
	// the object has left next.Revision. After any other error, eetune loads
	// the state again and takes the change back.
	Store(ctx context.Context, s Subject, next State) error
}

// A Query is the user's selection of objects.
type Query struct {
	Pattern string `json:"pattern,omitempty"` // empty if none was given
	Limit   string `json:"limit,omitempty"`   // the value of --limit
	// Changing is set for apply. A provider may then decline a query that selects too much.
	Changing bool    `json:"changing,omitempty"`
	Options  Options `json:"options,omitempty"`
}

// An Object is one of a provider's subjects.
type Object struct {
	Name string `json:"name"`
	// Identity tells the object from one of the same name elsewhere, for which a saved plan is refused.
	Identity string `json:"identity,omitempty"`
	// Measure names what is timed, such as "restart".
	Measure string `json:"measure"`
	// Facts are shown to the user.
	Facts map[string]string `json:"facts,omitempty"`
}

// State is what eetune reads from and writes to an object.
type State struct {
	// Revision changes whenever the journal or a value does.
	Revision string `json:"revision"`
	// Journal holds eetune's undo records. It is text, and empty if there are none.
	Journal string `json:"journal,omitempty"`
	// Values are keyed by Setting.Name, with "" for unset. Store gets only those that change.
	Values map[string]string `json:"values,omitempty"`
}
