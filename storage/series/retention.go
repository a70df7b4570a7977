package series

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// trustedClock is the time as far as retention believes it. It follows the wall clock, but no
// faster than time is seen to pass, so a clock that jumps ahead expires nothing.
type trustedClock struct {
	now    atomic.Int64
	stored int64
}

// catchUp is how much the clock may gain in a pass when samples confirm that it is behind, as
// after the server was down.
const catchUp = 15 * time.Minute

func (c *trustedClock) earlier(wall int64) int64 { return min(wall, c.now.Load()) }
func (c *trustedClock) later(wall int64) int64   { return max(wall, c.now.Load()) }

func (s *Store) loadClock(ctx context.Context) error {
	stored, err := s.getNumber(ctx, clockRow)
	s.clock.stored = int64(stored)
	s.clock.now.Store(int64(stored))
	if err != nil || stored != 0 {
		return err
	}
	return s.setClock(ctx, s.now().UnixMilli())
}

func (s *Store) setClock(ctx context.Context, now int64) error {
	s.clock.now.Store(now)
	if now-s.clock.stored < catchUp.Milliseconds() {
		return nil
	}
	s.clock.stored = now
	return s.putMeta(ctx, metaKey(clockRow), binary.AppendUvarint(nil, uint64(now)))
}

func (s *Store) advanceClock(ctx context.Context, elapsed time.Duration) (now int64, err error) {
	wall, trusted := s.now().UnixMilli(), s.clock.now.Load()
	seen := trusted + elapsed.Milliseconds()
	confirmed := min(s.newestSample(), seen+catchUp.Milliseconds())
	err = s.setClock(ctx, max(trusted, min(wall, max(seen, confirmed))))
	return s.clock.earlier(wall), err
}

func (s *Store) newestSample() int64 {
	newest := int64(math.MinInt64)
	for _, b := range s.heldBuckets() {
		b.mu.RLock()
		newest = max(newest, b.active.maxTime)
		b.mu.RUnlock()
	}
	for _, days := range s.directory.all() {
		last := days[len(days)-1]
		for _, entry := range last.buckets {
			newest = max(newest, last.day.Start()+int64(entry.seconds)*1000)
		}
	}
	return newest
}

func horizon(now int64, retention time.Duration) int64 {
	if retention == 0 {
		return math.MinInt64
	}
	return now - retention.Milliseconds()
}

// horizon returns the time before which no series is kept.
func (p *Policy) horizon(now int64) int64 {
	oldest := horizon(now, p.Retention)
	for _, rule := range p.RetentionRules {
		oldest = min(oldest, horizon(now, rule.Retention))
	}
	return oldest
}

func (p *Policy) retentionOf(row labelRow) time.Duration {
	for _, rule := range p.RetentionRules {
		if rule.appliesTo(row.shape.table.tenant) && !slices.ContainsFunc(rule.Matchers, func(m *labels.Matcher) bool {
			if m.Name == model.MetricNameLabel {
				return !m.Matches(visibleName(row.get(m.Name)))
			}
			return !m.Matches(row.get(m.Name))
		}) {
			return rule.Retention
		}
	}
	return p.Retention
}

func (r RetentionRule) appliesTo(tenant string) bool { return r.Tenant == "" || r.Tenant == tenant }

type appliedRules struct {
	policy *Policy
	tenure *tenure
	// now is by retention's clock, and minute by the wall's.
	now    int64
	minute int32
	// waiting says that days were spared until they are rolled up, and finished what the count of that was.
	waiting  bool
	finished uint64
}

// covers reports whether the rules have nothing new to do on a day. The catalog cannot say so where
// it lists expired series for their rollups.
func (a appliedRules) covers(policy *Policy, e dayEntry, now int64) bool {
	passed := func(retention time.Duration) bool {
		return horizon(a.now, retention) <= e.day.End() && e.day.End() < horizon(now, retention)
	}
	return a.policy == policy && !a.waiting && !passed(policy.Retention) &&
		!slices.ContainsFunc(policy.RetentionRules, func(rule RetentionRule) bool { return passed(rule.Retention) }) &&
		!slices.ContainsFunc(e.buckets, func(b bucketDay) bool { return b.flushedMinute >= a.minute || b.hasRaw() && b.flags&rolledUp == 0 })
}

// Expire runs one retention pass. Elapsed is the time since the last, by a monotonic clock.
// Data goes a whole day at a time, once all of the day is past its retention.
func (s *Store) Expire(ctx context.Context, elapsed time.Duration) error {
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	policy := s.policy.Load()
	now, err := s.advanceClock(ctx, elapsed)
	if err == nil {
		err = s.expireBefore(ctx, rowkey.DayOf(policy.horizon(now)))
	}
	if s.rulesApplied.tenure != s.tenure.Load() {
		s.rulesApplied = appliedRules{}
	}
	last, due := s.rulesApplied, appliedRules{policy: policy, tenure: s.tenure.Load(), now: now, minute: int32(s.now().Unix() / 60), finished: s.rollups.finished.Load()}
	if err == nil && len(policy.RetentionRules) > 0 && (last.policy != policy || rowkey.DayOf(last.now) != rowkey.DayOf(now) || last.waiting && last.finished != due.finished) {
		if due.waiting, err = s.applyRules(ctx, due.tenure, policy, now); err == nil {
			s.rulesApplied = due
		}
	}
	if err == nil && policy.RetentionSize > 0 && s.cluster == nil {
		err = s.shrinkTo(ctx, policy.RetentionSize, rowkey.DayOf(now))
	}
	if err == nil {
		err = s.forgetUnused(ctx, policy, now)
	}
	if err != nil {
		s.metrics.failures.WithLabelValues("retention").Inc()
		return fmt.Errorf("applying retention: %w", err)
	}
	return nil
}

// expireBefore removes the raw samples before a day, and the rollups that are past their own retention.
func (s *Store) expireBefore(ctx context.Context, first rowkey.Day) error {
	if s.rollups.retention == 0 {
		return s.dropBefore(ctx, first)
	}
	firstRollup := s.firstRollupDay()
	if err := s.dropBefore(ctx, min(first, firstRollup)); err != nil {
		return err
	}
	if err := s.dropRollupsBefore(ctx, firstRollup); err != nil {
		return err
	}
	return s.expireRawBefore(ctx, first)
}

// applyRules purges the series whose retention is shorter than the longest, and reports whether
// some have to wait for their rollups.
func (s *Store) applyRules(ctx context.Context, t *tenure, policy *Policy, now int64) (waiting bool, err error) {
	for tenant, days := range s.directory.all() {
		latest := horizon(now, policy.Retention)
		for _, rule := range policy.RetentionRules {
			if rule.appliesTo(tenant) {
				latest = max(latest, horizon(now, rule.Retention))
			}
		}
		count, _ := findDay(days, rowkey.DayOf(latest))
		days = slices.DeleteFunc(slices.Clone(days[:count]), func(e dayEntry) bool { return s.keepsRollups(e.day) && s.rulesApplied.covers(policy, e, now) })
		if count = len(days); count == 0 {
			continue
		}
		for _, b := range t.buckets {
			if err := s.flushLate(ctx, b, days[count-1].day+1); err != nil {
				return false, err
			}
		}
		q := Query{Tenant: tenant, Max: days[count-1].day.End(), Hidden: true, Buckets: &t.held}
		p := purge{store: s, filter: newFilter(&q), bound: math.MaxInt64, expired: func(row labelRow, day rowkey.Day) bool {
			return day.End() < horizon(now, policy.retentionOf(row))
		}}
		if err := p.run(ctx, days); err != nil {
			return false, err
		}
		waiting = waiting || p.waiting
	}
	return waiting, nil
}

// shrinkTo drops the oldest days while the tables are too large. Today always stays.
func (s *Store) shrinkTo(ctx context.Context, limit int64, today rowkey.Day) error {
	for {
		oldest := s.oldestDay(today)
		size, err := storedBytes(ctx, append([]table.Table{s.tables.samples, s.tables.packs, s.tables.catalog, s.tables.totals}, s.rollups.tables...)...)
		if err != nil || size <= limit || oldest == today {
			return err
		}
		shrunk, err := s.shrinkRaw(ctx, size, today)
		if err == nil && !shrunk {
			err = s.dropBefore(ctx, oldest+1)
		}
		if err == nil && !shrunk && s.rollups.retention > 0 {
			err = s.dropRollupsBefore(ctx, oldest+1)
		}
		if err != nil {
			return err
		}
	}
}

// oldestDay returns the first day that has rows, or today if that is earlier.
func (s *Store) oldestDay(today rowkey.Day) rowkey.Day {
	oldest := today
	for _, days := range s.directory.all() {
		oldest = min(oldest, days[0].day)
	}
	return oldest
}

func storedBytes(ctx context.Context, tables ...table.Table) (size int64, err error) {
	for _, t := range tables {
		tablets, err := t.Tablets(ctx)
		if err != nil {
			return 0, err
		}
		for _, tablet := range tablets {
			size += tablet.Bytes
		}
	}
	return size, nil
}

// dropBefore removes every day before the given one.
func (s *Store) dropBefore(ctx context.Context, first rowkey.Day) error {
	for _, b := range s.heldBuckets() {
		if err := s.flushLate(ctx, b, first); err != nil {
			return err
		}
		if err := s.dropBucketBefore(ctx, b, first); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) dropBucketBefore(ctx context.Context, b *bucket, first rowkey.Day) error {
	b.maintenance.Lock()
	defer b.maintenance.Unlock()
	var keys []tenantDay
	days, periods, periodGoesOn := map[rowkey.Day]bool{}, map[rowkey.Day]bool{}, false
	for tenant, entries := range s.directory.all() {
		count, _ := findDay(entries, first)
		for _, e := range entries[:count] {
			if e.buckets[b.number].versions > 0 {
				keys, days[e.day], periods[periodOf(e.day)] = append(keys, tenantDay{tenant, e.day}), true, true
			}
		}
		for _, e := range daysBetween(entries, first, periodOf(first)+(periodDays-1)) {
			periodGoesOn = periodGoesOn || e.buckets[b.number].versions > 0
		}
	}
	if len(keys) == 0 {
		return nil
	}
	defer func() {
		b.forgetCatalog()
		s.catalogs.clear()
		for _, key := range keys {
			s.changes.note(key.tenant, key.day.Start()-rowkey.DayMillis)
		}
	}()
	for day := range days {
		for _, t := range []table.Table{s.tables.catalog, s.tables.samples} {
			if err := t.DropPrefix(ctx, rowkey.AppendDay(nil, b.number, day)); err != nil {
				return err
			}
		}
	}
	for period := range periods {
		// In a period that goes on, readers skip the days that have left the directory.
		if period != periodOf(first) || !periodGoesOn {
			if err := s.tables.packs.DropPrefix(ctx, rowkey.AppendDay(nil, b.number, period)); err != nil {
				return err
			}
		}
	}
	if err := s.foldTotals(ctx, []table.Range{bucketTotals(b)}, first, first); err != nil {
		return err
	}
	s.logger.Debug("dropped days past retention", "bucket", b.number, "days", len(days))
	// The directory goes last: it is what brings a pass back here after a crash.
	return s.editDirectory(ctx, b, keys, func(_ tenantDay, entry *bucketDay) { *entry = bucketDay{} })
}
