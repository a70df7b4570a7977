package series

import (
	"context"
	"slices"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// purge removes the query's points from the tables, and from the catalog the series that have
// none left on a day. Running it again, after a crash too, changes nothing more.
type purge struct {
	store  *Store
	filter *filter
	// bound spares what later generations wrote.
	bound generationID
	// expired is set by retention, to choose among the matching series. What expires stays in
	// the running totals of deltas; what a user deletes does not.
	expired func(row labelRow, day rowkey.Day) bool

	// A delta that starts before midnight lists its series on that day too. So days are purged
	// from the last to the first, and these hold the delta series with rows on this day and the next.
	today, tomorrow map[rowkey.ID]bool
	// waiting says that retention spared a day which has yet to be rolled up.
	waiting bool
}

// run purges the given days. The caller holds Store.rewriting.
func (p *purge) run(ctx context.Context, days []dayEntry) error {
	s, q := p.store, p.filter.query
	defer s.changes.note(q.Tenant, deltaStart(q.Min, 1))
	for i, e := range slices.Backward(days) {
		if p.today, p.tomorrow = map[rowkey.ID]bool{}, p.today; i+1 < len(days) && days[i+1].day != e.day+1 {
			p.tomorrow = nil
		}
		err := s.walkCatalog(ctx, p.filter, days[i:i+1], func(day rowkey.Day, bucket int, c *catalog) error {
			if len(p.pick(day, c)) == 0 {
				return nil
			}
			return p.purgeMetric(ctx, s.buckets[bucket], day, c.metric)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// pick returns the sorted ranks of the catalog's entries that the purge concerns.
func (p *purge) pick(day rowkey.Day, c *catalog) []uint32 {
	q := p.filter.query
	return slices.DeleteFunc(p.filter.ranks(nil, c, p.store.layout), func(rank uint32) bool {
		e := &c.entries[rank]
		neighbour := day.End() < q.Min || day.Start() > q.Max
		return neighbour && e.lanes&hasDeltas == 0 || p.expired != nil && !p.expired(e.row, day)
	})
}

func (p *purge) purgeMetric(ctx context.Context, b *bucket, day rowkey.Day, metric string) error {
	b.maintenance.Lock()
	defer b.maintenance.Unlock()
	defer b.forgetCatalog()
	s, q := p.store, p.filter.query
	outlived := p.expired != nil && s.keepsRollups(day)
	if outlived {
		if goOn, err := p.turnToRollups(ctx, b, tenantDay{q.Tenant, day}); !goOn || err != nil {
			return err
		}
	}
	out, emptied := s.newCatalogWriter(), false
	err := s.editCatalogs(ctx, out, b, q.Tenant, metric, []rowkey.Day{day}, func(_ rowkey.Day, c *catalog) ([]catalogEntry, bool, error) {
		picked := p.pick(day, c)
		survivors, err := p.purgeRows(ctx, b, day, c, picked)
		if err != nil || outlived {
			return nil, false, err
		}
		kept := slices.Clone(c.entries)
		for _, rank := range picked {
			id := idOfKey(kept[rank].key)
			if kept[rank].lanes&hasDeltas != 0 && survivors[id] {
				p.today[id] = true
			}
			if !survivors[id] && !p.tomorrow[id] && day.Start() <= q.Max {
				kept[rank].key = ""
			}
		}
		kept = slices.DeleteFunc(kept, func(e catalogEntry) bool { return e.key == "" })
		emptied = len(kept) == 0
		return kept, len(kept) < len(c.entries), nil
	})
	if err == nil {
		err = out.flush(ctx)
	}
	if err != nil || !emptied {
		return err
	}
	return s.dropDayIfEmpty(ctx, b, tenantDay{q.Tenant, day})
}

// turnToRollups readies a day for some of its series to expire, and reports whether any can.
func (p *purge) turnToRollups(ctx context.Context, b *bucket, key tenantDay) (bool, error) {
	entry := p.store.directory.entry(key, b.number)
	if !entry.canExpire() {
		p.waiting = p.waiting || entry.hasRaw()
		return false, nil
	}
	if entry.flags&expired != 0 {
		return true, nil
	}
	return true, p.store.markExpired(ctx, b, []tenantDay{key})
}

// purgeRows rewrites the rows of the picked entries, and returns the series that still have one.
func (p *purge) purgeRows(ctx context.Context, b *bucket, day rowkey.Day, c *catalog, picked []uint32) (map[rowkey.ID]bool, error) {
	s, q := p.store, p.filter.query
	prefix := catalogKey(b.number, day, q.Tenant, c.metric)
	packPrefix := catalogKey(b.number, periodOf(day), q.Tenant, c.metric)
	var ranges, packs []table.Range
	var deltas []changedDeltas
	for _, rank := range picked {
		e := &c.entries[rank]
		key := append(slices.Clip(prefix), e.key...)
		ranges, packs = append(ranges, table.RowRange(key)), append(packs, table.RowRange(append(slices.Clip(packPrefix), e.key...)))
		if e.lanes&hasDeltas != 0 && keepsTotals(e.row) {
			deltas = append(deltas, changedDeltas{deltaSeries{b.number, string(key[rowkey.DayPrefixSize:])}, []rowkey.Day{day}})
		}
	}
	survivors := map[rowkey.ID]bool{}
	r := s.newRewriter(min(p.bound, b.checkpoint))
	r.dropFrom, r.dropTo, r.survivor = q.Min, q.Max, func(key []byte) { survivors[idOfKey(key)] = true }
	// A deletion takes all its days from a pack at once; retention decides day by day.
	mint, maxt := q.Min, q.Max
	if p.expired == nil {
		if err := s.purgeRollups(ctx, b, q, day, c, picked, func(id rowkey.ID) { survivors[id] = true }); err != nil {
			return nil, err
		}
	} else if maxt = day.End(); s.keepsRollups(day) {
		mint = day.Start()
	}
	if err := s.purgePacks(ctx, packs, mint, maxt, day, r.survivor); err != nil {
		return nil, err
	}
	for len(ranges) > 0 {
		var err error
		if ranges, err = r.step(ctx, ranges); err != nil {
			return nil, err
		}
	}
	return survivors, p.purgeTotals(ctx, day, deltas)
}

// purgeTotals takes deleted points out of the totals, and folds those of days that have gone for good.
func (p *purge) purgeTotals(ctx context.Context, day rowkey.Day, deltas []changedDeltas) error {
	s, q := p.store, p.filter.query
	switch {
	case day.End() < q.Min || day.Start() > q.Max || p.expired != nil && s.keepsRollups(day):
		return nil
	case p.expired == nil:
		return s.updateTotals(ctx, deltas, true)
	}
	var ranges []table.Range
	for _, series := range deltas {
		ranges = append(ranges, table.PrefixRange(series.totalsPrefix()))
	}
	return s.foldTotals(ctx, ranges, day+1, 0)
}

// forgetCatalog makes the next flush check each series against the catalog, from which some may
// have gone. The caller holds the maintenance lock.
func (b *bucket) forgetCatalog() {
	b.removals.Add(1)
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, g := range b.generationsLocked() {
		g.roster.catalogued = nil
	}
}
