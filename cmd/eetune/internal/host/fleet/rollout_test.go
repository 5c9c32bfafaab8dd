package fleet

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/plugins"
)

type subject struct {
	tune.Subject
	number int
}

func (s subject) Name() string { return fmt.Sprint(s.number) }

// roll applies one plan for each backend given, and returns how many hosts started at each moment.
func roll(t *testing.T, rollout Rollout, backends []string, fails func(i int) bool) (batches []int, stopped bool) {
	synctest.Test(t, func(t *testing.T) {
		var plans []tune.Plan
		for i, backend := range backends {
			plans = append(plans, tune.Plan{
				Diagnosis: tune.Diagnosis{Subject: subject{number: i}, Causes: []plugins.Finding{{Cause: "slow"}}},
				Fixes:     map[string]tune.Fix{"slow": {Backend: backend}},
			})
		}
		var mu sync.Mutex
		began := time.Now()
		rollout.Forks = 1000
		_, stopped = rollout.Roll(t.Context(), tune.Approve(plans), func(approved tune.Approved) tune.Outcome {
			mu.Lock()
			if batch := int(time.Since(began) / time.Second); batch < len(batches) {
				batches[batch]++
			} else {
				batches = append(batches, 1)
			}
			mu.Unlock()
			time.Sleep(time.Second)
			a := tune.Attempt{Fix: approved.Plan.Planned()[0]}
			if fails != nil && fails(approved.Plan.Subject.(subject).number) {
				a.Err, a.BrokeAccess = errors.New("it failed"), a.Fix.Backend == "locks out"
			}
			return tune.Outcome{Plan: approved.Plan, Attempts: []tune.Attempt{a}}
		})
	})
	return batches, stopped
}

func TestRollout(t *testing.T) {
	same := slices.Repeat([]string{"a"}, 30)
	five := Amount{N: 5}
	for name, c := range map[string]struct {
		rollout  Rollout
		backends []string
		fails    func(int) bool
		want     []int
		stopped  bool
	}{
		"a canary, then fourfold":   {Rollout{MaxFail: five}, same, nil, []int{1, 4, 16, 9}, false},
		"a canary for each backend": {Rollout{MaxFail: five}, []string{"a", "a", "a", "b", "b"}, nil, []int{1, 1, 3}, false},
		"singly until one succeeds": {Rollout{MaxFail: five}, same[:8], func(i int) bool { return i < 2 },
			[]int{1, 1, 1, 4, 1}, false},
		"a change that always fails": {Rollout{MaxFail: Amount{N: 2}}, same,
			func(int) bool { return true }, []int{1, 1, 1}, true},
		"serial, the last repeating": {Rollout{Serial: []Amount{{N: 2}, {N: 40, Percent: true}}}, same, nil,
			[]int{2, 12, 12, 4}, false},
		"serial 0 is all": {Rollout{Serial: []Amount{{}}}, same, nil, []int{30}, false},
		"a canary is locked out": {Rollout{MaxFail: five}, []string{"locks out", "locks out"},
			func(int) bool { return true }, []int{1}, true},
		"max-fail 0": {Rollout{}, same, func(i int) bool { return i == 3 }, []int{1, 4}, true},
	} {
		if got, stopped := roll(t, c.rollout, c.backends, c.fails); !slices.Equal(got, c.want) || stopped != c.stopped {
			t.Errorf("%s: batches %v, stopped %v; want %v, %v", name, got, stopped, c.want, c.stopped)
		}
	}
}

func TestParseAmount(t *testing.T) {
	if a, err := ParseAmount(" 20%"); err != nil || a.of(50) != 10 {
		t.Errorf("got %v, %v", a, err)
	}
	for _, text := range []string{"", "-1", "101%", "1.5", "many"} {
		if _, err := ParseAmount(text); err == nil {
			t.Errorf("%q passed", text)
		}
	}
}
