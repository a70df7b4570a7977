package series

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// reach returns the times whose points decide what a series reads as in the query's range.
func (q *Query) reach(series *selected) (mint, maxt int64) {
	mint, maxt = q.Min, q.Max
	if series.lanes&hasReplicas != 0 {
		mint, maxt = mint-2*replicaReach, maxt+2*replicaReach
	}
	if series.lanes&hasDeltas != 0 && !q.RawDeltas {
		mint, maxt = min(mint, rowkey.DayOf(q.Min).Start()), q.Max+rowkey.DayMillis
	}
	return mint, maxt
}

// plan lists the part's wanted series and their row ranges; neighbours share a range.
func (r *reader) plan(s *Selection, p part, keep func(int) bool) {
	r.selection, r.part = s, p
	r.wanted, r.keys = r.wanted[:0], r.keys[:0]
	mint, maxt := s.query.Min, s.query.Max
	for i := p.first; i < p.end; i++ {
		if keep == nil || keep(i) {
			w := wantedSeries{selected: &s.series[i], number: i}
			w.mint, w.maxt = s.query.reach(w.selected)
			mint, maxt = min(mint, w.mint), max(maxt, w.maxt)
			if n := len(r.wanted); n > 0 && r.wanted[n-1].metric() == w.metric() {
				w.prefix = r.wanted[n-1].prefix
			} else {
				start := len(r.keys)
				r.keys = rowkey.AppendMetric(r.keys, s.query.Tenant, w.metric())
				w.prefix = slices.Clip(r.keys[start:])
			}
			r.wanted = append(r.wanted, w)
		}
	}
	r.keyLanes()
	r.ranges, r.packRanges, r.packsFrom = r.ranges[:0], r.packRanges[:0], math.MaxInt64
	nextPeriod := 0
	for _, e := range daysBetween(s.store.directory.days(s.query.Tenant), rowkey.DayOf(mint), rowkey.DayOf(maxt)) {
		entry := &e.buckets[p.bucket]
		if entry.reaches(e.day, mint) {
			r.ranges = r.appendRanges(r.ranges, e.day, e.day)
		}
		if first := periodOf(e.day); entry.flags&packed != 0 && int(first) >= nextPeriod {
			r.packRanges, nextPeriod = r.appendRanges(r.packRanges, first, first+(periodDays-1)), int(first)+periodDays
			r.packsFrom = min(r.packsFrom, e.day.Start())
		}
	}
}

// keyLanes gives keys to the series with deltas or replicas that the query's days have only in
// the head, since their rows on other days may matter.
func (r *reader) keyLanes() {
	keyed := false
	for i := range r.wanted {
		if w := &r.wanted[i]; w.key == "" && w.lanes != 0 {
			r.labels = w.row.appendLabels(r.labels[:0])
			w.selected, keyed = new(*w.selected), true
			w.key = r.keyArena.add(r.selection.store.layout, w.row, rowkey.IDOf(rowkey.AppendCanonical(nil, r.labels)))
			w.afterGap = true
		}
	}
	if keyed {
		slices.SortStableFunc(r.wanted, func(a, b wantedSeries) int {
			return cmp.Or(bytes.Compare(a.prefix, b.prefix), strings.Compare(a.key, b.key))
		})
	}
}

// appendRanges appends the ranges of the rows that are kept under firstDay and reach to lastDay.
func (r *reader) appendRanges(ranges []table.Range, firstDay, lastDay rowkey.Day) []table.Range {
	// Keys that the buffer has outgrown stay valid where they are.
	bound := func(w *wantedSeries, suffix string) []byte {
		start := len(r.keys)
		r.keys = append(rowkey.AppendDay(r.keys, r.part.bucket, firstDay), w.prefix...)
		r.keys = append(append(r.keys, w.key...), suffix...)
		return slices.Clip(r.keys[start:])
	}
	var first, last *wantedSeries
	finish := func() {
		if first != nil {
			ranges, first = append(ranges, table.Range{Start: bound(first, ""), End: bound(last, "\x00")}), nil
		}
	}
	for i := range r.wanted {
		w := &r.wanted[i]
		if w.key == "" || w.lanes == 0 && (lastDay < w.firstDay || firstDay > w.lastDay) {
			continue
		}
		if first != nil && (w.afterGap || w.number != r.wanted[i-1].number+1 || w.metric() != last.metric()) {
			finish()
		}
		if last = w; first == nil {
			first = w
		}
	}
	finish()
	return ranges
}
