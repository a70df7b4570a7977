// Package intake keeps the requests in progress within a budget of memory. It reads and
// decompresses their bodies, over HTTP or gRPC, and charges for each byte before it is held.
package intake

import "context"

// Pool is the memory that a group of requests share.
type Pool struct {
	budget  budget
	buffers bufferPool
	codecs  *codecs
}

// NewPool returns a pool of limit bytes. Only its oldest request may go past that, so that a
// request of any allowed size gets its turn.
func NewPool(limit int64) *Pool {
	return &Pool{budget: budget{limit: limit, patience: defaultPatience, grace: defaultGrace}, codecs: newCodecs()}
}

// SetLimit replaces the pool's limit.
func (p *Pool) SetLimit(limit int64) { p.budget.setLimit(limit) }

// Usage returns the bytes that requests hold, and the limit on them.
func (p *Pool) Usage() (used, limit int64) { return p.budget.usage() }

// Lease is the memory of one request, for one goroutine at a time. It must not be copied once it
// is in use, and must be closed.
type Lease struct {
	ctx      context.Context
	pool     *Pool
	share    share
	maxBody  int64
	body     *buffer
	received int
}

// Lease starts a request whose body may have maxBody bytes, both before and after decompression.
func (p *Pool) Lease(ctx context.Context, maxBody int64) Lease {
	return Lease{ctx: ctx, pool: p, maxBody: maxBody}
}

// Reserve charges for memory that the caller is about to allocate, until Release or Close. It waits
// a little if it must, and then fails with an Error that asks the sender to try again.
func (l *Lease) Reserve(bytes int) error {
	return l.pool.budget.acquire(l.ctx, &l.share, int64(bytes))
}

// Release returns reserved bytes.
func (l *Lease) Release(bytes int) { l.pool.budget.release(&l.share, int64(bytes)) }

// Received returns the size of the body as it was sent.
func (l *Lease) Received() int { return l.received }

// Close frees the body and all that is reserved.
func (l *Lease) Close() {
	if l.body != nil {
		l.pool.buffers.put(l.body)
		l.body = nil
	}
	l.pool.budget.close(&l.share)
}
