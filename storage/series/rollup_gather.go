package series

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/table"
)

// source says where a stretch of time is read.
type source uint8

const (
	fromRaw source = iota
	// fromRollup is a rollup of samples that are still there, and fromExpired one of samples that are not.
	fromRollup
	fromExpired
	// fromEither is an expired day that has raw samples: late ones, or those of series that are kept
	// for longer. Each hour of each series comes from whichever has more, so nothing counts twice.
	fromEither
	// fromHead is a day without rows.
	fromHead
)

// stretch is whole hours, both ends included.
type stretch struct {
	from, to int64
	source   source
}

func appendStretch(stretches []stretch, next stretch) []stretch {
	if n := len(stretches); n > 0 && stretches[n-1].source == next.source && stretches[n-1].to+1 == next.from {
		stretches[n-1].to = next.to
		return stretches
	}
	if next.from > next.to {
		return stretches
	}
	return append(stretches, next)
}

// stretches covers the days from first to last.
func (s *Store) stretches(tenant string, bucket int, first, last rowkey.Day, sourceOf func(rowkey.Day, bucketDay) source) (all []stretch) {
	next := first.Start()
	for _, e := range daysBetween(s.directory.days(tenant), first, last) {
		if entry := e.buckets[bucket]; entry.versions > 0 {
			all = appendStretch(all, stretch{next, e.day.Start() - 1, fromHead})
			all, next = appendStretch(all, stretch{e.day.Start(), e.day.End(), sourceOf(e.day, entry)}), e.day.End()+1
		}
	}
	return appendStretch(all, stretch{next, last.End(), fromHead})
}

// Rollup is one series at a time of a part of a selection, in one tier.
type Rollup struct {
	selection *Selection
	tier      tier
	stretches []stretch
	// rolled holds the part's rollup cells, and raw what it has of the stretches that are read raw.
	rolled, raw *reader
	narrowed    *Selection
	read        int
	err         error

	series, rawSeries *wantedSeries
	beyondRaw         bool
	// What load left: the segments are stretches with fromEither and fromHead settled.
	deltas     bool
	mint, maxt int64
	segments   []stretch
	samples    codec.Samples

	// A decoder remembers its last timestamps, and an outline's differ from those of other columns.
	outlines codec.Decoder

	columns, lent              columns
	estimated, estimatedDeltas codec.Samples
}

// openRollup gathers the part's series that keep accepts. The caller closes the result.
func (s *Store) openRollup(ctx context.Context, sel *Selection, p part, keep func(int) bool, index int, stretches []stretch) (*Rollup, error) {
	r, pooled := s.rollups.readers.Get().(*Rollup)
	if !pooled {
		r = &Rollup{rolled: &reader{}, raw: &reader{}}
	}
	r.selection, r.tier, r.stretches, r.read, r.err = sel, tierAt(index), stretches, 0, nil
	q := Query{Tenant: sel.query.Tenant, Min: rowkey.MaxTime, RawDeltas: true}
	for _, s := range stretches {
		if s.source == fromRaw || s.source == fromEither {
			q.Min, q.Max = min(q.Min, s.from), s.to
		}
	}
	q.Max = max(q.Min, q.Max)
	r.narrowed = &Selection{store: s, query: q, series: sel.series, heads: sel.heads}
	err := r.raw.gather(ctx, r.narrowed, p, keep, chunkFamily)
	if err == nil {
		err = r.rolled.gatherCells(ctx, s.rollups.tables[index], r.plan(p), chunkFamily, false)
	}
	if err == nil {
		err = sel.tenure.stillHas(s.buckets[p.bucket])
	}
	if err != nil {
		r.close()
		return nil, fmt.Errorf("reading rollups: %w", err)
	}
	return r, nil
}

// plan returns the rows of every period in which the stretches have a day with rows.
func (r *Rollup) plan(p part) []table.Range {
	rolled := r.rolled
	rolled.selection, rolled.part = r.narrowed, p
	rolled.wanted, rolled.pieces, rolled.cells, rolled.ranges = rolled.wanted[:0], rolled.pieces[:0], rolled.cells[:0], rolled.ranges[:0]
	for _, w := range r.raw.wanted {
		rolled.wanted = append(rolled.wanted, wantedSeries{selected: &r.selection.series[w.number], number: w.number, prefix: w.prefix, maxt: rowkey.MaxTime})
	}
	rolled.keys = rolled.keys[:0]
	next := 0
	for _, s := range r.stretches {
		for day := max(next, int(rowkey.DayOf(s.from))); s.source != fromHead && day <= int(rowkey.DayOf(s.to)); day = next {
			first, last := r.tier.periodOf(rowkey.Day(day))
			rolled.ranges, next = rolled.appendRanges(rolled.ranges, first, last), int(last)+1
		}
	}
	return rolled.ranges
}

func (r *Rollup) close() {
	sel := r.selection
	sel.rowsRead.Add(r.narrowed.rowsRead.Load())
	sel.bytesRead.Add(r.narrowed.bytesRead.Load())
	sel.samplesRead.Add(int64(r.read))
	r.selection, r.narrowed, r.series, r.rawSeries = nil, nil, nil, nil
	size := 16 * (cap(r.samples.T) + cap(r.estimated.T) + cap(r.estimatedDeltas.T) + int(columnCount)*cap(r.columns[Outline].T))
	for _, used := range []*reader{r.rolled, r.raw} {
		used.selection, size = nil, size+cap(used.cells)
		clear(used.wanted)
		clear(used.streams)
	}
	if size <= maxPooledCellBytes {
		sel.store.rollups.readers.Put(r)
	}
}

func (r *Rollup) moveTo(k int) {
	r.series, r.rawSeries, r.beyondRaw = &r.rolled.wanted[k], &r.raw.wanted[k], false
}

func (r *Rollup) fail(err error) {
	if err != nil {
		r.err = cmp.Or(r.err, corrupt("the rollup of "+displayName(r.series.row.appendLabels(nil)), err))
	}
}

// load settles where the series' deltas, or its other samples, are read in the whole hours from
// mint to maxt, and reads those that are raw.
func (r *Rollup) load(deltas bool, mint, maxt int64) {
	r.deltas, r.mint, r.maxt, r.segments = deltas, mint, maxt, r.segments[:0]
	r.samples.Reset()
	for _, s := range r.stretches {
		if s.from, s.to = max(s.from, startOfHour(mint)), min(s.to, endOfHour(maxt)); s.from > s.to {
			continue
		}
		if s.source == fromHead {
			s.source = fromRaw
		}
		if s.source == fromRaw || s.source == fromEither {
			r.readRaw(s.from, s.to)
		}
		if s.source == fromEither {
			r.settle(s)
		} else {
			r.segments = appendStretch(r.segments, s)
		}
	}
}

func (r *Rollup) readRaw(from, to int64) {
	raw, w := r.raw, *r.rawSeries
	var err error
	switch {
	case r.deltas:
		err = raw.readLane(&raw.samples, &w, deltaLane, from, to)
	case w.lanes&hasReplicas != 0:
		w.mint, w.maxt = from-2*replicaReach, to+2*replicaReach
		err = raw.readReplicas(&w)
	default:
		err = raw.readLane(&raw.samples, &w, plainLane, from, to)
	}
	r.err = cmp.Or(r.err, err)
	appendSamples(&r.samples, raw.samples.Slice(between(raw.samples.T, from, to)))
}

func (r *Rollup) rawBetween(from, to int64) codec.Samples {
	return r.samples.Slice(between(r.samples.T, from, to))
}

// settle gives each hour of a stretch to the raw samples, unless the rollup stands for more.
func (r *Rollup) settle(s stretch) {
	counts := &r.rolled.samples
	counts.Reset()
	r.decode(counts, setOf(r.deltas).counts, s.from, s.to)
	next := s.from
	for at := 0; at < counts.Len(); {
		hour, rolled := stretch{startOfHour(counts.T[at]), endOfHour(counts.T[at]), fromExpired}, 0
		for ; at < counts.Len() && counts.T[at] <= hour.to; at++ {
			if count := counts.V[at]; count >= 1 {
				rolled += int(count)
			} else {
				rolled++ // a stale marker
			}
		}
		if from, to := between(r.samples.T, hour.from, hour.to); rolled > to-from {
			r.segments, next = appendStretch(appendStretch(r.segments, stretch{next, hour.from - 1, fromRaw}), hour), hour.to+1
		}
	}
	r.segments = appendStretch(r.segments, stretch{next, s.to, fromRaw})
}

// decode appends a stored column's entries from one time to another.
func (r *Rollup) decode(dst *codec.Samples, a Aggregate, from, to int64) {
	decoder := &r.rolled.decoder
	if a == Outline {
		decoder = &r.outlines
	}
	for p := range r.rolled.eachPiece(r.series) {
		if p.lane == a.lane() && from <= to {
			r.fail(decoder.Decode(dst, p.cell.of(r.rolled.cells), from, to))
		}
	}
}

func (r *Rollup) decodeSet(dst *columns, deltas bool, from, to int64) {
	for set, a := setOf(deltas), setOf(deltas).outline; a <= set.last; a++ {
		r.decode(&dst[a], a, from, to)
	}
}

// decodeAll appends every stored column's entries from one time to another.
func (r *Rollup) decodeAll(dst *columns, from, to int64) {
	r.decodeSet(dst, false, from, to)
	r.decodeSet(dst, true, from, to)
}

// has reports whether the stored rollup has anything from one time to another.
func (r *Rollup) has(from, to int64) bool {
	found := &r.rolled.samples
	found.Reset()
	r.decode(found, Sizes, from, to)
	r.decode(found, deltaSizes, from, to)
	return found.Len() > 0
}

// put replaces the series' row in a period, all of which was gathered.
func (r *Rollup) put(out *cellWriter, period rowkey.Day, c *columns) {
	out.startRow(slices.Concat(rowkey.AppendDay(nil, r.rolled.part.bucket, period), r.series.prefix, []byte(r.series.key)))
	for a := range columnCount {
		written, part := out.putSamples(a.lane(), 0, &c[a]), 0
		for p := range r.rolled.eachPiece(r.series) {
			if p.lane != a.lane() {
				continue
			}
			if part++; part > written {
				out.remove(chunkFamily, p.lane, part-1, 0)
			}
		}
	}
}
