package tune

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/remote"
)

// Result says what a check found, and what apply would do.
func (p Plan) Result() result.Host {
	r := p.result(p.Subject)
	r.Settled, r.Before, r.Profile, r.Notes = p.Settled != NotSettled, p.Before, p.Profile, slices.Clone(p.Notes)
	for _, cause := range p.Causes {
		f := result.Finding{Finding: cause, PassedOver: p.PassedOver[cause.Cause]}
		if fix, ok := p.Fixes[cause.Cause]; ok {
			f.Backend, f.Fix = fix.Backend, fix.result()
		}
		r.Findings = append(r.Findings, f)
	}
	if r.Status = statusOf(r); p.Interrupted() {
		r.Status = result.Interrupted
	} else if p.Settled == SettledWithCauses {
		r.Status, r.Notes = result.Advice, append(r.Notes, "causes that were found earlier remain; `eetune check` shows them")
	}
	return failed(r, p.Err)
}

func (s State) result(subject Subject) result.Host {
	return result.Host{
		Name: subject.Name(), Status: result.OK, Facts: s.Facts, Fingerprint: s.Fingerprint, Changes: active(s.History),
		Findings: []result.Finding{},
	}
}

// statusOf is the status that a host's findings give it. A cause on the controller counts only if its fix changes this host.
func statusOf(r result.Host) result.Status {
	switch {
	case r.Has(result.FixReverted):
		return result.Reverted
	case r.Has(result.FixKept):
		return result.Tuned
	case r.Has(result.Planned):
		return result.Tunable
	case slices.ContainsFunc(r.Findings, func(f result.Finding) bool { return !f.Shared }):
		return result.Advice
	}
	return result.OK
}

func (f Fix) result() *result.Fix {
	change := f.Candidate.Change
	fix := &result.Fix{
		State: result.Planned, Summary: change.Summary, Notes: f.Notes, Diff: f.Diff(), Vars: change.Vars,
		PriorHashes: map[string]string{},
		Trial:       f.Trial, LostFacts: f.LostFacts, Recovery: f.Recovery, Why: f.Withheld, Candidate: &f.Candidate,
	}
	if f.Withheld != "" {
		fix.State = result.Offered
	}
	for _, e := range change.Files {
		fix.PriorHashes[e.Path] = "absent"
		if e.Before != nil {
			fix.PriorHashes[e.Path] = fmt.Sprintf("%x", sha256.Sum256(e.Before.Data))
		}
	}
	return fix
}

// Result says what apply did.
func (o Outcome) Result() result.Host {
	r := o.Plan.Result()
	if len(o.Attempts) == 0 {
		return r
	}
	_, state := o.Now()
	r.Facts, r.Fingerprint, r.Changes = state.Facts, state.Fingerprint, active(state.History)
	var err error
	for _, a := range o.Attempts {
		addTimes(&r, a)
		for _, f := range r.Findings {
			if f.Is(result.Planned) && f.Fix.Diff == a.Fix.Diff() {
				f.Fix.State, f.Fix.Why = a.fixState()
			}
		}
		if a.note != "" {
			r.Notes = append(r.Notes, a.note)
		}
		if a.leftOut() {
			r.Notes = append(r.Notes, a.Fix.Backend+" was left out, as "+a.Err.Error())
		} else if a.Err != nil {
			err = a.Err
		}
	}
	r.Status = statusOf(r)
	return failed(r, err)
}

// addTimes lets several kept fixes read as one step from the first baseline, if they were timed alike.
func addTimes(r *result.Host, a Attempt) {
	switch {
	case a.After == nil:
	case !r.Has(result.FixKept) || r.After == nil && a.Kept():
		r.Before, r.After = a.Before, a.After
	case a.Kept() && r.After.Measure == a.After.Measure:
		r.After = a.After
	}
}

func (a Attempt) fixState() (state result.FixState, why string) {
	switch {
	case a.Reverted():
		return result.FixReverted, a.Err.Error()
	case a.leftOut():
		return result.Offered, a.Err.Error()
	case !a.Kept():
		return result.Planned, ""
	case a.timedOn != nil:
		return result.FixKept, "timed on " + wording.List(a.timedOn) + ", not here"
	case a.Fix.Cause.Shared:
		return result.FixKept, fmt.Sprintf("%s before, %s after", a.Before.Median, a.After.Median)
	}
	return result.FixKept, ""
}

// failed gives a result the status and message of an error, if there is one.
func failed(r result.Host, err error) result.Host {
	if err == nil {
		return r
	}
	r.Status, r.Error = result.Failed, err.Error()
	_, skipped := errors.AsType[Skip](err)
	_, wasReverted := errors.AsType[reverted](err)
	switch {
	case wasReverted:
		r.Status = result.Reverted
	case skipped:
		r.Status = result.Skipped
	case errors.Is(err, context.Canceled):
		r.Status, r.Error = result.Skipped, ErrStopped.Error()
	case errors.Is(err, journal.ErrStale):
		r.Status, r.Error = result.Drifted, r.Error+"; nothing was changed, so check it again"
	case errors.Is(err, remote.ErrUnreachable):
		r.Status, r.Error = result.Unreachable, strings.TrimPrefix(r.Error, remote.ErrUnreachable.Error()+": ")
	}
	return r
}

// Stopped is the plan of a subject that a cancelled run did not reach.
func Stopped(subject Subject) Plan {
	return Plan{Diagnosis: Diagnosis{Subject: subject, Err: ErrStopped}}
}
