package playbook

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/eetune/eetune/facts/play"
)

// quietFor is how long nothing may end before the user is told what the run is waiting for.
const quietFor play.Millis = 30_000

// Follow calls say whenever nothing has ended for 30 s, and again each time that the wait has doubled, until stop is called.
func (f *RecordingFile) Follow(say func([]play.Waiting)) (stop func()) {
	events, err := os.Open(f.events)
	if err != nil {
		return func() {}
	}
	done := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() {
		defer events.Close()
		follow(events, done, say)
	})
	return func() {
		close(done)
		following.Wait()
	}
}

func follow(events io.Reader, done <-chan struct{}, say func([]play.Waiting)) {
	var follower play.Follower
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for due := quietFor; ; {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		_, _ = io.Copy(&follower, events) // the next tick reads on
		switch waits, quiet := follower.Waiting(play.Millis(time.Now().UnixMilli())); {
		case quiet < quietFor:
			due = quietFor
		case quiet >= due && len(waits) > 0:
			say(waits)
			due = 2 * quiet
		}
	}
}
