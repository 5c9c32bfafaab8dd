package cure

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eetune/eetune/plugins"
)

// A HostFixer fixes the causes that lie on a playbook's hosts.
type HostFixer interface {
	// Plan checks the hosts, and returns those whose fixes the user has agreed to.
	Plan(ctx context.Context) (hosts []string, err error)
	// Fix makes those fixes.
	Fix(ctx context.Context) Fixed
	// TakeBack undoes all that Fix has kept.
	TakeBack(ctx context.Context, why string) error
}

// Fixed says what a [HostFixer] has changed.
type Fixed struct {
	// Kept says that it has kept any fix.
	Kept bool
	// Env makes Ansible read the variables that the fixes have set.
	Env []string
	// Pipelined lists the hosts for which those turn pipelining on.
	Pipelined []string
}

// fixHosts keeps the hosts' fixes only if the playbook gives the same results with them, on every host that was fixed.
func (t *trials) fixHosts(ctx context.Context) error {
	if t.Hosts == nil {
		return nil
	}
	hosts, err := t.Hosts.Plan(ctx)
	if err != nil || len(hosts) == 0 {
		return err
	}
	trial, before, err := t.runBeforeFixes(ctx, hosts)
	if err != nil {
		return err
	}
	t.box().Remove() // its run is of the hosts as they were
	fixed := t.Hosts.Fix(ctx)
	if t.hostsChanged, trial.Env = fixed.Kept, fixed.Env; !t.hostsChanged {
		return ctx.Err()
	}

	after, why, err := t.runWithFixes(ctx, trial, before)
	if err == nil && why == "" && fixed.Pipelined != nil {
		why, err = t.onEveryRouteOf(ctx, fixed)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		why = err.Error()
	}
	if why != "" {
		t.hostVariables = nil
		if undoErr := t.Hosts.TakeBack(ctx, why); undoErr != nil {
			return &failure{reason: fmt.Sprintf("%s; the hosts' fixes could not be taken back: %v; run `eetune undo`", why,
				undoErr)}
		}
		if failed, ok := errors.AsType[*failure](err); ok {
			return failed
		}
		return nil
	}

	if t.base.Env = trial.Env; !slices.Equal(trial.Hosts, t.base.Hosts) {
		if after, err = t.run(ctx, t.base, "with the hosts' fixes"); err != nil {
			return err
		}
	}
	t.beforeFixes, t.stages = t.latest(), [][]*run{{after}}
	return nil
}

// runBeforeFixes returns two runs that reach the hosts.
// It takes two to tell a result that a fix changes from one that always varies.
func (t *trials) runBeforeFixes(ctx context.Context, hosts []string) (trial Trial, runs []*run, err error) {
	const what = "before the hosts' fixes"
	if !slices.ContainsFunc(hosts, func(host string) bool { return !slices.Contains(t.hosts, host) }) {
		for len(t.latest()) < 2 && err == nil {
			err = t.runWithout(ctx, what)
		}
		return t.base, t.latest(), err
	}
	trial = t.base
	trial.Hosts = hosts
	for range 2 {
		r, err := t.run(ctx, trial, what)
		if err != nil {
			return trial, nil, err
		}
		runs = append(runs, r)
	}
	return trial, runs, nil
}

// runWithFixes also says why the fixes are not to be kept, or returns "".
func (t *trials) runWithFixes(ctx context.Context, trial Trial, before []*run) (after *run, why string, err error) {
	if trial.Env != nil {
		t.hostVariables = &offer{backend: hostVariables, change: hostVariablesChange}
		if t.config, err = t.Writer.prepare(ctx, []*offer{t.hostVariables}); err != nil {
			return nil, "", err
		}
	}
	if after, err = t.run(ctx, trial, "with the hosts' fixes"); err != nil {
		return nil, "", err
	}
	if why := t.newFailure(before, after, plugins.PlaybookChange{}); why != "" {
		return nil, "with the fix, " + why, nil
	}
	// A fix may leave out facts that the playbook does not read; that was judged when the fix was planned.
	differences := comparison{without: before, with: []*run{after}, mayLoseFacts: true}.differences()
	if left := t.askToAccept(ctx, differences, "the hosts' fixes"); len(left) > 0 {
		return nil, "with the fix, " + explainDifferences(left), nil
	}
	return after, "", nil
}
