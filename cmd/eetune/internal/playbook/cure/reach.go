package cure

import (
	"context"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/facts/play"
)

// routeAction is the action of the probes in a [Trial] of routes.
const routeAction = "route"

// onEveryRoute says which route a cure breaks, or returns "".
// Handlers and skipped tasks may log in, and become, in ways that no trial has.
func (t *trials) onEveryRoute(ctx context.Context, c *candidate) (why string, err error) {
	if !c.offer.change.EveryRoute {
		return "", nil
	}
	trial := Trial{Check: true, Env: t.base.Env}
	trial.Routes, trial.Setters = true, t.latest()[0].setters()
	with, err := t.run(ctx, trial, "on every route with "+c.Name, c.offer)
	if err != nil {
		return "", fmt.Errorf("its routes could not be tried: %w", err)
	}
	with.keepOnly(func(o *outcome) bool { return o.Action == routeAction })
	if o := with.first(func(o *outcome) bool { return o.sharesRemoteTmp }); o != nil {
		return fmt.Sprintf("the task at %s has the same remote_tmp on %s with become as without. "+
			"With this cure, the become user would create that folder on a new host, and the login user could no longer use it; "+
			"give each user a remote_tmp of their own", o.Where, o.Host), nil
	}

	// A login that has failed is not repeated, as that may lock an account.
	var untried []string
	for _, o := range with.outcomes {
		if o.broke() && !slices.Contains(untried, o.Where) {
			untried = append(untried, o.Where)
		}
	}
	with.keepOnly(func(o *outcome) bool { return o.broke() && o.Status != unreachable })
	if trial.Hosts = with.hosts(); trial.Hosts != nil {
		without, err := t.run(ctx, trial, "on every route without "+c.Name+", on the hosts that failed")
		if err != nil {
			return "", fmt.Errorf("its routes could not be tried: %w", err)
		}
		if why := t.newFailure([]*run{without}, with, c.offer.change); why != "" {
			return "with it, the route of " + why, nil
		}
	}
	if len(untried) > 0 {
		t.notes = append(t.notes, fmt.Sprintf("%s is unproven for the tasks at %s, "+
			"whose login or become does not work on every host even without it.",
			c.Name, wording.List(untried)))
	}
	return "", nil
}

// setters lists the tasks that have set variables in a run, and done nothing else.
// One that did not run may have a lookup that acts.
func (r *run) setters() (places []string) {
	actions := []string{"add_host", "gather_facts", "group_by", "include_vars", "set_fact", "setup"}
	for _, o := range r.outcomes {
		if slices.Contains(actions, o.Action) && o.Status != play.Skipped && !o.Implicit && !slices.Contains(places, o.Where) {
			places = append(places, o.Where)
		}
	}
	return places
}

// onEveryHost says on which of the other hosts a cure breaks a task, or returns "".
func (t *trials) onEveryHost(ctx context.Context, c *candidate) (why string, err error) {
	if !c.offer.change.EveryHost || t.base.Hosts == nil {
		return "", nil
	}
	trial := t.base
	trial.Hosts = nil
	with, err := t.run(ctx, trial, "on all hosts with "+c.Name, c.offer)
	if err != nil {
		return "", fmt.Errorf("on all hosts with it, %w", err)
	}
	with.keepOnly(func(o *outcome) bool {
		known := func(earlier *outcome) bool { return earlier.Where == o.Where && earlier.Status == o.Status }
		return o.broke() && t.latest()[0].first(known) == nil
	})
	if trial.Hosts = with.hosts(); trial.Hosts == nil {
		return "", nil
	}
	without, err := t.run(ctx, trial, "without "+c.Name+", on the hosts that failed")
	if err != nil {
		return "", fmt.Errorf("without it, %w", err)
	}
	if why := t.newFailure([]*run{without}, with, c.offer.change); why != "" {
		return "with it, " + why, nil
	}
	if len(without.Failed) > 0 {
		t.notes = append(t.notes, fmt.Sprintf("%s is unproven on %s, where the playbook fails without it too.", c.Name,
			wording.List(without.Failed)))
	}
	return "", nil
}
