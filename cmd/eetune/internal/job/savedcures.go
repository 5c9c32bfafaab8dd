package job

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// applySavedCures makes the hosts' fixes of a saved plan, and writes the cures that its trials proved. It does not run the playbook.
func (j *Job) applySavedCures(ctx context.Context, saved *SavedPlan, narrowed bool, o CureOptions) (Applied, error) {
	cured, hostsOnly := saved.run.Cured, *saved
	playbooks := slices.Sorted(maps.Keys(cured.PlaybookHashes))
	for path, hash := range hashes(playbooks) {
		if hash != cured.PlaybookHashes[path] {
			return Applied{}, fmt.Errorf("%s is not as it was when %s was made, so nothing was changed; make the plan again", path, saved.path)
		}
	}
	t, err := j.newPlanner()
	if err != nil {
		return Applied{}, err
	}
	t.Stamp.Run = saved.run.ID
	w := j.newWriter(t, playbooks, o)
	if err := w.Review(ctx, cured); err != nil {
		return Applied{}, fmt.Errorf("%s: %w", saved.path, err)
	}
	if cured.Has(result.CureProven) {
		if err := j.agree(ctx, t, cured, nil, fmt.Sprintf("Write these to %s?", cured.Config)); err != nil {
			return Applied{}, err
		}
	}
	hostsOnly.run.Cured = nil
	applied, err := j.ApplySaved(ctx, &hostsOnly, narrowed, o.Agreed)
	if err != nil {
		return applied, err
	}
	notes, err := w.Write(ctx, cured)
	if err != nil {
		cured.Error = cmp.Or(cured.Error, err.Error())
	}
	if applied.Cured = cured; len(notes) > 0 {
		applied.Notes = append(slices.DeleteFunc(applied.Notes, func(note string) bool { return note == nothingChanged }), notes...)
	}
	return applied, nil
}
