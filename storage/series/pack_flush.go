package series

import (
	"bytes"
	"context"
	"slices"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/table"
)

// maxPackerSamples bounds a flush's memory. What comes after goes into rows, and is packed later.
const maxPackerSamples = 4 << 20

// packer takes a sparse backfill from the head straight into packs, and spares it a row for each
// day. Rows win over packs, so it takes only days that have none.
type packer struct {
	store  *Store
	bucket *bucket
	// periods are by tenant and first day.
	periods map[tenantDay]*packedPeriod
	last    *packedPeriod
	keys    []byte
	samples codec.Samples
}

type packedPeriod struct {
	tenantDay
	// open marks the days that can take samples.
	open [periodDays]bool
	// from is where the days that are already packed start, and earliest the first new sample.
	from, earliest int64
	// additions are in the order of their keys.
	additions []packAddition
}

type packAddition struct{ key, samples span }

// newPacker returns nil if the generation must go into rows.
func (s *Store) newPacker(b *bucket, g *generation) *packer {
	// An earlier try may have left rows that the directory does not know of. And a deletion
	// cannot tell what in a pack was written after it.
	if _, deleting := s.deletions.next(b.alone()); deleting || g.tried {
		return nil
	}
	return &packer{store: s, bucket: b, periods: map[tenantDay]*packedPeriod{}}
}

// suits reports whether a series' sorted times are few to a day, on enough days to be a backfill.
func (p *packer) suits(times []int64) bool {
	if p == nil || len(times) < minPackedDays || p.samples.Len() >= maxPackerSamples ||
		rowkey.DayOf(times[len(times)-1])-rowkey.DayOf(times[0]) < minPackedDays-1 {
		return false
	}
	days := 1
	for i := 1; i < len(times); i++ {
		if rowkey.DayOf(times[i]) != rowkey.DayOf(times[i-1]) {
			days++
		}
	}
	return days >= minPackedDays && len(times) <= days*maxSparseSamples
}

// take adds one day of a series, given its row key from the tenant on, unless the day has rows.
func (p *packer) take(day tenantDay, key []byte, samples *codec.Samples) bool {
	period := p.period(tenantDay{day.tenant, periodOf(day.day)})
	if !period.open[day.day%periodDays] {
		return false
	}
	if n := len(period.additions); n == 0 || !bytes.Equal(period.additions[n-1].key.of(p.keys), key) {
		if !bytes.HasSuffix(p.keys, key) {
			p.keys = append(p.keys, key...)
		}
		period.additions = append(period.additions, packAddition{span{len(p.keys) - len(key), len(p.keys)}, span{start: p.samples.Len()}})
	}
	for i := range samples.Len() {
		p.samples.Append(samples.At(i))
	}
	period.additions[len(period.additions)-1].samples.end = p.samples.Len()
	period.earliest = min(period.earliest, samples.T[0])
	return true
}

func (p *packer) period(key tenantDay) *packedPeriod {
	if p.last != nil && p.last.tenantDay == key {
		return p.last
	}
	if p.last = p.periods[key]; p.last == nil {
		last := key.day + (periodDays - 1)
		p.last = &packedPeriod{tenantDay: key, from: last.End() + 1, earliest: last.End() + 1}
		for i := range p.last.open {
			p.last.open[i] = true
		}
		for _, e := range daysBetween(p.store.directory.days(key.tenant), key.day, last) {
			entry := e.buckets[p.bucket.number]
			p.last.open[e.day%periodDays] = entry.seconds == 0 && entry.samples <= maxSparseSamples && entry.flags&expired == 0
			if entry.flags&packed != 0 {
				p.last.from = min(p.last.from, e.day.Start())
			}
		}
		p.periods[key] = p.last
	}
	return p.last
}

// flush lays the new samples over the stored packs.
func (p *packer) flush(ctx context.Context) error {
	if p == nil {
		return nil
	}
	out := &cellWriter{rowBatch: rowBatch{table: p.store.tables.packs}}
	for _, key := range sortedDays(p.periods) {
		if period := p.periods[key]; len(period.additions) > 0 {
			if err := p.flushPeriod(ctx, out, period); err != nil {
				return err
			}
		}
	}
	return out.flush(ctx)
}

func (p *packer) flushPeriod(ctx context.Context, out *cellWriter, period *packedPeriod) error {
	var (
		merged codec.Samples
		sorter sorter
		key    = rowkey.AppendDay(nil, p.bucket.number, period.day)
		rest   = period.additions
	)
	// A capped name does not sort as its key does.
	slices.SortFunc(rest, func(a, b packAddition) int { return bytes.Compare(a.key.of(p.keys), b.key.of(p.keys)) })
	// put writes the next addition on top of what merged holds.
	put := func(oldParts int) error {
		for i := rest[0].samples.start; i < rest[0].samples.end; i++ {
			merged.Append(p.samples.At(i))
		}
		sorter.settle(&merged, plainLane)
		key, rest = append(key[:rowkey.DayPrefixSize], rest[0].key.of(p.keys)...), rest[1:]
		defer merged.Reset()
		return out.putPack(ctx, key, &merged, oldParts)
	}
	err := p.store.scanPacks(ctx, p.rangesOf(period), func(stored *storedPack) error {
		for len(rest) > 0 && bytes.Compare(rest[0].key.of(p.keys), stored.key[rowkey.DayPrefixSize:]) < 0 {
			if err := put(0); err != nil {
				return err
			}
		}
		first, end := between(stored.samples.T, period.from, rowkey.MaxTime)
		if len(rest) > 0 && bytes.Equal(rest[0].key.of(p.keys), stored.key[rowkey.DayPrefixSize:]) {
			for i := first; i < end; i++ {
				merged.Append(stored.samples.At(i))
			}
			return put(stored.parts)
		}
		if first > 0 {
			return out.putPack(ctx, stored.key, new(stored.samples.Slice(first, end)), stored.parts)
		}
		return nil
	})
	for err == nil && len(rest) > 0 {
		err = put(0)
	}
	return err
}

// rangesOf returns the packs that change. If an earlier day is to count as packed, that is any of
// the tenant's which still holds samples of expired days, since readers would no longer skip them.
func (p *packer) rangesOf(period *packedPeriod) []table.Range {
	if period.earliest < period.from {
		return []table.Range{tenantRange(p.bucket.number, period.day, period.tenant)}
	}
	ranges := make([]table.Range, len(period.additions))
	for i, a := range period.additions {
		ranges[i] = table.RowRange(append(rowkey.AppendDay(nil, p.bucket.number, period.day), a.key.of(p.keys)...))
	}
	return ranges
}
