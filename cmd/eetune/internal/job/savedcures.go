package job

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// applySavedCures makes the hosts' fixes of a saved plan, and writes the cures that its trials proved.
// It does not run the playbook.
func (j *Job) applySavedCures(ctx context.Context, saved *SavedPlan, narrowed, agreed bool) (Applied, error) {
	t, err := j.newPlanner()
	if err != nil {
		return Applied{}, err
	}
	t.Stamp.Run = saved.run.ID
	w := j.newWriter(t, slices.Sorted(maps.Keys(saved.run.Cured.PlaybookHashes)), agreed)
	reviewed, err := w.Review(ctx, *saved.run.Cured)
	if err != nil {
		return Applied{}, fmt.Errorf("%s: %w", saved.path, err)
	}
	if reviewed.Has(result.CureProven) {
		if err := (cureUser{j.Progress, j, t}).Agree(ctx, &reviewed, nil,
			fmt.Sprintf("Write these to %s?", reviewed.Config)); err != nil {
			return Applied{}, err
		}
	}
	hostsOnly := *saved
	hostsOnly.run.Cured = nil
	applied, err := j.ApplySaved(ctx, &hostsOnly, narrowed, agreed)
	if err != nil {
		return applied, err
	}
	written := w.Write(ctx, reviewed)
	if applied.Cured = &written.Cured; len(written.Notes) > 0 {
		applied.Notes = append(slices.DeleteFunc(applied.Notes, func(note string) bool { return note == nothingChanged }),
			written.Notes...)
	}
	return applied, nil
}
