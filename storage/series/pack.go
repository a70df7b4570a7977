package series

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/table"
)

// A row for each day suits scraped data. With a sample an hour or a day, though, the keys outweigh
// the samples and a long query does little but step from row to row. Such days are packed: each
// series' plain samples for a period move to one row of the packs table, under the period's first
// day. A pack is older than any row in the samples table, which therefore wins where they meet.
const (
	periodDays = 64
	// maxSparseSamples is the most samples that a day's rows have, on average, if it is packed.
	maxSparseSamples = 32
	// minPackedDays is the fewest days that are worth it.
	minPackedDays = 4
)

func periodOf(day rowkey.Day) rowkey.Day { return day - day%periodDays }

// packPeriods packs the bucket's sparse periods, as far as yesterday, whose new rows are due.
func (s *Store) packPeriods(ctx context.Context, b *bucket, due schedule) error {
	yesterday := max(s.today(), 1) - 1
	for tenant, days := range s.directory.all() {
		for days = daysBetween(days, 0, yesterday); len(days) > 0; {
			first := periodOf(days[0].day)
			period := daysBetween(days, first, first+(periodDays-1))
			days = days[len(period):]
			if !isWorthPacking(period, b.number, due) {
				continue
			}
			if err := s.whileRewriting(b, func() error { return s.pack(ctx, b, tenant, first, period[len(period)-1].day) }); err != nil {
				return fmt.Errorf("packing sparse days: %w", err)
			}
		}
	}
	return nil
}

func isWorthPacking(period []dayEntry, bucket int, due schedule) bool {
	days, fresh := 0, false
	for _, e := range period {
		entry := e.buckets[bucket]
		if entry.samples > maxSparseSamples || entry.flags&unpacked != 0 && !due(e.day, entry) {
			return false
		}
		if entry.versions > 0 {
			days, fresh = days+1, fresh || entry.flags&unpacked != 0
		}
	}
	return fresh && days >= minPackedDays
}

// pack writes the packs, has readers look at them, and only then removes the rows that they
// replace. It can stop anywhere.
func (s *Store) pack(ctx context.Context, b *bucket, tenant string, first, last rowkey.Day) error {
	var keys []tenantDay
	var ranges []table.Range
	for _, e := range daysBetween(s.directory.days(tenant), first, last) {
		if entry := e.buckets[b.number]; entry.versions > 0 {
			if keys = append(keys, tenantDay{tenant, e.day}); entry.seconds > 0 {
				ranges = append(ranges, tenantRange(b.number, e.day, tenant))
			}
		}
	}
	if err := s.writePacks(ctx, b, Query{Tenant: tenant, Min: first.Start(), Max: (first + (periodDays - 1)).End(), Hidden: true}); err != nil {
		return err
	}
	if err := s.editDirectory(ctx, b, keys, func(_ tenantDay, entry *bucketDay) { entry.flags |= packed }); err != nil {
		return err
	}
	b.moves.Add(1)
	occupied, err := s.removePackedRows(ctx, b, ranges)
	if err != nil {
		return err
	}
	return s.editDirectory(ctx, b, keys, func(key tenantDay, entry *bucketDay) {
		if entry.flags &^= unpacked; !occupied[key.day] {
			entry.versions, entry.seconds = 1, 0
		}
	})
}

// writePacks replaces the pack of each series in the query's period with all its stored samples.
func (s *Store) writePacks(ctx context.Context, b *bucket, q Query) error {
	sel, err := s.selectStored(ctx, q, b.number)
	if err != nil {
		return err
	}
	r, out := s.newReader(), &cellWriter{rowBatch: rowBatch{table: s.tables.packs}}
	defer s.releaseReader(r)
	for _, part := range sel.parts {
		if err := r.gather(ctx, sel, part, nil, chunkFamily); err != nil {
			return err
		}
		prefix := rowkey.AppendDay(nil, b.number, rowkey.DayOf(q.Min))
		for i := range r.wanted {
			w := &r.wanted[i]
			if err := r.readLane(&r.samples, w, plainLane, q.Min, q.Max); err != nil {
				return err
			}
			if err := out.putPack(ctx, slices.Concat(prefix, w.prefix, []byte(w.key)), &r.samples, unknownParts); err != nil {
				return err
			}
		}
	}
	return out.flush(ctx)
}

// unknownParts stands for the number of cells of a pack that was not read.
const unknownParts = -1

// putPack replaces a pack that had so many cells.
func (w *cellWriter) putPack(ctx context.Context, key []byte, samples *codec.Samples, oldParts int) error {
	if w.startRow(key); oldParts == unknownParts {
		w.add(batchMutation{op: table.DeleteRow}, plainLane, 0)
	}
	for part := w.putSamples(plainLane, 0, samples); part < oldParts; part++ {
		w.remove(chunkFamily, plainLane, part, 0)
	}
	if w.full() {
		return w.flush(ctx)
	}
	return nil
}

// removePackedRows deletes the plain samples in the ranges, and returns the days that still have cells.
func (s *Store) removePackedRows(ctx context.Context, b *bucket, ranges []table.Range) (occupied map[rowkey.Day]bool, err error) {
	occupied = map[rowkey.Day]bool{}
	out := rowBatch{table: s.tables.samples}
	err = s.tables.samples.Scan(ctx, table.Scan{Ranges: ranges, Background: true}, func(row []byte, cell *table.Cell) error {
		l, part := splitQualifier(cell.Qualifier)
		if cell.Family != chunkFamily || l != plainLane || cell.Version > b.checkpoint.version() {
			_, day := rowkey.SplitDay(row)
			occupied[day] = true
			return nil
		}
		// A row goes whole: an old version that outlived a newer one would win over the pack.
		if !out.endsWith(row) {
			if out.full() {
				if err := out.flush(ctx); err != nil {
					return err
				}
			}
			out.startRow(row)
		}
		out.remove(chunkFamily, l, part, cell.Version)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return occupied, out.flush(ctx)
}

// storedPack is a row of the packs table, decoded.
type storedPack struct {
	key     []byte
	samples codec.Samples
	parts   int
}

func (s *Store) scanPacks(ctx context.Context, ranges []table.Range, visit func(*storedPack) error) error {
	var pack storedPack
	var decoder codec.Decoder
	return scanRows(ctx, s.tables.packs, ranges, func(cell *table.Cell) error {
		if err := decoder.Decode(&pack.samples, cell.Value, math.MinInt64, math.MaxInt64); err != nil {
			return corrupt("a pack", err)
		}
		pack.parts++
		return nil
	}, func(key []byte) error {
		pack.key = key
		err := visit(&pack)
		pack.samples.Reset()
		pack.parts = 0
		return err
	})
}

// purgePacks removes the samples from mint to maxt from the packs in the ranges, and tells
// survivor of each that still has one on the given day.
func (s *Store) purgePacks(ctx context.Context, ranges []table.Range, mint, maxt int64, day rowkey.Day, survivor func(key []byte)) error {
	var kept codec.Samples
	out := &cellWriter{rowBatch: rowBatch{table: s.tables.packs}}
	err := s.scanPacks(ctx, ranges, func(pack *storedPack) error {
		from, to := between(pack.samples.T, mint, maxt)
		kept.Reset()
		for i := range pack.samples.Len() {
			if i < from || i >= to {
				kept.Append(pack.samples.At(i))
			}
		}
		if first, end := between(kept.T, day.Start(), day.End()); first < end {
			survivor(pack.key)
		}
		if from == to {
			return nil
		}
		return out.putPack(ctx, pack.key, &kept, pack.parts)
	})
	if err != nil {
		return err
	}
	return out.flush(ctx)
}
