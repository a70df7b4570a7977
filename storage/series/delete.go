package series

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/encoding"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// deletion is the intent to remove what generations up to bound wrote. It is stored before any
// row changes and removed after the last, and a store that opens with one finishes it first.
// Readers therefore need to know nothing of deletions.
type deletion struct {
	bound generationID
	query Query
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
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	// It is pending even if the write fails, since a failed write may have landed.
	d := deletion{bound: s.seal(s.buckets...), query: q}
	s.deletions = append(s.deletions, d)
	if err := s.putMeta(s.lifetime, d.key(), nil, d.encode()); err != nil {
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
	for len(s.deletions) > 0 {
		if err := s.carryOut(ctx, s.deletions[0]); err != nil {
			s.metrics.failures.WithLabelValues("delete").Inc()
			return fmt.Errorf("deleting series: %w", err)
		}
		s.deletions = s.deletions[1:]
	}
	return nil
}

func (s *Store) carryOut(ctx context.Context, d deletion) error {
	if err := s.eachBucket(ctx, s.flushSealed); err != nil {
		return err
	}
	q := d.query
	days := daysBetween(s.directory.days(q.Tenant), rowkey.DayOf(q.Min-rowkey.DayMillis), rowkey.DayOf(q.Max+rowkey.DayMillis))
	f := newFilter(&q)
	f.withExtremes()
	if err := (&purge{store: s, filter: f, bound: d.bound}).run(ctx, days); err != nil {
		return err
	}
	return s.putMeta(ctx, d.key(), nil, nil)
}

func (d deletion) key() []byte {
	return binary.BigEndian.AppendUint64(metaKey(deletionRow), uint64(d.bound))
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

func (s *Store) loadDeletions(ctx context.Context) error {
	return s.scanMeta(ctx, table.PrefixRange(metaKey(deletionRow)), func(row []byte, cell *table.Cell) error {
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
		if d.Err() != nil || len(row) != 1+8 || len(q.Selectors) == 0 {
			return corrupt("a deletion", errMalformedValue)
		}
		s.deletions = append(s.deletions, deletion{bound: generationID(binary.BigEndian.Uint64(row[1:])), query: q})
		return nil
	})
}
