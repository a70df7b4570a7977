package series

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/salar/salar/rowkey"
)

// ErrMoved means that a request needs a bucket which this node does not hold, or no longer does.
var ErrMoved = errors.New("the data has moved to another node")

// tenure is the buckets that the store has between two changes. It is replaced under the gate.
type tenure struct {
	number uint64
	// held are the buckets whose state is in memory, and served those of them that take requests.
	held, served rowkey.BucketSet
	buckets      []*bucket // the held ones
	// selections counts those that are open and began in this tenure.
	selections atomic.Int64
}

// setTenureLocked needs the gate closed.
func (s *Store) setTenureLocked(held, served rowkey.BucketSet) {
	next := &tenure{number: s.tenure.Load().number + 1, held: held, served: served}
	for number := range held.All() {
		next.buckets = append(next.buckets, s.buckets[number])
	}
	s.tenure.Store(next)
}

func (s *Store) heldBuckets() []*bucket { return s.tenure.Load().buckets }

// Held returns the buckets that the store serves: all of them, unless it is part of a cluster.
func (s *Store) Held() rowkey.BucketSet { return s.tenure.Load().served }

// BucketsOf returns the buckets that can hold the query's series.
func (s *Store) BucketsOf(q Query) rowkey.BucketSet { return newFilter(&q).buckets(s.layout) }

// Check returns nil if the store serves the buckets and no other node may have taken them.
func (s *Store) Check(ctx context.Context, buckets rowkey.BucketSet) error {
	if !buckets.Without(s.Held()).IsEmpty() {
		return ErrMoved
	}
	return s.confirm(ctx)
}

// whileServing runs a read, and fails unless the store had the filter's buckets all the while.
func (s *Store) whileServing(ctx context.Context, f *filter, read func(*tenure) error) error {
	if s.cluster == nil {
		return read(nil)
	}
	t, buckets := s.tenure.Load(), f.buckets(s.layout)
	if !buckets.Without(t.served).IsEmpty() {
		return ErrMoved
	}
	if err := read(t); err != nil {
		return err
	}
	if err := s.confirm(ctx); err != nil {
		return err
	}
	for number := range buckets.All() {
		if err := t.stillHas(s.buckets[number]); err != nil {
			return err
		}
	}
	return nil
}

// stillHas fails if the bucket has left since the tenure, which is nil where none can leave.
func (t *tenure) stillHas(b *bucket) error {
	if t != nil && b.left.Load() >= t.number {
		return ErrMoved
	}
	return nil
}
