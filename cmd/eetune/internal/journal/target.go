package journal

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/shtext"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

var (
	//go:embed lock.sh
	lockScript string
	//go:embed undo.sh
	undoScript string
	//go:embed list.sh
	listScript string
)

// Exit statuses of the scripts.
const (
	statusStale = 3
	statusBusy  = 4
)

// Target is the journal on a host. Each record carries the script that executes
// it, so a later eetune, or none, can take it back.
type Target struct {
	Root remote.Runner
	Dir  string
	// Settled holds when each fingerprint was last found settled. List fills it.
	Settled map[string]time.Time
}

// ScriptPath is where the undo script of a record lies.
func ScriptPath(dir, id string) string { return path.Join(dir, "changes", id, "undo.sh") }

func (t *Target) enter() string {
	return fmt.Sprintf("%s\nmkdir -p %[2]s/changes && chmod 700 %[2]s && cd %[2]s || exit\n", lockScript, remote.Quote(t.Dir))
}

// Lock implements [Journal]. The lock is a process on the target that ends with the connection.
func (t *Target) Lock(ctx context.Context) (func(), error) {
	holder, ok := t.Root.(remote.Holder)
	if !ok {
		return func() {}, nil // Begin takes the lock for as long as it writes
	}
	line, release, err := holder.Hold(ctx, t.enter()+`if lock "$PWD/claim" 3; then echo locked; else echo "held by $owner"; fi`)
	switch {
	case err != nil:
		return nil, fmt.Errorf("locking %s: %w", t.Dir, err)
	case line == "locked":
		return release, nil
	}
	release()
	if strings.TrimSpace(line) == "held by" {
		return nil, fmt.Errorf("cannot write to %s; check that its file system is writable and not full", t.Dir)
	}
	return nil, ErrBusy
}

// Begin implements [Journal].
func (t *Target) Begin(ctx context.Context, r Record, timer time.Duration) error {
	script := t.enter()
	if _, ok := t.Root.(remote.Holder); !ok {
		r.Unlocked = true
		script += fmt.Sprintf("lock \"$PWD/claim\" 3 || exit %d\n", statusBusy)
	}
	files, err := recordFiles(r)
	if err != nil {
		return err
	}
	// The record appears whole or not at all.
	script += fmt.Sprintf(`for marker in changes/*/is-pending; do [ -e "$marker" ] && exit %d; done
rm -rf changes/.new && mkdir changes/.new && (cd changes/.new`, statusBusy)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		script += fmt.Sprintf(" &&\n%s >%s", shtext.Print([]byte(files[name])), name)
	}
	script += fmt.Sprintf(` && flush ./* .) && mv changes/.new changes/%[1]s && flush changes . .. || {
	rm -rf changes/.new
	echo "the undo record cannot be written to $PWD; free some space there" >&2
	exit 1
}
sh changes/%[1]s/undo.sh apply %[2]d`, remote.Quote(r.ID), int(timer.Seconds()))
	return t.run(ctx, script)
}

func recordFiles(r Record) (map[string]string, error) {
	record, recordErr := json.Marshal(r)
	change, changeErr := json.Marshal(r.Change)
	files := map[string]string{
		"record.json": string(record), "change.json": string(change), "is-pending": "",
		"undo.sh":    "#!/bin/sh\n# Run this as root, without arguments, to undo one change by eetune.\n" + lockScript + "\n" + undoScript,
		"title":      fmt.Sprintf("change=%s run=%s backend=%s operator=%q reason=%q summary=%q", r.ID, r.Run, r.Backend, r.Operator, r.Reason, r.Summary),
		"afterwards": "It takes effect at the next login.",
	}
	if len(r.Change.Vars) > 0 {
		files["afterwards"] = "Now remove this host from .eetune/settings.json on the controller, or Ansible may fail."
	}
	step := 0
	add := func(parts map[string]*plugins.Content) {
		step++
		files["steps"] += fmt.Sprintln(step)
		for suffix, content := range parts {
			if content != nil {
				files[fmt.Sprintf("%d.%s", step, suffix)] = content.String()
			}
		}
	}
	text := plugins.Text
	for _, e := range r.Change.Files {
		mode := "644"
		if e.Executable {
			mode = "755"
		}
		add(map[string]*plugins.Content{"path": text(e.Path), "before": e.Before, "after": e.After, "mode": text(mode)})
	}
	for _, s := range r.Change.Settings {
		add(map[string]*plugins.Content{"path": text(s.Name), "before": text(s.Before), "after": text(s.After), "get": text(s.Get), "set": text(s.Set)})
	}
	return files, errors.Join(recordErr, changeErr)
}

// Renew implements [Journal].
func (t *Target) Renew(ctx context.Context, r Record) error {
	return t.run(ctx, "cd "+remote.Quote(path.Dir(ScriptPath(t.Dir, r.ID)))+
		` || exit; [ -e is-pending ] || { echo "its timer or another controller has taken the change back" >&2; exit 1; }; touch renew; exit 0`)
}

// Keep implements [Journal].
func (t *Target) Keep(ctx context.Context, r Record) error { return t.call(ctx, r, "keep") }

// TakeBack implements [Journal].
func (t *Target) TakeBack(ctx context.Context, r Record, end State) error {
	return t.call(ctx, r, "undo "+string(end))
}

// End implements [Journal].
func (t *Target) End(ctx context.Context, r Record, end State) error {
	return t.call(ctx, r, "end "+string(end))
}

func (t *Target) call(ctx context.Context, r Record, arguments string) error {
	script := remote.Quote(ScriptPath(t.Dir, r.ID))
	if arguments != "keep" {
		// Begin may have failed before the record was in place.
		return t.run(ctx, fmt.Sprintf("[ ! -e %[1]s ] || exec sh %[1]s %[2]s", script, arguments))
	}
	return t.run(ctx, fmt.Sprintf("exec sh %s %s", script, arguments))
}

// MarkSettled notes that a host with this fingerprint needs no tuning, for controllers that have never seen it.
func (t *Target) MarkSettled(ctx context.Context, fingerprint string, at time.Time) error {
	return t.run(ctx, fmt.Sprintf("cd %s && mkdir -p settled && find settled -type f -mtime +90 -exec rm -f {} + && echo %s >settled/%s",
		remote.Quote(t.Dir), at.UTC().Format(time.RFC3339), remote.Quote(fingerprint)))
}

func (t *Target) run(ctx context.Context, script string) error {
	result, err := t.Root.Run(ctx, remote.Script{Text: script, Timeout: 2 * time.Minute})
	said := strings.ReplaceAll(strings.TrimSpace(strings.ReplaceAll(string(result.Stderr), "eetune: ", "")), "\n", "; ")
	switch {
	case err != nil, result.Status == 0:
		return err
	case result.Status == statusStale:
		what, _, _ := strings.Cut(said, " has changed")
		return fmt.Errorf("%s has %w", what, ErrStale)
	case result.Status == statusBusy:
		return ErrBusy
	}
	return errors.New(said)
}
