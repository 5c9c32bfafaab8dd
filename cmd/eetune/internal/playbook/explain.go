package playbook

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/base/parallel"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
)

// A Diagnoser is a backend that reads recordings.
type Diagnoser interface {
	Name() string
	plugins.PlaybookDiagnoser
}

// An Explainer asks backends what is wrong with a recorded run, and prices their cures by replaying it.
type Explainer struct {
	recording *play.Recording
	replay    *play.Replay
	// floor is the least saving that is worth a finding.
	floor play.Millis
}

// NewExplainer drops findings that save less than least, or too little to be seen beside the whole run.
func NewExplainer(r *play.Recording, least play.Millis) *Explainer {
	const leastShare = 0.02
	return &Explainer{r, play.NewReplay(r), max(least, r.Wall*leastShare)}
}

// Explain returns the recording with its findings. A backend's failure is a note.
func (e *Explainer) Explain(ctx context.Context, backends []Diagnoser) result.Profile {
	profile := result.Profile{Version: result.ProfileVersion, Command: result.ProfileCommand, Playbook: e.recording,
		Findings: []result.PlaybookFinding{}}
	question := plugins.Playbook{Summary: e.recording.Summary()}
	type answer struct {
		findings []plugins.PlaybookFinding
		err      error
	}
	answers := parallel.Map(len(backends), backends, func(b Diagnoser) (a answer) {
		a.findings, a.err = b.DiagnosePlaybook(ctx, question)
		return a
	})

	var particular, general []offer
	for i, a := range answers {
		if a.err != nil {
			profile.Notes = append(profile.Notes, a.err.Error())
		}
		for _, f := range a.findings {
			if f.General {
				general = append(general, offer{backends[i].Name(), f})
			} else {
				particular = append(particular, offer{backends[i].Name(), f})
			}
		}
	}
	// A general cause costs what is left once the particular ones are cured, so that no time is named twice.
	cured := e.price(&profile, particular, play.WhatIf{})
	if len(profile.Findings) > 0 {
		for i := range general {
			general[i].Summary += "; this saving comes on top of the others"
		}
	}
	// Of those, one with a cure comes before one that only bounds what could be saved.
	bounds := slices.DeleteFunc(slices.Clone(general), func(o offer) bool { return !o.AtMost })
	cured = e.price(&profile, slices.DeleteFunc(general, func(o offer) bool { return o.AtMost }), cured)
	e.addUncured(&profile, question.Summary, e.price(&profile, bounds, cured))
	if fast := question.WithFast(); len(fast.Without) > 0 {
		profile.FastSaving = e.replay.Saving(fast)
	}
	return profile
}

// An offer is a backend's finding that has no price yet.
type offer struct {
	backend string
	plugins.PlaybookFinding
}

// price adds the findings that save enough of a run with base. It returns base with their cures.
func (e *Explainer) price(profile *result.Profile, offers []offer, base play.WhatIf) play.WhatIf {
	if len(offers) == 0 {
		return base
	}
	wall := e.replay.Wall(base)
	costs := parallel.Map(runtime.GOMAXPROCS(0), offers, func(o offer) play.Millis {
		return wall - e.replay.Wall(base.And(o.Cure))
	})
	for i, o := range offers {
		if e.add(profile, o.backend, o.PlaybookFinding, costs[i]) {
			base = base.And(o.Cure)
		}
	}
	return base
}

func (e *Explainer) add(profile *result.Profile, backend string, f plugins.PlaybookFinding, cost play.Millis) bool {
	if cost < e.floor {
		return false
	}
	addFinding(profile, backend, f, cost)
	return true
}

func addFinding(profile *result.Profile, backend string, f plugins.PlaybookFinding, cost play.Millis) {
	profile.Findings = append(profile.Findings, result.PlaybookFinding{
		Cause: f.Cause, Summary: f.Summary, Cost: cost.Round(), AtMost: f.AtMost, Where: f.Where,
		Hosts: append([]string{}, f.Hosts...), Advice: f.Advice, CheckHosts: f.CheckHosts, Backend: backend,
		TakesList: f.TakesList,
	})
	slices.SortStableFunc(profile.Findings, func(a, b result.PlaybookFinding) int { return cmp.Compare(b.Cost, a.Cost) })
}

// AddHostCauses prices what a check found on hosts in the playbook's own time: at each gathering of facts, and at each module.
func (e *Explainer) AddHostCauses(profile *result.Profile, checked []result.Host) {
	var gatherings []int
	for i, task := range e.recording.Tasks {
		if task.Gathers() {
			gatherings = append(gatherings, i)
		}
	}
	// Hosts with one cause are cured together, as curing only one of them may save nothing.
	var causes []plugins.PlaybookFinding
	for _, host := range checked {
		if host.Error != "" {
			profile.Notes = append(profile.Notes, fmt.Sprintf("%s could not be checked: %s", host.Name, host.Error))
		}
		for _, f := range host.Findings {
			i := slices.IndexFunc(causes, func(c plugins.PlaybookFinding) bool { return c.Cause == f.Cause })
			if i < 0 {
				i, causes = len(causes), append(causes, plugins.PlaybookFinding{Cause: f.Cause,
					Summary: "on " + host.Name + ", " + f.Summary, Advice: f.Advice})
			}
			if f.Is(result.Planned) {
				causes[i].Advice = fmt.Sprintf("`eetune apply` can %s.", f.Fix.Summary)
			}
			causes[i].Hosts = append(causes[i].Hosts, host.Name)
			causes[i].Cure.Without = append(causes[i].Cure.Without, removals(host.Name, f.Finding, gatherings)...)
		}
	}
	for _, cause := range causes {
		e.add(profile, "", cause, e.replay.Saving(cause.Cure))
	}
}

func removals(host string, f plugins.Finding, gatherings []int) (all []play.Removal) {
	kinds := append(play.ConnectionKinds(), play.Module)
	if f.PerTask > 0 {
		all = append(all, play.Removal{Hosts: []string{host}, Kinds: kinds, Share: 1, PerModule: f.PerTask})
	}
	if f.Measure != plugins.MeasureTask && f.Cost > 0 && len(gatherings) > 0 {
		all = append(all, play.Removal{Tasks: gatherings, Hosts: []string{host}, Kinds: []play.Kind{play.Module}, Share: 1,
			PerModule: f.Cost})
	}
	return all
}

// HostsToCheck returns the hosts on which a cause may lie. A finding about every host is checked on a few.
func HostsToCheck(profile result.Profile) (hosts []string) {
	const sample = 3
	for _, f := range profile.Findings {
		if !f.CheckHosts {
			continue
		}
		if hosts = append(hosts, f.Hosts...); len(f.Hosts) == 0 {
			all := profile.Playbook.Summary().Hosts
			for _, h := range all[:min(len(all), sample)] {
				hosts = append(hosts, h.Name)
			}
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
