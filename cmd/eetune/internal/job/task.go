package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
	"github.com/eetune/eetune/cmd/eetune/internal/host/bridge"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
)

// A TaskResult is what the collection's modules return.
type TaskResult struct {
	result.Host
	Changed bool   `json:"changed"`
	Failed  bool   `json:"failed"`
	Message string `json:"msg"`
	Diff    string `json:"diff_text"`
	// Variables are the host's controller-side settings, for the play to put in force.
	Variables map[string]string `json:"variables"`
}

// Task does the work of one of the collection's modules, over the connection that its play lends.
func (j *Job) Task(ctx context.Context, play *bridge.Bridge, task bridge.Task) (m TaskResult, err error) {
	if task.Version != bundle.Version() {
		return m, fmt.Errorf("the collection eetune.host is version %s, and this eetune is version %s; run `eetune collection install`", task.Version, bundle.Version())
	}
	if len(task.Inventory.Hosts) != 1 {
		return m, errors.New("a task concerns exactly one host")
	}
	j.Selection.Program = task.Program
	site := j.newSite(ctx, j.source(), &task.Inventory)
	site.Bridge, task.Inventory.Hosts[0].UsesSubset = play, true
	variables := func() (map[string]string, error) {
		settings, err := j.Project().Read()
		if err != nil {
			return nil, err
		}
		return settings.Vars(j.Project().Key(task.Inventory.Hosts[0].Name, task.Inventory.Hosts[0].InventoryFile)), nil
	}
	// The play may not read the project's settings, but the role puts them in force.
	if m.Variables, err = variables(); err != nil {
		return m, err
	}
	subject, err := site.Hosts()[0].With(ctx, m.Variables)
	if err != nil {
		return m, err
	}

	switch {
	case task.Action == bridge.FactsAction:
		m, err = j.factsTask(ctx, subject)
	case task.Options.State == bridge.Absent:
		m, err = j.undoTask(ctx, subject, task)
	default:
		m, err = j.tuneTask(ctx, subject, task)
	}
	if err != nil {
		return m, err
	}
	if m.Changed && !task.CheckMode {
		_ = play.Reconnect(ctx) // the next task reports a host that cannot be reached
	}
	m.Host = report.Run{Hosts: []result.Host{m.Host}}.Public().Hosts[0]
	m.Failed = m.Bad() && m.Status != result.Reverted // a reverted host is as it was, so the play can go on
	m.Message = cmp.Or(m.Error, report.Headline(m.Host))
	m.Variables, err = variables()
	return m, err
}

func (j *Job) factsTask(ctx context.Context, subject tune.Subject) (TaskResult, error) {
	t, err := j.newTuner()
	if err != nil {
		return TaskResult{}, err
	}
	return TaskResult{Host: t.Facts(ctx, subject)}, nil
}

func (j *Job) undoTask(ctx context.Context, subject tune.Subject, task bridge.Task) (m TaskResult, err error) {
	t, err := j.newTuner()
	if err != nil {
		return m, err
	}
	t.Chosen = task.Options.Backends
	m.Host = t.Status(ctx, subject, "")
	for _, e := range m.Changes {
		m.Diff += journal.ReverseDiff(e.Change)
	}
	if len(m.Changes) > 0 && !task.CheckMode {
		m.Host = t.Undo(ctx, subject, "")
	}
	m.Changed = len(m.Changes) > 0
	return m, nil
}

func (j *Job) tuneTask(ctx context.Context, subject tune.Subject, task bridge.Task) (m TaskResult, err error) {
	t, err := j.newPlanner()
	if err != nil {
		return m, err
	}
	if t.ReadOnly = task.CheckMode; !task.Options.Force {
		t.MaxAge, t.DoNotRedo = j.Settings.MaxAge, []journal.State{journal.Reverted}
	}
	plan, shown := t.Plan(ctx, subject), result.Planned
	if m.Host, m.Changed = plan.Result(), plan.Waiting(); m.Changed && !task.CheckMode {
		outcome := t.Apply(ctx, tune.Approve([]tune.Plan{plan})[0]) // writing the task was the consent
		m.Host, shown = outcome.Result(), result.FixKept
		m.Changed = m.Has(result.FixKept) || outcome.Recovered && !m.Bad()
	}
	for _, f := range m.Findings {
		if f.Is(shown) && !strings.Contains(m.Diff, f.Fix.Diff) {
			m.Diff += f.Fix.Diff
		}
	}
	return m, nil
}
