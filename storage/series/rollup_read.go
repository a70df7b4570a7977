package series

import (
	"cmp"
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/prometheus/prometheus/model/value"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
)

// History reads a selection as far back as its rollups go. It is safe for concurrent use.
type History struct {
	*Selection
	// resolution is the longest slot that has stood in for expired samples.
	resolution atomic.Int64
}

// History returns a view of the selection that reaches beyond its raw samples.
func (s *Selection) History() *History { return &History{Selection: s} }

// Resolution returns the resolution of the rollups that have been read in place of expired
// samples, or zero if none have.
func (h *History) Resolution() time.Duration {
	return time.Duration(h.resolution.Load()) * time.Millisecond
}

// Slot returns the longest slot of a rollup, in milliseconds, that divides all the given times and
// lengths, or zero if none does.
func Slot(times ...int64) int64 {
	slot := hourMillis
	for _, t := range times {
		if t%fineSlot != 0 {
			return 0
		}
		if t%hourMillis != 0 {
			slot = fineSlot
		}
	}
	return slot
}

// Read is Selection.Read, with an estimate in place of the samples that have expired.
func (h *History) Read(ctx context.Context, part int, keep func(i int) bool, visit func(i int, samples *codec.Samples) error) error {
	r, err := h.openOrRead(ctx, part, keep, 0, visit)
	if r == nil {
		return err
	}
	defer r.close()
	for k := range r.rolled.wanted {
		r.moveTo(k)
		samples := r.estimate(ctx)
		if h.note(r); r.err == nil && samples.Len() > 0 {
			r.err = visit(r.series.number, samples)
		}
		if r.err != nil {
			return r.err
		}
	}
	return nil
}

// ReadRollups offers the part's series to take, as rollups, and then reads for visit those that it
// declined or that rollups would not serve. The caller's windows lie between multiples of slot,
// which Slot returned. If that is zero, rollups stand only for samples that have expired.
func (h *History) ReadRollups(ctx context.Context, part int, keep func(i int) bool, slot int64,
	take func(i int, r *Rollup) (taken bool, err error), visit func(i int, samples *codec.Samples) error,
) error {
	r, err := h.openOrRead(ctx, part, keep, slot, visit)
	if r == nil {
		return err
	}
	declined, err := h.offer(r, take)
	if r.close(); len(declined) == 0 || err != nil {
		return err
	}
	return h.Read(ctx, part, func(i int) bool { return declined[i] }, visit)
}

func (h *History) offer(r *Rollup, take func(int, *Rollup) (bool, error)) (declined map[int]bool, err error) {
	declined = map[int]bool{}
	for k := range r.rolled.wanted {
		taken := false
		// Running totals are not rolled up, since a late delta changes all that follow it.
		if r.moveTo(k); r.series.lanes&hasDeltas == 0 || h.query.RawDeltas {
			if r.load(r.series.lanes&hasDeltas != 0, h.query.Min, h.query.Max); r.err == nil {
				taken, err = take(r.series.number, r)
			}
		}
		if err = cmp.Or(r.err, err); err != nil {
			return nil, err
		}
		if taken {
			h.note(r)
		} else {
			declined[r.series.number] = true
		}
	}
	return declined, nil
}

func (h *History) note(r *Rollup) {
	for known := h.resolution.Load(); r.beyondRaw && known < r.tier.slot; known = h.resolution.Load() {
		h.resolution.CompareAndSwap(known, r.tier.slot)
	}
}

// openOrRead returns the part's rollups, or if they have no share in it reads its samples for visit.
// If samples expired between choosing where to read and reading there, it chooses again.
func (h *History) openOrRead(ctx context.Context, part int, keep func(int) bool, slot int64, visit func(int, *codec.Samples) error) (*Rollup, error) {
	moves, raw := &h.store.buckets[h.parts[part].bucket].moves, h.store.newReader()
	defer h.store.releaseReader(raw)
	for {
		before := moves.Load()
		r, err := h.open(ctx, part, keep, slot)
		if r == nil && err == nil {
			err = raw.gather(ctx, h.Selection, h.parts[part], keep, chunkFamily)
		}
		switch settled := moves.Load() == before; {
		case err != nil:
			return nil, err
		case settled && r == nil:
			return nil, raw.visitAll(ctx, visit)
		case settled:
			return r, nil
		case r != nil:
			r.close()
		}
	}
}

// open gathers a part, or returns nil if rollups have no share in it.
func (h *History) open(ctx context.Context, part int, keep func(int) bool, slot int64) (*Rollup, error) {
	s, p := h.store, h.parts[part]
	if s.rollups.retention == 0 {
		return nil, nil
	}
	mint, maxt := h.query.Min, h.query.Max
	for i := p.first; i < p.end; i++ {
		if series := &h.series[i]; series.lanes&hasDeltas != 0 {
			from, to := h.query.reach(series)
			mint, maxt = min(mint, from), max(maxt, to)
		}
	}
	unflushedFrom, unflushedTo := h.unflushedDays(p)
	// For less than a day, the rows of raw samples are the smaller.
	worthwhile, usesRollups := slot > 0 && maxt-mint+1 >= rowkey.DayMillis, false
	stretches := s.stretches(h.query.Tenant, p.bucket, rowkey.DayOf(mint), rowkey.DayOf(maxt), func(day rowkey.Day, entry bucketDay) source {
		unflushed, from := unflushedFrom <= day && day <= unflushedTo, fromRaw
		switch {
		case entry.flags&expired != 0 && (unflushed || entry.hasRaw()):
			from = fromEither
		case entry.flags&expired != 0:
			from = fromExpired
		case worthwhile && !unflushed && entry.flags&rolledUp != 0 && (entry.flags&packed == 0 || entry.samples > maxSparseSamples): // Packs are smaller than their rollups.
			from = fromRollup
		}
		usesRollups = usesRollups || from != fromRaw
		return from
	})
	if !usesRollups {
		return nil, nil
	}
	index := fineTier
	if slot == hourMillis {
		index = hourlyTier
	}
	return s.openRollup(ctx, h.Selection, p, keep, index, stretches)
}

// unflushedDays returns the days on which the head bears on the part's series.
func (s *Selection) unflushedDays(p part) (first, last rowkey.Day) {
	b := s.store.buckets[p.bucket]
	b.mu.RLock()
	defer b.mu.RUnlock()
	mint, maxt := int64(math.MaxInt64), int64(math.MinInt64)
	for i := p.first; i < p.end; i++ {
		for at := s.series[i].head; at != 0; at = s.heads[at-1].next {
			head := &s.heads[at-1]
			for _, g := range head.view.generations {
				if state := g.streams.Get(head.series); !state.Empty() {
					from, to := state.Days()
					start, end := from.Start(), to.End()
					if s.series[i].lanes&hasReplicas != 0 {
						start, end = max(start, g.minTime)-2*replicaReach, min(end, g.maxTime)+2*replicaReach
					}
					mint, maxt = min(mint, start), max(maxt, end)
				}
			}
		}
	}
	return rowkey.DayOf(mint), rowkey.DayOf(maxt)
}

// Column returns an aggregate over the query's range. Where raw samples are read, each is a run of
// its own. Deltas have only an outline. The column may be changed, and is valid until the series'
// turn ends or the same one is asked for again. A fault in it fails the whole read.
func (r *Rollup) Column(a Aggregate) *codec.Samples {
	dst, stored := &r.columns[a], a
	if dst.Reset(); r.deltas {
		stored = deltaOutline
	}
	for _, s := range r.segments {
		from, to, before := max(s.from, r.mint), min(s.to, r.maxt), dst.Len()
		if s.source != fromRaw {
			if r.decode(dst, stored, from, to); stored == Minima || stored == Maxima {
				r.completeExtremes(dst, before, from, to)
			}
			r.beyondRaw = r.beyondRaw || s.source == fromExpired && dst.Len() > before
		} else if raw := r.rawBetween(from, to); a == Sizes {
			appendOnes(dst, &raw)
		} else if a != falls {
			appendSamples(dst, raw)
		}
	}
	r.read += dst.Len()
	// The caller gets its own slice headers, so that it cannot shrink the buffers.
	r.lent[a] = *dst
	return &r.lent[a]
}

// completeExtremes merges the outline into the extremes from index start on, unless every run has one.
func (r *Rollup) completeExtremes(dst *codec.Samples, start int, from, to int64) {
	outline, stored := &r.rolled.samples, &r.rolled.lane
	outline.Reset()
	if r.decode(outline, Sizes, from, to); outline.Len() == dst.Len()-start {
		return
	}
	outline.Reset()
	r.decode(outline, Outline, from, to)
	stored.Reset()
	appendSamples(stored, dst.Slice(start, dst.Len()))
	*dst = dst.Slice(0, start)
	next := 0
	for i, t := range stored.T {
		for ; next < outline.Len() && outline.T[next] < t; next++ {
			dst.Append(outline.At(next))
		}
		dst.Append(stored.At(i))
	}
	appendSamples(dst, outline.Slice(next, outline.Len()))
}

func appendOnes(dst, raw *codec.Samples) {
	dst.T = append(dst.T, raw.T...)
	for i := range raw.T {
		if raw.IsStale(i) {
			dst.V = append(dst.V, math.Float64frombits(value.StaleNaN))
		} else {
			dst.V = append(dst.V, 1)
		}
	}
}

// Deltas reports whether the series is read as its deltas.
func (r *Rollup) Deltas() bool { return r.deltas }

// HidesFalls reports whether the outline may lack a fall, as that of a gauge does, and so cannot
// be read as a counter.
func (r *Rollup) HidesFalls() bool { return !r.deltas && r.Column(falls).Len() > 0 }

// estimate returns the series as Selection.Read would, had nothing expired.
func (r *Rollup) estimate(ctx context.Context) *codec.Samples {
	w, q := r.series, &r.selection.query
	out, totals := &r.estimated, w.lanes&hasDeltas != 0 && !q.RawDeltas && keepsTotals(w.row)
	r.estimateLanes(out, w.lanes&hasDeltas != 0 && !totals, q.Min, q.Max)
	if totals {
		mint, maxt := q.reach(w.selected)
		r.estimateLanes(&r.estimatedDeltas, true, max(mint, rowkey.DayOf(q.Min).Start()), maxt)
		r.appendTotals(ctx, out, &r.estimatedDeltas)
	}
	r.lent[Outline] = out.Slice(between(out.T, q.Min, q.Max))
	r.read += r.lent[Outline].Len()
	return &r.lent[Outline]
}

// estimateLanes replaces dst with the whole hours from mint to maxt.
func (r *Rollup) estimateLanes(dst *codec.Samples, deltas bool, mint, maxt int64) {
	dst.Reset()
	r.load(deltas, mint, maxt)
	for _, s := range r.segments {
		if s.source == fromRaw {
			appendSamples(dst, r.rawBetween(s.from, s.to))
			continue
		}
		r.columns.reset()
		r.decodeSet(&r.columns, deltas, s.from, s.to)
		before := dst.Len()
		if deltas && !r.columns.estimateDeltas(dst, extremeRole(r.series.metric())) || !deltas && !r.columns.estimateSamples(dst) {
			r.fail(errMalformedValue)
		}
		from, to := between(dst.T[before:], mint, maxt)
		r.beyondRaw = r.beyondRaw || from < to
	}
}

// appendTotals adds to dst the running totals of deltas that start at the query's first midnight.
func (r *Rollup) appendTotals(ctx context.Context, dst, deltas *codec.Samples) {
	raw, q := r.raw, &r.selection.query
	if deltas.Len() == 0 || r.err != nil {
		return
	}
	if r.err = raw.readLane(&raw.joined, r.rawSeries, deltaLane, math.MinInt64, rowkey.DayOf(q.Min).Start()-1); r.err != nil {
		return
	}
	var before dayTotal
	series := deltaSeries{raw.part.bucket, string(r.rawSeries.prefix) + r.rawSeries.key}
	if before, r.err = r.selection.store.totalBefore(ctx, raw, series, rowkey.DayOf(deltas.T[0]), &raw.joined); r.err == nil {
		appendRunningTotals(dst, deltas, before, q.Min, q.Max)
		raw.sorter.settle(dst, plainLane)
	}
}
