package cluster

import (
	"context"
	"sync"
)

// coalescer lets concurrent callers share the runs of a function. Unlike singleflight, it gives
// each the result of a run that began after it called.
type coalescer struct {
	mu      sync.Mutex
	running bool
	next    *sharedRun
}

type sharedRun struct {
	done chan struct{}
	err  error
}

func (c *coalescer) join(ctx context.Context, f func() error) error {
	c.mu.Lock()
	if c.next == nil {
		c.next = &sharedRun{done: make(chan struct{})}
	}
	run := c.next
	if !c.running {
		c.running = true
		go c.drain(f)
	}
	c.mu.Unlock()
	select {
	case <-run.done:
		return run.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *coalescer) drain(f func() error) {
	for {
		c.mu.Lock()
		run := c.next
		c.next, c.running = nil, run != nil
		c.mu.Unlock()
		if run == nil {
			return
		}
		run.err = f()
		close(run.done)
	}
}
