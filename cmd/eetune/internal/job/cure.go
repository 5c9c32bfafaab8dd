package job

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/cmdline"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook/cure"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
	"github.com/eetune/eetune/plugins"
)

// CureOptions are the choices of `eetune apply` for a playbook.
type CureOptions struct {
	// Agreed says that the user has agreed beforehand to all that does not change behaviour.
	Agreed bool
	// Fast agrees to the fast connection, and ForReal to runs without --check.
	Fast, ForReal bool
	// ReadOnly makes the trials, and changes nothing.
	ReadOnly bool
}

// fastBackend is the one that --fast names.
const fastBackend = "fast-connection"

// CuredPlaybook is what apply did for a playbook.
type CuredPlaybook struct {
	report.Run
	// Selection has the command line's options that choose hosts, as Ansible spells them. It may hold secrets.
	Selection []string
	// Complaint is what Ansible said of a playbook that fails as it is. It is for the terminal alone.
	Complaint string
}

// CurePlaybook tries cures on the playbook of an ansible-playbook command, and keeps those that prove faster.
func (j *Job) CurePlaybook(ctx context.Context, argv []string, o CureOptions) (CuredPlaybook, error) {
	line, err := parseForTrials(ctx, argv, o)
	if err != nil {
		return CuredPlaybook{}, err
	}
	o.ReadOnly = o.ReadOnly || line.Has(cmdline.Check)
	j.selectAs(line)
	t, err := j.newPlanner()
	if err != nil {
		return CuredPlaybook{}, err
	}
	s, err := j.selectNames(ctx, t, plugins.Query{})
	if err != nil {
		return CuredPlaybook{}, err
	}
	defer s.close()
	session, err := s.newSession(ctx, line, o)
	if err != nil {
		return CuredPlaybook{}, err
	}
	hosts, err := s.cure(ctx, session, line, o)
	cured := CuredPlaybook{Selection: line.Selection()}
	for _, path := range line.Playbooks {
		cured.Selection = append(cured.Selection, "--playbook="+path)
	}
	if failure, ok := errors.AsType[*cure.Failure](err); ok {
		session.Result.Error, session.Result.Unreachable, cured.Complaint, err = failure.Reason, failure.Unreachable, failure.Complaint, nil
	}
	if err != nil {
		return cured, err
	}
	session.Finish()
	notes, err := session.Write(ctx, &session.Result)
	if err != nil {
		session.Result.Error = cmp.Or(session.Result.Error, err.Error())
	}
	if session.Result.RecordingBefore != nil && ctx.Err() == nil {
		left := playbook.NewExplainer(session.Latest(), j.Settings.MinGain.Time).Explain(ctx, j.diagnosers()).Findings
		session.Result.Left, session.Result.Patch = left, cure.Patch(left)
	}
	if !session.Result.Has(result.CureKept) && !slices.ContainsFunc(hosts, result.Host.Fixed) && len(notes) == 0 {
		notes = append(notes, nothingChanged)
	}
	cured.Run = s.document("apply", hosts, append(session.Notes, notes...)...)
	cured.Cured = &session.Result
	return cured, nil
}

func parseForTrials(ctx context.Context, argv []string, o CureOptions) (*cmdline.Line, error) {
	line, err := cmdline.Parse(ctx, argv)
	switch {
	case err != nil:
		return nil, err
	case line.ListsOnly():
		return nil, errors.New("this command line runs no task, so there is nothing to time; leave out --list-* and --syntax-check")
	case line.Has("step"):
		return nil, errors.New("--step would ask before every task of every run; leave it out")
	case line.Has(cmdline.Check) && o.ForReal:
		return nil, errors.New("--for-real and the playbook's --check contradict each other; leave one out")
	}
	return line, nil
}

// cure runs the playbook first, so that no host is changed for one that fails. It returns what became of the hosts.
func (s *subjects) cure(ctx context.Context, session *cure.Session, line *cmdline.Line, o CureOptions) ([]result.Host, error) {
	var names []string
	for _, h := range s.hosts {
		names = append(names, h.Name())
	}
	if err := session.Baseline(ctx, names, line.Forks); err != nil {
		return nil, err
	}
	hosts, err := s.fixHosts(ctx, o)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(hosts, result.Host.Fixed) {
		var env []string
		if s.hasSettings() {
			env = s.site.Inventory.SettingsEnv(s.site.Project.Dir)
		}
		if err = session.Again(ctx, env); err == nil && env != nil {
			session.Result.Cures = append(session.Result.Cures, cure.HostVariables())
		}
	}
	if err == nil {
		err = session.Try(ctx)
	}
	// Hosts have been changed, and the user must hear of that, whatever has gone wrong since.
	if _, failure := errors.AsType[*cure.Failure](err); err != nil && !failure && slices.ContainsFunc(hosts, result.Host.Fixed) {
		err = &cure.Failure{Reason: "the hosts' fixes were kept, and the trials ended early: " + err.Error()}
	}
	return hosts, err
}

// fixHosts takes the playbook's hosts through their own loop. It returns those of which there is something to say.
func (s *subjects) fixHosts(ctx context.Context, o CureOptions) ([]result.Host, error) {
	j, chosen := s.job, s.job.Settings.Backend
	if len(chosen) > 0 && !slices.ContainsFunc(chosen, func(name string) bool { return j.Plugins.Named(name).Description().Plans }) {
		return nil, nil
	}
	s.keepDistinct(ctx)
	s.tuner.ReadOnly = o.ReadOnly
	j.Progress.Begin("looking for causes on the hosts themselves")()
	plans := s.plan(ctx)
	for i := range plans {
		// What lies with the controller is cured once in ansible.cfg, and not in a copy for each host.
		if len(chosen) == 0 {
			plans[i].Causes = slices.DeleteFunc(plans[i].Causes, func(f plugins.Finding) bool { return f.Shared })
			maps.DeleteFunc(plans[i].Fixes, func(_ string, f tune.Fix) bool { return f.Cause.Shared })
		}
		// The playbook has just run there, so a host that eetune cannot time is no reason to fail.
		if err := plans[i].Err; err != nil && ctx.Err() == nil {
			j.Log.Warn().Msgf("%s is not checked for causes of its own: %v", plans[i].Subject.Name(), err)
		}
	}
	plans = slices.DeleteFunc(plans, func(p tune.Plan) bool { return p.Err != nil || len(p.Causes) == 0 && !p.Waiting() })
	if waiting(plans) == 0 || o.ReadOnly || j.askConsent(ctx, s.document("apply", resultsOf(plans)), "Change %s first?", waiting(plans)) != nil {
		return resultsOf(plans), ctx.Err()
	}
	return resultsOf(s.apply(ctx, tune.Approve(plans))), nil
}

func (s *subjects) newSession(ctx context.Context, line *cmdline.Line, o CureOptions) (*cure.Session, error) {
	j, inv := s.job, s.site.Inventory
	survey, err := s.site.Source.Survey(ctx)
	if err != nil {
		return nil, err
	}
	session := &cure.Session{
		Options: cure.Options{MinGain: j.Settings.MinGain, Named: j.Settings.Backend, AskEach: !o.Agreed, Force: j.Force, ForReal: o.ForReal},
		Writer:  j.newWriter(s.tuner, line.Playbooks, o), Survey: survey,
		Result: result.Cured{Playbooks: line.Typed, PlaybookHashes: hashes(line.Playbooks)},
		About: plugins.Project{
			Routes: routes(inv), ForksTyped: line.Has(cmdline.Forks), Memory: survey.Memory, ProcessMemory: survey.ProcessMemory, InventoryCache: inv.InventoryCache,
		},
		Run: func(ctx context.Context, t cure.Trial, each func(playbook.Result)) (playbook.Observed, error) {
			changed := trialLine(line, t)
			command := &playbook.Command{Argv: changed.Argv, Env: t.Env}
			defer command.Close()
			command.PassPasswords(changed, s.site.Source.Ansible, inv)
			return command.Observe(ctx, each)
		},
		Agree: func(ctx context.Context, plan *result.Cured, notes []string, question string) error {
			return j.agree(ctx, s.tuner, plan, notes, question)
		},
		Step: j.Progress.Begin,
	}
	if o.Fast {
		session.Named = append(slices.Clone(session.Named), fastBackend)
	}
	for _, p := range j.Plugins {
		if p.Description().PlansPlaybooks && (len(j.Settings.Backend) == 0 || slices.Contains(session.Named, p.Name())) {
			session.Planners = append(session.Planners, p)
		}
	}
	return session, nil
}

func (j *Job) agree(ctx context.Context, t *tune.Tuner, plan *result.Cured, notes []string, question string) error {
	shown := (&subjects{job: j, tuner: t}).document("apply", nil, notes...)
	shown.Cured = plan
	if err := j.User.Agree(ctx, shown, question); err != nil {
		return &Refused{shown, err}
	}
	return nil
}

func (j *Job) newWriter(t *tune.Tuner, playbooks []string, o CureOptions) cure.Writer {
	w := cure.Writer{Project: j.Project(), Program: j.Selection.Program, Playbooks: playbooks, Stamp: t.Stamp, ReadOnly: o.ReadOnly}
	if !o.Agreed { // --yes does not copy a file that may hold tokens into version control
		w.AskCopy = func(ctx context.Context, question string) bool { return j.agree(ctx, t, nil, nil, question) == nil }
	}
	return w
}

func hashes(paths []string) map[string]string {
	all := map[string]string{}
	for _, path := range paths {
		data, _ := os.ReadFile(path) // one that is gone has another hash, too
		all[path] = project.Hash(data)
	}
	return all
}

func routes(inv *inventory.Inventory) (all []plugins.Route) {
	for _, h := range inv.Hosts {
		all = append(all, plugins.Route{
			Connection: h.Kind(), Pipelining: h.Pipelining, PipeliningSetBy: h.SSH.PipeliningSetBy, PipeliningBlocker: h.SSH.PipeliningBlocker,
			SSHArgs: h.SSH.Args, SSHArgsSetBy: h.SSH.ArgsSetBy,
		})
	}
	return all
}

// trialLine returns the typed command line with a trial's --check and --limit. Of two limits, Ansible takes the last.
func trialLine(typed *cmdline.Line, t cure.Trial) *cmdline.Line {
	line := *typed
	line.Options = slices.Clone(typed.Options)
	if t.Check {
		line.Options = append(line.Options, cmdline.Option{Name: cmdline.Check, Word: "--check"})
	}
	if t.Hosts != nil {
		line.Options = append(line.Options, cmdline.Option{Name: "subset", Word: "--limit=" + strings.Join(t.Hosts, ",") + ","})
	}
	line.Argv = line.Replace(nil)
	return &line
}
