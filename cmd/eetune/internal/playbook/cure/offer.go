package cure

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/option"
	"github.com/eetune/eetune/cmd/eetune/internal/store/cfgfile"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
	"github.com/eetune/eetune/plugins"
)

// An offer is a backend's change, with what Ansible says of its settings.
type offer struct {
	backend string
	change  plugins.PlaybookChange

	// wanted has the change's own settings, and then one for each folder. options has Ansible's answers, in the same order.
	wanted  []option.Wanted
	options []option.Option
	// obstacle is why it cannot be made.
	obstacle  error
	plan      project.ConfigPlan
	edits     []cfgfile.Edit
	diff      string
	priorHash string
	// env gives one run temporary folders in the place of those that it names.
	env []string
}

var errInForce = errors.New("it is in force already")

// ask has one Ansible process answer for all offers.
func (w *Writer) ask(ctx context.Context, offers []*offer) (option.Answer, error) {
	var wanted []option.Wanted
	for _, o := range offers {
		o.wanted = nil
		for _, s := range o.change.Settings {
			o.wanted = append(o.wanted, option.Wanted{Section: s.Section, Key: s.Key, Value: s.Value, Add: s.Add})
		}
		for _, f := range o.folders(nil) {
			o.wanted = append(o.wanted, option.Wanted{Section: "defaults", Key: f.key, Value: w.inProject(f.name), Add: true})
		}
		wanted = append(wanted, o.wanted...)
	}
	askAnsible := option.Ask
	if w.askAnsible != nil {
		askAnsible = w.askAnsible
	}
	answer, err := askAnsible(ctx, w.Program, wanted)
	if err != nil {
		return answer, fmt.Errorf("cannot read Ansible's settings: %w", err)
	}
	rest := answer.Options
	for _, o := range offers {
		o.options, rest = rest[:len(o.wanted)], rest[len(o.wanted):]
	}
	return answer, nil
}

func (w *Writer) inProject(name string) string {
	return filepath.Join(w.Project.Root(), filepath.Base(w.Project.Dir), name)
}

// prepare works out each offer's edit of the ansible.cfg in force, or its obstacle.
func (w *Writer) prepare(ctx context.Context, offers []*offer) (configFile, error) {
	answer, err := w.ask(ctx, offers)
	if err != nil {
		return configFile{}, err
	}
	config, err := w.findConfig(answer)
	for _, o := range offers {
		if o.change.AddsLoader && answer.FastObstacle != "" {
			o.obstacle = errors.New("no task could use it, as " + answer.FastObstacle)
		} else if err == nil {
			o.obstacle = w.planEdit(o, config)
		}
	}
	return config, err
}

func (w *Writer) planEdit(o *offer, config configFile) error {
	var playbooks []string
	for _, path := range w.Playbooks {
		playbooks = append(playbooks, w.Project.Relative(path))
	}
	o.plan, o.edits = project.ConfigPlan{Files: map[string][]byte{}}, nil
	complete := true
	for _, f := range o.folders(playbooks) {
		for name, data := range f.files {
			now, err := os.ReadFile(w.inProject(filepath.Join(f.name, name)))
			o.plan.Files[filepath.Join(f.name, name)], complete = data, complete && err == nil && bytes.Equal(now, data)
		}
	}
	text, comment, priors := config.text, "eetune: "+o.change.Summary, ""
	for i, wanted := range o.wanted {
		says := o.options[i]
		if says.Unknown || says.Variable == "" {
			return fmt.Errorf("this Ansible has no setting %s under [%s] that eetune can try", wanted.Key, wanted.Section)
		}
		s := cfgfile.Setting{Section: wanted.Section, Key: wanted.Key, Value: wanted.Value}
		if i >= len(o.change.Settings) { // Ansible takes a relative path from the file's folder, so it holds in every checkout
			s.Value, _ = filepath.Rel(config.folder, s.Value)
		}
		if wanted.Add {
			s.Addition = says.Separator + s.Value
			s.Value = strings.TrimPrefix(portable(string(says.Present))+s.Addition, says.Separator)
		}
		if says.InForce {
			o.plan.Needs = append(o.plan.Needs, s)
			continue
		} else if says.OverriddenBy != "" {
			return fmt.Errorf("the environment variable %s overrides ansible.cfg; unset it, or change it there",
				says.OverriddenBy)
		}
		s.Comment, comment = comment, ""
		prior, found, _ := cfgfile.Get(config.text, s.Section, s.Key) // Set reports a file that cannot be read
		edited, edit, err := cfgfile.Set(text, s)
		if err != nil {
			return fmt.Errorf("%s cannot be edited, as %w", config.shown(), err)
		}
		text, priors = edited, fmt.Sprintln(priors, found, prior)
		o.plan.Settings, o.edits = append(o.plan.Settings, s), append(o.edits, edit)
	}
	if len(o.plan.Settings) == 0 && complete {
		return errInForce
	}
	o.diff, o.priorHash = w.diff(config, text, o), project.Hash(priors)
	return w.Project.CheckFiles(o.plan.Files)
}

// portable spells Ansible's default paths so that they are each teammate's own.
func portable(paths string) string {
	home, err := os.UserHomeDir()
	if err != nil || home == "/" {
		return paths
	}
	return strings.ReplaceAll(":"+paths, ":"+filepath.Clean(home)+"/", ":~/")[1:]
}

// stageFolders gives the offer's trials temporary folders, so that the project stays as it is until the offer is proven.
func (w *Writer) stageFolders(o *offer, scratch string) (err error) {
	var playbooks []string
	for _, path := range w.Playbooks {
		absolute, _ := filepath.Abs(path)
		playbooks = append(playbooks, absolute)
	}
	folders := o.folders(playbooks)
	for i, wanted := range o.wanted {
		says, value, own := o.options[i], "", filepath.Join(scratch, fmt.Sprint(o.backend, i))
		present := strings.Split(string(says.Present), says.Separator)
		switch {
		case i >= len(o.change.Settings):
			// A copy in the project would hide the one that is tried.
			value, present = own, slices.DeleteFunc(present,
				func(path string) bool { return w.Project.Relative(path) == w.Project.Relative(wanted.Value) })
			for name, data := range folders[i-len(o.change.Settings)].files {
				path := filepath.Join(own, name)
				err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
			}
		case o.change.Settings[i].Folder && !says.InForce:
			value = own
		default:
			continue
		}
		o.env = append(o.env, says.Variable+"="+strings.TrimPrefix(strings.Join(append(present, value), says.Separator),
			says.Separator))
	}
	if self, selfErr := os.Executable(); o.change.AddsLoader && selfErr == nil && os.Getenv(binaryVariable) == "" {
		o.env = append(o.env, binaryVariable+"="+self)
	}
	return err
}

// binaryVariable tells the fast connection where eetune is, if not on PATH.
const binaryVariable = "EETUNE_BINARY"
