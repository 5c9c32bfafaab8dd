package cure

import (
	"context"
	"errors"
	"fmt"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/plugins"
)

// Enable writes a backend's change without a trial, if agree returns nil for its diff.
// It reports whether it has written anything, which it does not for a change that is in force already.
func (w *Writer) Enable(
	ctx context.Context, backend string, change plugins.PlaybookChange, agree func(file, diff string) error,
) (bool, error) {
	const forUser = "`eetune enable --user` edits no project"
	o := &offer{backend: backend, change: change}
	config, err := w.prepare(ctx, []*offer{o})
	switch {
	case err != nil || errors.Is(o.obstacle, errInForce):
		return false, err
	case config.foreign != "":
		return false, fmt.Errorf("nothing was changed, as %s; %s", config.foreign, forUser)
	case o.obstacle != nil:
		return false, fmt.Errorf("nothing was changed: %w", o.obstacle)
	}
	if err := agree(config.shown(), o.diff); err != nil {
		return false, err
	}
	agreed := result.Cured{Cures: []result.Cure{
		{Backend: backend, State: result.CureProven, Change: &change, PriorHash: o.priorHash},
	}}
	if _, err := w.write(ctx, &agreed); err != nil {
		return false, err
	} else if c := agreed.Cures[0]; c.State != result.CureKept {
		return false, fmt.Errorf("%s was not written: %s", backend, c.Why)
	}
	return true, nil
}
