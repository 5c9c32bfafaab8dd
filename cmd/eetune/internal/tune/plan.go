package tune

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/journal"
	"github.com/eetune/eetune/plugins"
)

func runsOn(info plugins.Info, s plugins.Subject) bool {
	return len(info.OS) == 0 || slices.Contains(info.OS, s.Facts.OS)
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

func (t *Tuner) chose(backend string) bool {
	return len(t.Chosen) == 0 || slices.Contains(t.Chosen, backend)
}

// plan takes the first candidate that passes its trial, and says why the others were passed over.
func (c *check) plan(ctx context.Context, f *Finding) error {
	view := c.view()
	view.Findings = project(c.result.Findings, func(f Finding) plugins.Finding { return f.Finding })
	fence := c.session.Traits().Backends

	for _, backend := range c.planners(f.Cause) {
		var reason string
		switch info := backend.Description().Info; {
		case !runsOn(info, view) && len(c.Chosen) == 0:
			continue
		case !runsOn(info, view):
			reason = "it works only on " + strings.Join(info.OS, " and ")
		case fence != nil && !slices.Contains(fence, info.Name):
			reason = "the host's eetune_backends does not list it"
		case f.Fix != nil:
			reason = fmt.Sprintf("%s ranks higher; --backend %s tries this one", f.Backend, info.Name)
		default:
			var adminErr, err error
			if !f.Shared {
				view.Admin, adminErr = c.session.Admin(ctx)
			}
			if reason, err = c.ask(ctx, backend, view, f); err != nil {
				return err
			}
			if adminErr != nil && reason != "" {
				c.note("root cannot be had: " + adminErr.Error())
			}
		}
		if reason != "" {
			f.PassedOver = append(f.PassedOver, Passed{backend.Description().Info.Name, reason})
		}
	}
	return nil
}

// ask gives f the backend's first workable candidate, or returns why there is none.
func (c *check) ask(ctx context.Context, backend Backend, view plugins.Subject, f *Finding) (reason string, err error) {
	candidates, err := backend.Plan(ctx, view, f.Finding)
	if err != nil {
		if _, declined := errors.AsType[*plugins.Declined](err); !declined {
			c.faults = append(c.faults, err)
		}
		return err.Error(), ctx.Err()
	}
	reason = "it has nothing to propose"
	for _, candidate := range candidates {
		info, traits := backend.Description().Info, c.session.Traits()
		if traits.NoVars && len(candidate.Change.Vars) > 0 {
			reason = "it sets an Ansible variable, and the inventory does not have this host"
			continue
		}
		fix := newFix(candidate)
		if candidate.Change.OnSubject() && traits.Recovery != nil {
			fix.Recovery = traits.Recovery(journal.NewRecord(c.Stamp, info.Name, f.Cause, candidate.Change).ID)
		}
		if candidate.Trial != nil && c.mayRepeat() {
			trial, v, err := c.try(ctx, *candidate.Trial, c.Gain)
			if err != nil {
				return "", err
			}
			if v != faster {
				reason = fmt.Sprintf("its trial took %s against %s, which is no gain of %s beyond the noise", trial.median(), c.baseline.median(), c.Gain)
				continue
			}
			fix.Trial, fix.LostFacts = trial.timing(), c.baseline.last().Facts.Lost(trial.last().Facts)
		}
		if fix.Why = cmp.Or(c.breaksPlaybook(fix), c.needsConsent(info, f.Cause)); fix.Why != "" {
			fix.State = Offered
		}
		f.Backend, f.Fix = info.Name, fix
		return "", nil
	}
	return reason, nil
}

func newFix(candidate plugins.Candidate) *Fix {
	change := candidate.Change
	fix := &Fix{
		State: Planned, Summary: change.Summary, Notes: slices.Clone(change.Notes), Diff: journal.Diff(change),
		Vars: change.Vars, Candidate: &candidate, PriorHashes: map[string]string{},
	}
	for _, e := range change.Files {
		fix.PriorHashes[e.Path] = "absent"
		if e.Before != nil {
			fix.PriorHashes[e.Path] = fmt.Sprintf("%x", sha256.Sum256(e.Before.Data))
		}
	}
	return fix
}

// Faithful reports whether the fix shows what its candidate would execute. A saved plan may have been edited.
func (f Fix) Faithful() bool {
	return f.Candidate != nil && f.Candidate.Change.Validate() == nil &&
		strings.ToValidUTF8(strings.ReplaceAll(f.Diff, "\uFFFD", ""), "") ==
			strings.ToValidUTF8(strings.ReplaceAll(journal.Diff(f.Candidate.Change), "\uFFFD", ""), "")
}

func (c *check) needsConsent(info plugins.Info, cause string) string {
	if info.OptIn && !slices.Contains(c.Chosen, info.Name) {
		return "it is opt-in: pass --backend " + info.Name
	}
	for _, e := range slices.Backward(c.history) {
		if e.Cause == cause && e.State != journal.Abandoned && e.Undoes == "" {
			if slices.Contains(c.Hold, e.State) {
				return fmt.Sprintf("an earlier fix was %s; force the run, or use `eetune apply`, to try again", e.State)
			}
			break
		}
	}
	return ""
}

// breaksPlaybook notes whether the playbook can do without the facts that a fix loses.
func (c *check) breaksPlaybook(fix *Fix) string {
	if c.FactUse == nil || len(fix.LostFacts) == 0 {
		return ""
	}
	switch needed := c.FactUse.among(fix.LostFacts); {
	case needed != "":
		unsafe := "not safe: the playbook reads " + needed
		if !c.Wishes.Force {
			return unsafe
		}
		fix.Notes = append(fix.Notes, unsafe)
	case len(c.FactUse.Dynamic) > 0:
		fix.Notes = append(fix.Notes, "cannot tell whether the playbook needs the lost facts: it looks names up dynamically at "+abridge(c.FactUse.Dynamic))
	default:
		fix.Notes = append(fix.Notes, "safe: the playbook reads none of the lost facts")
	}
	return ""
}

// noteLostFacts warns of a playbook that reads what an earlier change has left out.
func (c *check) noteLostFacts() {
	for _, e := range active(c.history) {
		if needed := c.FactUse.among(e.LostFacts); needed != "" {
			c.note(fmt.Sprintf("warning: the playbook reads %s, which %s leaves out; `eetune undo --backend %[2]s` brings it back", needed, e.Backend))
		}
	}
}

// among lists those of the facts that the playbook reads, and where.
func (u *FactUse) among(facts []string) string {
	if u == nil {
		return ""
	}
	var read []string
	for _, name := range facts {
		if place, ok := u.Used[name]; ok {
			read = append(read, fmt.Sprintf("%s (%s)", name, place))
		}
	}
	return abridge(read)
}

func abridge(items []string) string {
	const most = 5
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
