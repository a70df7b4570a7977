package series

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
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

// A schedule says whether a day's rows are due to be merged, packed or rolled up.
type schedule func(rowkey.Day, bucketDay) bool

func scheduleAt(now time.Time) schedule {
	return func(day rowkey.Day, entry bucketDay) bool {
		settled := day < rowkey.DayOf(now.UnixMilli()) && now.Unix()/60-int64(entry.flushedMinute) >= settleMinutes
		return settled || entry.versions >= mergeVersions
	}
}

// tidy packs, merges and rolls up the bucket's days that are due.
func (s *Store) tidy(ctx context.Context, b *bucket, due schedule) error {
	b.tidying.Lock()
	defer b.tidying.Unlock()
	if !s.Held().Has(b.number) {
		return nil
	}
	err := s.packPeriods(ctx, b, due)
	for tenant, days := range s.directory.all() {
		if err == nil {
			err = s.mergeDays(ctx, b, tenant, days, due)
		}
	}
	if err == nil {
		err = s.rollUp(ctx, b, due)
	}
	if err != nil && !errors.Is(err, errLeaving) {
		s.metrics.failures.WithLabelValues("merge").Inc()
		return fmt.Errorf("merging bucket %d: %w", b.number, err)
	}
	return nil
}

// mergeDays leaves one version in each row. It works in steps, so that flushes can come in between.
func (s *Store) mergeDays(ctx context.Context, b *bucket, tenant string, days []dayEntry, due schedule) error {
	merged := map[tenantDay]uint32{}
	var ranges []table.Range
	for _, e := range days {
		if entry := e.buckets[b.number]; entry.versions > 1 && due(e.day, entry) {
			merged[tenantDay{tenant, e.day}] = entry.versions
			ranges = append(ranges, tenantRange(b.number, e.day, tenant))
		}
	}
	if len(ranges) == 0 {
		return nil
	}
	r, start := s.newRewriter(0), time.Now()
	step := func() (err error) {
		r.bound = b.checkpoint.version()
		if ranges, err = r.step(ctx, ranges); err != nil || len(ranges) > 0 {
			return err
		}
		return s.editDirectory(ctx, b, slices.Collect(maps.Keys(merged)), func(key tenantDay, entry *bucketDay) {
			// Flushes that came in between still count.
			if entry.versions >= merged[key] {
				entry.versions -= merged[key] - 1
			}
		})
	}
	for len(ranges) > 0 {
		if err := s.whileRewriting(b, step); err != nil {
			return err
		}
	}
	s.metrics.merges.Observe(time.Since(start).Seconds())
	return nil
}

// errLeaving ends a bucket's merges early. Its next holder takes them up.
var errLeaving = errors.New("the bucket is being handed over")

// whileRewriting runs a step that moves samples from one cell to another.
func (s *Store) whileRewriting(b *bucket, step func() error) error {
	if b.leaving.Load() {
		return errLeaving
	}
	s.rewriting.RLock()
	defer s.rewriting.RUnlock()
	if _, pending := s.deletions.next(b.alone()); pending {
		// The step would mix samples that the deletion must remove with ones that it must spare.
		return errors.New("a deletion has yet to finish")
	}
	b.maintenance.Lock()
	defer b.maintenance.Unlock()
	return step()
}
