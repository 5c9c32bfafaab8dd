package host

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/journal"
)

// A book is a host's [journal.Journal]: the target's, joined with the project's.
// Variables are written only once proven, and are removed first, so that none
// ever points at a file that is gone.
type book struct {
	session *session
	target  journal.Target
	entries []journal.Entry // as last listed
}

func (b *book) onTarget(ctx context.Context) (*journal.Target, error) {
	root, err := b.session.Admin(ctx)
	if err != nil {
		return nil, fmt.Errorf("the journal in %s needs root: %w", b.target.Dir, err)
	}
	b.target.Root = root
	return &b.target, nil
}

// step does work on the target's journal, if the record has a part there.
func (b *book) step(ctx context.Context, r journal.Record, work func(*journal.Target) error) error {
	if !r.Change.OnSubject() {
		return nil
	}
	target, err := b.onTarget(ctx)
	if err != nil {
		return err
	}
	return work(target)
}

func (b *book) setVars(r journal.Record, state journal.State) error {
	h := b.session.host
	if len(r.Change.Vars) == 0 || state == journal.Abandoned || state == journal.Reverted && r.Change.OnSubject() {
		return nil
	}
	keys := []journal.HostKey{h.site.Ansible.Key(h.spec)}
	for _, alias := range h.aliases {
		keys = append(keys, h.site.Ansible.Key(alias.spec))
	}
	return h.site.writeSettings(keys, r, state)
}

// stopMasters makes Ansible's next task log in afresh, and so see what was just changed.
func (b *book) stopMasters(ctx context.Context) {
	for _, h := range append([]*Host{b.session.host}, b.session.host.aliases...) {
		h.spec.StopMaster(ctx)
	}
}

func (b *book) Lock(ctx context.Context) (func(), error) {
	target, err := b.onTarget(ctx)
	if err != nil {
		return nil, err
	}
	b.session.facts.HasJournal = true
	return target.Lock(ctx)
}

func (b *book) List(ctx context.Context) (entries []journal.Entry, err error) {
	h := b.session.host
	if b.session.facts.HasJournal {
		target, err := b.onTarget(ctx)
		if err == nil {
			entries, err = target.List(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	settings, err := h.site.readSettings()
	if err != nil || h.jail != "" {
		return entries, err
	}

	key := h.site.Ansible.Key(h.spec)
	vars := settings.Vars(key)
	for i, e := range entries {
		for _, name := range slices.Sorted(maps.Keys(e.Change.Vars)) {
			if e.State == journal.Kept && vars[name] != e.Change.Vars[name] {
				entries[i].Drift += fmt.Sprintf("-%s: %s\n+%[1]s is not so in this project's settings\n", name, e.Change.Vars[name])
			}
		}
	}
	for _, e := range settings.Entries(key) {
		if python := e.Change.Vars["ansible_python_interpreter"]; python == b.session.facts.Interpreter && python != "" && b.session.facts.InterpreterStamp == "" {
			e.Drift = fmt.Sprintf("-%s\n+it is missing on the host, so modules fail; `eetune undo` removes the setting\n", python)
		}
		if !slices.ContainsFunc(entries, func(t journal.Entry) bool { return t.Backend == e.Backend && t.State.Active() }) {
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, func(x, y journal.Entry) int { return x.Time.Compare(y.Time) })
	b.entries = entries
	return slices.Clone(entries), nil
}

func (b *book) Begin(ctx context.Context, r journal.Record, timer time.Duration) error {
	return b.step(ctx, r, func(t *journal.Target) error { return t.Begin(ctx, r, timer) })
}

func (b *book) Renew(ctx context.Context, r journal.Record) error {
	return b.step(ctx, r, func(t *journal.Target) error { return t.Renew(ctx, r) })
}

func (b *book) Keep(ctx context.Context, r journal.Record) error {
	defer b.stopMasters(ctx)
	if err := b.step(ctx, r, func(t *journal.Target) error { return t.Keep(ctx, r) }); err != nil {
		return err
	}
	err := b.setVars(r, journal.Kept)
	if h := b.session.host; err == nil && len(r.Change.Vars) > 0 {
		h.spec = h.proving
	}
	return err
}

func (b *book) TakeBack(ctx context.Context, r journal.Record, end journal.State) error {
	defer b.stopMasters(ctx)
	// An unproven change has set no variable, so failing to note its end is no failure to revert.
	if err := b.setVars(r, end); err != nil && end != journal.Reverted {
		return err
	}
	return b.step(ctx, r, func(t *journal.Target) error { return t.TakeBack(ctx, r, end) })
}

func (b *book) End(ctx context.Context, r journal.Record, end journal.State) error {
	defer b.stopMasters(ctx)
	if end != journal.Replaced { // the change that replaces it has just set them
		if err := b.setVars(r, end); err != nil {
			return err
		}
	}
	return b.step(ctx, r, func(t *journal.Target) error { return t.End(ctx, r, end) })
}
