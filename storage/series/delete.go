package series

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/encoding"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// deletion is the intent to remove what generations up to bound wrote. It is stored before any
// row changes and removed after the last, and a store that adopts a bucket with one finishes it first.
// Readers therefore need to know nothing of deletions.
type deletion struct {
	bound   generationID
	buckets rowkey.BucketSet
	query   Query
}

// pendingDeletions are those that have begun and not finished, oldest first in each bucket.
type pendingDeletions struct {
	mu   sync.Mutex
	list []deletion
}

func (p *pendingDeletions) add(deletions ...deletion) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.list = append(p.list, deletions...)
}

// next returns the first that has any of the buckets, narrowed to them.
func (p *pendingDeletions) next(buckets rowkey.BucketSet) (d deletion, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, d := range p.list {
		if d.buckets = d.buckets.Within(buckets); !d.buckets.IsEmpty() {
			return d, true
		}
	}
	return d, false
}

// forget takes the buckets out of the deletions up to a bound.
func (p *pendingDeletions) forget(buckets rowkey.BucketSet, bound generationID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.list {
		if d := &p.list[i]; d.bound <= bound {
			d.buckets = d.buckets.Without(buckets)
		}
	}
	p.list = slices.DeleteFunc(p.list, func(d deletion) bool { return d.buckets.IsEmpty() })
}

// Delete removes the selected points that were written before the call. Once it returns, no
// answer shows them. It runs to its end even if the context ends first.
func (s *Store) Delete(_ context.Context, q Query) error {
	if len(q.Selectors) == 0 {
		return errors.New("a deletion needs a selector")
	}
	if !q.clamp() {
		return nil
	}
	// A histogram's hidden extremes go with it, and may be in any bucket.
	d := deletion{buckets: s.BucketsOf(Query{Buckets: q.Buckets}), query: q}
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	if err := s.Check(s.lifetime, d.buckets); err != nil || d.buckets.IsEmpty() {
		return err
	}
	// It is pending even if the write fails, since a failed write may have landed.
	s.journal.cut()
	d.bound = s.seal(d.buckets)
	s.deletions.add(d)
	if err := s.putDeletion(s.lifetime, d, d.encode()); err != nil {
		return err
	}
	return s.finishDeletionsLocked(s.lifetime)
}

func (s *Store) finishDeletions(ctx context.Context) error {
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	return s.finishDeletionsLocked(ctx)
}

func (s *Store) finishDeletionsLocked(ctx context.Context) error {
	for {
		d, found := s.deletions.next(s.tenure.Load().held)
		if !found {
			return nil
		}
		if err := s.carryOut(ctx, d); err != nil {
			s.metrics.failures.WithLabelValues("delete").Inc()
			return fmt.Errorf("deleting series: %w", err)
		}
		s.deletions.forget(d.buckets, d.bound)
	}
}

func (s *Store) carryOut(ctx context.Context, d deletion) error {
	if err := s.eachBucket(ctx, d.buckets, s.flushSealed); err != nil {
		return err
	}
	q := d.query
	q.Buckets = &d.buckets
	days := daysBetween(s.directory.days(q.Tenant), rowkey.DayOf(q.Min-rowkey.DayMillis), rowkey.DayOf(q.Max+rowkey.DayMillis))
	f := newFilter(&q)
	f.withExtremes()
	if err := (&purge{store: s, filter: f, bound: d.bound}).run(ctx, days); err != nil {
		return err
	}
	if err := s.trimLogs(ctx); err != nil {
		return err
	}
	return s.putDeletion(ctx, d, nil)
}

// putDeletion stores the intent with each of its buckets, or removes it if the value is nil.
func (s *Store) putDeletion(ctx context.Context, d deletion, value []byte) error {
	var rows []table.RowMutation
	for bucket := range d.buckets.All() {
		rows = append(rows, metaChange(bucketKey(deletionRow, bucket), binary.BigEndian.AppendUint64(nil, uint64(d.bound)), value))
	}
	return changeMeta(ctx, s.tables.buckets, rows...)
}

func (d deletion) encode() []byte {
	data := appendString(nil, d.query.Tenant)
	data = binary.AppendVarint(binary.AppendVarint(data, d.query.Min), d.query.Max)
	for _, selector := range d.query.Selectors {
		data = binary.AppendUvarint(data, uint64(len(selector)))
		for _, m := range selector {
			data = appendString(appendString(append(data, byte(m.Type)), m.Name), m.Value)
		}
	}
	return data
}

func (s *Store) loadDeletions(ctx context.Context, a *adoption) error {
	return scanMeta(ctx, s.tables.buckets, bucketRanges(deletionRow, a.numbers), func(row []byte, cell *table.Cell) error {
		d := encoding.Decbuf{B: cell.Value}
		q := Query{Tenant: d.UvarintStr(), Min: d.Varint64(), Max: d.Varint64()}
		for d.Len() > 0 && d.Err() == nil {
			var selector []*labels.Matcher
			for n := d.Uvarint(); n > 0 && d.Err() == nil; n-- {
				m, err := labels.NewMatcher(labels.MatchType(d.Byte()%4), d.UvarintStr(), d.UvarintStr())
				if err != nil {
					return corrupt("a deletion", err)
				}
				selector = append(selector, m)
			}
			q.Selectors = append(q.Selectors, selector)
		}
		if d.Err() != nil || len(cell.Qualifier) != 8 || len(q.Selectors) == 0 {
			return corrupt("a deletion", errMalformedValue)
		}
		bound := generationID(binary.BigEndian.Uint64(cell.Qualifier))
		at, found := slices.BinarySearchFunc(a.deletions, bound, func(d deletion, bound generationID) int { return cmp.Compare(d.bound, bound) })
		if !found {
			a.deletions = slices.Insert(a.deletions, at, deletion{bound: bound, query: q})
		}
		a.deletions[at].buckets.Add(int(row[0]))
		return nil
	})
}
