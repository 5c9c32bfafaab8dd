package cure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
)

// Failure is the error of a playbook that fails as it is.
type Failure struct {
	Reason string
	// Complaint is Ansible's message. It may hold a secret, so it is for the terminal alone.
	Complaint   string
	Unreachable bool
}

func (f *Failure) Error() string { return f.Reason }

// Baseline asks, and runs the playbook as it is. Hosts are all of the playbook's.
func (s *Session) Baseline(ctx context.Context, hosts []string, forks int) error {
	if len(s.Survey.Prompts) > 0 {
		prompt := s.Survey.Prompts[0]
		if prompt.Variable != "" {
			return fmt.Errorf("the play at %s would ask for %s in every run; answer its vars_prompt with -e", prompt.Where, prompt.Variable)
		}
		return fmt.Errorf("the pause at %s would wait for a key in every run; give it seconds, or try a playbook without it", prompt.Where)
	}
	var whyAll string
	s.base.Check, s.Result.CheckMode = true, true
	s.Result.Hosts, whyAll = s.chooseHosts(hosts)
	if s.Result.HostCount = len(hosts); len(s.Result.Hosts) < len(hosts) {
		s.base.Hosts = s.Result.Hosts
	}
	question := fmt.Sprintf("Run %s under --check on %s?", s.title(), english.Plural(len(s.Result.Hosts), "host", ""))
	if err := s.Agree(ctx, nil, s.opening(whyAll, forks), question); err != nil {
		return err
	}
	first, err := s.run(ctx, s.base, "without any cure")
	if err != nil {
		return err
	}
	if s.ForReal {
		if first, err = s.turnReal(ctx, first); err != nil {
			return err
		}
	}
	if err := s.fit(first); err != nil {
		return err
	}
	s.runsByStage = [][]*run{{first}}
	return nil
}

// Again starts afresh once hosts have been fixed. The environment makes Ansible read the variables that were set for them.
func (s *Session) Again(ctx context.Context, env []string) error {
	s.base.Env = env
	again, err := s.run(ctx, s.base, "with the hosts' fixes")
	if err != nil {
		return err
	}
	// One run on each side cannot tell a changed result from one that always varies, so only statuses are compared.
	var none plugins.PlaybookChange
	if why := cmp.Or(newFailure(s.runs(), again, none), otherStatus(s.runs(), again, none)); why != "" {
		return &Failure{Reason: "a fix was made on the hosts, and " + why + "; `eetune undo` takes it back"}
	}
	s.beforeHosts, s.runsByStage = s.runs()[0], [][]*run{{again}}
	return nil
}

func (s *Session) title() string { return strings.Join(s.Result.Playbooks, " and ") }

// fewHosts is how many a trial uses. It is Ansible's default number of forks, so that they do not wait for each other.
const fewHosts = 5

// chooseHosts returns the hosts for the trials, and why a few of many would not do.
func (s *Session) chooseHosts(all []string) (hosts []string, whyAll string) {
	wantsAll := slices.IndexFunc(s.Planners, func(p Planner) bool {
		return p.Description().Info.AllHosts && slices.Contains(s.Named, p.Description().Info.Name)
	})
	switch {
	case len(all) <= fewHosts:
		return all, ""
	case s.ForReal:
		return all, "--for-real uses exactly the hosts that you typed"
	case wantsAll >= 0:
		return all, "only they can show " + s.Planners[wantsAll].Description().Info.Name
	case len(s.Survey.OfAllHosts) > 0:
		return all, "a --limit would change the play: it has " + s.Survey.OfAllHosts[0]
	}
	// Every play gets a host, and then the plays take turns.
	for round := 0; len(hosts) < fewHosts && round < len(all); round++ {
		for _, its := range s.Survey.PlayHosts {
			if round < len(its) && !slices.Contains(hosts, its[round]) && (round == 0 || len(hosts) < fewHosts) {
				hosts = append(hosts, its[round])
			}
		}
	}
	if len(hosts) == 0 {
		return all, "its plays choose their hosts when they run"
	}
	return hosts, ""
}

// guessedTask is about what a task takes over ssh with Ansible's defaults.
const guessedTask play.Millis = 1500

// opening is what the user is told before any run.
func (s *Session) opening(whyAll string, forks int) []string {
	r := &s.Result
	hosts := wording.List(r.Hosts)
	if whyAll != "" {
		hosts = fmt.Sprintf("all %d hosts (%s), as %s", r.HostCount, hosts, whyAll)
	} else if len(r.Hosts) < r.HostCount {
		hosts += fmt.Sprintf(", of its %d hosts", r.HostCount)
	}
	turns := (len(r.Hosts) + forks - 1) / max(forks, 1)
	acting := "Lookups, your callbacks and tasks with `check_mode: false` still act in every run."
	if len(s.Survey.Acting) > 0 {
		acting += " It has such tasks at " + wording.List(s.Survey.Acting) + "."
	}
	guess := about(guessedTask * play.Millis((s.Survey.Tasks+2)*turns))
	notes := []string{
		fmt.Sprintf("eetune runs %s under --check on %s.", s.title(), hosts),
		fmt.Sprintf("The first run finds the causes, and takes %s at a rough guess. Then each host is checked, and each cure that is worth trying takes %d to %d more runs.",
			guess, leastRuns, mostRuns),
		acting,
	}
	if s.AskEach && !s.ReadOnly {
		notes = append(notes, "You are asked again before the cures are tried. With --out FILE they are tried, and nothing is written.")
	}
	return notes
}

// about rounds a time that is not known well.
func about(took play.Millis) string {
	if took < 100_000 {
		return fmt.Sprintf("%.0f s", max(float64(took)/1000, 1))
	}
	return fmt.Sprintf("%.0f min", float64(took)/60_000)
}

// turnReal makes the first real run, if the one under --check shows no change and the user agrees.
func (s *Session) turnReal(ctx context.Context, checked *run) (*run, error) {
	if o := checked.first(func(o *outcome) bool { return o.Changed }); o != nil {
		return nil, fmt.Errorf("--for-real needs hosts on which the playbook changes nothing, and under --check %s reports a change; run the playbook first", checked.describe(o))
	}
	notes := []string{"Under --check, no task reports a change."}
	list, _ := unproven([]*run{checked}, true)
	for _, task := range list {
		if task.Why == result.SkippedByCheck {
			notes = append(notes, fmt.Sprintf("--check skipped %q (%s), which will now really run.", task.Name, task.Where))
		}
	}
	for _, o := range checked.failures() {
		if checked.failureCause(o) == thePlaybook {
			return nil, checked.failure(o)
		}
		notes = append(notes, fmt.Sprintf("--check stopped at %s, so nothing is known of the tasks after it.", checked.describe(o)))
	}
	notes = append(notes, "No further run is made after one that reports a change.")
	question := fmt.Sprintf("Really run %s on %s, several times?", s.title(), english.Plural(len(s.Result.Hosts), "host", ""))
	if err := s.Agree(ctx, nil, notes, question); err != nil {
		return nil, err
	}
	s.base.Check, s.Result.CheckMode = false, false
	r, err := s.run(ctx, s.base, "for real, without any cure")
	if stopped, ok := errors.AsType[stop](err); ok {
		return nil, &Failure{Reason: stopped.Error()}
	}
	return r, err
}

// fit returns why a run cannot be the baseline.
func (s *Session) fit(r *run) error {
	if len(r.outcomes) == 0 {
		return errors.New("the playbook ran no task; check its hosts, --limit and --tags")
	}
	for _, o := range r.failures() {
		switch cause := r.failureCause(o); {
		case cause == thePlaybook || !s.base.Check:
			return r.failure(o)
		case cause == maybeCheckMode:
			return fmt.Errorf("%s fails under --check, perhaps only because the tasks before it did not act. Nothing was changed; "+
				"run the playbook once and try again, with --for-real if it still fails here", r.describe(o))
		}
		s.Result.StopsAt = o.Where
	}
	return nil
}

func (r *run) failure(o *outcome) *Failure {
	if o.Status == "unreachable" {
		return &Failure{o.Host + " is unreachable; make it reachable, or leave it out with --limit", o.Complaint, true}
	}
	return &Failure{Reason: "the playbook fails as it is, in " + r.describe(o) + "; correct that first", Complaint: o.Complaint}
}

// A failureCause says what has caused a failure under --check.
type failureCause int

const (
	thePlaybook failureCause = iota
	checkMode
	maybeCheckMode
)

// onController are the actions that see nothing of a host but variables.
var onController = []string{"assert", "debug", "fail", "set_fact"}

// failureCause follows the results of the tasks that --check skipped through register and set_fact, as far as the failed task.
func (r *run) failureCause(failed *outcome) failureCause {
	if failed.Status == "unreachable" {
		return thePlaybook
	}
	unsetByCheck, registered := map[string]bool{}, map[string]bool{} // variables that a real run would give other values, and that it might
	reads := func(o *outcome, names map[string]bool) bool {
		return slices.ContainsFunc(o.Words, func(word string) bool { return names[word] && !slices.Contains(o.Registers, word) })
	}
	var leftUndone bool
	for _, o := range r.outcomes[:slices.Index(r.outcomes, failed)] {
		leftUndone = leftUndone || o.skippedByCheck || o.Changed
		is := o.skippedByCheck || reads(o, unsetByCheck)
		names := slices.Clone(o.Registers)
		if o.Action == "set_fact" {
			names = append(names, o.factNames...)
		}
		for _, name := range names {
			unsetByCheck[name], registered[name] = is, leftUndone
		}
	}
	switch {
	case reads(failed, unsetByCheck):
		return checkMode
	case leftUndone && (!slices.Contains(onController, failed.Action) || reads(failed, registered)):
		return maybeCheckMode
	}
	return thePlaybook
}
