package cure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/option"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/cfgfile"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
	"github.com/eetune/eetune/plugins"
)

// A Writer puts proven cures into a project.
type Writer struct {
	Project project.Project
	// Program is the ansible command; empty means the one on PATH.
	Program string
	// Playbooks are their files.
	Playbooks []string
	Stamp     journal.Stamp
	// ReadOnly keeps it from writing.
	ReadOnly bool
	// AskCopy, if set, asks whether an ansible.cfg from outside the project may be copied into it.
	AskCopy func(ctx context.Context, question string) bool

	// askAnsible takes the place of [option.Ask] in tests.
	askAnsible func(ctx context.Context, program string, wanted []option.Wanted) (option.Answer, error)
}

var hostVariablesChange = plugins.PlaybookChange{Summary: "read the variables that were proven for single hosts"}

// hostVariablesCure makes plain Ansible read the variables which hosts' own fixes have set.
func hostVariablesCure() result.Cure {
	return result.Cure{Backend: hostVariables, State: result.CureProven, Summary: hostVariablesChange.Summary,
		Change: new(hostVariablesChange)}
}

// hashes returns the SHA-256 of each file.
func hashes(paths []string) map[string]string {
	all := map[string]string{}
	for _, path := range paths {
		data, _ := os.ReadFile(path) // one that is gone has another hash, too
		all[path] = project.Hash(data)
	}
	return all
}

// Review has Ansible look at the cures that a saved plan has proven. It returns them with their diffs,
// and refuses those that can no longer be made as they were tried.
func (w *Writer) Review(ctx context.Context, saved result.Cured) (result.Cured, error) {
	for path, hash := range hashes(w.Playbooks) {
		if hash != saved.PlaybookHashes[path] {
			return saved, fmt.Errorf("%s is not as it was when the plan was made, so nothing was changed; make the plan again",
				path)
		}
	}
	saved.Cures = slices.Clone(saved.Cures)
	_, _, err := w.review(ctx, &saved)
	return saved, err
}

func (w *Writer) review(ctx context.Context, cured *result.Cured) (offers []*offer, config configFile, err error) {
	for _, c := range cured.Cures {
		if c.State != result.CureProven {
			continue
		}
		if c.Backend == hostVariables { // whatever a saved plan says
			c = hostVariablesCure()
		} else if c.Change == nil || c.Change.Validate() != nil {
			return nil, config, fmt.Errorf("the change of %s is not one that eetune makes; make the plan again", c.Backend)
		}
		offers = append(offers, &offer{backend: c.Backend, change: *c.Change})
	}
	if len(offers) == 0 {
		return nil, config, nil
	}
	if config, err = w.prepare(ctx, offers); err != nil {
		return nil, config, err
	}
	cured.Config = config.shown()
	return slices.DeleteFunc(offers, func(o *offer) bool {
		c := cureOf(cured, o)
		c.Summary, c.Caution, c.Diff = o.change.Summary, o.change.Caution, o.diff
		switch {
		case errors.Is(o.obstacle, errInForce):
			c.State, c.Why = result.CureKept, o.obstacle.Error()
		case o.obstacle != nil:
			refuse(cured, c, o.obstacle.Error())
		case c.PriorHash != "" && c.PriorHash != o.priorHash:
			refuse(cured, c, fmt.Sprintf("its setting in %s was edited after the trial; try it again", config.shown()))
		}
		return c.State != result.CureProven
	}), config, nil
}

func cureOf(cured *result.Cured, o *offer) *result.Cure {
	return &cured.Cures[slices.IndexFunc(cured.Cures, func(c result.Cure) bool { return c.Backend == o.backend })]
}

// refuse also takes back the figure after, which was measured with this cure.
func refuse(cured *result.Cured, c *result.Cure, why string) {
	c.State, c.Why, c.Saved = result.CureRefused, why, 0
	cured.After, cured.RecordingAfter, cured.Error = 0, nil, c.Backend+" was proven, and could not be kept"
}

// Write writes the proven cures in one step, and asks Ansible whether each then holds. It returns what became of them.
func (w *Writer) Write(ctx context.Context, proven result.Cured) Outcome {
	out := Outcome{Cured: proven}
	if !w.ReadOnly {
		var err error
		out.Cured.Cures = slices.Clone(proven.Cures)
		if out.Notes, err = w.write(ctx, &out.Cured); err != nil {
			out.Cured.Error = cmp.Or(out.Cured.Error, err.Error())
		}
	}
	return out
}

func (w *Writer) write(ctx context.Context, cured *result.Cured) (notes []string, err error) {
	offers, config, err := w.review(ctx, cured)
	if err != nil || len(offers) == 0 {
		return nil, err
	}
	if config.foreign != "" {
		question := fmt.Sprintf("%s is outside the project. Copy it to ./%s, with these settings? "+
			"It may hold tokens, so look before you commit it.", config.path, configName)
		if !config.mayCopy || w.AskCopy == nil || !w.AskCopy(ctx, question) {
			return printOnly(cured, offers, config), nil
		}
		config.path = filepath.Join(config.folder, configName)
	}
	var plans []project.ConfigPlan
	before := map[*offer][]option.Option{}
	for _, o := range offers {
		o.plan.Record = journal.NewRecord(w.Stamp, o.backend, "", plugins.Change{Summary: o.change.Summary})
		plans, before[o] = append(plans, o.plan), o.options
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err := w.Project.EditConfig(config.path, config.text, plans); err != nil {
		for _, o := range offers {
			refuse(cured, cureOf(cured, o), "it could not be written: "+err.Error())
		}
		return nil, err
	}

	// Ctrl-C must not leave a setting that was never looked at.
	_, askErr := w.ask(context.WithoutCancel(ctx), offers)
	var kept []*offer
	for _, o := range slices.Backward(offers) {
		c := cureOf(cured, o)
		if askErr == nil && slices.EqualFunc(before[o], o.options, readsAsMeant) {
			c.State, kept = result.CureKept, append(kept, o)
			continue
		}
		refuse(cured, c, fmt.Sprintf("Ansible did not read it from %s as it was meant, so it was taken out again; "+
			"`ansible-config dump --only-changed` says what Ansible reads", config.shown()))
		err = errors.Join(err, w.Project.UndoConfig(o.plan.Record.ID))
	}
	if text, readErr := os.ReadFile(config.path); len(kept) > 0 && readErr == nil {
		cured.Config, cured.Diff = config.shown(), w.diff(config, string(text), kept...)
		notes = w.afterWriting(kept, config)
	}
	return notes, errors.Join(askErr, err)
}

// readsAsMeant reports whether a setting is in force after an edit, and whether what it was added to still means the same.
func readsAsMeant(before, after option.Option) bool {
	return after.InForce && strings.HasPrefix(string(after.Present), string(before.Present))
}

func printOnly(cured *result.Cured, offers []*offer, config configFile) []string {
	var edits []cfgfile.Edit
	note := fmt.Sprintf("Nothing was written: %s.", config.foreign)
	for _, o := range offers {
		if len(o.plan.Files) == 0 {
			edits = append(edits, o.edits...)
		} else {
			note += fmt.Sprintf(" %s needs files in the project, and so an ansible.cfg there.", o.backend)
			if o.change.AddsLoader {
				note += " `eetune enable --user` turns it on for you, and needs neither."
			}
		}
	}
	if cured.Lines = cfgfile.Lines(edits); config.mayCopy {
		note += fmt.Sprintf(" For a copy of it with these settings, run `%s`, and then this command again.",
			shellquote.Join("cp", config.path, configName))
	}
	return []string{note}
}

func (w *Writer) afterWriting(kept []*offer, config configFile) []string {
	notes := []string{fmt.Sprintf("Plain ansible-playbook has this now. To share it, commit %s and %s.", config.shown(),
		w.Project.Dir)}
	if slices.ContainsFunc(kept, func(o *offer) bool { return o.change.AddsLoader }) {
		notes = append(notes, "Whoever has no eetune gets plain ssh.")
		if _, err := exec.LookPath("eetune"); err != nil && os.Getenv(binaryVariable) == "" {
			notes = append(notes, "That goes for you too: put eetune on your PATH, or name it in "+binaryVariable+".")
		}
	}
	return notes
}
