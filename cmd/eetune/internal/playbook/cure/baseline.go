package cure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/facts/play"
)

// runBaseline asks, and runs the playbook as it is.
func (t *trials) runBaseline(ctx context.Context) error {
	if prompts := t.Playbook.Survey.Prompts; len(prompts) > 0 && prompts[0].Variable != "" {
		return fmt.Errorf("the play at %s would ask for %s in every run; answer its vars_prompt with -e", prompts[0].Where,
			prompts[0].Variable)
	} else if len(prompts) > 0 {
		return fmt.Errorf("the pause at %s would wait for a key in every run; give it seconds, or try a playbook without it",
			prompts[0].Where)
	}
	var whyAll string
	t.base.Check = true
	if t.hosts, whyAll = t.chooseHosts(); len(t.hosts) < len(t.Playbook.Hosts) {
		t.base.Hosts = t.hosts
	}
	question := fmt.Sprintf("Run %s under --check on %s?", t.title(), english.Plural(len(t.hosts), "host", ""))
	if err := t.User.Agree(ctx, nil, t.openingNotes(whyAll), question); err != nil {
		return err
	}
	first, err := t.resumeOrRun(ctx)
	if err == nil && t.ForReal {
		first, err = t.runForReal(ctx, first)
	}
	if err == nil {
		err = t.checkBaseline(first)
	}
	if err == nil {
		t.stages = [][]*run{{first}}
	}
	return err
}

func (t *trials) title() string { return strings.Join(t.Playbook.Names, " and ") }

// fewHosts is how many a trial uses. It is Ansible's default number of forks, so that they do not wait for each other.
const fewHosts = 5

// chooseHosts returns the hosts for the trials, and why a few of many would not do.
func (t *trials) chooseHosts() (hosts []string, whyAll string) {
	all, survey := t.Playbook.Hosts, t.Playbook.Survey
	wantsAll := slices.IndexFunc(t.Planners, func(p Planner) bool {
		return p.Description().Info.AllHosts && slices.Contains(t.Named, p.Description().Info.Name)
	})
	switch {
	case len(all) <= fewHosts:
		return all, ""
	case t.ForReal:
		return all, "--for-real uses exactly the hosts that you typed"
	case wantsAll >= 0:
		return all, "only they can show " + t.Planners[wantsAll].Description().Info.Name
	case len(survey.OfAllHosts) > 0:
		return all, "a --limit would change the play: it has " + survey.OfAllHosts[0]
	}
	// Every play gets a host, and then the plays take turns.
	for round := 0; len(hosts) < fewHosts && round < len(all); round++ {
		for _, its := range survey.PlayHosts {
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

// openingNotes are what the user is told before any run.
func (t *trials) openingNotes(whyAll string) []string {
	p, hosts := t.Playbook, wording.List(t.hosts)
	if whyAll != "" {
		hosts = fmt.Sprintf("all %d hosts (%s), as %s", len(p.Hosts), hosts, whyAll)
	} else if len(t.hosts) < len(p.Hosts) {
		hosts += fmt.Sprintf(", of its %d hosts", len(p.Hosts))
	}
	stillAct := "Lookups, your callbacks and tasks with `check_mode: false` still act in every run."
	if len(p.Survey.IgnoresCheckMode) > 0 {
		stillAct += " It has such tasks at " + wording.List(p.Survey.IgnoresCheckMode) + "."
	}
	turns := (len(t.hosts) + p.Forks - 1) / max(p.Forks, 1)
	notes := []string{
		fmt.Sprintf("eetune runs %s under --check on %s.", t.title(), hosts),
		fmt.Sprintf("The first run finds the causes, and takes %s at a rough guess. "+
			"Then each host is checked, and each cure that is worth trying takes %d to %d more runs.",
			roughly(guessedTask*play.Millis((p.Survey.Tasks+2)*turns)), verdict.MinRuns, mostRuns),
		stillAct,
	}
	if t.AskEach && !t.Writer.ReadOnly {
		notes = append(notes, "You are asked again before the cures are tried. With --out FILE they are tried, "+
			"and nothing is written.")
	}
	return notes
}

// roughly rounds a time that is not known well.
func roughly(took play.Millis) string {
	if took < 100_000 {
		return fmt.Sprintf("%.0f s", max(float64(took)/1000, 1))
	}
	return fmt.Sprintf("%.0f min", float64(took)/60_000)
}

// checkBaseline returns why a run cannot be the baseline.
func (t *trials) checkBaseline(r *run) error {
	if len(r.outcomes) == 0 {
		return errors.New("the playbook ran no task; check its hosts, --limit and --tags")
	}
	for _, o := range r.failures() {
		switch cause := r.failureCause(o); {
		case cause == thePlaybook || !t.base.Check:
			return t.failsAsItIs(r, o)
		case cause == maybeCheckMode:
			t.tellComplaint(o)
			return fmt.Errorf("%s fails under --check, perhaps only because the tasks before it did not act. "+
				"Nothing was changed; "+
				"run the playbook once and try again, with --for-real if it still fails here", r.describe(o))
		}
		t.stopsAt = o.Where
	}
	return nil
}

func (t *trials) failsAsItIs(r *run, o *outcome) *failure {
	if t.tellComplaint(o); o.Status == unreachable {
		return &failure{o.Host + " is unreachable; make it reachable, or leave it out with --limit", true}
	}
	return &failure{reason: "the playbook fails as it is, in " + r.describe(o) + "; correct that first"}
}

// tellComplaint shows Ansible's own error, as ansible-playbook would have. A task under no_log has none.
func (t *trials) tellComplaint(o *outcome) {
	if o.Complaint != "" {
		text := fmt.Sprintf("At %s on %s, Ansible says: %.500s", o.Where, o.Host, strings.Join(strings.Fields(o.Complaint), " "))
		t.User.Tell(text, text)
	}
}
