package job

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook/cure"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/plugins"
)

// A hostFixer lends the loop for hosts to the loop for a playbook, as a [cure.HostFixer].
type hostFixer struct {
	*subjects
	plans []tune.Plan
	// results has the hosts of which there is something to say, in the order of plans.
	results []result.Host
}

func (f *hostFixer) Plan(ctx context.Context) (hosts []string, err error) {
	j, chosen := f.job, f.job.Settings.Backend
	if len(chosen) > 0 &&
		!slices.ContainsFunc(chosen, func(name string) bool { return j.Plugins.Named(name).Description().Plans }) {
		return nil, nil
	}
	f.keepDistinct(ctx)
	j.Progress.Begin("looking for causes on the hosts themselves")()
	plans := f.plan(ctx)
	for i := range plans {
		// What lies with the controller is cured once in ansible.cfg, and not in a copy for each host.
		if len(chosen) == 0 {
			plans[i].Causes = slices.DeleteFunc(plans[i].Causes, func(cause plugins.Finding) bool { return cause.Shared })
			maps.DeleteFunc(plans[i].Fixes, func(_ string, fix tune.Fix) bool { return fix.Cause.Shared })
		}
		// The playbook has just run there, so a host that eetune cannot time is no reason to fail.
		if err := plans[i].Err; err != nil && ctx.Err() == nil {
			j.Log.Warn().Msgf("%s is not checked for causes of its own: %v", plans[i].Subject.Name(), err)
		}
	}
	f.plans = slices.DeleteFunc(plans, func(p tune.Plan) bool { return p.Err != nil || len(p.Causes) == 0 && !p.Waiting() })
	f.results = resultsOf(f.plans)
	shown := f.document("apply", f.results)
	if n := waiting(f.plans); n == 0 || f.tuner.ReadOnly || j.askConsent(ctx, shown, "Change %s first?", n) != nil {
		return nil, ctx.Err()
	}
	for _, h := range shown.Hosts { // with all the names of each
		if h.Has(result.Planned) || h.Status == result.Interrupted {
			hosts = append(hosts, h.Name)
		}
	}
	return hosts, nil
}

func (f *hostFixer) Fix(ctx context.Context) (fixed cure.Fixed) {
	f.results = resultsOf(f.apply(ctx, tune.Approve(f.plans)))
	if fixed.Kept = slices.ContainsFunc(f.results, result.Host.Fixed); f.hasSettings() {
		fixed.Env = f.site.Inventory.SettingsEnv(f.site.Project.Dir)
	}
	for _, h := range f.document("apply", f.results).Hosts { // with all the names of each
		if slices.ContainsFunc(h.Findings, turnsPipeliningOn) {
			fixed.Pipelined = append(fixed.Pipelined, h.Name)
		}
	}
	return fixed
}

func turnsPipeliningOn(f result.Finding) bool {
	isPipelining := func(variable string) bool { return strings.HasSuffix(variable, "_pipelining") }
	return f.Is(result.FixKept) && slices.ContainsFunc(slices.Collect(maps.Keys(f.Fix.Vars)), isPipelining)
}

func (f *hostFixer) TakeBack(ctx context.Context, why string) (err error) {
	var fixed []tune.Subject
	var positions []int
	for i, r := range f.results {
		if r.Fixed() {
			fixed, positions = append(fixed, f.plans[i].Subject), append(positions, i)
		}
	}
	// Ctrl-C must not leave a fix that is known to change a result.
	ctx = context.WithoutCancel(ctx)
	undo := func(subject tune.Subject) result.Host { return f.tuner.Undo(ctx, subject, f.tuner.Stamp.Run) }
	for i, undone := range f.each(ctx, "undo", fixed, undo) {
		if undone.Error != "" {
			err = errors.Join(err, fmt.Errorf("on %s, %s", undone.Name, undone.Error))
		} else {
			f.results[positions[i]] = f.results[positions[i]].TakenBack(f.tuner.Stamp.Run, why)
		}
	}
	return err
}
