package tune

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// terms are the choices under which a subject with causes left was let be. With
// other choices, one of those causes might get a fix.
func (t *Tuner) terms() string {
	return fmt.Sprint(t.Wishes, t.Gain, t.Chosen, t.Hold)
}

// settled reports whether an earlier result still holds.
func (t *Tuner) settled(session Session, r *Result) bool {
	since := time.Now().Add(-t.MaxAge)
	switch {
	case t.MaxAge == 0:
		return false
	case session.Settled("", since):
		return true
	case session.Settled(t.terms(), since):
		r.Notes = append(r.Notes, "causes that were found earlier remain; `eetune check` shows them")
		return true
	}
	return false
}

// markSettled is called once no fix waits but the one just proven. It leaves the
// mark on the subject too if it may, and eetune has changed the subject.
func (t *Tuner) markSettled(ctx context.Context, session Session, r *Result, mayWrite bool) {
	var terms string
	if t.Gain.Time > DefaultGain.Time || slices.ContainsFunc(r.Findings, func(f Finding) bool { return !f.Is(FixKept) && !f.Is(Planned) }) {
		terms = t.terms()
	}
	session.MarkSettled(ctx, terms, mayWrite && len(r.Changes) > 0)
}
