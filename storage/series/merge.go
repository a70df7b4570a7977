package series

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// A day's rows are merged when they have this many versions, and once more when the day is over
// and late samples have stopped coming.
const (
	mergeVersions = 8
	settleMinutes = 90
)

func mergeIsDue(now time.Time) func(rowkey.Day, bucketDay) bool {
	return func(day rowkey.Day, entry bucketDay) bool {
		settled := day < rowkey.DayOf(now.UnixMilli()) && now.Unix()/60-int64(entry.flushedMinute) >= settleMinutes
		return settled || entry.versions >= mergeVersions
	}
}

// mergeDays leaves one version in each row of the bucket's days that are due.
func (s *Store) mergeDays(ctx context.Context, b *bucket, due func(rowkey.Day, bucketDay) bool) error {
	b.merging.Lock()
	defer b.merging.Unlock()
	for tenant, days := range s.directory.all() {
		merged := map[rowkey.Day]uint32{}
		var keys []tenantDay
		var ranges []table.Range
		for _, e := range days {
			if entry := e.buckets[b.number]; entry.versions > 1 && due(e.day, entry) {
				merged[e.day] = entry.versions
				keys, ranges = append(keys, tenantDay{tenant, e.day}), append(ranges, tenantRange(b.number, e.day, tenant))
			}
		}
		if len(ranges) == 0 {
			continue
		}
		start := time.Now()
		err := s.mergeRanges(ctx, b, ranges, func() error {
			// Flushes that came in between still count.
			return s.editDirectory(ctx, b, keys, func(day rowkey.Day, entry *bucketDay) {
				if entry.versions >= merged[day] {
					entry.versions -= merged[day] - 1
				}
			})
		})
		if err != nil {
			s.metrics.failures.WithLabelValues("merge").Inc()
			return fmt.Errorf("merging bucket %d: %w", b.number, err)
		}
		s.metrics.merges.Observe(time.Since(start).Seconds())
	}
	return nil
}

// mergeRanges works in steps, so that flushes can come in between, and calls done in the last.
func (s *Store) mergeRanges(ctx context.Context, b *bucket, ranges []table.Range, done func() error) error {
	r := s.newRewriter(0)
	step := func() (err error) {
		s.rewriting.RLock()
		defer s.rewriting.RUnlock()
		if len(s.deletions) > 0 {
			// A merge would lift samples that the deletion must remove above its bound.
			return errors.New("a deletion has yet to finish")
		}
		b.maintenance.Lock()
		defer b.maintenance.Unlock()
		r.bound = b.checkpoint.version()
		if ranges, err = r.step(ctx, ranges); err == nil && len(ranges) == 0 {
			return done()
		}
		return err
	}
	for len(ranges) > 0 {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
