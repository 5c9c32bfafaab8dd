package fleet

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/eetune/eetune/cmd/eetune/internal/tune"
)

// An Amount is a number of hosts, or a percentage of those to change.
type Amount struct {
	N       int
	Percent bool
}

// ParseAmount reads "5" or "20%".
func ParseAmount(text string) (Amount, error) {
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	n, err := strconv.Atoi(number)
	if err != nil || n < 0 || percent && n > 100 {
		return Amount{}, fmt.Errorf("%q is neither a number of hosts nor a percentage, such as 5 or 20%%", text)
	}
	return Amount{n, percent}, nil
}

func (a Amount) of(total int) int {
	if a.Percent {
		return total * a.N / 100
	}
	return a.N
}

// A Rollout says how fast changes spread.
type Rollout struct {
	// Serial gives the batch sizes as Ansible does: the last repeats, and 0 means
	// all. If it is empty, each backend is first proven on a single host, and
	// batches then grow fourfold.
	Serial []Amount
	// MaxFail is how many hosts may fail or be reverted before nothing more is
	// started. None may lose its login to a backend that has yet to succeed.
	MaxFail Amount
}

// Roll applies the plans in batches, replacing each with its result. It reports
// whether it stopped because too many failed.
func (f Fleet) Roll(ctx context.Context, rollout Rollout, plans []tune.Result, apply Step) (stopped bool) {
	waiting := Where(plans, tune.Result.Waiting)
	total, allowed := len(waiting), rollout.MaxFail.of(len(waiting))
	var failures atomic.Int64
	guarded := func(ctx context.Context, subject tune.Subject, plan tune.Result) tune.Result {
		if failures.Load() > int64(allowed) {
			return plan
		}
		r := apply(ctx, subject, plan)
		if r.Bad() {
			failures.Add(1)
		}
		return r
	}

	proven, grown := map[string]bool{}, 1
	for batch := 0; len(waiting) > 0 && ctx.Err() == nil && failures.Load() <= int64(allowed); batch++ {
		size := 1
		canary := slices.IndexFunc(waiting, func(i int) bool {
			return slices.ContainsFunc(plans[i].Findings, func(f tune.Finding) bool { return f.Is(tune.Planned) && !proven[f.Backend] })
		})
		switch {
		case len(rollout.Serial) > 0:
			amount := rollout.Serial[min(batch, len(rollout.Serial)-1)]
			if size = max(amount.of(total), 1); amount.N == 0 {
				size = total
			}
		case canary >= 0:
			waiting[0], waiting[canary] = waiting[canary], waiting[0]
		default:
			grown = min(4*grown, total)
			size = grown
		}
		size = min(size, len(waiting))
		f.Update(ctx, plans, waiting[:size], guarded)
		for _, i := range waiting[:size] {
			for _, finding := range plans[i].Findings {
				if plans[i].BrokeAccess && finding.Fix != nil && !proven[finding.Backend] && !finding.Is(tune.FixKept) {
					failures.Add(int64(allowed) + 1)
				}
				proven[finding.Backend] = proven[finding.Backend] || finding.Is(tune.FixKept)
			}
		}
		waiting = waiting[size:]
	}
	return failures.Load() > int64(allowed) && slices.ContainsFunc(plans, tune.Result.Waiting)
}
