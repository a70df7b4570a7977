package cassandra

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// width is how many requests one step of a call has in flight.
const width = 8

// each works on several items at once and returns the first error.
func each[T any](ctx context.Context, items []T, work func(context.Context, T) error) error {
	if len(items) == 1 {
		return work(ctx, items[0])
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(width)
	for _, item := range items {
		group.Go(func() error { return work(ctx, item) })
	}
	return group.Wait()
}

// runs cuts items wherever one does not belong with the first of its run.
func runs[T any](items []T, together func(first, next T) bool) (all [][]T) {
	for len(items) > 0 {
		n := 1
		for n < len(items) && together(items[0], items[n]) {
			n++
		}
		all, items = append(all, items[:n:n]), items[n:]
	}
	return all
}
