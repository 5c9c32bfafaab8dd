package job

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/cmdline"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook/cure"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/plugins"
)

// CureOptions are the choices of `eetune apply` for a playbook.
type CureOptions struct {
	// Agreed says that the user has agreed beforehand to all that does not change behaviour.
	Agreed bool
	// Fast agrees to the fast connection, ForReal to runs without --check, and RunScript to one real run of a wrapper script.
	Fast, ForReal, RunScript bool
	// Accepted lists the results that may differ.
	Accepted []string
	// Out is the file for a plan. With one, the trials are made, and nothing is changed.
	Out string
	// Flags are saved in that plan, beside those of the playbook's command line that choose hosts.
	Flags func(selection []string) map[string][]string
}

// fastBackend is the one that --fast names.
const fastBackend = "fast-connection"

// CuredPlaybook is what apply did for a playbook.
type CuredPlaybook struct {
	report.Run
	// Flags select the playbook's hosts for another command.
	Flags map[string][]string
	// SavedTo is the file that holds the run, if there is one.
	SavedTo string
}

// CurePlaybook tries cures on the playbook of an ansible-playbook command, and keeps those that prove faster.
func (j *Job) CurePlaybook(ctx context.Context, argv []string, o CureOptions) (CuredPlaybook, error) {
	if info, err := os.Stat(filepath.Dir(o.Out)); err != nil || !info.IsDir() { // it would otherwise be found out after the trials
		return CuredPlaybook{}, fmt.Errorf("the plan cannot be saved, as there is no folder %s", filepath.Dir(o.Out))
	}
	var notes []string
	if !cmdline.IsPlaybook(argv[0]) {
		script := &playbook.Command{Argv: argv}
		defer script.Close()
		var err error
		if argv, notes, err = j.enterScript(ctx, script, &o); err != nil {
			return CuredPlaybook{}, err
		}
	}
	line, err := cure.ParseCommand(ctx, argv, o.ForReal)
	if err != nil {
		return CuredPlaybook{}, err
	}
	j.selectAs(line)
	t, err := j.newPlanner()
	if err != nil {
		return CuredPlaybook{}, err
	}
	t.ReadOnly = o.Out != "" || line.Has(cmdline.Check)
	s, err := j.selectNames(ctx, t, plugins.Query{})
	if err != nil {
		return CuredPlaybook{}, err
	}
	defer s.close()

	hosts := &hostFixer{subjects: s}
	request := j.cureRequest(t, line.Playbooks, o)
	if request.Playbook, err = cure.LoadPlaybook(ctx, line, s.site.Source, s.site.Inventory); err != nil {
		return CuredPlaybook{}, err
	}
	request.Hosts = hosts
	outcome, err := cure.Apply(ctx, request)
	if err != nil {
		return CuredPlaybook{}, err
	}

	selection := line.Selection()
	for _, path := range line.Playbooks {
		selection = append(selection, "--playbook="+path)
	}
	cured := CuredPlaybook{Run: s.document("apply", hosts.results, append(outcome.Notes, notes...)...), Flags: o.Flags(selection)}
	if cured.Cured = &outcome.Cured; !cured.Changed() && outcome.Cured.Lines == "" {
		cured.Notes = append(cured.Notes, nothingChanged)
	}
	switch {
	case outcome.Cured.RecordingBefore == nil: // an earlier file stays, as this run gave nothing
	case o.Out != "":
		cured.SavedTo, err = o.Out, SavePlan(o.Out, cured.Run, cured.Flags)
	default:
		cured.SavedTo = keepLastApply(cured.Run)
	}
	return cured, err
}

// enterScript asks, runs a wrapper script as far as its ansible-playbook, and returns that command line.
func (j *Job) enterScript(ctx context.Context, script *playbook.Command, o *CureOptions) (argv, notes []string, err error) {
	t, err := j.newTuner()
	if err != nil {
		return nil, nil, err
	}
	name := script.Argv[0]
	notes = []string{
		fmt.Sprintf("eetune runs %s once, and stops it at its first ansible-playbook, before any task. "+
			"The trials then use that command line.", name),
		"All that the script does until then really acts. So does a playbook that it runs without eetune's environment, " +
			"as in a container or under sudo.",
	}
	// eetune cannot know beforehand whether it will be able to stop the playbook.
	// So this takes a person's answer, or a flag of its own.
	if !o.RunScript && (o.Agreed || !j.User.Present()) {
		return nil, nil, fmt.Errorf("%s was not run, as all that it does really acts, "+
			"even a playbook that it starts without eetune's "+
			"environment; give its ansible-playbook command after --, or pass --run-script with --yes", name)
	}
	if err := (cureUser{j.Progress, j, t}).Agree(ctx, nil, notes, "Run "+name+"?"); err != nil {
		return nil, nil, err
	}
	wrapped, err := script.Unwrap(ctx)
	if err != nil {
		return nil, nil, err
	}
	if here, _ := filepath.EvalSymlinks(absolute(".")); here == wrapped.Dir {
		return wrapped.Argv, nil, wrapped.Enter()
	}
	if o.Out != "" {
		o.Out = absolute(o.Out)
	}
	if filepath.Clean(j.Settings.Project) != "." {
		j.Settings.Project = absolute(j.Settings.Project)
	}
	note := fmt.Sprintf("%s runs the playbook in %s, so run eetune's other commands there.", name, wrapped.Dir)
	return wrapped.Argv, []string{note}, wrapped.Enter()
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

func (j *Job) cureRequest(t *tune.Tuner, playbooks []string, o CureOptions) cure.Request {
	r := cure.Request{
		Options: cure.Options{
			MinGain: j.Settings.MinGain, Named: j.Settings.Backend, Accepted: o.Accepted, AskEach: !o.Agreed, Force: j.Force,
			ForReal: o.ForReal,
		},
		Writer: j.newWriter(t, playbooks, o.Agreed), Diagnosers: j.diagnosers(), User: cureUser{j.Progress, j, t},
	}
	if o.Fast {
		r.Named = append(slices.Clone(r.Named), fastBackend)
	}
	for _, p := range j.Plugins {
		if p.Description().PlansPlaybooks && (len(j.Settings.Backend) == 0 || slices.Contains(r.Named, p.Name())) {
			r.Planners = append(r.Planners, p)
		}
	}
	return r
}

func (j *Job) newWriter(t *tune.Tuner, playbooks []string, agreed bool) cure.Writer {
	w := cure.Writer{Project: j.Project(), Program: j.Selection.Program, Playbooks: playbooks,
		Stamp: t.Stamp, ReadOnly: t.ReadOnly}
	if !agreed { // --yes does not copy a file that may hold tokens into version control
		w.AskCopy = func(ctx context.Context, question string) bool {
			return cureUser{j.Progress, j, t}.Agree(ctx, nil, nil, question) == nil
		}
	}
	return w
}

// cureUser is the job's user as a [cure.User].
type cureUser struct {
	*report.Progress
	job   *Job
	tuner *tune.Tuner
}

func (u cureUser) Agree(ctx context.Context, plan *result.Cured, notes []string, question string) error {
	shown := (&subjects{job: u.job, tuner: u.tuner}).document("apply", nil, notes...)
	shown.Cured = plan
	if err := u.job.User.Agree(ctx, shown, question); err != nil {
		return &Refused{shown, err}
	}
	return nil
}
