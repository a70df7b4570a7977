package intake

import (
	"container/list"
	"context"
	"fmt"
	"slices"
	"sort"
	"sync"
	"time"
)

const (
	defaultPatience = 5 * time.Second
	defaultGrace    = 2 * time.Second
	// minWaiters is how many requests may wait for a budget, however small.
	minWaiters = 256
)

// budget bounds the memory of the requests in progress. A request pays as its bytes arrive, never
// for what it announces. Three rules keep the queue moving. Memory goes to the oldest request that
// waits, so newcomers cannot keep those half done from finishing. The oldest request of all may
// overdraw, so requests that each hold a part cannot deadlock. And while one waits, the clients
// that have been sending a body or taking a reply for longer than the grace period are evicted.
type budget struct {
	// patience is how long a request waits for memory.
	patience, grace time.Duration

	mu          sync.Mutex
	limit, used int64
	shares      list.List // of *share, oldest first
	waiters     []*share  // oldest first
	issued      uint64
}

// share is what one request holds. The budget's lock guards its fields.
type share struct {
	place  *list.Element
	number uint64
	held   int64

	// granted is nil unless the request is waiting, since asked, for wanted bytes.
	granted chan struct{}
	wanted  int64
	asked   time.Time

	// abort interrupts the request's transfer, and is nil outside one. That began at since, which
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

// acquire adds n bytes to the share, waiting a little for them if it must.
func (b *budget) acquire(ctx context.Context, l *share, n int64) error {
	granted := b.ask(l, n)
	if granted == nil {
		return nil
	}
	if b.crowded(l) {
		return b.giveUp(l)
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
func (b *budget) ask(l *share, n int64) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.place == nil {
		b.issued++
		l.place, l.number = b.shares.PushBack(l), b.issued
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

// crowded reports whether a newcomer should not even wait, since each waiting gRPC call holds a
// window of bytes that nobody has paid for.
func (b *budget) crowded(l *share) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return l.held == 0 && int64(len(b.waiters)) > max(minWaiters, b.limit/4/streamWindow)
}

// renew makes a request the youngest, unless the budget is overdrawn: then another could overdraw too.
func (b *budget) renew(l *share) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.place != nil && b.used <= b.limit {
		b.issued++
		l.number = b.issued
		b.shares.MoveToBack(l.place)
		b.grantLocked()
	}
}

// turnLocked returns the share's place among the waiters.
func (b *budget) turnLocked(l *share) int {
	return sort.Search(len(b.waiters), func(i int) bool { return b.waiters[i].number >= l.number })
}

func (b *budget) takeLocked(l *share) bool {
	if b.used+l.wanted > b.limit && b.shares.Front() != l.place {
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
func (b *budget) giveUp(l *share) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.granted == nil {
		return nil
	}
	turn := b.turnLocked(l)
	l.granted, b.waiters = nil, slices.Delete(b.waiters, turn, turn+1)
	b.grantLocked()
	return Unavailable("overloaded", fmt.Errorf("the requests in progress are at their memory limit of %s", sizeText(b.limit)))
}

// evictLocked interrupts slow transfers, oldest first, until they cover the shortfall.
func (b *budget) evictLocked(shortfall int64) {
	overdue := time.Now().Add(-b.grace)
	for e := b.shares.Front(); e != nil && shortfall > 0; e = e.Next() {
		l := e.Value.(*share)
		if !l.evicted && l.abort != nil && l.granted == nil && l.since.Before(overdue) {
			l.evicted = true
			l.abort()
		}
		if l.evicted {
			shortfall -= l.held
		}
	}
}

// beginTransfer lets the budget interrupt the request by calling abort, which must not block.
func (b *budget) beginTransfer(l *share, abort func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l.abort, l.since = abort, time.Now()
}

// endTransfer reports whether the transfer was interrupted.
func (b *budget) endTransfer(l *share) (evicted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l.abort = nil
	return l.evicted
}

func (b *budget) release(l *share, n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= n
	l.held -= n
	b.grantLocked()
}

// close returns all that the share holds.
func (b *budget) close(l *share) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.place != nil {
		b.shares.Remove(l.place)
	}
	b.used -= l.held
	*l = share{}
	b.grantLocked()
}
