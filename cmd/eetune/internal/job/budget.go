package job

import (
	"context"
	"time"
)

// A budget is how much longer a playbook may be kept waiting. Only work counts: time at a prompt is the user's own.
type budget struct{ left time.Duration }

// spend runs work, and cancels it when the budget runs out.
func (b *budget) spend(ctx context.Context, work func(context.Context)) {
	began := time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(b.left, cancel).Stop()
	work(ctx)
	b.left -= time.Since(began)
}

func (b *budget) spent() bool { return b.left <= 0 }
