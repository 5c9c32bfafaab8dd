package tune

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/plugins"
)

func active(entries []journal.Entry) []journal.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e journal.Entry) bool { return !e.State.Active() })
}

// selected keeps the active entries of the chosen backends, and of one run unless run is empty.
func (t *Tuner) selected(entries []journal.Entry, run string) []journal.Entry {
	return slices.DeleteFunc(active(entries), func(e journal.Entry) bool {
		return !t.chose(e.Backend) || run != "" && e.Run != run
	})
}

// visit logs in, and lets work fill in the result.
func (t *Tuner) visit(ctx context.Context, subject Subject, work func(Session, *result.Host) error) result.Host {
	session, err := t.open(ctx, subject)
	if err != nil {
		return failed(State{}.result(subject), err)
	}
	defer session.Close()
	r := stateOf(session).result(subject)
	r.Notes = slices.Clone(session.Info().Notes)
	err = work(session, &r)
	return failed(r, err)
}

// Facts only logs in, and reports what is true of the subject.
func (t *Tuner) Facts(ctx context.Context, subject Subject) result.Host {
	return t.visit(ctx, subject, func(Session, *result.Host) error { return nil })
}

// Status lists the changes in force, with drift and interrupted work.
func (t *Tuner) Status(ctx context.Context, subject Subject, run string) result.Host {
	return t.visit(ctx, subject, func(session Session, r *result.Host) error {
		entries, err := session.Journal().List(ctx)
		r.Changes = t.selected(entries, run)
		switch state := (State{History: r.Changes}); {
		case state.Interrupted():
			r.Status = result.Interrupted
		case state.drifted():
			r.Status = result.Drifted
		case len(r.Changes) > 0:
			r.Status = result.Tuned
		}
		return err
	})
}

// Undo takes back what Status lists, newest first.
func (t *Tuner) Undo(ctx context.Context, subject Subject, run string) result.Host {
	return t.visit(ctx, subject, func(session Session, r *result.Host) error {
		entries, err := session.Journal().List(ctx)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(t.selected(entries, run), func(e journal.Entry) bool { return e.Change.OnSubject() }) {
			var unlock func()
			if entries, unlock, err = lock(ctx, session); err != nil {
				return err
			}
			defer unlock()
		}
		for entries = t.selected(entries, run); len(entries) > 0 && ctx.Err() == nil; entries = t.selected(entries, run) {
			e := entries[len(entries)-1]
			if slices.ContainsFunc(r.Changes, func(done journal.Entry) bool { return done.ID == e.ID }) {
				return fmt.Errorf("change %s is still listed after its undo; see `eetune status`", e.ID)
			}
			t.step(subject, "undoing "+e.Backend)
			if err := t.takeBack(ctx, subject, session, e, journal.Undone); err != nil {
				return err
			}
			e.State, e.Drift, e.Script = journal.Undone, "", ""
			r.Status, r.Changes = result.Undone, append(r.Changes, e)
			// Whether an older change was edited since depends on this one being gone.
			if entries, err = session.Journal().List(ctx); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}

// takeBack removes a change. Where someone has edited its files since, the backend says how to keep
// their edit. If the backend cannot, the journal takes out the change's own lines.
func (t *Tuner) takeBack(ctx context.Context, subject Subject, session Session, e journal.Entry, end journal.State) error {
	ctx, changes := context.WithoutCancel(ctx), session.Journal()
	if !e.Edited || !e.Entangled && t.undoer(e.Backend) == nil {
		return changes.TakeBack(ctx, e.Record, end)
	}
	change, err := t.askUndo(ctx, session, e)
	if err != nil {
		return fmt.Errorf("change %s was edited since, and is left in place: %w; `eetune status` shows the edit", e.ID, err)
	}
	if change.OnSubject() {
		if e.State == journal.Pending {
			// No change can begin beside a pending one, and even a failed TakeBack ends that state.
			if changes.TakeBack(ctx, e.Record, end) == nil {
				return nil
			}
			if change, err = t.askUndo(ctx, session, e); err != nil {
				return err
			}
		}
		if err := t.applyUndo(ctx, subject, changes, e, change); err != nil {
			return err
		}
	}
	return changes.End(ctx, e.Record, end)
}

// undoer returns the named backend, or nil unless it is installed and can undo around an edit.
func (t *Tuner) undoer(name string) Backend {
	for _, b := range t.Backends {
		if d := b.Description(); d.Info.Name == name && d.Undoes {
			return b
		}
	}
	return nil
}

func (t *Tuner) askUndo(ctx context.Context, session Session, e journal.Entry) (change plugins.Change, err error) {
	backend := t.undoer(e.Backend)
	if backend == nil {
		return change, fmt.Errorf("no backend %s that can undo around an edit is installed", e.Backend)
	}
	view := t.view(session, nil)
	if view.Admin, err = session.Admin(ctx); err != nil {
		return change, err
	}
	return backend.Undo(ctx, view, e.Change)
}

// applyUndo writes files that nobody has logged in with yet, so it is a change like any other, timer included.
func (t *Tuner) applyUndo(
	ctx context.Context, subject Subject, changes journal.Journal, e journal.Entry, change plugins.Change,
) error {
	record := journal.NewRecord(t.Stamp, e.Backend, e.Cause, change)
	record.ID, record.Undoes = journal.NewID(), e.ID
	err := changes.Begin(ctx, record, t.RevertAfter)
	if err == nil {
		var fresh Session
		if fresh, err = subject.Open(ctx); err == nil {
			defer fresh.Close()
			err = fresh.Journal().Renew(ctx, record)
		}
	}
	if err != nil {
		return errors.Join(errors.New("undoing around the later edit did not work: "+err.Error()),
			changes.TakeBack(ctx, record, journal.Abandoned))
	}
	return changes.End(ctx, record, journal.Replaced)
}
