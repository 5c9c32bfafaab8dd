package fsgroup

import (
	"context"
	"fmt"

	"github.com/eetune/eetune/plugins"
)

// Plan implements [plugins.Planner].
func (b *Backend) Plan(ctx context.Context, s plugins.Subject, _ plugins.Finding) ([]plugins.Candidate, error) {
	w, err := b.workload(ctx, s)
	if err != nil {
		return nil, err
	}
	if w.File() != "" {
		return nil, plugins.Decline("manifests are only read; set this in %s:\n%s", w.File(), templateChange)
	}
	if policyOf(w) == onRootMismatch {
		return nil, plugins.Decline("it already has the policy")
	}
	owner := ownerOf(w)
	if owner.ownsField && !s.Preferences.Force {
		return nil, plugins.Decline("%s owns the field, and %s; set this in %s, or pass --force:\n%s",
			owner.name, owner.effect, owner.source, owner.change)
	}
	pods, err := w.Pods(ctx, b.source)
	if err != nil {
		return nil, err
	}
	if why := unfit(w, pods); why != "" {
		return nil, plugins.Decline("%s, so a change could not be timed and proven; "+
			"try again when that is over, or set this yourself:\n%s", why, templateChange)
	}

	restarts := "this restarts the only pod three times, and it is down for each: " +
		"to time it before, to change it, and to time it after"
	if w.Wanted() > 1 {
		restarts = fmt.Sprintf("this restarts all %d pods in a roll-out, and one of them twice more, "+
			"to time it before and after", w.Wanted())
	}
	change := plugins.Change{
		Summary:  "set fsGroupChangePolicy to " + onRootMismatch,
		Settings: []plugins.Setting{{Name: policyField, Before: policyOf(w), After: onRootMismatch}},
		Notes: []string{
			restarts,
			"risk: files below a correct volume root are no longer repaired, " +
				"so one that another user writes or restores may be unreadable",
			"a rollback or an undo restarts the pods again, with the full walk",
		},
	}
	switch {
	case owner.ownsField:
		change.Notes = append(change.Notes,
			fmt.Sprintf("warning: %s owns the field, and %s; set it in %s too", owner.name, owner.effect, owner.source))
	case owner.name != "":
		change.Notes = append(change.Notes, fmt.Sprintf("%s manages this workload but not this field, "+
			"so the patch lasts until the object is made anew; set it in %s too", owner.name, owner.source))
	}
	return []plugins.Candidate{{Change: change}}, nil
}
