// Package parallel works on the items of a list side by side.
package parallel

import "golang.org/x/sync/errgroup"

// Map returns work's answer for every item, in order. It works on at most limit items at once.
func Map[Item, Answer any](limit int, items []Item, work func(Item) Answer) []Answer {
	answers := make([]Answer, len(items))
	var group errgroup.Group
	group.SetLimit(max(limit, 1))
	for i, item := range items {
		group.Go(func() error { answers[i] = work(item); return nil })
	}
	_ = group.Wait()
	return answers
}
