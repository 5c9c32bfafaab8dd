// Package fleet runs the tuning loop on many subjects: side by side, and in stages when it changes them.
package fleet

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/eetune/eetune/cmd/eetune/internal/tune"
)

// A Fleet is the subjects of one run.
type Fleet struct {
	Subjects []tune.Subject
	// Forks is how many are worked on at once.
	Forks int
	// Done, if set, is told each result as it comes.
	Done func(tune.Result)
}

// Each returns work's result for every subject, in order. Once ctx ends, it starts nothing new.
func (f Fleet) Each(ctx context.Context, work func(context.Context, tune.Subject) tune.Result) []tune.Result {
	results := make([]tune.Result, len(f.Subjects))
	everyone := make([]int, len(results))
	for i, subject := range f.Subjects {
		everyone[i] = i
		results[i] = tune.Result{Name: subject.Name(), Status: tune.Skipped, Error: tune.ErrStopped.Error(), Findings: []tune.Finding{}}
	}
	f.Update(ctx, results, everyone, func(ctx context.Context, subject tune.Subject, _ tune.Result) tune.Result { return work(ctx, subject) })
	return results
}

// A Step takes a subject from one result to the next.
type Step func(context.Context, tune.Subject, tune.Result) tune.Result

// Update takes the step for the subjects at the given positions.
func (f Fleet) Update(ctx context.Context, results []tune.Result, positions []int, step Step) {
	var group errgroup.Group
	group.SetLimit(f.Forks)
	for _, i := range positions {
		group.Go(func() error {
			if ctx.Err() != nil {
				return nil //nolint:nilerr // the earlier result stands
			}
			results[i] = step(ctx, f.Subjects[i], results[i])
			if f.Done != nil {
				f.Done(results[i])
			}
			return nil
		})
	}
	_ = group.Wait()
}

// Where returns the positions of the results that match.
func Where(results []tune.Result, match func(tune.Result) bool) (positions []int) {
	for i, r := range results {
		if match(r) {
			positions = append(positions, i)
		}
	}
	return positions
}
