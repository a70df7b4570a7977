package scan

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/salar/salar/storage/series"
)

const (
	// A job's weight is the series that it has selected, each counted once more for every
	// weightPeriod of its range. Six hours of one host are light, and of one service medium.
	weightPeriod = time.Hour
	lightWeight  = 4096
	mediumWeight = 65536

	// What each series of a selection takes while that is being built, and afterwards.
	selectingBytes = 200
	selectedBytes  = 96
)

// Reasons to give up a selection part way, and to start it again after a wait.
var (
	errOutgrown = errors.New("the job must wait for a place in a heavier class")
	errCrowded  = errors.New("the job must wait for the headroom")
)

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

// admission is a job's place in a class.
type admission struct {
	class *class
	// ctx ends a wait for the headroom.
	ctx context.Context

	waiting     sync.Mutex
	hasHeadroom atomic.Bool
}

// Select is Store.Select within the job's budget. A job that turns out to be heavy waits here for
// its turn, holding neither the selection's memory nor the head.
func (j *Job) Select(ctx context.Context, store Source, q series.Query) (Selection, error) {
	j.selecting.Lock()
	defer j.selecting.Unlock()
	for {
		selection, err := j.trySelect(ctx, store, q)
		switch {
		case errors.Is(err, errOutgrown):
			class := j.class.Load()
			if err = class.jobs.Acquire(ctx, 1); err == nil {
				j.admission.Store(&admission{class: class, ctx: ctx})
			}
		case errors.Is(err, errCrowded):
			err = j.awaitHeadroom()
		default:
			return selection, err
		}
		if err != nil {
			return nil, err
		}
	}
}

// Unselect closes a selection and stops charging for it, before the job is closed.
func (j *Job) Unselect(selection Selection) {
	j.Release(selectedBytes * int64(selection.Len()))
	selection.Close()
}

func (j *Job) trySelect(ctx context.Context, store Source, q series.Query) (selection Selection, err error) {
	periods := (float64(q.Max) - float64(q.Min)) / float64(weightPeriod.Milliseconds())
	seriesWeight := 1 + max(periods, 0)
	var count int64
	// The store may hold locks while it calls Grow, which therefore never waits.
	q.Grow = func(more int) error {
		if !j.tryClass(ctx, j.weight+float64(count+int64(more))*seriesWeight) {
			return errOutgrown
		}
		if j.needsHeadroom(selectingBytes * int64(more)) {
			return errCrowded
		}
		if err := j.reserve(selectingBytes * int64(more)); err != nil {
			return err
		}
		count += int64(more)
		return nil
	}
	err = j.Work(ctx, func() (err error) {
		selection, err = store.Select(ctx, q)
		return err
	})
	j.Release(selectingBytes * count)
	if err != nil {
		return nil, err
	}
	j.weight += float64(selection.Len()) * seriesWeight
	if err := j.reserve(selectedBytes * int64(selection.Len())); err != nil {
		selection.Close()
		return nil, err
	}
	return selection, nil
}

// tryClass moves the job up to the class of a weight, and reports whether it got a place there.
func (j *Job) tryClass(ctx context.Context, weight float64) bool {
	e := j.executor
	class, current := e.classOf(weight), j.class.Load()
	if class == current || class == e.light || current == e.heavy {
		return true
	}
	j.Finish()
	j.class.Store(class)
	if !class.jobs.TryAcquire(1) {
		return false
	}
	j.admission.Store(&admission{class: class, ctx: ctx})
	return true
}

func (j *Job) needsHeadroom(bytes int64) bool {
	a, e := j.admission.Load(), j.executor
	return a != nil && !a.hasHeadroom.Load() && e.reserved.Load()+bytes > e.crowded && j.reserved.Load()+bytes <= e.queryLimit
}

func (j *Job) awaitHeadroom() error {
	a := j.admission.Load()
	a.waiting.Lock()
	defer a.waiting.Unlock()
	if a.hasHeadroom.Load() { // Another of the job's workers got it.
		return nil
	}
	err := j.executor.headroom.Acquire(a.ctx, 1)
	a.hasHeadroom.Store(err == nil)
	return err
}
