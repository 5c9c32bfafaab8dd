package tune

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAComparisonHasTheWholeMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ms machines
		reserves := func(machine string, whole bool) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, _, err := ms.reserve(ctx, "jail", Info{Machine: machine, CPUs: 1}, whole)
			return err == nil
		}
		if !reserves("a", true) || reserves("a", false) {
			t.Error("a single run was timed beside a comparison")
		}
		if !reserves("b", false) || reserves("b", true) || !reserves("b", false) || !reserves("b", false) ||
			reserves("b", false) {
			t.Error("another machine should take three single runs for each CPU, and no comparison beside them")
		}
	})
}
