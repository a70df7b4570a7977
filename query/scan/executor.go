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
)

const (
	defaultMemory = 4 << 30
	// longestTurn is how long one part can keep others waiting for its worker.
	longestTurn = 100 * time.Millisecond
	// On a remote engine, each worker has this many parts in flight. Each has partial groups of its
	// own, so they stop adding up at mostInFlight.
	inFlightPerWorker, mostInFlight = 8, 32
)

// Options configure an executor. The zero value is right for production.
type Options struct {
	// Workers is how many parts of one job are read at once. Zero means GOMAXPROCS.
	Workers int
	// RemoteEngine says that reads wait on the network, so that there must be several for each worker.
	RemoteEngine bool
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
	// workers is how many parts of one job are in flight, and processors how many can run at once.
	workers, processors  int
	light, medium, heavy *class

	queryLimit, serverLimit int64
	reserved                *atomic.Int64
	// Past crowded, only light jobs and the one job that holds the headroom are given memory. That
	// one can finish, where several that grew side by side would all be refused.
	crowded  int64
	headroom *semaphore.Weighted
}

type class struct {
	workers *semaphore.Weighted
	// jobs is nil if any number may be under way.
	jobs *semaphore.Weighted
}

// NewExecutor returns an executor. A server has one, for all its query languages.
func NewExecutor(opts Options) *Executor {
	processors := cmp.Or(opts.Workers, runtime.GOMAXPROCS(0))
	workers := processors
	if opts.RemoteEngine {
		workers = max(2*processors, min(inFlightPerWorker*processors, mostInFlight))
	}
	memory := cmp.Or(opts.Memory, defaultMemory)
	queryLimit := cmp.Or(opts.QueryMemory, memory/6)
	serverLimit := max(memory/3, queryLimit)
	shared := &Executor{
		workers: workers, processors: processors,
		queryLimit:  queryLimit,
		serverLimit: serverLimit,
		reserved:    new(atomic.Int64),
		crowded:     max(serverLimit-queryLimit, serverLimit/2),
	}
	return shared.WithOwnQueues()
}

// WithOwnQueues returns an executor that shares e's memory, but whose jobs never wait for e's. Work
// for other nodes needs one: were it to queue behind this node's queries, which wait for those
// nodes, a busy cluster would come to a standstill.
func (e *Executor) WithOwnQueues() *Executor {
	places := func(n int) *semaphore.Weighted { return semaphore.NewWeighted(int64(n)) }
	own := *e
	own.light = &class{workers: places(2 * e.workers)}
	own.medium = &class{workers: places(e.workers), jobs: places(2 * e.processors)}
	own.heavy = &class{workers: places(e.workers), jobs: places(2 * e.processors)}
	own.headroom = places(1)
	return &own
}

// Job is one query's share of the executor. It is safe for concurrent use.
type Job struct {
	executor *Executor
	reserved atomic.Int64
	class    atomic.Pointer[class]
	// admission is nil unless the job holds a place in a class.
	admission atomic.Pointer[admission]

	selecting sync.Mutex
	weight    float64
}

// Begin starts a job, which must be closed.
func (e *Executor) Begin() *Job {
	j := &Job{executor: e}
	j.class.Store(e.light)
	return j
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
	if a := j.admission.Swap(nil); a != nil {
		if a.hasHeadroom.Load() {
			j.executor.headroom.Release(1)
		}
		a.class.jobs.Release(1)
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
