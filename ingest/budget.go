package ingest

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	defaultPatience = 5 * time.Second
	defaultGrace    = 2 * time.Second
)

// ErrSlowSender is why an upload was interrupted.
var ErrSlowSender = errors.New("the request body came too slowly while other writes waited for memory")

// budget bounds the memory of the requests in progress. A request pays as its bytes arrive, never
// for what it announces. Two rules keep the queue moving: the oldest request may overdraw, so
// requests that each hold a part cannot deadlock; and whoever has to wait evicts the senders that
// have been uploading for longer than the grace period.
type budget struct {
	// patience is how long a request waits for memory.
	patience, grace time.Duration

	mu          sync.Mutex
	limit, used int64
	leases      list.List     // of *lease, oldest first
	freed       chan struct{} // closed when memory comes back; nil while nobody waits
}

// lease is one request's share. The budget's lock guards its fields.
type lease struct {
	place *list.Element
	held  int64
	// abort interrupts the request's upload, which began at since. It is nil outside the upload.
	abort   func()
	since   time.Time
	waiting bool
	evicted bool
}

func (b *budget) setLimit(limit int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = limit
	b.wakeLocked()
}

func (b *budget) usage() (used, limit int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used, b.limit
}

// acquire adds n bytes to the lease, waiting a little for them if it must.
func (b *budget) acquire(ctx context.Context, l *lease, n int64) error {
	freed := b.tryAcquire(l, n)
	if freed == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	// Senders turn slow with time alone, so look again even if nothing is freed.
	recheck := time.NewTicker(b.grace / 4)
	defer recheck.Stop()
	for ; freed != nil; freed = b.tryAcquire(l, n) {
		select {
		case <-freed:
		case <-recheck.C:
		case <-ctx.Done():
			_, limit := b.usage()
			return unavailable("overloaded", fmt.Errorf("the writes in flight are at their memory limit of %s", sizeText(limit)))
		}
	}
	return nil
}

// tryAcquire returns nil on success, and otherwise a channel that says when to try again.
func (b *budget) tryAcquire(l *lease, n int64) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.place == nil {
		l.place = b.leases.PushBack(l)
	}
	l.waiting = b.used+n > b.limit && b.leases.Front() != l.place
	if !l.waiting {
		b.used += n
		l.held += n
		return nil
	}
	b.evictLocked(b.used + n - b.limit)
	if b.freed == nil {
		b.freed = make(chan struct{})
	}
	return b.freed
}

// evictLocked interrupts slow uploads, oldest first, until they cover the shortfall.
func (b *budget) evictLocked(shortfall int64) {
	overdue := time.Now().Add(-b.grace)
	for e := b.leases.Front(); e != nil && shortfall > 0; e = e.Next() {
		l := e.Value.(*lease)
		if !l.evicted && l.abort != nil && !l.waiting && l.since.Before(overdue) {
			l.evicted = true
			l.abort()
		}
		if l.evicted {
			shortfall -= l.held
		}
	}
}

// beginUpload lets the budget interrupt the request by calling abort, which must not block.
func (b *budget) beginUpload(l *lease, abort func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l.abort, l.since = abort, time.Now()
}

// endUpload reports whether the upload was interrupted.
func (b *budget) endUpload(l *lease) (evicted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l.abort = nil
	return l.evicted
}

func (b *budget) release(l *lease, n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= n
	l.held -= n
	b.wakeLocked()
}

// close returns all that the lease holds.
func (b *budget) close(l *lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.place != nil {
		b.leases.Remove(l.place)
	}
	b.used -= l.held
	*l = lease{}
	b.wakeLocked()
}

func (b *budget) wakeLocked() {
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
