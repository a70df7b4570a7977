// Package scan is what the query languages share: an executor that reads a selection's parts in
// parallel within a memory budget, and the column kernels that fold what it reads.
package scan

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/salar/salar/storage/series"
)

const (
	defaultMemory = 4 << 30
	// A job is heavy once it has selected more than heavyWeight series, each counted once more
	// for every weightPeriod of its range.
	heavyWeight        = 4096
	weightPeriod       = 6 * time.Hour
	heavyJobsPerWorker = 4
)

// Options configure an executor. The zero value is right for production.
type Options struct {
	// Workers is how many parts of heavy jobs are read at once. Zero means GOMAXPROCS.
	Workers int
	// Memory is the process's memory limit in bytes, of which all queries together may hold a
	// third. Zero means 4 GiB.
	Memory int64
	// QueryMemory is what one query may hold. Zero means a sixth of Memory.
	QueryMemory int64
}

// Executor shares processors and memory among queries. Light and heavy jobs queue for separate
// workers, a part at a time, so a light job never waits for a heavy one. Only a few heavy jobs are
// under way at once; the others wait, holding next to nothing.
type Executor struct {
	workers                    int
	lightWorkers, heavyWorkers *semaphore.Weighted
	heavyJobs                  *semaphore.Weighted

	queryLimit, serverLimit int64
	reserved                atomic.Int64
}

// NewExecutor returns an executor. A server has one, for all its query languages.
func NewExecutor(opts Options) *Executor {
	workers := cmp.Or(opts.Workers, runtime.GOMAXPROCS(0))
	memory := cmp.Or(opts.Memory, defaultMemory)
	queryLimit := cmp.Or(opts.QueryMemory, memory/6)
	return &Executor{
		workers:      workers,
		lightWorkers: semaphore.NewWeighted(int64(2 * workers)),
		heavyWorkers: semaphore.NewWeighted(int64(workers)),
		heavyJobs:    semaphore.NewWeighted(int64(heavyJobsPerWorker * workers)),
		queryLimit:   queryLimit,
		serverLimit:  max(memory/3, queryLimit),
	}
}

// Job is one query's share of the executor. It is safe for concurrent use.
type Job struct {
	executor *Executor
	reserved atomic.Int64

	admission sync.Mutex
	weight    float64
	heavy     atomic.Bool
}

// Begin starts a job, which must be closed.
func (e *Executor) Begin() *Job { return &Job{executor: e} }

// Select is Store.Select with admission: a job that turns out to be heavy waits here for its turn.
func (j *Job) Select(ctx context.Context, store *series.Store, q series.Query) (*series.Selection, error) {
	j.admission.Lock()
	defer j.admission.Unlock()
	for {
		var selection *series.Selection
		err := j.Work(ctx, func() (err error) {
			selection, err = store.Select(ctx, q)
			return err
		})
		if err != nil {
			return nil, err
		}
		periods := (float64(q.Max) - float64(q.Min)) / float64(weightPeriod.Milliseconds())
		j.weight += float64(selection.Len()) * (1 + max(periods, 0))
		if j.weight <= heavyWeight || j.heavy.Load() {
			return selection, nil
		}
		if j.executor.heavyJobs.TryAcquire(1) {
			j.heavy.Store(true)
			return selection, nil
		}
		// A waiting job must neither hold a selection's memory nor pin the head.
		selection.Close()
		if err := j.executor.heavyJobs.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		j.heavy.Store(true)
	}
}

// Work runs f on the calling goroutine, once a worker is free. A panic in f becomes an error.
// Calls must not nest.
func (j *Job) Work(ctx context.Context, f func() error) (err error) {
	workers := j.executor.lightWorkers
	if j.heavy.Load() {
		workers = j.executor.heavyWorkers
		runtime.Gosched() // Let writes and light queries go first.
	}
	if err := workers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer func() {
		workers.Release(1)
		if cause := recover(); cause != nil {
			err = &PanicError{Cause: cause, Stack: debug.Stack()}
		}
	}()
	return f()
}

// Finish lets the next heavy job start. The job keeps its memory, for an answer that is still
// being sent to a client who may be slow.
func (j *Job) Finish() {
	if j.heavy.Swap(false) {
		j.executor.heavyJobs.Release(1)
	}
}

// Close finishes the job and returns all its memory.
func (j *Job) Close() {
	j.Finish()
	j.executor.reserved.Add(-j.reserved.Swap(0))
}

// PanicError is a fault in a query's own code, which fails that query and not the server.
type PanicError struct {
	Cause any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("unexpected error: %v", e.Cause) }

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
	group, ctx := errgroup.WithContext(ctx)
	for first := range states {
		group.Go(func() error { return lane(ctx, first) })
	}
	return states, group.Wait()
}
