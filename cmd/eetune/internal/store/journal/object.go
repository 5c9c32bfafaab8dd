package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eetune/eetune/plugins"
)

// Object is the journal that a provider keeps on one of its objects. Every write
// is conditional on the object's revision, which stands in for a lock. No timer
// can run there.
type Object struct {
	Provider plugins.Provider
	Subject  plugins.Subject
}

type objectFile struct {
	Version int          `json:"version"`
	Changes []objectItem `json:"changes"`
}

type objectItem struct {
	Record   Record            `json:"record"`
	State    State             `json:"state"`
	Settings []plugins.Setting `json:"settings"`
}

// maxEnded keeps the journal small, as objects bound their size.
const maxEnded = 5

func (o Object) load(ctx context.Context) (plugins.State, objectFile, error) {
	file := objectFile{Version: Version}
	state, err := o.Provider.Load(ctx, o.Subject)
	if err != nil || state.Journal == "" {
		return state, file, err
	}
	if err := json.Unmarshal([]byte(state.Journal), &file); err != nil {
		return state, file, fmt.Errorf("the object's undo record is damaged (%w); repair or remove it", err)
	}
	return state, file, checkVersion("the object's undo record", file.Version)
}

// update stores what edit makes of the journal, together with the values that it returns.
func (o Object) update(ctx context.Context, edit func(now map[string]string, file *objectFile) (map[string]string, error)) error {
	state, file, err := o.load(ctx)
	if err != nil {
		return err
	}
	values, err := edit(state.Values, &file)
	if err != nil {
		return err
	}
	for len(file.Changes) > maxEnded && !file.Changes[0].State.Active() {
		file.Changes = file.Changes[1:]
	}
	text, err := json.Marshal(file)
	if err != nil {
		return err
	}
	err = o.Provider.Store(ctx, o.Subject, plugins.State{Revision: state.Revision, Journal: string(text), Values: values})
	if declined, ok := errors.AsType[*plugins.Declined](err); ok {
		return fmt.Errorf("the object has %w: %s", ErrStale, declined.Reason)
	}
	return err
}

func (f *objectFile) find(id string) *objectItem {
	if i := slices.IndexFunc(f.Changes, func(item objectItem) bool { return item.Record.ID == id }); i >= 0 {
		return &f.Changes[i]
	}
	return &objectItem{}
}

// Lock implements [Journal].
func (Object) Lock(context.Context) (func(), error) { return func() {}, nil }

// Renew implements [Journal].
func (Object) Renew(context.Context, Record) error { return nil }

// List implements [Journal].
func (o Object) List(ctx context.Context) (entries []Entry, err error) {
	state, file, err := o.load(ctx)
	for _, item := range file.Changes {
		e := Entry{Record: item.Record, State: item.State}
		if e.State.Active() {
			e.Change = plugins.Change{Summary: e.Summary, Settings: item.Settings}
		}
		for _, s := range e.Change.Settings {
			now := state.Values[s.Name]
			e.Drift += diffValue(s.Name, s.After, now)
			e.Edited = e.Edited || now != s.After && now != s.Before
		}
		entries = append(entries, e)
	}
	return entries, err
}

// Begin implements [Journal].
func (o Object) Begin(ctx context.Context, r Record, _ time.Duration) error {
	r.Unlocked = true
	return o.update(ctx, func(now map[string]string, file *objectFile) (map[string]string, error) {
		if slices.ContainsFunc(file.Changes, func(item objectItem) bool { return item.State.Unfinished() }) {
			return nil, ErrBusy
		}
		values := map[string]string{}
		for _, s := range r.Change.Settings {
			if now[s.Name] != s.Before {
				return nil, fmt.Errorf("%s has %w", s.Name, ErrStale)
			}
			values[s.Name] = s.After
		}
		file.Changes = append(file.Changes, objectItem{r, Pending, r.Change.Settings})
		return values, nil
	})
}

// Keep implements [Journal].
func (o Object) Keep(ctx context.Context, r Record) error {
	return o.update(ctx, func(_ map[string]string, file *objectFile) (map[string]string, error) {
		item := file.find(r.ID)
		if item.State != Pending {
			return nil, errors.New("another controller has taken the change back")
		}
		item.State = Kept
		return nil, nil
	})
}

// TakeBack implements [Journal]. The entry ends only once the object works again.
func (o Object) TakeBack(ctx context.Context, r Record, end State) error {
	errNothing := errors.New("not in force")
	err := o.update(ctx, func(now map[string]string, file *objectFile) (map[string]string, error) {
		item := file.find(r.ID)
		if !item.State.Active() {
			return nil, errNothing
		}
		values := map[string]string{}
		for _, s := range item.Settings {
			if now[s.Name] != s.After && now[s.Name] != s.Before {
				return nil, fmt.Errorf("%s was changed since, to %q, and is left alone", s.Name, now[s.Name])
			}
			values[s.Name] = s.Before
		}
		item.State = Undoing
		return values, nil
	})
	if errors.Is(err, errNothing) {
		return nil
	} else if err != nil {
		return err
	}
	return o.End(ctx, r, end)
}

// End implements [Journal].
func (o Object) End(ctx context.Context, r Record, end State) error {
	return o.update(ctx, func(_ map[string]string, file *objectFile) (map[string]string, error) {
		file.find(r.ID).State = end
		return nil, nil
	})
}
