package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// exitStopped is the shells' status for Ctrl-C.
const exitStopped = 130

// sameSignal is the time within which two signals are one: timeout(1) signals its child, and then the whole process group.
const sameSignal = 300 * time.Millisecond

// trapSignals returns a context that the first Ctrl-C cancels. The second one ends the program.
func (a *app) trapSignals() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A closed pipe must not end eetune in the middle of a change.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	a.stopTrapping = sync.OnceFunc(func() { signal.Stop(signals); close(signals) })
	go func() {
		if a.handleSignals(signals, cancel) {
			os.Exit(exitStopped)
		}
	}()
	return ctx
}

// handleSignals reports whether the user wants to leave at once.
func (a *app) handleSignals(signals <-chan os.Signal, cancel func()) (leave bool) {
	if <-signals == nil {
		return false
	}
	first := time.Now()
	cancel()
	if a.changing.Load() {
		fmt.Fprintln(a.progress, "eetune: stopping: nothing new is started, and unproven changes are reverted. "+
			"Press Ctrl-C again to leave at once.")
	} else {
		fmt.Fprintln(a.progress, "eetune: stopping. Nothing was changed.")
	}
	for range signals {
		if time.Since(first) < sameSignal {
			continue
		}
		if a.changing.Load() {
			fmt.Fprintln(a.progress, "eetune: leaving now. A host reverts an unproven change by its timer; run `eetune status` to see what is left, and `eetune undo` to take it back.")
		}
		return true
	}
	return false
}
