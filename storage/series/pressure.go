package series

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// ErrOverloaded means that the head is full and flushing has not caught up.
var ErrOverloaded = errors.New("the head is at its memory limit and flushing has not caught up")

// pressure weighs the head against its budget. The budget follows the number of active series:
// it need only be large enough that a flush finds a worthwhile chunk for each.
type pressure struct {
	census    *census
	ceiling   int64
	unlimited bool

	weight atomic.Int64
	wake   chan struct{}
}

const (
	minBudget       = 32 << 20
	budgetPerSeries = 128
	maxWriteStall   = 5 * time.Second
)

func (p *pressure) budget() int64 {
	return min(max(minBudget, budgetPerSeries*p.census.series.Load()), p.ceiling)
}

func (p *pressure) add(weight int64) {
	if p.weight.Add(weight) > p.budget() && weight > 0 {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

func (p *pressure) overloaded() bool { return !p.unlimited && p.weight.Load() > p.budget()*3/2 }

// admit makes a writer wait while the head is far over its budget.
func (p *pressure) admit(ctx context.Context) error {
	if !p.overloaded() {
		return nil
	}
	poll, deadline := time.NewTicker(2*time.Millisecond), time.After(maxWriteStall)
	defer poll.Stop()
	for p.overloaded() {
		select {
		case <-poll.C:
		case <-deadline:
			return ErrOverloaded
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
