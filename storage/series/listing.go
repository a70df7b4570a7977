package series

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// listing says that a writer's log may hold unflushed points of a bucket, which it adopted at an
// epoch. A writer's listings share one row, so one read tells whether its log is still needed.
// Each is written once and removed once, so neither needs an epoch to keep the order.
type listing struct {
	writer, epoch uint32
	bucket        int
}

const listingQualifierSize = 1 + 4

func listingKey(writer uint32) []byte {
	return binary.BigEndian.AppendUint32(metaKey(writerRow), writer)
}

func (l listing) qualifier() []byte {
	return binary.BigEndian.AppendUint32([]byte{byte(l.bucket)}, l.epoch)
}

// scanListings returns the listings of each writer whose log has not been removed.
func (s *Store) scanListings(ctx context.Context) (map[uint32][]listing, error) {
	writers := map[uint32][]listing{}
	return writers, scanMeta(ctx, s.tables.meta, []table.Range{table.PrefixRange(metaKey(writerRow))}, func(row []byte, cell *table.Cell) error {
		q := cell.Qualifier
		if len(row) != 1+4 || len(q) != 0 && (len(q) != listingQualifierSize || int(q[0]) >= len(s.buckets)) {
			return corrupt("the list of logs", errMalformedValue)
		}
		writer := binary.BigEndian.Uint32(row[1:])
		listings := writers[writer]
		if len(q) > 0 {
			listings = append(listings, listing{writer, binary.BigEndian.Uint32(q[1:]), int(q[0])})
		}
		writers[writer] = listings
		return nil
	})
}

// loadListings gives each bucket its listings, oldest first.
func (s *Store) loadListings(ctx context.Context, a *adoption) error {
	writers, err := s.scanListings(ctx)
	for _, listings := range writers {
		for _, l := range listings {
			if b := a.buckets[l.bucket]; b != nil {
				b.listings = append(b.listings, l)
			}
		}
	}
	for number := range a.numbers.All() {
		slices.SortFunc(a.buckets[number].listings, func(x, y listing) int { return cmp.Compare(x.epoch, y.epoch) })
	}
	return err
}

// addListings lists the adopted buckets under this store's log, last among their listings.
func (s *Store) addListings(ctx context.Context, a *adoption, epoch uint32) error {
	writer := s.journal.writer.Load()
	// The cell without a qualifier outlives the others, until the log has been removed.
	row := metaChange(listingKey(writer), nil, []byte{})
	for number := range a.numbers.All() {
		l := listing{writer, epoch, number}
		a.buckets[number].listings = append(a.buckets[number].listings, l)
		row.Mutations = append(row.Mutations, metaCell(l.qualifier(), []byte{}))
	}
	return changeMeta(ctx, s.tables.meta, row)
}

// retireListings removes the listings under former holders, from the buckets whose replayed
// generations have all been flushed.
func (s *Store) retireListings(ctx context.Context, buckets rowkey.BucketSet) error {
	return s.removeListings(ctx, buckets, func(l listing) bool {
		b := s.buckets[l.bucket]
		own := b.listings[len(b.listings)-1]
		return l != own && (len(b.sealed) == 0 || b.sealed[0].id.epoch() >= own.epoch)
	})
}

// removeListings removes the listings that pass a test, which runs under their bucket's lock, and
// then the logs that have none left.
func (s *Store) removeListings(ctx context.Context, buckets rowkey.BucketSet, isDue func(listing) bool) error {
	var due []listing
	var rows metaRows
	for number := range buckets.All() {
		b := s.buckets[number]
		b.mu.RLock()
		for _, l := range b.listings {
			if isDue(l) {
				due = append(due, l)
				rows.add(listingKey(l.writer), l.qualifier(), nil)
			}
		}
		b.mu.RUnlock()
	}
	if len(due) == 0 {
		return nil
	}
	// The checkpoints that make the logs needless count only if they came before any takeover.
	if err := s.confirm(ctx); err != nil {
		return err
	}
	if err := changeMeta(ctx, s.tables.meta, rows.list...); err != nil {
		return err
	}
	for _, l := range due {
		b := s.buckets[l.bucket]
		b.mu.Lock()
		b.listings = slices.DeleteFunc(b.listings, func(other listing) bool { return other == l })
		b.mu.Unlock()
	}
	return s.removeUnlistedLogs(ctx)
}

func (s *Store) removeUnlistedLogs(ctx context.Context) error {
	s.truncating.Lock()
	defer s.truncating.Unlock()
	writers, err := s.scanListings(ctx)
	if err != nil {
		return err
	}
	for writer, listings := range writers {
		if len(listings) > 0 {
			continue
		}
		if err := s.tables.log.DropPrefix(ctx, appendWriter(nil, writer)); err != nil {
			return fmt.Errorf("removing a log: %w", err)
		}
		if err := changeMeta(ctx, s.tables.meta, metaChange(listingKey(writer), nil, nil)); err != nil {
			return err
		}
	}
	return nil
}
