package tune

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestVerdictsHaveTheirMachineToThemselves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ms machines
		enters := func(machine string, alone bool) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, _, err := ms.enter(ctx, "jail", Traits{Machine: machine, CPUs: 1}, alone)
			return err == nil
		}
		if !enters("a", true) || enters("a", false) {
			t.Error("a first look ran beside a verdict")
		}
		if !enters("b", false) || enters("b", true) || !enters("b", false) || !enters("b", false) || enters("b", false) {
			t.Error("another machine should take three first looks for each CPU, and no verdict beside them")
		}
	})
}
