package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

// List implements [Journal]. It takes one round trip unless something has drifted.
func (t *Target) List(ctx context.Context) ([]Entry, error) {
	out, err := remote.Output(ctx, t.Root, remote.Script{Text: fmt.Sprintf("[ -d %[1]s ] || exit 0\ncd %[1]s || exit\n%[2]s",
		remote.Quote(t.Dir), listScript)})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", t.Dir, err)
	}
	l, err := parseListing(string(out))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", t.Dir, err)
	}
	t.Settled = l.settled

	// A later change by eetune is no drift, so only the last one to touch a file answers for it.
	answered := map[string]bool{}
	for i := range slices.Backward(l.entries) {
		e := &l.entries[i]
		if !e.State.Active() {
			continue
		}
		e.Script = ScriptPath(t.Dir, e.ID)
		if err := t.inspect(ctx, e, l.differing[e.ID], l.separable[e.ID], answered); err != nil {
			return nil, err
		}
	}
	return l.entries, nil
}

// inspect reads the steps of e that are not as it left them.
func (t *Target) inspect(ctx context.Context, e *Entry, differing, separable []int, answered map[string]bool) error {
	for i, edit := range e.Change.Files {
		if slices.Contains(differing, i+1) {
			now, err := plugins.ReadFile(ctx, t.Root, edit.Path)
			if declined, ok := errors.AsType[*plugins.Declined](err); ok {
				now = plugins.Text(declined.Reason + "\n")
			} else if err != nil {
				return err
			}
			if !now.Equal(edit.Before) {
				e.Edited = true
				e.Entangled = e.Entangled || !slices.Contains(separable, i+1)
			}
			if !answered[edit.Path] && !intact(edit, now) {
				e.Drift += diffFile(edit.Path, edit.After, now)
			}
		}
		answered[edit.Path] = true
	}
	for i, s := range e.Change.Settings {
		if slices.Contains(differing, len(e.Change.Files)+i+1) {
			result, err := t.Root.Run(ctx, remote.Script{Text: s.Get})
			if err != nil {
				return err
			}
			now := strings.TrimRight(string(result.Stdout), "\n")
			if now != s.Before {
				e.Edited, e.Entangled = true, true
			}
			e.Drift += diffValue(s.Name, s.After, now)
		}
	}
	return nil
}

type listing struct {
	entries   []Entry
	differing map[string][]int // steps, by ID
	separable map[string][]int // those of them that the record's script can take back
	settled   map[string]time.Time
}

func parseListing(output string) (listing, error) {
	l := listing{differing: map[string][]int{}, separable: map[string][]int{}, settled: map[string]time.Time{}}
	e := new(Entry)
	for line := range strings.Lines(output) {
		var err error
		switch key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); key {
		case "record":
			l.entries = append(l.entries, Entry{})
			e = &l.entries[len(l.entries)-1]
			if err = json.Unmarshal([]byte(value), &e.Record); err == nil {
				if err := checkVersion("change "+e.ID, e.Version); err != nil {
					return l, err
				}
			}
		case "state":
			e.State = State(value)
		case "change":
			err = json.Unmarshal([]byte(value), &e.Change)
		case "differs":
			var step int
			step, err = strconv.Atoi(value)
			l.differing[e.ID] = append(l.differing[e.ID], step)
		case "separable":
			var step int
			step, err = strconv.Atoi(value)
			l.separable[e.ID] = append(l.separable[e.ID], step)
		case "settled":
			fingerprint, at, _ := strings.Cut(value, " ")
			l.settled[fingerprint], _ = time.Parse(time.RFC3339, at) // a damaged mark is merely old
		}
		if err != nil {
			return l, fmt.Errorf("a record is damaged (%w); its undo.sh may still work", err)
		}
	}
	slices.SortStableFunc(l.entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	return l, nil
}
