package tune

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/journal"
	"github.com/eetune/eetune/plugins"
)

func active(entries []journal.Entry) []journal.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e journal.Entry) bool { return !e.State.Active() })
}

// describe sets the changes in force, and the status that they give.
func (r *Result) describe(entries []journal.Entry) {
	r.Changes = active(entries)
	switch {
	case slices.ContainsFunc(r.Changes, func(e journal.Entry) bool { return e.State.Unfinished() }):
		r.Status = Interrupted
	case slices.ContainsFunc(r.Changes, func(e journal.Entry) bool { return e.Drift != "" }):
		r.Status = Drifted
	}
}

// selected keeps the active entries of the chosen backends, and of one run unless run is empty.
func (t *Tuner) selected(entries []journal.Entry, run string) []journal.Entry {
	return slices.DeleteFunc(active(entries), func(e journal.Entry) bool { return !t.chose(e.Backend) || run != "" && e.Run != run })
}

// Status lists the changes in force, with drift and interrupted work.
func (t *Tuner) Status(ctx context.Context, subject Subject, run string) Result {
	return t.visit(ctx, subject, func(session Session, r *Result) error {
		entries, err := session.Journal().List(ctx)
		if r.describe(t.selected(entries, run)); r.Status == OK && len(r.Changes) > 0 {
			r.Status = Tuned
		}
		return err
	})
}

// Undo takes back what Status lists, newest first.
func (t *Tuner) Undo(ctx context.Context, subject Subject, run string) Result {
	return t.visit(ctx, subject, func(session Session, r *Result) error {
		undoAll := func(entries []journal.Entry) error {
			for entries = t.selected(entries, run); len(entries) > 0 && ctx.Err() == nil; entries = t.selected(entries, run) {
				e := entries[len(entries)-1]
				if slices.ContainsFunc(r.Changes, func(done journal.Entry) bool { return done.ID == e.ID }) {
					return fmt.Errorf("change %s is still listed after its undo; see `eetune status`", e.ID)
				}
				t.step(r.Name, "undoing "+e.Backend)
				err := t.takeBack(ctx, subject, session, e, journal.Undone)
				if err != nil {
					return err
				}
				e.State, e.Drift, e.Script = journal.Undone, "", ""
				r.Status, r.Changes = Undone, append(r.Changes, e)
				// Whether an older change was edited since depends on this one being gone.
				if entries, err = session.Journal().List(ctx); err != nil {
					return err
				}
			}
			return ctx.Err()
		}
		entries, err := session.Journal().List(ctx)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(t.selected(entries, run), func(e journal.Entry) bool { return e.Change.OnSubject() }) {
			return undoAll(entries)
		}
		return t.locked(ctx, session, undoAll)
	})
}

func (t *Tuner) takeBack(ctx context.Context, subject Subject, session Session, e journal.Entry, end journal.State) error {
	ctx, book := context.WithoutCancel(ctx), session.Journal()
	if !e.Edited {
		return book.TakeBack(ctx, e.Record, end)
	}
	change, err := t.askUndo(ctx, session, e)
	if err != nil {
		return fmt.Errorf("change %s was edited since, and is left in place: %w; `eetune status` shows the edit", e.ID, err)
	}
	if change.OnSubject() {
		if e.State == journal.Pending {
			_ = book.TakeBack(ctx, e.Record, end) // it fails on the edited file, but no change can begin beside a pending one
			if change, err = t.askUndo(ctx, session, e); err != nil {
				return err
			}
		}
		if err := t.applyUndo(ctx, subject, book, e, change); err != nil {
			return err
		}
	}
	return book.End(ctx, e.Record, end)
}

func (t *Tuner) askUndo(ctx context.Context, session Session, e journal.Entry) (change plugins.Change, err error) {
	i := slices.IndexFunc(t.Backends, func(b Backend) bool { return b.Description().Info.Name == e.Backend })
	if i < 0 || !t.Backends[i].Description().Undoes {
		return change, fmt.Errorf("no backend %s that can undo around an edit is installed", e.Backend)
	}
	view := session.View()
	view.Wishes = t.Wishes
	if view.Admin, err = session.Admin(ctx); err != nil {
		return change, err
	}
	return t.Backends[i].Undo(ctx, view, e.Change)
}

// applyUndo writes files that nobody has logged in with yet, so it is a change like any other, timer included.
func (t *Tuner) applyUndo(ctx context.Context, subject Subject, book journal.Journal, e journal.Entry, change plugins.Change) error {
	record := journal.NewRecord(t.Stamp, e.Backend, e.Cause, change)
	record.ID, record.Undoes = journal.NewID(), e.ID
	err := book.Begin(ctx, record, t.RevertAfter)
	if err == nil {
		var fresh Session
		if fresh, err = subject.Open(ctx, nil); err == nil {
			defer fresh.Close()
			err = fresh.Journal().Renew(ctx, record)
		}
	}
	if err != nil {
		return errors.Join(errors.New("undoing around the later edit did not work: "+err.Error()), book.TakeBack(ctx, record, journal.Abandoned))
	}
	return book.End(ctx, record, journal.Replaced)
}
