package cure

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/store/cfgfile"
)

// A Trial says how one run differs from the command that was typed.
type Trial struct {
	Check bool
	// Hosts, unless nil, take the place of the typed --limit.
	Hosts []string
	Env   []string
	playbook.ObserveOptions
	// watch, if set, sees each result as Ansible gave it.
	watch func(playbook.Result)
}

// trials is the working state of [Apply].
type trials struct {
	Request
	scratch        string
	playbookHashes map[string]string

	// base is what every run has. hosts are those that it reaches.
	base  Trial
	hosts []string
	count int
	// stages has the runs without any cure, and then those after each cure that was proven.
	stages [][]*run
	// stopsAt is the task that fails only in check mode.
	stopsAt string

	// hostsChanged says that a fix was made on a host, even if it was taken back.
	// beforeFixes has the runs from before those that stayed.
	hostsChanged bool
	beforeFixes  []*run
	// hostVariables makes Ansible read the variables that those fixes have set.
	hostVariables *offer

	// config is the ansible.cfg in force.
	config     configFile
	candidates []*candidate
	proven     []*candidate
	notes      []string
}

// latest returns the runs with all that is proven so far.
func (t *trials) latest() []*run { return t.stages[len(t.stages)-1] }

// run runs the playbook once, with all that is proven and with more.
// In a real run, a change that the user has not accepted is a failure.
func (t *trials) run(ctx context.Context, trial Trial, what string, more ...*offer) (*run, error) {
	r, err := t.observe(ctx, trial, what, more...)
	if changes := t.unacceptedChanges(r); !trial.Check && len(changes) > 0 {
		return nil, changedInRealRun(r, changes)
	}
	return r, err
}

// observe returns the results so far even with an error.
func (t *trials) observe(ctx context.Context, trial Trial, what string, more ...*offer) (*run, error) {
	var offers []*offer
	if t.hostVariables != nil {
		offers = append(offers, t.hostVariables)
	}
	for _, c := range t.proven {
		offers = append(offers, c.offer)
	}
	offers = append(offers, more...)
	for _, o := range offers {
		if trial.Env = slices.Concat(trial.Env, o.env); o.change.WarmUp {
			trial.InventoryCache = filepath.Join(t.scratch, "cache")
		}
	}
	r := newRun()
	if len(offers) > 0 {
		path, env, err := t.stageConfig(offers)
		if err != nil {
			return r, err
		}
		defer os.Remove(path)
		trial.Env = slices.Concat(env, trial.Env, []string{configVariable + "=" + path})
		r.realConfig = strings.NewReplacer(path, t.config.path)
	}
	r.ignoreEnv(trial.Env)

	t.count++
	defer t.User.Begin(fmt.Sprintf("run %d, %s", t.count, what))()
	var err error
	r.Observed, err = t.Playbook.Run(ctx, trial, func(result playbook.Result) {
		if trial.watch != nil {
			trial.watch(result)
		}
		r.add(result)
	})
	return r, err
}

const (
	configVariable = "ANSIBLE_CONFIG"
	// trialConfigPrefix starts the name of the link by which a trial reads its ansible.cfg.
	trialConfigPrefix = ".eetune-trial-"
)

// stageConfig writes the bytes that ansible.cfg will have with the offers, so that a cure is proven as it will be written.
//
// Ansible takes relative paths from the file's folder. So the file is named by a link beside the real one, which copies
// no token into the project. Where eetune may not make that link, the environment gives those paths in full.
func (t *trials) stageConfig(offers []*offer) (path string, env []string, err error) {
	text := t.config.text
	for _, o := range offers {
		for _, s := range o.plan.Settings {
			if text, _, err = cfgfile.Set(text, s); err != nil {
				return "", nil, fmt.Errorf("%s cannot be edited, as %w", t.config.shown(), err)
			}
		}
	}
	path = filepath.Join(t.scratch, configName)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return "", nil, err
	}
	link := filepath.Join(t.config.folder, trialConfigPrefix+rand.Text()[:8]+".cfg")
	if t.config.foreign == "" && os.Symlink(path, link) == nil {
		return link, nil, nil
	}
	return path, t.config.absolutePaths, nil
}
