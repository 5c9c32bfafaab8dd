package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/plugins"
)

// A Plan is a diagnosis with the fixes for it. Nothing has been changed.
type Plan struct {
	Diagnosis
	// Fixes and PassedOver are keyed by cause.
	Fixes      map[string]Fix
	PassedOver map[string][]result.Passed
}

// A Fix is one backend's change for one cause.
type Fix struct {
	Cause     plugins.Finding
	Backend   string
	Candidate plugins.Candidate
	Trial     *result.Timing
	// LostFacts names the facts that its trial no longer gave.
	LostFacts []string
	Notes     []string
	Recovery  string
	// Withheld says why the fix is only offered, and not to be made.
	Withheld string
}

// Diff shows all that the fix would write or run.
func (f Fix) Diff() string {
	diff := journal.Diff(f.Candidate.Change)
	for _, e := range f.Candidate.Expect {
		if e.Script != "" {
			diff += fmt.Sprintf(" %s is read by: %s\n", e.What, e.Script)
		}
	}
	return diff
}

// Planned returns the fixes to make, costliest cause first. Causes that share one change give one fix.
func (p Plan) Planned() (fixes []Fix) {
	if p.Err != nil {
		return nil
	}
	for _, cause := range p.Causes {
		fix, ok := p.Fixes[cause.Cause]
		if ok && fix.Withheld == "" && !slices.ContainsFunc(fixes, func(other Fix) bool { return other.Diff() == fix.Diff() }) {
			fixes = append(fixes, fix)
		}
	}
	return fixes
}

// Waiting reports whether apply has work to do on the subject.
func (p Plan) Waiting() bool { return p.Interrupted() || len(p.Planned()) > 0 }

// plan asks the backends for a fix for each cause.
func (t *Tuner) plan(ctx context.Context, ts *timings, d Diagnosis) Plan {
	p := Plan{Diagnosis: d, Fixes: map[string]Fix{}, PassedOver: map[string][]result.Passed{}}
	if d.Err != nil || d.Settled != NotSettled || d.Interrupted() {
		return p
	}
	for _, cause := range d.Causes {
		if p.Err = t.planCause(ctx, ts, &p, cause); p.Err != nil {
			return p
		}
	}
	p.Before = ts.baseline.timing() // trials add to the baseline

	ownFix := slices.ContainsFunc(p.Planned(), func(f Fix) bool { return !f.Cause.Shared })
	ownCause := slices.ContainsFunc(p.Causes, func(f plugins.Finding) bool { return !f.Shared })
	switch {
	case ctx.Err() != nil:
		p.Err = ctx.Err()
		return p
	case len(p.failures) > 0 && !ownFix:
		p.Err = p.failures[0]
		return p
	case !ownCause && ts.baseline.neverEnded():
		p.Err = fmt.Errorf("setup was stopped (%s), and no backend could say why; `eetune check -v` shows where it was",
			ts.baseline.last().Profile.Stopped)
		return p
	case !p.Waiting() && !t.NoTrials && !ts.baseline.neverEnded():
		t.markSettled(ctx, ts.session, len(p.Causes) > 0, t.MaxAge > 0 && !t.ReadOnly && len(active(p.History)) > 0)
	}
	for _, failure := range p.failures {
		p.note(failure.Error())
	}
	return p
}

// planners returns the backends that may be asked about a cause, best first.
func (t *Tuner) planners(cause string) []Backend {
	planners := slices.DeleteFunc(slices.Clone(t.Backends), func(b Backend) bool {
		d := b.Description()
		return !d.Plans || !slices.Contains(d.Info.Fixes, cause) || !t.chose(d.Info.Name)
	})
	slices.SortStableFunc(planners, func(a, b Backend) int {
		x, y := a.Description().Info, b.Description().Info
		return cmp.Or(slices.Index(t.Chosen, x.Name)-slices.Index(t.Chosen, y.Name), x.Rank-y.Rank)
	})
	return planners
}

func allows(session Session, backend string) bool {
	allowed := session.Info().AllowedBackends
	return allowed == nil || slices.Contains(allowed, backend)
}

// planCause takes the first backend that has a workable fix, and says why the others were passed over.
func (t *Tuner) planCause(ctx context.Context, ts *timings, p *Plan, cause plugins.Finding) error {
	view := t.view(ts.session, p.Profile)
	view.Findings = p.Causes
	for _, backend := range t.planners(cause.Cause) {
		var reason string
		info := backend.Description().Info
		switch taken, found := p.Fixes[cause.Cause]; {
		case !runsOn(info, view) && len(t.Chosen) == 0:
			continue
		case !runsOn(info, view):
			reason = "it works only on " + strings.Join(info.OS, " and ")
		case !allows(ts.session, info.Name):
			reason = "the host's eetune_backends does not list it"
		case found:
			reason = fmt.Sprintf("%s ranks higher; --backend %s tries this one", taken.Backend, info.Name)
		default:
			var adminErr, err error
			if !cause.Shared {
				view.Admin, adminErr = ts.session.Admin(ctx)
			}
			if reason, err = t.askBackend(ctx, ts, p, backend, view, cause); err != nil {
				return err
			}
			if adminErr != nil && reason != "" {
				p.note("cannot become root: " + adminErr.Error())
			}
		}
		if reason != "" {
			p.PassedOver[cause.Cause] = append(p.PassedOver[cause.Cause], result.Passed{Backend: info.Name, Reason: reason})
		}
	}
	return nil
}

// askBackend adds the backend's first workable candidate to the plan, or returns why there is none.
func (t *Tuner) askBackend(
	ctx context.Context, ts *timings, p *Plan, backend Backend, view plugins.Subject, cause plugins.Finding,
) (reason string, err error) {
	candidates, err := backend.Plan(ctx, view, cause)
	if err != nil {
		if _, declined := errors.AsType[*plugins.Declined](err); !declined {
			p.failures = append(p.failures, err)
		}
		return err.Error(), ctx.Err()
	}
	info := backend.Description().Info
	reason = "it has nothing to propose"
	for _, candidate := range candidates {
		fix := Fix{Cause: cause, Backend: info.Name, Candidate: candidate}
		if fix, reason, err = t.tryFix(ctx, ts, fix); err != nil {
			return "", err
		} else if reason == "" {
			fix.Withheld = cmp.Or(fix.Withheld, t.needsAsking(info, cause.Cause, p.History))
			p.Fixes[cause.Cause] = fix
			break
		}
	}
	return reason, nil
}

// tryFix runs a fix's trial, and has the subject review it. It returns the fix with what that showed, or why it is of no use.
func (t *Tuner) tryFix(ctx context.Context, ts *timings, fix Fix) (_ Fix, reason string, err error) {
	if why := ts.session.Info().Unprovable; why != "" && fix.Candidate.Change.OnSubject() {
		return fix, why, nil
	}
	proposal := Proposal{Record: t.record(fix), Forced: t.Preferences.Force}
	if fix.Candidate.Trial != nil && ts.mayRepeat() {
		trial, v, err := ts.try(ctx, *fix.Candidate.Trial, t.MinGain)
		if err != nil {
			return fix, "", err
		}
		if v == verdict.TooNoisy {
			return fix, "in its trial, " + tooNoisy(ts.baseline, trial), nil
		}
		if v != verdict.Faster {
			return fix, fmt.Sprintf("its trial took %s against %s, which is no gain of %s beyond the noise",
				trial.median(), ts.baseline.median(), t.MinGain), nil
		}
		proposal.Before, proposal.After = ts.baseline.last().Facts, trial.last().Facts
		fix.Trial, fix.LostFacts = trial.timing(), proposal.Before.Lost(proposal.After)
	}
	review := ts.session.Review(ctx, proposal)
	fix.Candidate.Change, fix.Recovery = review.Change, review.Recovery
	fix.Notes = slices.Concat(review.Change.Notes, review.Notes)
	if review.Unsafe != "" && t.Preferences.Force {
		fix.Notes = append(fix.Notes, review.Unsafe)
	} else if review.Unsafe != "" {
		fix.Withheld = review.Unsafe + "; --force makes it all the same"
	}
	return fix, review.Impossible, nil
}

func (t *Tuner) record(fix Fix) journal.Record {
	record := journal.NewRecord(t.Stamp, fix.Backend, fix.Cause.Cause, fix.Candidate.Change)
	record.LostFacts = fix.LostFacts
	return record
}

// needsAsking says why a fix is not made unless the user asks for it, or returns "".
func (t *Tuner) needsAsking(info plugins.Info, cause string, history []journal.Entry) string {
	if info.OptIn && !slices.Contains(t.Chosen, info.Name) {
		return "it is opt-in: pass --backend " + info.Name
	}
	for _, e := range slices.Backward(history) {
		if e.Cause == cause && e.State != journal.Abandoned && e.Undoes == "" {
			if slices.Contains(t.DoNotRedo, e.State) {
				return fmt.Sprintf("an earlier fix was %s; force the run, or use `eetune apply`, to try again", e.State)
			}
			break
		}
	}
	return ""
}
