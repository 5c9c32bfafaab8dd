package tune

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// machines keeps jails and containers of one machine from being timed against each other.
type machines struct {
	mu   sync.Mutex
	byID map[string]*machine
}

type machine struct {
	slots   *semaphore.Weighted
	size    int64
	tenants map[string]bool
}

// slotsPerCPU lets a machine stay busy while some of its setups wait.
const slotsPerCPU = 3

// enter waits for a share of the subject's machine, or for all of it. It also
// reports whether other subjects of this run are there.
func (ms *machines) enter(ctx context.Context, name string, t Traits, alone bool) (leave func(), crowded bool, err error) {
	if t.Machine == "" {
		return func() {}, false, nil
	}
	ms.mu.Lock()
	m := ms.byID[t.Machine]
	if m == nil {
		size := int64(slotsPerCPU * max(t.CPUs, 1))
		m = &machine{semaphore.NewWeighted(size), size, map[string]bool{}}
		if ms.byID == nil {
			ms.byID = map[string]*machine{}
		}
		ms.byID[t.Machine] = m
	}
	m.tenants[name] = true
	crowded = len(m.tenants) > 1
	ms.mu.Unlock()

	share := int64(1)
	if alone {
		share = m.size
	}
	if err := m.slots.Acquire(ctx, share); err != nil {
		return nil, false, err
	}
	return sync.OnceFunc(func() { m.slots.Release(share) }), crowded, nil
}

// contested reports whether neighbours could decide a verdict on this finding.
// They cannot where it is a wait that dwarfs all the run's computing.
func contested(f Finding, baseline *Timing) bool {
	return baseline == nil || f.Cost < 4*baseline.CPU
}
