package ingest

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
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
// for what it announces. Three rules keep the queue moving. Memory goes to the oldest request that
// waits, so newcomers cannot keep those half done from finishing. The oldest request of all may
// overdraw, so requests that each hold a part cannot deadlock. And while one waits, the senders
// that have been uploading for longer than the grace period are evicted.
type budget struct {
	// patience is how long a request waits for memory.
	patience, grace time.Duration

	mu          sync.Mutex
	limit, used int64
	leases      list.List // of *lease, oldest first
	waiters     []*lease  // oldest first
	issued      uint64
}

// lease is one request's share. The budget's lock guards its fields.
type lease struct {
	place  *list.Element
	number uint64
	held   int64

	// granted is nil unless the request is waiting, since asked, for wanted bytes.
	granted chan struct{}
	wanted  int64
	asked   time.Time

	// abort interrupts the request's upload, and is nil outside it. The upload began at since, which
	// moves on by the time that the request is kept waiting.
	abort   func()
	since   time.Time
	evicted bool
}

func (b *budget) setLimit(limit int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = limit
	b.grantLocked()
}

func (b *budget) usage() (used, limit int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used, b.limit
}

// acquire adds n bytes to the lease, waiting a little for them if it must.
func (b *budget) acquire(ctx context.Context, l *lease, n int64) error {
	granted := b.ask(l, n)
	if granted == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	// Senders turn slow with time alone, so look again even if nothing is freed.
	recheck := time.NewTicker(b.grace / 4)
	defer recheck.Stop()
	for {
		select {
		case <-granted:
			return nil
		case <-recheck.C:
			b.release(l, 0)
		case <-ctx.Done():
			return b.giveUp(l)
		}
	}
}

// ask returns nil if the bytes are there at once, and otherwise a channel that closes when they are.
func (b *budget) ask(l *lease, n int64) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.place == nil {
		b.issued++
		l.place, l.number = b.leases.PushBack(l), b.issued
	}
	l.wanted = n
	turn := b.turnLocked(l)
	if turn == 0 && b.takeLocked(l) {
		return nil
	}
	granted := make(chan struct{})
	l.granted, l.asked = granted, time.Now()
	b.waiters = slices.Insert(b.waiters, turn, l)
	b.grantLocked()
	return granted
}

// turnLocked returns the lease's place among the waiters.
func (b *budget) turnLocked(l *lease) int {
	return sort.Search(len(b.waiters), func(i int) bool { return b.waiters[i].number >= l.number })
}

func (b *budget) takeLocked(l *lease) bool {
	if b.used+l.wanted > b.limit && b.leases.Front() != l.place {
		return false
	}
	b.used += l.wanted
	l.held += l.wanted
	return true
}

// grantLocked serves the waiters in turn, and makes room for the first that it cannot serve.
func (b *budget) grantLocked() {
	for ; len(b.waiters) > 0; b.waiters = b.waiters[1:] {
		l := b.waiters[0]
		if !b.takeLocked(l) {
			b.evictLocked(b.used + l.wanted - b.limit)
			return
		}
		close(l.granted)
		l.granted, l.since = nil, l.since.Add(time.Since(l.asked))
	}
}

// giveUp returns nil if the memory came just in time.
func (b *budget) giveUp(l *lease) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.granted == nil {
		return nil
	}
	turn := b.turnLocked(l)
	l.granted, b.waiters = nil, slices.Delete(b.waiters, turn, turn+1)
	b.grantLocked()
	return unavailable("overloaded", fmt.Errorf("the writes in flight are at their memory limit of %s", sizeText(b.limit)))
}

// evictLocked interrupts slow uploads, oldest first, until they cover the shortfall.
func (b *budget) evictLocked(shortfall int64) {
	overdue := time.Now().Add(-b.grace)
	for e := b.leases.Front(); e != nil && shortfall > 0; e = e.Next() {
		l := e.Value.(*lease)
		if !l.evicted && l.abort != nil && l.granted == nil && l.since.Before(overdue) {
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
	b.grantLocked()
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
	b.grantLocked()
}
