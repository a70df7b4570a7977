package series

import (
	"context"
	"slices"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// keysWhere returns the bucket's days before first whose entries pass a test.
func (s *Store) keysWhere(b *bucket, first rowkey.Day, test func(bucketDay) bool) (keys []tenantDay) {
	for tenant, days := range s.directory.all() {
		count, _ := findDay(days, first)
		for _, e := range days[:count] {
			if test(e.buckets[b.number]) {
				keys = append(keys, tenantDay{tenant, e.day})
			}
		}
	}
	return keys
}

func (b bucketDay) canExpire() bool { return b.hasRaw() && b.flags&rolledUp != 0 }

// flushLate flushes the bucket if its head may hold samples from before a day. They must be in the
// running totals, and have made their days due to be rolled up, before those days expire.
func (s *Store) flushLate(ctx context.Context, b *bucket, first rowkey.Day) error {
	b.mu.RLock()
	late := slices.ContainsFunc(b.generationsLocked(), func(g *generation) bool { return g.minTime < first.Start() })
	b.mu.RUnlock()
	if !late {
		return nil
	}
	s.seal(b.alone())
	return s.flushSealed(ctx, b)
}

// expireRawBefore removes the raw samples of the days before first that are rolled up. The others
// wait until they are.
func (s *Store) expireRawBefore(ctx context.Context, first rowkey.Day) error {
	for _, b := range s.heldBuckets() {
		if len(s.keysWhere(b, first, bucketDay.canExpire)) == 0 {
			continue
		}
		if err := s.flushLate(ctx, b, first); err != nil {
			return err
		}
		if err := s.expireBucketRaw(ctx, b, first); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) expireBucketRaw(ctx context.Context, b *bucket, first rowkey.Day) error {
	b.maintenance.Lock()
	defer b.maintenance.Unlock()
	keys := s.keysWhere(b, first, bucketDay.canExpire)
	defer func() {
		for _, key := range keys {
			s.changes.note(key.tenant, key.day.Start()-rowkey.DayMillis)
		}
	}()
	// Readers turn to the rollups before the samples go.
	if err := s.markExpired(ctx, b, keys); err != nil {
		return err
	}
	for _, key := range keys {
		if err := s.tables.samples.DropPrefix(ctx, tenantRange(b.number, key.day, key.tenant).Start); err != nil {
			return err
		}
		if err := s.dropLastPack(ctx, b, key, keys); err != nil {
			return err
		}
	}
	return s.editDirectory(ctx, b, keys, func(_ tenantDay, entry *bucketDay) { *entry = bucketDay{versions: 1, flags: rolledUp | expired} })
}

func (s *Store) markExpired(ctx context.Context, b *bucket, keys []tenantDay) error {
	defer b.moves.Add(1)
	return s.editDirectory(ctx, b, keys, func(_ tenantDay, entry *bucketDay) { entry.flags |= expired })
}

// dropLastPack removes a period's packs if a day is its last packed one, and the others go too.
func (s *Store) dropLastPack(ctx context.Context, b *bucket, key tenantDay, going []tenantDay) error {
	period, last := periodOf(key.day), false
	for _, e := range daysBetween(s.directory.days(key.tenant), period, period+(periodDays-1)) {
		if e.buckets[b.number].flags&packed == 0 {
			continue
		}
		if last = e.day == key.day; !slices.Contains(going, tenantDay{key.tenant, e.day}) {
			return nil
		}
	}
	if !last {
		return nil
	}
	return s.tables.packs.DropPrefix(ctx, tenantRange(b.number, period, key.tenant).Start)
}

// dropRollupsBefore forgets the rollups of the days before first, and removes the periods that are
// wholly among them.
func (s *Store) dropRollupsBefore(ctx context.Context, first rowkey.Day) error {
	for _, b := range s.heldBuckets() {
		if err := s.dropBucketRollups(ctx, b, first); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) dropBucketRollups(ctx context.Context, b *bucket, first rowkey.Day) error {
	b.maintenance.Lock()
	defer b.maintenance.Unlock()
	keys := s.keysWhere(b, first, func(entry bucketDay) bool { return entry.flags&rollupFlags != 0 })
	err := s.editDirectory(ctx, b, keys, func(_ tenantDay, entry *bucketDay) { entry.flags &^= rollupFlags })
	for _, key := range keys {
		s.changes.note(key.tenant, key.day.Start()-rowkey.DayMillis)
	}
	for index, t := range s.rollups.tables {
		kept, _ := tierAt(index).periodOf(first)
		old := table.Range{Start: rowkey.AppendDay(nil, b.number, 0), End: rowkey.AppendDay(nil, b.number, kept)}
		for more := kept > 0; more && err == nil; {
			var period []byte
			err = t.Scan(ctx, table.Scan{Ranges: []table.Range{old}, Background: true}, func(row []byte, _ *table.Cell) error {
				period = slices.Clone(row[:rowkey.DayPrefixSize])
				return table.ErrStopScan
			})
			if more = period != nil; more && err == nil {
				err = t.DropPrefix(ctx, period)
			}
		}
	}
	return err
}

// shrinkRaw expires the oldest day of raw samples that is rolled up, as long as raw samples take more
// room than the rest. It reports whether it did.
func (s *Store) shrinkRaw(ctx context.Context, size int64, today rowkey.Day) (bool, error) {
	oldest := today
	for _, b := range s.heldBuckets() {
		for _, key := range s.keysWhere(b, today, bucketDay.canExpire) {
			oldest = min(oldest, key.day)
		}
	}
	if oldest == today {
		return false, nil
	}
	raw, err := storedBytes(ctx, s.tables.samples, s.tables.packs)
	if err != nil || 2*raw <= size {
		return false, err
	}
	return true, s.expireRawBefore(ctx, oldest+1)
}
