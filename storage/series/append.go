package series

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/salar/salar/rowkey"
)

// maxAhead is how far in the future a sample may be.
const maxAhead = 24 * time.Hour

// maxPooledPoints keeps the buffers of a rare huge batch from staying for ever.
const maxPooledPoints = 1 << 17

// NewBatch returns an empty batch from a pool.
func (s *Store) NewBatch(tenant string) *Batch {
	b, _ := s.batches.Get().(*Batch)
	if b == nil {
		b = &Batch{}
	}
	b.tenant, b.seed = tenant, xxh3.HashStringSeed(tenant, s.secret)
	return b
}

// Release returns a batch to the pool.
func (s *Store) Release(b *Batch) {
	if max(cap(b.points), cap(b.entries)) <= maxPooledPoints {
		b.Reset()
		s.batches.Put(b)
	}
}

// Append returns once the batch's good points are durable and visible. An error means that
// nothing is promised and the sender should retry; bad points are reported in the Result.
func (s *Store) Append(ctx context.Context, b *Batch, d Describer) (Result, error) {
	return s.write(ctx, b, d, func(w *write) error {
		if w.screen(); w.err != nil {
			return w.err
		}
		return w.recordMetadata(ctx)
	})
}

// write looks a batch up, has sort put its points into buckets, and commits them.
func (s *Store) write(ctx context.Context, b *Batch, d Describer, sort func(*write) error) (Result, error) {
	if err := s.pressure.admit(ctx); err != nil {
		return Result{}, err
	}
	s.gate.RLock()
	defer s.gate.RUnlock()
	if s.closed {
		return Result{}, ErrClosed
	}
	w := s.newWrite(ctx, b, d)
	defer s.releaseWrite(w)

	s.wire.lookUp(b, w.handles)
	err := sort(w)
	if w.endTurn(); err != nil {
		return Result{}, err
	}
	if len(w.learned) > 0 {
		s.wire.learn(w.learned, 4*int(s.census.series.Load())+maxPooledPoints)
	}
	if err := w.encode(); err != nil {
		return Result{}, err
	}
	if len(w.commit.records) > 0 {
		if err := s.commit(&w.commit); err != nil {
			return Result{}, err
		}
		s.changes.note(b.tenant, w.earliest)
	}
	return w.result, nil
}

// write is one batch being checked and sorted.
type write struct {
	ctx       context.Context
	store     *Store
	batch     *Batch
	describer Describer
	limits    *Limits
	// The times that a point may have.
	oldest, newest int64
	// routing says that series are only traced to their buckets, and not enrolled.
	routing bool
	// done ends the write's turn to add series to its tenant in a cluster.
	done func()

	// err fails the whole write.
	err      error
	result   Result
	earliest int64 // the earliest time whose reading the batch changes

	writeBuffers
}

// writeBuffers are kept from one write to the next.
type writeBuffers struct {
	handles  []handle // by entry; zero if the entry has nothing to store
	byBucket [][]sortedEntry
	learned  []knownKey
	metadata []Metadata

	description Description
	identity    identity
	writer      recordWriter
	commit      commit
}

// sortedEntry is an entry with points to store, among those of its bucket.
type sortedEntry struct {
	series, first, end uint32
	parsed             bool // it went through the describer, and may have new traits
}

func (s *Store) newWrite(ctx context.Context, b *Batch, d Describer) *write {
	w, _ := s.writes.Get().(*write)
	if w == nil {
		w = &write{store: s}
		w.byBucket, w.commit.wake = make([][]sortedEntry, len(s.buckets)), make(chan bool, 1)
	}
	policy, now := s.policy.Load(), s.now().UnixMilli()
	w.ctx, w.batch, w.describer, w.limits, w.routing, w.err = ctx, b, d, &policy.Limits, false, nil
	w.oldest = max(0, policy.horizon(s.clock.earlier(now)))
	if s.rollups.retention > 0 { // Older samples wait to be rolled up, and then expire.
		w.oldest = max(0, min(w.oldest, horizon(s.clock.earlier(now), s.rollups.retention)))
	}
	w.newest = min(rowkey.MaxTime, s.clock.later(now)+maxAhead.Milliseconds())
	w.result, w.earliest = Result{}, math.MaxInt64
	w.handles = slices.Grow(w.handles[:0], len(b.entries))[:len(b.entries)]
	for i := range w.byBucket {
		w.byBucket[i] = w.byBucket[i][:0]
	}
	w.learned, w.metadata, w.commit.records = w.learned[:0], w.metadata[:0], w.commit.records[:0]
	w.writer.reset()
	return w
}

func (s *Store) releaseWrite(w *write) {
	if cap(w.handles) > maxPooledPoints || cap(w.writer.data) > 16*maxPooledPoints {
		return
	}
	// Borrowed strings would keep a request's body alive.
	clear(w.metadata)
	clear(w.description.Labels[:cap(w.description.Labels)])
	clear(w.identity.labels[:cap(w.identity.labels)])
	w.ctx, w.batch, w.describer, w.identity.metric = nil, nil, nil, ""
	attributes := w.description.Traits.Attributes
	clear(attributes[:cap(attributes)])
	w.description = Description{Labels: w.description.Labels, Traits: Traits{Attributes: attributes}}
	s.writes.Put(w)
}

// encode turns the entries of each bucket into log records.
func (w *write) encode() error {
	served := w.store.Held()
	for number, entries := range w.byBucket {
		if len(entries) == 0 {
			continue
		}
		if !served.Has(number) {
			return ErrMoved
		}
		w.encodeBucket(w.store.buckets[number], entries)
	}
	w.commit.data = w.writer.data
	return nil
}

// encodeBucket defines each series that has no point in the generation yet. Two writers may both
// do so; what matters is that no record leans on one that might not have reached the log.
func (w *write) encodeBucket(b *bucket, entries []sortedEntry) {
	finish := func() {
		start, end := w.writer.finishLogged()
		w.commit.records = append(w.commit.records, record{b, start, end})
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	g := b.active
	w.writer.beginLogged(b.number, g.id)
	for _, e := range entries {
		series, points := e.series, w.batch.points[e.first:e.end]
		needsDefinition := e.parsed || !g.streams.Has(series)
		undefined := needsDefinition
		for i := range points {
			if points[i].refused {
				continue
			}
			if w.writer.size() >= maxCellBytes {
				finish()
				w.writer.beginLogged(b.number, g.id)
				undefined = needsDefinition
			}
			if undefined {
				g.roster.identify(series, &w.identity)
				w.writer.define(series, &w.identity)
				undefined = false
			}
			w.writer.add(series, &points[i], w.batch)
		}
	}
	finish()
}
