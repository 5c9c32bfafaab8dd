package journal

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/base/shtext"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

var (
	//go:embed lock.sh
	lockScript string
	//go:embed files.sh
	filesScript string
	//go:embed timer.sh
	timerScript string
	//go:embed own_lines.awk
	ownLinesScript string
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
	// Init is the host's [facts.Facts.Init]. Without one, a reboot ends the revert timer.
	Init string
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
	runner, ok := t.Root.(remote.BackgroundRunner)
	if !ok {
		return func() {}, nil // Begin takes the lock for as long as it writes
	}
	line, release, err := runner.RunBackground(ctx,
		t.enter()+`if lock "$PWD/claim" 3; then echo locked; else echo "held by $owner"; fi`)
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

// plainID admits what needs no quoting in a path, a unit or a script.
var plainID = regexp.MustCompile(`^\w[\w.-]*$`)

// Begin implements [Journal].
func (t *Target) Begin(ctx context.Context, r Record, timer time.Duration) error {
	if !plainID.MatchString(r.ID) {
		return fmt.Errorf("%q cannot name a change; make the plan again", r.ID)
	}
	script := t.enter()
	if _, ok := t.Root.(remote.BackgroundRunner); !ok {
		r.Unlocked = true
		script += fmt.Sprintf("lock \"$PWD/claim\" 3 || exit %d\n", statusBusy)
	}
	files, err := recordFiles(r, t.Init)
	if err != nil {
		return err
	}
	// The record appears whole or not at all.
	script += fmt.Sprintf(`for marker in changes/*/is-pending; do [ -e "$marker" ] && exit %d; done
rm -rf changes/.new && mkdir changes/.new && (cd changes/.new`, statusBusy)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		script += fmt.Sprintf(" &&\n%s >%s", shtext.Print([]byte(files[name])), name)
	}
	// A saved plan that is applied again has the same ID, and the script that it printed
	// must be this attempt's. Nothing is left of the earlier one if this one's "before" holds.
	script += fmt.Sprintf(` && flush ./* .) && if [ -e changes/%[1]s ]; then
	sh changes/.new/undo.sh check || { rm -rf changes/.new; exit %[3]d; }
	for state in kept reverting undoing; do
		[ ! -e changes/%[1]s/is-$state ] || sh changes/%[1]s/undo.sh end replaced
	done
	n=1
	while [ -e changes/%[1]s.$n ]; do n=$((n + 1)); done
	mv changes/%[1]s changes/%[1]s.$n
fi && mv changes/.new changes/%[1]s && flush changes . .. || {
	rm -rf changes/.new
	echo "the undo record cannot be written to $PWD; free some space there" >&2
	exit 1
}
sh changes/%[1]s/undo.sh apply %[2]d`, r.ID, int(timer.Seconds()), statusStale)
	return t.run(ctx, script)
}

func recordFiles(r Record, init string) (map[string]string, error) {
	record, recordErr := json.Marshal(r)
	change, changeErr := json.Marshal(r.Change)
	files := map[string]string{
		"record.json": string(record), "change.json": string(change), "is-pending": "", "init": init,
		"own_lines.awk": ownLinesScript,
		"undo.sh": "#!/bin/sh\n# Run this as root, without arguments, to undo one change by eetune.\n" +
			strings.Join([]string{lockScript, filesScript, timerScript, undoScript}, "\n"),
		"title": fmt.Sprintf("change=%s run=%s backend=%s operator=%q reason=%q summary=%q", r.ID, r.Run, r.Backend, r.Operator,
			r.Reason, r.Summary),
		"afterwards": "It takes effect at the next login.",
	}
	if len(r.Change.Vars) > 0 {
		files["afterwards"] = "Now remove this host from .eetune/settings.json on the controller, or Ansible may fail."
	}
	if r.Undoes != "" {
		files["undoes"] = r.Undoes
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
		add(map[string]*plugins.Content{"path": text(e.Path), "before": e.Before, "after": e.After, "mode": text(mode),
			"hunks": formatHunks(hunksOf(e))})
	}
	for _, s := range r.Change.Settings {
		add(map[string]*plugins.Content{"path": text(s.Name), "before": text(s.Before),
			"after": text(s.After), "get": text(s.Get),
			"set": text(s.Set)})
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
	return t.run(ctx, fmt.Sprintf("cd %s && mkdir -p settled && find settled -type f -mtime +90 -exec rm -f {} + && echo %s "+
		">settled/%s",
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
