package cure

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/facts/play"
)

// routeAction is the action of the probes in a [Trial] of routes.
const routeAction = "route"

// routeField is how --accept names a route that cannot be proven.
const routeField = "route"

// onEveryRoute says which route a cure breaks, or cannot be proven on, or returns "".
// Handlers and skipped tasks may log in, and become, in ways that no trial has.
func (t *trials) onEveryRoute(ctx context.Context, c *candidate) (why string, err error) {
	if !c.offer.change.EveryRoute {
		return "", nil
	}
	trial := t.routeTrial(t.base.Env, nil)
	with, why, err := t.probeRoutes(ctx, trial, c.Name, c.offer)
	if why != "" || err != nil {
		return why, err
	}
	broken := slices.Clone(with.outcomes)

	// A login that has failed is not repeated, as that may lock an account.
	with.keepOnly(func(o *outcome) bool { return o.Status != unreachable })
	if trial.Hosts = with.hosts(); trial.Hosts != nil {
		without, err := t.run(ctx, trial, "on every route without "+c.Name+", on the hosts that failed")
		if err != nil {
			return "", fmt.Errorf("its routes could not be tried: %w", err)
		}
		if why := t.newFailure([]*run{without}, with, c.offer.change); why != "" {
			return "with it, the route of " + why, nil
		}
	}
	return t.askAboutUnproven(ctx, c.Name, with, broken), nil
}

// routeTrial uses plain ssh, as do colleagues without eetune. The fast connection would hide a become that needs a terminal.
func (t *trials) routeTrial(env, hosts []string) Trial {
	trial := Trial{Check: true, Env: append(slices.Clone(env), "EETUNE_FAST=0"), Hosts: hosts}
	trial.Routes, trial.Setters = true, t.latest()[0].setters()
	return trial
}

// probeRoutes returns a run with the probes that have failed. It also says why a remote_tmp forbids pipelining, if one does.
func (t *trials) probeRoutes(ctx context.Context, trial Trial, what string, more ...*offer) (r *run, why string, err error) {
	if r, err = t.run(ctx, trial, "on every route with "+what, more...); err != nil {
		return nil, "", fmt.Errorf("its routes could not be tried: %w", err)
	}
	if o := r.first(func(o *outcome) bool { return o.sharesRemoteTmp }); o != nil {
		why = fmt.Sprintf("the task at %s has the same remote_tmp on %s with become as without. "+
			"With pipelining, the become user would create that folder on a new host, "+
			"and the login user could no longer use it; "+
			"give each user a remote_tmp of their own", o.Where, o.Host)
	}
	r.keepOnly(func(o *outcome) bool { return o.Action == routeAction && o.broke() })
	return r, why, nil
}

// askAboutUnproven refuses a cure for the routes that fail with and without it, unless the user accepts each.
// Such a route may work later, as when the play has made its user, and nothing shows that it would work with the cure.
func (t *trials) askAboutUnproven(ctx context.Context, name string, r *run, broken []*outcome) (why string) {
	var places, open, notes []string
	for _, o := range broken {
		if slices.Contains(places, o.Where) {
			continue
		}
		places = append(places, o.Where)
		if id := o.Where + ":" + routeField; !slices.Contains(t.Accepted, id) {
			t.tellComplaint(o)
			open, notes = append(open, id), append(notes, fmt.Sprintf("The route of %s cannot be tried.", r.describe(o)))
			why = cmp.Or(why, fmt.Sprintf("it is unproven for %s, whose route cannot be tried even without it", r.describe(o)))
		}
	}
	if question := fmt.Sprintf("Keep %s, although it is unproven there?", name); len(open) > 0 &&
		(!t.AskEach || t.User.Agree(ctx, nil, notes, question) != nil) {
		return why + "; to keep it all the same, pass " + acceptFlag(open)
	}
	if len(places) > 0 {
		t.notes = append(t.notes, fmt.Sprintf("%s is unproven for the tasks at %s, as you have accepted.",
			name, wording.List(places)))
	}
	return ""
}

// onEveryRouteOf says why the hosts' own fixes may not turn pipelining on, or returns "".
// They are in force by now, so no run can show whether a route fails without them too.
func (t *trials) onEveryRouteOf(ctx context.Context, fixed Fixed) (why string, err error) {
	r, why, err := t.probeRoutes(ctx, t.routeTrial(fixed.Env, fixed.Pipelined), "the hosts' fixes")
	if why != "" || err != nil || len(r.outcomes) == 0 {
		return why, err
	}
	t.tellComplaint(r.outcomes[0])
	return fmt.Sprintf("with the fix, the route of %s fails; `--backend pipelining` says whether pipelining is the cause",
		r.describe(r.outcomes[0])), nil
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
