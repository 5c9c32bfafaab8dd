package host

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
)

// A hostJournal is the journal on the target and the settings in the project, as one [journal.Journal].
// Variables are written only once proven, and are removed first, so that none
// ever points at a file that is gone.
type hostJournal struct {
	session *session
	target  journal.Target
	entries []journal.Entry // as last listed
}

func (j *hostJournal) onTarget(ctx context.Context) (*journal.Target, error) {
	root, err := j.session.Admin(ctx)
	if err != nil {
		return nil, fmt.Errorf("the journal in %s needs root: %w", j.target.Dir, err)
	}
	j.target.Root = root
	return &j.target, nil
}

// step does work on the target's journal, if the record has a part there.
func (j *hostJournal) step(ctx context.Context, r journal.Record, work func(*journal.Target) error) error {
	if !r.Change.OnSubject() {
		return nil
	}
	target, err := j.onTarget(ctx)
	if err != nil {
		return err
	}
	return work(target)
}

func (j *hostJournal) setVars(r journal.Record, state journal.State) error {
	h := j.session.host
	if len(r.Change.Vars) == 0 || state == journal.Abandoned || state == journal.Reverted && r.Change.OnSubject() {
		return nil
	}
	keys := []project.HostKey{h.site.key(h.spec)}
	for _, alias := range h.aliases {
		keys = append(keys, h.site.key(alias.spec))
	}
	return h.site.writeSettings(keys, r, state)
}

// stopMasters makes Ansible's next task log in afresh, and so see what was just changed.
func (j *hostJournal) stopMasters(ctx context.Context) {
	for _, h := range append([]*Host{j.session.host}, j.session.host.aliases...) {
		_ = h.site.stopMaster(ctx, h.spec) // a master that stays ends by itself, after ControlPersist
	}
}

func (j *hostJournal) Lock(ctx context.Context) (func(), error) {
	target, err := j.onTarget(ctx)
	if err != nil {
		return nil, err
	}
	j.session.facts.HasJournal = true
	return target.Lock(ctx)
}

func (j *hostJournal) List(ctx context.Context) (entries []journal.Entry, err error) {
	h := j.session.host
	if j.session.facts.HasJournal {
		target, err := j.onTarget(ctx)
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

	key := h.site.key(h.spec)
	vars := settings.Vars(key)
	for i, e := range entries {
		for _, name := range slices.Sorted(maps.Keys(e.Change.Vars)) {
			if e.State == journal.Kept && vars[name] != e.Change.Vars[name] {
				entries[i].Drift += fmt.Sprintf("-%s: %s\n+%[1]s is not so in this project's settings\n",
					name, e.Change.Vars[name])
			}
		}
	}
	for _, e := range settings.Entries(key) {
		if python := e.Change.Vars["ansible_python_interpreter"]; python == j.session.facts.Interpreter && python != "" &&
			j.session.facts.InterpreterStamp == "" {
			e.Drift = fmt.Sprintf("-%s\n+it is missing on the host, so modules fail; `eetune undo` removes the setting\n", python)
		}
		if !slices.ContainsFunc(entries, func(t journal.Entry) bool { return t.Backend == e.Backend && t.State.Active() }) {
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, func(x, y journal.Entry) int { return x.Time.Compare(y.Time) })
	j.entries = entries
	return slices.Clone(entries), nil
}

func (j *hostJournal) Begin(ctx context.Context, r journal.Record, timer time.Duration) error {
	return j.step(ctx, r, func(t *journal.Target) error { return t.Begin(ctx, r, timer) })
}

func (j *hostJournal) Renew(ctx context.Context, r journal.Record) error {
	return j.step(ctx, r, func(t *journal.Target) error { return t.Renew(ctx, r) })
}

func (j *hostJournal) Keep(ctx context.Context, r journal.Record) error {
	defer j.stopMasters(ctx)
	if err := j.step(ctx, r, func(t *journal.Target) error { return t.Keep(ctx, r) }); err != nil {
		return err
	}
	return j.setVars(r, journal.Kept)
}

func (j *hostJournal) TakeBack(ctx context.Context, r journal.Record, end journal.State) error {
	defer j.stopMasters(ctx)
	// An unproven change has set no variable, so failing to note its end is no failure to revert.
	if err := j.setVars(r, end); err != nil && end != journal.Reverted {
		return err
	}
	return j.step(ctx, r, func(t *journal.Target) error { return t.TakeBack(ctx, r, end) })
}

func (j *hostJournal) End(ctx context.Context, r journal.Record, end journal.State) error {
	defer j.stopMasters(ctx)
	if end != journal.Replaced { // the change that replaces it has just set them
		if err := j.setVars(r, end); err != nil {
			return err
		}
	}
	return j.step(ctx, r, func(t *journal.Target) error { return t.End(ctx, r, end) })
}
