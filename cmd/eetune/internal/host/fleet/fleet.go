// Package fleet works on many subjects: side by side, and in stages when it changes them.
package fleet

import "golang.org/x/sync/errgroup"

// Each returns work's answer for every item, in order. It works on at most forks items at once.
func Each[Item, Answer any](forks int, items []Item, work func(Item) Answer) []Answer {
	answers := make([]Answer, len(items))
	var group errgroup.Group
	group.SetLimit(forks)
	for i, item := range items {
		group.Go(func() error { answers[i] = work(item); return nil })
	}
	_ = group.Wait()
	return answers
}
