package cure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/option"
	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/cfgfile"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/cmd/eetune/internal/store/project"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/builtin"
	"github.com/eetune/eetune/plugins/protocol"
)

// A script is a stand-in for Ansible and for the user. The backends, the project's files and the verdict are real.
//
// Its playbook has two plays. Each gathers facts, and then runs the commands at site.yml:1 to 4, or 6 to 9.
// Like Ansible, it learns which cures are in force from the ansible.cfg that a run is given.
type script struct {
	*testing.T
	Request
	// slowness names the cure whose cause the playbook has. With useless, that cure does not help.
	slowness string
	useless  bool
	// pause is a wait in each run, which the backend "first" cures. With firstCuresAll, that cures the slowness too.
	pause         play.Millis
	firstCuresAll bool
	// edit may change a result, and route gives the status of the probe of a handler's route.
	edit  func(run scriptedRun, r *playbook.Result)
	route func(run scriptedRun, r *playbook.Result)
	// refuse matches the questions to which the user says no.
	refuse string
	// overriddenBy is an environment variable that Ansible takes every setting from.
	overriddenBy string

	runs                   []scriptedRun
	plans                  []result.Cured
	said, onScreen, logged string
}

type scriptedRun struct {
	Trial
	number int
	config string
	// cured says that it has the cure for the script's slowness.
	cured bool
}

const (
	firstConfig = "[defaults]\ninventory = hosts\n"
	firstCure   = "timeout = 1"
)

// settingOf has, for each cure, words that it writes to ansible.cfg.
var settingOf = map[string]string{
	"pipelining": "pipelining = true", "connection-sharing": "ControlPersist=60s", "fast-connection": ":.eetune/.",
	"more-forks":      "forks = 20",
	"smart-gathering": "gathering = smart", "fewer-facts": ":.eetune/.facts", "no-fact-injection": "inject_facts_as_vars = false",
	"inventory-cache": "cache = true",
}

type inProcess struct{ plugins.Backend }

func (b inProcess) Description() protocol.Description { return protocol.Describe(b.Backend) }

func (b inProcess) PlanPlaybook(ctx context.Context, p plugins.Project) (*plugins.PlaybookChange, error) {
	return b.Backend.(plugins.PlaybookPlanner).PlanPlaybook(ctx, p)
}

type firstBackend struct{}

func (firstBackend) Info() plugins.Info { return plugins.Info{Name: "first"} }

func (firstBackend) PlanPlaybook(context.Context, plugins.Project) (*plugins.PlaybookChange, error) {
	return &plugins.PlaybookChange{
		Summary: "wait less", Settings: []plugins.ConfigSetting{{Section: "defaults", Key: "timeout", Value: "1"}},
		Cure: play.WhatIf{Without: []play.Removal{{Kinds: []play.Kind{play.Pause}, Share: 1}}},
	}, nil
}

// newScript makes a project, whose user has named the cure for its slowness.
func newScript(t *testing.T, slowness string) *script {
	t.Chdir(t.TempDir())
	t.Setenv(configVariable, "")
	s := &script{T: t, slowness: slowness}
	s.write(configName, firstConfig)
	s.write("site.yml", "- hosts: all\n")
	s.Request = Request{
		Options: Options{MinGain: verdict.DefaultGain, Named: []string{slowness}}, User: s,
		Writer: Writer{Project: project.In("."), Playbooks: []string{"site.yml"}, Stamp: journal.Stamp{Run: "test"},
			askAnsible: s.askAnsible},
		Playbook: Playbook{
			Names: []string{"site.yml"}, Forks: 5, Survey: &inventory.Survey{}, Run: s.run,
			Project: plugins.Project{Routes: []plugins.Route{{Connection: "ssh"}}, InventoryCache: "memory"},
		},
		Planners: []Planner{inProcess{firstBackend{}}},
	}
	if s.setHosts(2); slowness == "more-forks" {
		s.setHosts(20)
	}
	for _, backend := range builtin.Backends {
		if backend.Info().Name == slowness {
			s.Planners = append(s.Planners, inProcess{backend})
		}
	}
	return s
}

func (s *script) setHosts(n int) {
	s.Playbook.Hosts = nil
	for i := range n {
		s.Playbook.Hosts = append(s.Playbook.Hosts, fmt.Sprint("web", i+1))
	}
	s.Playbook.Survey.PlayHosts = [][]string{s.Playbook.Hosts}
}

func (s *script) write(name, text string) {
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		s.Fatal(err)
	}
}

func (s *script) config() string { text, _ := os.ReadFile(configName); return string(text) }

func (s *script) Agree(_ context.Context, plan *result.Cured, notes []string, question string) error {
	if s.said += strings.Join(append(slices.Clone(notes), question, ""), "\n"); plan != nil {
		s.plans = append(s.plans, *plan)
	}
	if s.refuse != "" && regexp.MustCompile(s.refuse).MatchString(s.said) {
		return errors.New("nothing was changed")
	}
	return nil
}

func (s *script) Begin(string) func() { return func() {} }

func (s *script) Tell(onTerminal, inLog string) {
	s.onScreen, s.logged = s.onScreen+onTerminal+"\n", s.logged+inLog+"\n"
}

func (s *script) askAnsible(_ context.Context, _ string, wanted []option.Wanted) (answer option.Answer, _ error) {
	if _, err := os.Stat(configName); err == nil {
		answer.File, _ = filepath.Abs(configName)
	}
	for _, w := range wanted {
		value, found, _ := cfgfile.Get(s.config(), w.Section, w.Key)
		o := option.Option{Variable: "ANSIBLE_" + strings.ToUpper(w.Key), OverriddenBy: s.overriddenBy, Separator: " ",
			InForce: value == w.Value}
		if strings.HasSuffix(w.Key, "_plugins") {
			o.Separator, w.Value = ":", s.Writer.Project.Relative(w.Value)
		}
		if w.Add {
			if !found {
				value = map[string]string{":": "/usr/share/ansible/plugins", " ": "-C"}[o.Separator]
			} else if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
				value = value[1 : len(value)-1]
			}
			o.InForce, o.Present = strings.Contains(value, w.Value), ansible.Secret(value)
		}
		answer.Options = append(answer.Options, o)
	}
	return answer, nil
}

func (s *script) run(_ context.Context, trial Trial, each func(playbook.Result)) (observed playbook.Observed, _ error) {
	run := scriptedRun{Trial: trial, number: len(s.runs) + 1, config: s.config()}
	for _, entry := range trial.Env {
		if path, is := strings.CutPrefix(entry, configVariable+"="); is {
			text, err := os.ReadFile(path)
			if run.config = string(text); err != nil {
				return observed, err
			}
		}
	}
	run.cured = strings.Contains(run.config, settingOf[s.slowness])
	if run.Hosts == nil {
		run.Hosts = s.Playbook.Hosts
	}
	s.runs = append(s.runs, run)
	observed.Recording = s.record(run)

	emit := func(r playbook.Result, edit func(scriptedRun, *playbook.Result)) {
		if slices.Contains(observed.Failed, r.Host) {
			return
		} else if edit != nil {
			edit(run, &r)
		}
		if r.Changed = r.Changed || r.Status == play.Changed; !trial.Routes && (r.Status == failed || r.Status == unreachable) {
			observed.Failed = append(observed.Failed, r.Host)
		}
		each(r)
	}
	if trial.Routes {
		for _, host := range run.Hosts {
			emit(playbook.Result{Host: host, Where: "site.yml:20", Name: "restart", Action: routeAction, Status: "ok"}, s.route)
		}
		return observed, nil
	}
	for _, task := range observed.Recording.Tasks {
		for _, on := range task.Hosts {
			r := playbook.Result{Host: on.Name, Where: task.Where, Action: task.Action, Implicit: task.Implicit, Status: "ok"}
			r.Values = map[string]any{"rc": 0, "stdout": "as ever", "start": fmt.Sprint("12:00:0", run.number)}
			if task.Implicit {
				facts := map[string]any{"ansible_hostname": on.Name, "ansible_memtotal_mb": 512,
					"ansible_uptime_seconds": run.number}
				if r.Values = map[string]any{"ansible_facts": facts}; run.cured && s.slowness == "fewer-facts" {
					delete(facts, "ansible_memtotal_mb")
				}
			}
			emit(r, s.edit)
		}
	}
	return observed, nil
}

// record times a run. Without its slowness, each task takes 200 ms.
func (s *script) record(run scriptedRun) *play.Recording {
	hasFirst := strings.Contains(run.config, firstCure)
	slow := func(name string) bool {
		return s.slowness == name && (!run.cured || s.useless) && (!hasFirst || !s.firstCuresAll)
	}
	forks, _, _ := cfgfile.Get(run.config, "defaults", "forks")
	r := &play.Recording{Wall: 300, Controller: play.Controller{CPUs: 8}, Plays: []play.Play{{Batches: 1}, {Batches: 1}}}
	if r.Controller.Forks, _ = strconv.Atoi(cmp.Or(forks, "5")); s.slowness == "more-forks" {
		r.Controller.Forks = map[bool]int{true: 5, false: 20}[slow("more-forks")]
	}
	startup := []play.Part{{Kind: play.Loading, Time: 300}}
	if slow("inventory-cache") {
		r.Wall, startup = 8300, append(startup, play.Part{Kind: play.Inventory, Name: "cloud.yml", Time: 8000})
	}
	for i := range 10 {
		task := play.Task{TaskInfo: play.TaskInfo{PlayIndex: i / 5, Name: fmt.Sprint("task ", i), Action: "command",
			Where: fmt.Sprint("site.yml:", i)}}
		on := play.Run{Status: "ok", Step: i,
			Parts: []play.Part{{Kind: play.Module, Time: 195}, {Kind: play.Login, Time: 5, Count: 1}}}
		add := func(when bool, kind play.Kind, took play.Millis) {
			if when {
				on.Parts = append(on.Parts, play.Part{Kind: kind, Time: took, Count: 1})
			}
		}
		if i%5 == 0 {
			task.Action, task.Implicit, on.Again = "gather_facts", true, i > 0
		}
		if on.Again && s.slowness == "smart-gathering" && run.cured && !s.useless {
			continue
		}
		add(i == 1 && !hasFirst && s.pause > 0, play.Pause, s.pause)
		add(slow("pipelining"), play.Upload, 150)
		add(slow("connection-sharing"), play.Transfer, 150)
		add(slow("fast-connection"), play.Overhead, 150)
		add(slow("no-fact-injection"), play.Variables, 150)
		add(slow("smart-gathering") && on.Again, play.Module, 1500)
		add(slow("fewer-facts") && task.Implicit, play.Module, 750)
		if on.Unshared = slow("connection-sharing"); slow("no-fact-injection") {
			on.FactsBytes = 1 << 20
		}
		took := play.Parts(on.Parts).Time(play.Module, play.Login, play.Pause, play.Upload, play.Transfer,
			play.Overhead, play.Variables)
		for j, host := range run.Hosts {
			on.Name, on.Start, on.Before = host, r.Wall+took*play.Millis(j/r.Controller.Forks), nil
			if on.End = on.Start + took; i+j == 0 {
				on.Before = startup
			}
			task.Hosts = append(task.Hosts, on)
		}
		r.Wall, r.Tasks = on.End, append(r.Tasks, task)
	}
	r.Account()
	return r
}

// apply runs the trials, which must give an outcome.
func (s *script) apply() Outcome {
	s.Helper()
	out, err := Apply(s.Context(), s.Request)
	if err != nil {
		s.Fatal(err)
	}
	if left, _ := filepath.Glob(trialConfigPrefix + "*"); left != nil {
		s.Errorf("the trials left %v", left)
	}
	return out
}

// expect applies, and checks the state of the script's cure, its reason, and that ansible.cfg has it only if it is kept.
func (s *script) expect(state result.CureState, why string) (Outcome, result.Cure) {
	s.Helper()
	out := s.apply()
	var c result.Cure
	if i := slices.IndexFunc(out.Cured.Cures, func(c result.Cure) bool { return c.Backend == s.slowness }); i >= 0 {
		c = out.Cured.Cures[i]
	}
	if c.State != state || !regexp.MustCompile(why).MatchString(c.Why) {
		s.Fatalf("%s is %q (%s), want %q (%s); the error is %q", s.slowness, c.State, c.Why, state, why, out.Cured.Error)
	}
	if strings.Contains(s.config(), settingOf[s.slowness]) != (state == result.CureKept) {
		s.Errorf("%s is %s, and ansible.cfg is:\n%s", s.slowness, state, s.config())
	}
	return out, c
}

// expectError applies, which must give an error and change nothing.
func (s *script) expectError(pattern string) {
	s.Helper()
	_, err := Apply(s.Context(), s.Request)
	if s.matches(fmt.Sprint(err), pattern); s.config() != firstConfig {
		s.Errorf("ansible.cfg is:\n%s", s.config())
	}
}

func (s *script) matches(text, pattern string) {
	s.Helper()
	if !regexp.MustCompile("(?s)" + pattern).MatchString(text) {
		s.Errorf("%q does not match %q", text, pattern)
	}
}

// at edits the results of the task on one line.
func at(line int, edit func(run scriptedRun, r *playbook.Result)) func(scriptedRun, *playbook.Result) {
	return func(run scriptedRun, r *playbook.Result) {
		if r.Where == fmt.Sprint("site.yml:", line) {
			edit(run, r)
		}
	}
}

// all makes one edit of several.
func all(edits ...func(scriptedRun, *playbook.Result)) func(scriptedRun, *playbook.Result) {
	return func(run scriptedRun, r *playbook.Result) {
		for _, edit := range edits {
			edit(run, r)
		}
	}
}
