// Package fleet changes many subjects in stages.
package fleet

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/eetune/eetune/cmd/eetune/internal/base/parallel"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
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
	// Forks is how many subjects of a batch are changed at once.
	Forks int
	// Serial gives the batch sizes as Ansible does: the last repeats, and 0 means
	// all. If it is empty, each backend is first proven on a single host, and
	// batches then grow fourfold.
	Serial []Amount
	// MaxFail is how many hosts may fail or be reverted before nothing more is
	// started. None may lose its login to a backend that has yet to succeed.
	MaxFail Amount
}

// Roll applies the plans in batches, and returns an outcome for each, in order. It
// also reports whether it left some alone because too many had failed.
func (r Rollout) Roll(
	ctx context.Context, plans []tune.Approved, apply func(tune.Approved) tune.Outcome,
) (outcomes []tune.Outcome, stopped bool) {
	var waiting []int
	for i, approved := range plans {
		if outcomes = append(outcomes, tune.Outcome{Plan: approved.Plan}); approved.Plan.Waiting() {
			waiting = append(waiting, i)
		}
	}
	total := len(waiting)
	var failures, started atomic.Int64
	var lockedOut bool
	mustStop := func() bool { return lockedOut || failures.Load() > int64(r.MaxFail.of(total)) }

	proven, grown := map[string]bool{}, 1
	for batch := 0; len(waiting) > 0 && ctx.Err() == nil && !mustStop(); batch++ {
		size := 1
		canary := slices.IndexFunc(waiting, func(i int) bool {
			return slices.ContainsFunc(plans[i].Plan.Planned(), func(f tune.Fix) bool { return !proven[f.Backend] })
		})
		switch {
		case len(r.Serial) > 0:
			amount := r.Serial[min(batch, len(r.Serial)-1)]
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

		attempts := parallel.Map(r.Forks, waiting[:size], func(i int) []tune.Attempt {
			if ctx.Err() != nil || mustStop() {
				return nil
			}
			started.Add(1)
			if outcomes[i] = apply(plans[i]); outcomes[i].Result().Bad() {
				failures.Add(1)
			}
			return outcomes[i].Attempts
		})
		for _, a := range slices.Concat(attempts...) {
			lockedOut = lockedOut || a.BrokeAccess && !proven[a.Fix.Backend]
			proven[a.Fix.Backend] = proven[a.Fix.Backend] || a.Kept()
		}
		waiting = waiting[size:]
	}
	return outcomes, mustStop() && started.Load() < int64(total)
}
