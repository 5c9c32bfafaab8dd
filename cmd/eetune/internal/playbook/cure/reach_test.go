package cure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

func TestPipeliningMustWorkOnTheRoutesThatNoTrialTook(t *testing.T) {
	on9 := func(status string, without bool) func(scriptedRun, *playbook.Result) {
		return func(run scriptedRun, r *playbook.Result) {
			if r.Host == "web9" && (run.cured || without) {
				r.Status, r.Complaint = status, "sudo: sorry, you must have a tty to run sudo"
			}
		}
	}
	many := func() *script { s := newScript(t, "pipelining"); s.setHosts(9); return s }

	s := many()
	s.route = on9(ignored, false)
	s.expect(result.CureRefused, `the route of "restart" \(site.yml:20\) on web9 fails: sudo has requiretty`)

	s.route = func(_ scriptedRun, r *playbook.Result) {
		r.Values = map[string]any{"results": []any{map[string]any{"shares_remote_tmp": true}}}
	}
	s.expect(result.CureRefused, "site.yml:20 has the same remote_tmp")

	s.route = on9(ignored, true)
	s.expect(result.CureRefused, `unproven for "restart" \(site.yml:20\) on web9.*--accept site.yml:20:route`)
	s.AskEach, s.refuse = true, "although it is unproven"
	s.expect(result.CureRefused, "unproven for")
	s.AskEach, s.refuse, s.Accepted = false, "", []string{"site.yml:20:route"}
	out, _ := s.expect(result.CureKept, "")
	s.matches(fmt.Sprint(out.Notes), "pipelining is unproven for the tasks at site.yml:20")

	s = many()
	s.route = on9(unreachable, true)
	s.expect(result.CureRefused, "unproven for")
	if probes := slices.DeleteFunc(s.runs, func(run scriptedRun) bool { return !run.Routes }); len(probes) != 1 {
		t.Errorf("a login that failed was tried in %d runs", len(probes))
	} else if !slices.Contains(probes[0].Env, "EETUNE_FAST=0") {
		t.Errorf("the routes may have been tried over the fast connection: %q", probes[0].Env)
	}
}

func TestACureIsRunOnceOnTheHostsThatTheTrialsLeftOut(t *testing.T) {
	for failsWithout, state := range map[bool]result.CureState{false: result.CureRefused, true: result.CureKept} {
		s := newScript(t, "connection-sharing")
		s.setHosts(9)
		s.edit = func(run scriptedRun, r *playbook.Result) {
			if r.Host == "web9" && (run.cured || failsWithout) {
				r.Status = unreachable
			}
		}
		out, c := s.expect(state, "")
		s.matches(c.Why+fmt.Sprint(out.Notes), "on web9 cannot reach its host|unproven on web9")
		if first, last := s.runs[0].Hosts, s.runs[len(s.runs)-1].Hosts; len(first) != fewHosts ||
			!slices.Equal(last, []string{"web9"}) {
			t.Errorf("the first run had %v, and the last %v", first, last)
		}
	}
}

func TestAllHostsAreUsedWhereFewerWouldChangeThePlay(t *testing.T) {
	s := newScript(t, "connection-sharing")
	s.setHosts(9)
	s.Playbook.Survey.OfAllHosts = []string{"run_once at site.yml:3"}
	if out, _ := s.expect(result.CureKept, ""); len(out.Cured.Hosts) != 9 {
		t.Errorf("the trials used %v", out.Cured.Hosts)
	}
}

// scriptedFix is a fix on one host, which sets a variable too.
type scriptedFix struct {
	host      string
	inForce   bool
	takenBack string
	stuck     error
	pipelined []string
}

func (f *scriptedFix) Plan(context.Context) ([]string, error) { return []string{f.host}, nil }

func (f *scriptedFix) Fix(context.Context) Fixed {
	f.inForce = true
	return Fixed{Kept: true, Env: []string{"ANSIBLE_VARS_PLUGINS=.eetune"}, Pipelined: f.pipelined}
}

func (f *scriptedFix) TakeBack(_ context.Context, why string) error {
	f.inForce, f.takenBack = f.stuck != nil, why
	return f.stuck
}

func TestAHostFixStaysOnlyIfItChangesNoResult(t *testing.T) {
	for name, c := range map[string]struct {
		edit    func(scriptedRun, *playbook.Result)
		forReal bool
		why     string
	}{
		"nothing":  {edit: func(scriptedRun, *playbook.Result) {}},
		"a status": {edit: changes(always), why: "is changed, where it was ok"},
		"a value": {edit: func(_ scriptedRun, r *playbook.Result) { r.Values["stdout"] = "other" },
			why: "gives another stdout"},
		"a failure":     {edit: fails("command"), why: "site.yml:3.* fails"},
		"a real change": {edit: changes(always), forReal: true, why: "reported a change in a real run"},
	} {
		for _, host := range []string{"web1", "web9"} { // the trials leave web9 out
			t.Run(name+" on "+host, func(t *testing.T) {
				s, fix := newScript(t, "connection-sharing"), &scriptedFix{host: host}
				s.setHosts(9)
				s.Hosts, s.ForReal, s.edit = fix, c.forReal, at(3, func(run scriptedRun, r *playbook.Result) {
					if fix.inForce && r.Host == host {
						c.edit(run, r)
					}
				})
				s.expect(map[bool]result.CureState{false: result.CureKept}[c.forReal], "")
				if s.matches(fix.takenBack, c.why); fix.inForce != (c.why == "") {
					t.Errorf("the fix is in force: %t", fix.inForce)
				}
				last := s.runs[len(s.runs)-1]
				if !c.forReal &&
					(last.config != s.config() || slices.Contains(last.Env, "ANSIBLE_VARS_PLUGINS=.eetune") != fix.inForce) {
					t.Errorf("the last trial had %v and\n%s\nand ansible.cfg is\n%s", last.Env, last.config, s.config())
				}
			})
		}
	}
}

func TestAHostFixThatPipelinesMustWorkOnEveryRoute(t *testing.T) {
	for why, route := range map[string]func(scriptedRun, *playbook.Result){
		"^$":                        nil,
		"route of .* on web2 fails": func(_ scriptedRun, r *playbook.Result) { r.Status = ignored },
		"the same remote_tmp on web2 ": func(_ scriptedRun, r *playbook.Result) {
			r.Values = map[string]any{"shares_remote_tmp": true}
		},
	} {
		s, fix := newScript(t, "connection-sharing"), &scriptedFix{host: "web2", pipelined: []string{"web2"}}
		s.Hosts, s.route = fix, route
		s.apply()
		if s.matches(fix.takenBack, why); !slices.ContainsFunc(s.runs, func(run scriptedRun) bool { return run.Routes }) {
			t.Error("no route was tried")
		}
	}
}

func TestAFixThatCannotBeTakenBackEndsTheTrials(t *testing.T) {
	s, fix := newScript(t, "pipelining"), &scriptedFix{host: "web1", stuck: errors.New("the disk is full")}
	s.Hosts, s.edit = fix, at(3, changes(func(scriptedRun) bool { return fix.inForce }))
	out, _ := s.expect("", "")
	s.matches(out.Cured.Error, "could not be taken back: the disk is full; run `eetune undo`")
}
