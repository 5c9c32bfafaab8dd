package tune

import (
	"context"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
)

// A revertTimer is the controller's side of the timer on a target, which reverts a change unless it is renewed.
type revertTimer struct {
	journal journal.Journal
	record  journal.Record
	every   time.Duration
	renewed time.Time
}

func (t *revertTimer) renew(ctx context.Context) error {
	t.renewed = time.Now()
	return t.journal.Renew(ctx, t.record)
}

// renewIfDue is called between samples, and not by a clock, so that a controller which is stuck lets the timer run out.
func (t *revertTimer) renewIfDue(ctx context.Context) error {
	if t == nil || time.Since(t.renewed) <= t.every {
		return nil
	}
	return t.renew(ctx)
}
