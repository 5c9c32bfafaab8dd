package cure

import (
	"bytes"
	"compress/flate"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/store/sealed"
)

// An interrupted apply leaves its first run, which is the slow one, for the next. Every run with a cure is made anew,
// and is compared with that one. So a change on a host, or in a template, shows as a difference,
// and the saved run is then dropped.

// A savedRun is what stands before the results of a run that is kept.
type savedRun struct {
	playbook.Observed
	Ended time.Time
	// Files has the hash of each file that holds one of its tasks.
	Files map[string]string
}

func (t *trials) box() sealed.Box { return sealed.For(t.Writer.Project.Root()) }

// circumstances are all that eetune knows, before any run, to decide what the first one does.
func (t *trials) circumstances() []byte {
	return fmt.Append(nil, t.Playbook.Circumstances, t.base.Hosts, t.playbookHashes)
}

// resumeOrRun returns the first run under --check. Real runs act on the hosts, so none of theirs is kept or resumed.
func (t *trials) resumeOrRun(ctx context.Context) (*run, error) {
	const what = "without any cure"
	if t.ForReal || t.Playbook.Circumstances == "" {
		return t.run(ctx, t.base, what)
	} else if r := t.resume(); r != nil {
		return r, nil
	}
	var results bytes.Buffer
	packer, _ := flate.NewWriter(&results, flate.BestSpeed) // it fails only for an unknown level
	encoder := json.NewEncoder(packer)
	trial := t.base
	trial.watch = func(result playbook.Result) { _ = encoder.Encode(result) } // it was JSON a moment ago
	r, err := t.run(ctx, trial, what)
	if err != nil || packer.Close() != nil || len(r.Failed) > 0 { // the user may mend a failure before the next try
		return r, err
	}
	if heading, err := json.Marshal(savedRun{r.Observed, time.Now(), hashes(r.taskFiles())}); err == nil {
		// Where nothing can be written, an interrupted apply starts afresh.
		_ = t.box().Write(slices.Concat(heading, []byte("\n"), results.Bytes()), t.circumstances())
	}
	return r, nil
}

// resume returns nil unless an interrupted apply has left a run, and nothing has changed since.
func (t *trials) resume() *run {
	heading, results, _ := bytes.Cut(t.box().Read(t.circumstances()), []byte("\n"))
	var saved savedRun
	if json.Unmarshal(heading, &saved) != nil || saved.Recording == nil {
		return nil
	}
	r := newRun()
	r.Observed, r.resumed = saved.Observed, saved.Ended
	decoder := json.NewDecoder(flate.NewReader(bytes.NewReader(results)))
	for decoder.UseNumber(); ; {
		var result playbook.Result
		if err := decoder.Decode(&result); err == io.EOF {
			break
		} else if err != nil {
			return nil
		}
		r.add(result)
	}
	if fmt.Sprint(hashes(r.taskFiles())) != fmt.Sprint(saved.Files) {
		return nil
	}
	t.count++
	t.User.Begin("run 1, without any cure, is taken from the apply that was interrupted")()
	return r
}

func (r *run) taskFiles() (files []string) {
	for _, o := range r.outcomes {
		files = append(files, o.Where[:max(strings.LastIndexByte(o.Where, ':'), 0)])
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// withoutStale drops a resumed run whose results the later ones do not repeat. What has changed on the hosts since
// would otherwise seem to vary by itself, and so excuse a cure that changes it.
func withoutStale(runs, later []*run) []*run {
	if !runs[0].resumed.IsZero() && len(comparison{without: runs[:1], with: later}.differences()) > 0 {
		return runs[1:]
	}
	return runs
}

// resumedNotes say that a figure rests on a run from before this command.
func resumedNotes(before []*run) []string {
	if before[0].resumed.IsZero() {
		return nil
	}
	return []string{fmt.Sprintf("The first run without a cure is that of an interrupted apply, and ended at %s.",
		before[0].resumed.Local().Format(time.TimeOnly))}
}

// circumstancesOf spells a command, with all that Ansible has made of it and the programs and settings that serve it.
func circumstancesOf(argv []string, resolved any, files ...string) string {
	variables := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return !strings.HasPrefix(entry, "ANSIBLE_") && !strings.HasPrefix(entry, "EETUNE_")
	})
	slices.Sort(variables)
	self, _ := os.Executable() // without it, a later eetune still compares its own runs with the saved one
	folder, _ := os.Getwd()
	text, _ := json.Marshal([]any{argv, folder, variables, resolved, hashes(append(files, self))}) // it is plain data
	return string(text)
}
