package scan

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func none() any { return nil }

func TestRunDividesPartsTheSameWayEveryTime(t *testing.T) {
	job := NewExecutor(Options{Workers: 3}).Begin()
	defer job.Close()
	states, err := Run(t.Context(), job, 7, func() *[]int { return new([]int) }, func(_ context.Context, parts *[]int, part int) error {
		*parts = append(*parts, part)
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, []*[]int{{0, 3, 6}, {1, 4}, {2, 5}}, states)
}

func TestRunStops(t *testing.T) {
	failure := errors.New("failure")
	for name, c := range map[string]struct {
		act  func(cancel func()) error
		want string
	}{
		"cancelled": {func(cancel func()) error { cancel(); return nil }, "context canceled"},
		"failed":    {func(func()) error { return failure }, "failure"},
		"panicked":  {func(func()) error { panic("fault") }, "unexpected error: fault"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var folded atomic.Int32
			_, err := Run(ctx, NewExecutor(Options{Workers: 2}).Begin(), 1000, none, func(context.Context, any, int) error {
				folded.Add(1)
				return c.act(cancel)
			})
			require.EqualError(t, err, c.want)
			require.LessOrEqual(t, folded.Load(), int32(2))
		})
	}
}

func TestLightJobDoesNotWaitForHeavyOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		executor, release := NewExecutor(Options{Workers: 2}), make(chan struct{})
		var running atomic.Int32
		for range 5 {
			heavy := executor.Begin()
			heavy.class.Store(executor.heavy)
			go func() {
				_, _ = Run(t.Context(), heavy, 10, none, func(context.Context, any, int) error {
					running.Add(1)
					<-release
					return nil
				})
			}()
		}
		synctest.Wait()
		require.EqualValues(t, 2, running.Load())
		_, err := Run(t.Context(), executor.Begin(), 4, none, func(context.Context, any, int) error { return nil })
		require.NoError(t, err)
		close(release)
		synctest.Wait()
		require.EqualValues(t, 50, running.Load())
	})
}

func TestBudgets(t *testing.T) {
	executor := NewExecutor(Options{Memory: 6 << 20})
	first, second, third := executor.Begin(), executor.Begin(), executor.Begin()
	require.NoError(t, first.Reserve(1<<20))
	require.EqualError(t, first.Reserve(1), "the limit on query memory (1.0 MiB) is exceeded")
	require.NoError(t, second.Reserve(1<<20))
	require.EqualError(t, third.Reserve(1), "the limit on memory for all running queries (2.0 MiB) is exceeded")
	first.Close()
	first.Close()
	require.NoError(t, third.Reserve(1<<20))
	require.Error(t, third.Reserve(-1))
	second.Close()
	third.Close()
	require.Zero(t, executor.Reserved())
}

func TestLongPartsDoNotKeepTheirWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		executor, release := NewExecutor(Options{Workers: 1}), make(chan struct{})
		defer close(release)
		for range 2 {
			go func() { _ = executor.Begin().Work(t.Context(), func() error { <-release; return nil }) }()
		}
		synctest.Wait()
		require.NoError(t, executor.Begin().Work(t.Context(), func() error { return nil }))
	})
}

func TestCrowdedJobsTakeTurnsAndAllFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		executor := NewExecutor(Options{Memory: 6 << 20, Workers: 2})
		var jobs errgroup.Group
		for range 4 { // Each needs half of all the memory.
			job := executor.Begin()
			require.True(t, job.tryClass(t.Context(), mediumWeight+1))
			jobs.Go(func() (err error) {
				defer job.Close()
				for i := 0; i < 16 && err == nil; i++ {
					time.Sleep(time.Millisecond)
					err = job.Reserve(64 << 10)
				}
				return err
			})
		}
		require.False(t, executor.Begin().tryClass(t.Context(), mediumWeight+1))
		require.NoError(t, jobs.Wait())
	})
}
