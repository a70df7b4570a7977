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

	"golang.org/x/sync/semaphore"

	"github.com/salar/salar/storage/series"
)

const (
	defaultMemory = 4 << 30
	// A job's weight is the series that it has selected, each counted once more for every
	// weightPeriod of its range. Six hours of one host are light, and of one service medium.
	weightPeriod = time.Hour
	lightWeight  = 4096
	mediumWeight = 65536
	// longestTurn is how long one part can keep others waiting for its worker.
	longestTurn = 100 * time.Millisecond
)

// Options configure an executor. The zero value is right for production.
type Options struct {
	// Workers is how many parts of one job are read at once. Zero means GOMAXPROCS.
	Workers int
	// Memory is the process's memory limit in bytes, of which all queries together may hold a
	// third. Zero means 4 GiB.
	Memory int64
	// QueryMemory is what one query may hold. Zero means a sixth of Memory.
	QueryMemory int64
}

// Executor shares processors and memory among queries. It sorts jobs by weight into classes, which
// queue for separate workers a part at a time, so that no job waits for a much heavier one. Only a
// few jobs of the heavier classes are under way at once; the others wait, holding next to nothing.
type Executor struct {
	workers              int
	light, medium, heavy *class

	queryLimit, serverLimit int64
	reserved                atomic.Int64
}

type class struct {
	workers *semaphore.Weighted
	// jobs is nil if any number may be under way.
	jobs *semaphore.Weighted
}

// NewExecutor returns an executor. A server has one, for all its query languages.
func NewExecutor(opts Options) *Executor {
	workers := cmp.Or(opts.Workers, runtime.GOMAXPROCS(0))
	perWorker := func(n int) *semaphore.Weighted { return semaphore.NewWeighted(int64(n * workers)) }
	memory := cmp.Or(opts.Memory, defaultMemory)
	queryLimit := cmp.Or(opts.QueryMemory, memory/6)
	return &Executor{
		workers:     workers,
		light:       &class{workers: perWorker(2)},
		medium:      &class{workers: perWorker(1), jobs: perWorker(2)},
		heavy:       &class{workers: perWorker(1), jobs: perWorker(2)},
		queryLimit:  queryLimit,
		serverLimit: max(memory/3, queryLimit),
	}
}

func (e *Executor) classOf(weight float64) *class {
	switch {
	case weight <= lightWeight:
		return e.light
	case weight <= mediumWeight:
		return e.medium
	default:
		return e.heavy
	}
}

// Job is one query's share of the executor. It is safe for concurrent use.
type Job struct {
	executor *Executor
	reserved atomic.Int64
	class    atomic.Pointer[class]
	// admitted is the semaphore in which the job holds a place, if any.
	admitted atomic.Pointer[semaphore.Weighted]

	selecting sync.Mutex
	weight    float64
}

// Begin starts a job, which must be closed.
func (e *Executor) Begin() *Job {
	j := &Job{executor: e}
	j.class.Store(e.light)
	return j
}

// Select is Store.Select with admission: a job that turns out to be heavy waits here for its turn.
func (j *Job) Select(ctx context.Context, store *series.Store, q series.Query) (*series.Selection, error) {
	j.selecting.Lock()
	defer j.selecting.Unlock()
	selection, err := j.selectInTurn(ctx, store, q)
	if err != nil {
		return nil, err
	}
	periods := (float64(q.Max) - float64(q.Min)) / float64(weightPeriod.Milliseconds())
	j.weight += float64(selection.Len()) * (1 + max(periods, 0))
	class := j.executor.classOf(j.weight)
	if j.class.Swap(class) == class {
		return selection, nil
	}
	j.Finish()
	if class.jobs.TryAcquire(1) {
		j.admitted.Store(class.jobs)
		return selection, nil
	}
	// A waiting job must neither hold a selection's memory nor pin the head.
	selection.Close()
	if err := class.jobs.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	j.admitted.Store(class.jobs)
	return j.selectInTurn(ctx, store, q)
}

func (j *Job) selectInTurn(ctx context.Context, store *series.Store, q series.Query) (selection *series.Selection, err error) {
	err = j.Work(ctx, func() (err error) {
		selection, err = store.Select(ctx, q)
		return err
	})
	return selection, err
}

// Work runs f on the calling goroutine, once a worker is free. A panic in f becomes an error.
// Calls must not nest.
func (j *Job) Work(ctx context.Context, f func() error) (err error) {
	workers := j.class.Load().workers
	if workers != j.executor.light.workers {
		runtime.Gosched() // Let writes and light queries go first.
	}
	if err := workers.Acquire(ctx, 1); err != nil {
		return err
	}
	overtime := time.AfterFunc(longestTurn, func() { workers.Release(1) })
	defer func() {
		if overtime.Stop() {
			workers.Release(1)
		}
		if cause := recover(); cause != nil {
			err = &PanicError{Cause: cause, Stack: debug.Stack()}
		}
	}()
	return f()
}

// Finish lets the next heavy job start. The job keeps its memory, for an answer that is still
// being sent to a client who may be slow.
func (j *Job) Finish() {
	if jobs := j.admitted.Swap(nil); jobs != nil {
		jobs.Release(1)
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
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var firstErr atomic.Pointer[error]
	run := func(first int) {
		if err := lane(ctx, first); err != nil {
			firstErr.CompareAndSwap(nil, &err)
			cancel()
		}
	}
	var others sync.WaitGroup
	for first := 1; first < len(states); first++ {
		others.Go(func() { run(first) })
	}
	run(0) // The caller's goroutine is awake, and has grown its stack.
	others.Wait()
	if err := firstErr.Load(); err != nil {
		return nil, *err
	}
	return states, nil
}
