package series

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/common/model"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// rollups is a store's rollup tables. They share the catalog, the directory and the totals with
// the raw samples, and those stay for as long as either does.
type rollups struct {
	// retention is zero if the store has no rollups, and no tables for them.
	retention time.Duration
	tables    []table.Table // by tier
	readers   sync.Pool
	// finished counts the times that days were rolled up.
	finished atomic.Uint64
}

// settleRollups records the rollups' retention. Once set it holds until another is asked for, so
// that a forgotten flag does not expire the only copy of a long history.
func (s *Store) settleRollups(ctx context.Context, asked time.Duration) error {
	stored, err := s.getNumber(ctx, rollupRow)
	if s.rollups.retention = time.Duration(stored); err != nil || asked <= 0 || asked == s.rollups.retention {
		return err
	}
	s.rollups.retention = asked
	return s.putMeta(ctx, metaKey(rollupRow), binary.AppendUvarint(nil, uint64(asked)))
}

// keepsRollups reports whether a day is to have rollups.
func (s *Store) keepsRollups(day rowkey.Day) bool {
	return s.rollups.retention > 0 && day >= s.firstRollupDay()
}

func (s *Store) firstRollupDay() rowkey.Day {
	return rowkey.DayOf(horizon(s.clock.now.Load(), s.rollups.retention))
}

// rollUp recomputes the rollups of the bucket's days that are over, have changed and are due.
func (s *Store) rollUp(ctx context.Context, b *bucket, due schedule) error {
	if s.rollups.retention == 0 {
		return nil
	}
	yesterday := max(s.today(), 1) - 1
	for tenant, days := range s.directory.all() {
		var keys []tenantDay
		for _, e := range daysBetween(days, s.firstRollupDay(), yesterday) {
			entry := e.buckets[b.number]
			if entry.versions = 1; entry.hasRaw() && entry.flags&rolledUp == 0 && due(e.day, entry) {
				keys = append(keys, tenantDay{tenant, e.day})
			}
		}
		for period := range eachPeriod(keys, tierAt(hourlyTier)) {
			if err := s.rollUpDays(ctx, b, period); err != nil {
				return fmt.Errorf("rolling up: %w", err)
			}
		}
	}
	return nil
}

// eachPeriod yields sorted days, those of one period at a time.
func eachPeriod(keys []tenantDay, t tier) func(func([]tenantDay) bool) {
	return func(yield func([]tenantDay) bool) {
		for len(keys) > 0 {
			_, last := t.periodOf(keys[0].day)
			n := 1
			for n < len(keys) && keys[n].day <= last {
				n++
			}
			if !yield(keys[:n]) {
				return
			}
			keys = keys[n:]
		}
	}
}

// rollUpDays works in steps, so that flushes can come in between, and can stop anywhere. A day
// counts as rolled up only at the end, and only if nothing has changed it since the start.
func (s *Store) rollUpDays(ctx context.Context, b *bucket, keys []tenantDay) error {
	mark := func(edit func(*bucketDay)) error {
		return s.whileRewriting(b, func() error {
			return s.editDirectory(ctx, b, keys, func(_ tenantDay, entry *bucketDay) {
				if entry.versions > 0 {
					edit(entry)
				}
			})
		})
	}
	if err := mark(func(entry *bucketDay) { entry.flags |= rolling }); err != nil {
		return err
	}
	defer s.rollups.finished.Add(1)
	for index := range tierCount {
		for period := range eachPeriod(keys, tierAt(index)) {
			if err := s.rollUpPeriod(ctx, b, index, period); err != nil {
				return err
			}
		}
	}
	return mark(func(entry *bucketDay) {
		if entry.flags&rolling != 0 {
			entry.flags = entry.flags&^rolling | rolledUp
		}
	})
}

func (s *Store) rollUpPeriod(ctx context.Context, b *bucket, index int, keys []tenantDay) error {
	tenant := keys[0].tenant
	sel, err := s.selectStored(ctx, Query{Tenant: tenant, Min: keys[0].day.Start(), Max: keys[len(keys)-1].day.End(), Hidden: true}, b.number)
	if err != nil {
		return err
	}
	first, last := tierAt(index).periodOf(keys[0].day)
	out := &cellWriter{rowBatch: rowBatch{table: s.rollups.tables[index]}}
	for parts := sel.parts; len(parts) > 0 && err == nil; {
		err = s.whileRewriting(b, func() error {
			stretches := s.stretches(tenant, b.number, first, last, func(day rowkey.Day, entry bucketDay) source {
				switch {
				case !slices.Contains(keys, tenantDay{tenant, day}):
					return fromRollup
				case entry.flags&expired != 0:
					return fromEither
				}
				return fromRaw
			})
			var joined []changedDeltas
			for start := time.Now(); len(parts) > 0 && !out.full() && time.Since(start) < longestStep; parts = parts[1:] {
				if err := s.rollUpPart(ctx, out, &joined, sel, parts[0], index, stretches); err != nil {
					return err
				}
			}
			if err := out.flush(ctx); err != nil || index != fineTier {
				return err
			}
			return s.updateTotals(ctx, joined, afterRollUp)
		})
	}
	return err
}

// longestStep is about how long rolling up keeps a bucket's flushes waiting.
const longestStep = 250 * time.Millisecond

// rollUpPart also adds to joined the days on which late deltas have met expired ones.
func (s *Store) rollUpPart(ctx context.Context, out *cellWriter, joined *[]changedDeltas, sel *Selection, p part, index int, stretches []stretch) error {
	r, err := s.openRollup(ctx, sel, p, nil, index, stretches)
	if err != nil {
		return err
	}
	defer r.close()
	start, end := stretches[0].from, stretches[len(stretches)-1].to
	m := &summariser{columns: &r.columns, slot: r.tier.slot}
	declared, err := s.isCounter(ctx, sel.query.Tenant, sel.series[p.first].row.shape.table.metric)
	if err != nil {
		return err
	}
	for k := 0; k < len(r.rolled.wanted) && r.err == nil; k++ {
		r.moveTo(k)
		r.columns.reset()
		m.counter = declared || r.series.row.shape.traits.Type == Counter
		for _, deltas := range [...]bool{false, true} {
			r.load(deltas, start, end)
			for _, segment := range r.segments {
				r.summarise(m, segment)
			}
		}
		if days := r.joinedDays(); len(days) > 0 && keepsTotals(r.series.row) {
			*joined = append(*joined, changedDeltas{deltaSeries{p.bucket, string(r.series.prefix) + r.series.key}, days})
		}
		r.put(out, rowkey.DayOf(start), &r.columns)
	}
	return r.err
}

// joinedDays returns the days on which the last load found both raw points and expired ones.
func (r *Rollup) joinedDays() (days []rowkey.Day) {
	for _, s := range r.segments {
		for day := rowkey.DayOf(s.from); s.source == fromExpired && day <= rowkey.DayOf(s.to); day++ {
			if from, to := between(r.samples.T, day.Start(), day.End()); from < to {
				days = append(days, day)
			}
		}
	}
	return slices.Compact(days)
}

// summarise adds a segment to the columns: afresh from its raw samples, or else as it was.
func (r *Rollup) summarise(m *summariser, s stretch) {
	if s.source != fromRaw {
		r.decodeSet(m.columns, r.deltas, s.from, s.to)
		return
	}
	for from := s.from; from <= s.to; from = rowkey.DayOf(from).End() + 1 {
		if day := r.rawBetween(from, min(s.to, rowkey.DayOf(from).End())); r.deltas {
			m.addDeltas(&day, extremeRole(r.series.metric()))
		} else {
			m.addSamples(&day)
		}
	}
}

// isCounter reports whether a metric's name or metadata has it read as a counter.
func (s *Store) isCounter(ctx context.Context, tenant, metric string) (bool, error) {
	metadata, _, err := s.FamilyMetadata(ctx, tenant, metric)
	if err != nil || metadata.Type == model.MetricTypeCounter || metadata.Type == model.MetricTypeGauge {
		return metadata.Type == model.MetricTypeCounter, err
	}
	return slices.ContainsFunc([]string{"_total", "_count", "_sum", "_bucket"}, func(suffix string) bool { return strings.HasSuffix(metric, suffix) }), nil
}

// markDue has the rollups recomputed on the days that a change from mint to maxt bears on, which
// for replicas reach a little further. The caller holds the maintenance lock.
func (s *Store) markDue(ctx context.Context, b *bucket, tenant string, mint, maxt int64) error {
	var keys []tenantDay
	for _, e := range daysBetween(s.directory.days(tenant), rowkey.DayOf(mint-2*replicaReach), rowkey.DayOf(maxt+2*replicaReach)) {
		if e.buckets[b.number].flags&(rolledUp|rolling) != 0 {
			keys = append(keys, tenantDay{tenant, e.day})
		}
	}
	return s.editDirectory(ctx, b, keys, func(_ tenantDay, entry *bucketDay) { entry.flags &^= rolledUp | rolling })
}
