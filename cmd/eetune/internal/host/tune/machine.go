package tune

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/plugins"
)

// machines keeps the jails and containers of one machine from slowing each other while they are timed.
type machines struct {
	mu   sync.Mutex
	byID map[string]*machine
}

type machine struct {
	slots    *semaphore.Weighted
	size     int64
	subjects map[string]bool
}

// slotsPerCPU keeps a machine busy while some of its runs of setup wait.
const slotsPerCPU = 3

// reserve waits for one slot on the subject's machine, or for the whole machine. It
// also reports whether other subjects of this run are on that machine.
func (ms *machines) reserve(ctx context.Context, name string, info Info, whole bool) (release func(), shared bool, err error) {
	if info.Machine == "" {
		return func() {}, false, nil
	}
	ms.mu.Lock()
	m := ms.byID[info.Machine]
	if m == nil {
		size := int64(slotsPerCPU * max(info.CPUs, 1))
		m = &machine{semaphore.NewWeighted(size), size, map[string]bool{}}
		if ms.byID == nil {
			ms.byID = map[string]*machine{}
		}
		ms.byID[info.Machine] = m
	}
	m.subjects[name] = true
	shared = len(m.subjects) > 1
	ms.mu.Unlock()

	slots := int64(1)
	if whole {
		slots = m.size
	}
	if err := m.slots.Acquire(ctx, slots); err != nil {
		return func() {}, false, err
	}
	return func() { m.slots.Release(slots) }, shared, nil
}

// needsQuietMachine reports whether other work on the machine could decide the verdict on
// a finding. It cannot where the cause is a wait that is far longer than setup's CPU time.
func needsQuietMachine(f plugins.Finding, baseline *result.Timing) bool {
	return baseline == nil || f.Cost < 4*baseline.CPU
}
