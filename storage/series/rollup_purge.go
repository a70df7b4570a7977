package series

import (
	"context"
	"slices"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
)

// rollupCut removes a deletion's five-minute slots from the rollups, as far as the
// rows of one day go. An hour that it only cuts into takes the five-minute runs that are left.
type rollupCut struct {
	day      rowkey.Day
	from, to int64
	out      [tierCount]cellWriter
	// survivor is told of each series that still has a rollup on the day.
	survivor func(rowkey.ID)
}

// purgeRollups takes the query's range from the rollups of the picked entries. The caller
// holds the maintenance lock.
func (s *Store) purgeRollups(ctx context.Context, b *bucket, q *Query, day rowkey.Day, catalogs []pickedCatalog, survivor func(rowkey.ID)) error {
	if s.rollups.retention == 0 {
		return nil
	}
	// Where raw samples are left, they give back the rest of the slots at either end.
	for _, edge := range [...]int64{q.Min, q.Max} {
		if rowkey.DayOf(edge) == day {
			if err := s.markDue(ctx, b, q.Tenant, edge, edge); err != nil {
				return err
			}
		}
	}
	cut := &rollupCut{day: day, from: q.Min, to: q.Max, survivor: survivor}
	if inside := q.Min % fineSlot; inside != 0 {
		cut.from = q.Min - inside + 1
	}
	if inside := q.Max % fineSlot; inside != 0 {
		cut.to = q.Max - inside + fineSlot - 1
	}
	for index := range cut.out {
		cut.out[index].table = s.rollups.tables[index]
	}
	for _, c := range catalogs {
		for ranks := range slices.Chunk(c.picked, 256) {
			sel := &Selection{store: s, query: *q}
			for i, rank := range ranks {
				e := &c.entries[rank]
				sel.series = append(sel.series, selected{row: e.row, key: e.key, firstDay: day, lastDay: day, afterGap: i > 0 && ranks[i-1] != rank-1})
			}
			if err := cut.run(ctx, sel, part{bucket: b.number, end: len(ranks)}); err != nil {
				return err
			}
		}
	}
	return cut.flush(ctx)
}

func (c *rollupCut) run(ctx context.Context, sel *Selection, p part) error {
	var tiers [tierCount]*Rollup
	for index := range tiers {
		r, err := sel.store.openRollup(ctx, sel, p, nil, index, []stretch{{c.day.Start(), c.day.End(), fromRollup}})
		if err != nil {
			return err
		}
		defer r.close()
		tiers[index] = r
	}
	fine, hourly := tiers[fineTier], tiers[hourlyTier]
	for k := range sel.series {
		fine.moveTo(k)
		hourly.moveTo(k)
		c.rewrite(fine, hourly)
		if fine.has(c.day.Start(), min(c.day.End(), c.from-1)) || fine.has(max(c.day.Start(), c.to+1), c.day.End()) {
			c.survivor(idOfKey(fine.series.key))
		}
	}
	for _, r := range tiers {
		if r.err != nil {
			return r.err
		}
	}
	if c.out[fineTier].full() || c.out[hourlyTier].full() {
		return c.flush(ctx)
	}
	return nil
}

func (c *rollupCut) flush(ctx context.Context) error {
	for index := range c.out {
		if err := c.out[index].flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *rollupCut) rewrite(fine, hourly *Rollup) {
	if fine.has(c.from, c.to) {
		fine.columns.reset()
		fine.decodeAll(&fine.columns, 0, c.from-1)
		fine.decodeAll(&fine.columns, c.to+1, rowkey.MaxTime)
		period, _ := fine.tier.periodOf(c.day)
		fine.put(&c.out[fineTier], period, &fine.columns)
	}
	// The hours at either end wait for the turn of their own day, whose five-minute row is then at hand.
	from, to := startOfHour(c.from), endOfHour(c.to)
	if rowkey.DayOf(from) != c.day {
		from = startOfHour(c.from + hourMillis - 1)
	}
	if rowkey.DayOf(to) != c.day {
		to = startOfHour(c.to+1) - 1
	}
	if hourly.has(from, to) {
		hourly.columns.reset()
		hourly.decodeAll(&hourly.columns, 0, from-1)
		fine.decodeAll(&hourly.columns, from, c.from-1)
		fine.decodeAll(&hourly.columns, c.to+1, to)
		hourly.decodeAll(&hourly.columns, to+1, rowkey.MaxTime)
		period, _ := hourly.tier.periodOf(c.day)
		hourly.put(&c.out[hourlyTier], period, &hourly.columns)
	}
}

// readRolledDeltas appends a day of a series' deltas as its five-minute rollup has them.
func (s *Store) readRolledDeltas(ctx context.Context, dst *codec.Samples, decoder *codec.Decoder, series deltaSeries, day rowkey.Day) error {
	if s.rollups.retention == 0 {
		return nil
	}
	period, _ := tierAt(fineTier).periodOf(day)
	return readDeltaLane(ctx, s.rollups.tables[fineTier], dst, decoder, append(rowkey.AppendDay(nil, series.bucket, period), series.key...), deltaOutline.lane(), day)
}
