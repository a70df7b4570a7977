package series

import (
	"cmp"
	"context"
	"slices"
	"time"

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
	// from the last to the first, and this has the earliest day so far on which each delta series kept a row.
	keptOn map[rowkey.ID]rowkey.Day
	// waiting says that retention spared a day which has yet to be rolled up.
	waiting bool
}

// purgeTarget names a catalog, in some bucket, of which the purge concerns some entries.
type purgeTarget struct {
	day    rowkey.Day
	metric string
	size   int
}

// run purges the given days. The caller holds Store.rewriting.
func (p *purge) run(ctx context.Context, days []dayEntry) error {
	s, q := p.store, p.filter.query
	defer s.changes.note(q.Tenant, deltaStart(q.Min, 1))
	p.keptOn = map[rowkey.ID]rowkey.Day{}
	for end := len(days); end > 0; end -= daysPerLoad {
		byBucket := make([][]purgeTarget, len(s.buckets))
		err := s.walkCatalog(ctx, p.filter, days[max(end-daysPerLoad, 0):end], func(day rowkey.Day, bucket int, c *catalog) error {
			if len(p.pick(day, c)) > 0 {
				byBucket[bucket] = append(byBucket[bucket], purgeTarget{day, c.metric, c.size})
			}
			return nil
		})
		for bucket, targets := range byBucket {
			slices.SortStableFunc(targets, func(a, b purgeTarget) int { return cmp.Compare(b.day, a.day) })
			for len(targets) > 0 && err == nil {
				targets, err = p.step(ctx, s.buckets[bucket], targets)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// step purges targets for as long as the bucket's flushes may wait, and returns the rest. They share
// their writes, since one for each would cost far more than a small metric's rows.
func (p *purge) step(ctx context.Context, b *bucket, targets []purgeTarget) (rest []purgeTarget, err error) {
	const seriesAtOnce = 4096
	b.maintenance.Lock()
	defer b.maintenance.Unlock()
	defer b.forgetCatalog()
	out := p.store.newCatalogWriter()
	var emptied []tenantDay
	for start := time.Now(); len(targets) > 0 && time.Since(start) < longestStep; {
		key := tenantDay{p.filter.query.Tenant, targets[0].day}
		var catalogs []table.Range
		for size := 0; len(targets) > 0 && targets[0].day == key.day && size < seriesAtOnce; targets = targets[1:] {
			catalogs = append(catalogs, table.RowRange(catalogKey(b.number, key.day, key.tenant, targets[0].metric)))
			size += targets[0].size
		}
		someEmptied, err := p.purgeDay(ctx, out, b, key, table.Normalize(catalogs))
		if err != nil {
			return nil, err
		}
		if someEmptied {
			emptied = append(emptied, key)
		}
	}
	if err := out.flush(ctx); err != nil {
		return nil, err
	}
	return targets, p.store.dropEmptyDays(ctx, b, slices.Compact(emptied))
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

// pickedCatalog is a stored catalog, with the ranks of the entries to purge.
type pickedCatalog struct {
	*catalog
	storedBytes int
	picked      []uint32
}

// purgeDay purges the rows that some of a day's catalogs list, queues the changes to those
// catalogs, and reports whether it emptied any.
func (p *purge) purgeDay(ctx context.Context, out *catalogWriter, b *bucket, key tenantDay, ranges []table.Range) (emptied bool, err error) {
	outlived := p.expired != nil && p.store.keepsRollups(key.day)
	if outlived {
		if goOn, err := p.turnToRollups(ctx, b, key); !goOn || err != nil {
			return false, err
		}
	}
	catalogs, err := p.readCatalogs(ctx, key, ranges)
	if err != nil {
		return false, err
	}
	survivors, err := p.purgeRows(ctx, b, key.day, catalogs)
	if err != nil || outlived {
		return false, err
	}
	for _, c := range catalogs {
		if kept := p.stillListed(key.day, c, survivors); len(kept) < len(c.entries) {
			which := cacheKey{tenant: key.tenant, metric: c.metric, day: key.day}
			if err := out.replace(ctx, which, catalogKey(b.number, key.day, key.tenant, c.metric), c.storedBytes, kept); err != nil {
				return false, err
			}
			emptied = emptied || len(kept) == 0
		}
	}
	return emptied, nil
}

// readCatalogs reads afresh, since a flush may have changed them until the bucket was locked.
func (p *purge) readCatalogs(ctx context.Context, key tenantDay, ranges []table.Range) (catalogs []pickedCatalog, err error) {
	err = p.store.scanCatalog(ctx, ranges, func(row, data []byte) error {
		metric, err := metricOfCatalog(row, data)
		if err != nil {
			return err
		}
		c, err := decodeCatalog(key.tenant, metric, data)
		if err == nil {
			c.index(p.store.layout)
			catalogs = append(catalogs, pickedCatalog{c, len(data), p.pick(key.day, c)})
		}
		return err
	})
	return catalogs, err
}

func (p *purge) stillListed(day rowkey.Day, c pickedCatalog, survivors map[rowkey.ID]bool) []catalogEntry {
	kept := slices.Clone(c.entries)
	for _, rank := range c.picked {
		switch id := idOfKey(kept[rank].key); {
		case survivors[id] && kept[rank].lanes&hasDeltas != 0:
			p.keptOn[id] = day
		case !survivors[id] && p.keptOn[id] != day+1 && day.Start() <= p.filter.query.Max:
			kept[rank].key = ""
		}
	}
	return slices.DeleteFunc(kept, func(e catalogEntry) bool { return e.key == "" })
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
func (p *purge) purgeRows(ctx context.Context, b *bucket, day rowkey.Day, catalogs []pickedCatalog) (map[rowkey.ID]bool, error) {
	s, q := p.store, p.filter.query
	var ranges, packs []table.Range
	var deltas []changedDeltas
	for _, c := range catalogs {
		prefix := catalogKey(b.number, day, q.Tenant, c.metric)
		packPrefix := catalogKey(b.number, periodOf(day), q.Tenant, c.metric)
		for _, rank := range c.picked {
			e := &c.entries[rank]
			key := append(slices.Clip(prefix), e.key...)
			ranges, packs = append(ranges, table.RowRange(key)), append(packs, table.RowRange(append(slices.Clip(packPrefix), e.key...)))
			if e.lanes&hasDeltas != 0 && keepsTotals(e.row) {
				deltas = append(deltas, changedDeltas{deltaSeries{b.number, string(key[rowkey.DayPrefixSize:])}, []rowkey.Day{day}})
			}
		}
	}
	survivors := map[rowkey.ID]bool{}
	r := s.newRewriter(min(p.bound, b.checkpoint))
	r.dropFrom, r.dropTo, r.survivor = q.Min, q.Max, func(key []byte) { survivors[idOfKey(key)] = true }
	// A deletion takes all its days from a pack at once; retention decides day by day.
	mint, maxt := q.Min, q.Max
	if p.expired == nil {
		if err := s.purgeRollups(ctx, b, q, day, catalogs, func(id rowkey.ID) { survivors[id] = true }); err != nil {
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
		return s.updateTotals(ctx, deltas, afterDeletion)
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
