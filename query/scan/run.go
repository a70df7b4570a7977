package scan

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/salar/salar/internal/crew"
)

// Balance returns a selection's parts in the order that gives each of Run's states about as many
// series as the others: largest first, dealt back and forth.
func (j *Job) Balance(selection Selection) []int {
	order := make([]int, selection.Parts())
	for part := range order {
		order[part] = part
	}
	size := func(part int) int {
		first, end := selection.Part(part)
		return end - first
	}
	slices.SortStableFunc(order, func(a, b int) int { return size(b) - size(a) })
	for round := j.executor.workers; round+j.executor.workers <= len(order); round += 2 * j.executor.workers {
		slices.Reverse(order[round : round+j.executor.workers])
	}
	return order
}

// Run folds every part into one of a few partial states, in parallel, and returns the states for
// the caller to mix. There is at least one. Which parts go into which state, and in what order,
// depends only on their number, so that rounding is the same from run to run.
func Run[S any](ctx context.Context, j *Job, parts int, newState func() S, fold func(ctx context.Context, state S, part int) error) ([]S, error) {
	states := make([]S, max(1, min(parts, j.executor.workers)))
	for i := range states {
		states[i] = newState()
	}
	lane := func(ctx context.Context, first int) error {
		for part := first; part < parts; part += len(states) {
			if err := j.Work(ctx, func() error { return fold(ctx, states[first], part) }); err != nil {
				return err
			}
		}
		return nil
	}
	if len(states) == 1 {
		return states, lane(ctx, 0)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var firstErr atomic.Pointer[error]
	crew.Run(len(states), func(first int) {
		if err := lane(ctx, first); err != nil {
			firstErr.CompareAndSwap(nil, &err)
			cancel()
		}
	})
	if err := firstErr.Load(); err != nil {
		return nil, *err
	}
	return states, nil
}
