package series

import (
	"context"
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series/internal/stream"
	"github.com/salar/salar/storage/table"
)

// Query selects series.
type Query struct {
	Tenant string
	// Min and Max bound the timestamps, both included. Any int64 is valid.
	Min, Max int64
	// Selectors are alternatives: a series is selected if it meets every matcher of any one.
	// No selectors select every series.
	Selectors [][]*labels.Matcher
	// Buckets, if set, are the only ones to look in. A node of a cluster must serve them all.
	Buckets *rowkey.BucketSet
	// Hidden includes the series that are stored under a HiddenName.
	Hidden bool
	// RawDeltas reads a delta series as its points (ST to T, where T may repeat) instead of as
	// running totals, and selects any other samples under the same labels as a second series.
	RawDeltas bool
	// Grow, if set, is told by Select of each run of series that it has added, and can stop it with
	// an error. It must not wait.
	Grow func(series int) error
}

// clamp limits the range to the times that can be stored, and reports whether any are left.
func (q *Query) clamp() bool {
	q.Min, q.Max = max(q.Min, 0), min(q.Max, rowkey.MaxTime)
	return q.Min <= q.Max
}

func (q *Query) days() (first, last rowkey.Day) { return rowkey.DayOf(q.Min), rowkey.DayOf(q.Max) }

// headView is a bucket's pinned generations that share a roster, oldest first.
type headView struct {
	bucket      *bucket
	generations []*generation
}

func (v *headView) unpin() {
	for _, g := range v.generations {
		g.unpin()
	}
}

// headTable is a frozen table of the head in which something may match.
type headTable struct {
	view  *headView
	table *labelTable
	bound [][]test
}

// pinHead must come before any look at the tables: what a flush moves in between is then seen
// twice, which does no harm, instead of not at all.
func (s *Store) pinHead(f *filter) (views []*headView, tables []headTable, err error) {
	buckets := f.buckets(s.layout)
	for _, b := range s.buckets {
		if !buckets.Has(b.number) {
			continue
		}
		b.mu.RLock()
		if b.closed {
			err = ErrClosed
		}
		var few [4]*generation
		for generations := append(append(few[:0], b.sealed...), b.active); err == nil && len(generations) > 0; {
			n := 1
			for n < len(generations) && generations[n].roster == generations[0].roster {
				n++
			}
			before := len(tables)
			if tables = appendTablesLocked(tables, generations[:n], f); len(tables) > before {
				view := &headView{b, slices.Clone(generations[:n])}
				for i := before; i < len(tables); i++ {
					tables[i].view = view
				}
				views = append(views, view)
				for _, g := range view.generations {
					g.pin()
				}
			}
			generations = generations[n:]
		}
		b.mu.RUnlock()
	}
	return views, tables, err
}

// appendTablesLocked leaves their view unset.
func appendTablesLocked(tables []headTable, generations []*generation, f *filter) []headTable {
	minTime, maxTime := int64(math.MaxInt64), int64(math.MinInt64)
	for _, g := range generations {
		minTime, maxTime = min(minTime, g.minTime), max(maxTime, g.maxTime)
	}
	if minTime > maxTime {
		return tables
	}
	first, last := f.query.days()
	outside := maxTime < first.Start() || minTime > last.End()
	add := func(t *labelTable) {
		// Deltas and replicas outside the range can bear on it.
		if t == nil || outside && !slices.ContainsFunc(t.shapes, func(s *shape) bool { return s.lanes != 0 }) {
			return
		}
		if bound := f.bind(t); len(bound) > 0 {
			tables = append(tables, headTable{table: t.frozen(), bound: bound})
		}
	}
	metrics := generations[0].roster.tenants[f.query.Tenant]
	for _, metric := range f.metrics {
		add(metrics[metric])
	}
	if f.metrics == nil {
		for _, t := range metrics {
			if !f.rulesOut(t) {
				add(t)
			}
		}
	}
	return tables
}

// headMatch is a lane in the head whose labels match.
type headMatch struct {
	row  labelRow
	id   rowkey.ID
	lane lane
	// present says that it has a point on one of the query's days.
	present bool
	// current says that the row has the lane's newest traits.
	current bool
}

// matchesPerLock bounds how long a query keeps writers from a bucket.
const matchesPerLock = 2048

// appendMatches appends the table's matching lanes that have points.
func (t headTable) appendMatches(dst []headMatch, f *filter) ([]headMatch, error) {
	b, r := t.view.bucket, t.view.generations[0].roster
	first, last := f.query.days()
	var probe dayProbe
	for _, s := range t.table.shapes {
		for starts := range slices.Chunk(f.rows(s, t.bound), matchesPerLock) {
			b.mu.RLock()
			for _, start := range starts {
				series := s.cells[start]
				m := &r.members[series]
				match := headMatch{row: labelRow{s, start}, id: m.id, lane: r.laneOf(series)}
				match.current = m.start == start && r.shapes[m.shape].signature == s.signature
				for _, g := range t.view.generations {
					match.present = match.present || probe.hasPoint(&g.streams, series, match.lane, first, last)
				}
				if match.present || match.lane != plainLane {
					dst = append(dst, match)
				}
			}
			b.mu.RUnlock()
		}
	}
	return dst, probe.err
}

// dayProbe tells on which days a stream has points, and decodes it only when its bounds do not say.
type dayProbe struct {
	reader    stream.Reader
	samples   codec.Samples
	exemplars []exemplar.Exemplar
	err       error
}

func (p *dayProbe) hasPoint(streams *stream.Set, series uint32, l lane, first, last rowkey.Day) bool {
	s := streams.Get(series)
	from, to := s.Days()
	maxt := last.End()
	if l == deltaLane {
		maxt += rowkey.DayMillis
	}
	switch {
	case s.Empty() || to < first || from.Start() > maxt:
		return false
	case first <= from && from <= last || to <= last:
		return true
	}
	p.samples.Reset()
	p.exemplars = p.exemplars[:0]
	if err := p.reader.Samples(&p.samples, &s, streams.Blocks(), first.Start(), maxt); err != nil {
		p.err = err
	}
	for i := range p.samples.Len() {
		if sample := p.samples.At(i); sample.T <= last.End() || deltaStart(sample.T, sample.ST) <= last.End() {
			return true
		}
	}
	if err := p.reader.Exemplars(&p.exemplars, &s, streams.Blocks(), first.Start(), last.End()); err != nil {
		p.err = err
	}
	return len(p.exemplars) > 0
}

type catalogVisitor func(day rowkey.Day, bucket int, c *catalog) error

// walkCatalog visits the catalogs in which something may match; those of one metric and bucket
// come in the order of their days.
func (s *Store) walkCatalog(ctx context.Context, f *filter, entries []dayEntry, visit catalogVisitor) error {
	if len(entries) == 0 {
		return nil
	}
	buckets := f.buckets(s.layout)
	for entries := range slices.Chunk(entries, daysPerLoad) {
		days := dayNumbers(entries)
		metrics, err := s.metricsOn(ctx, f, days)
		if err != nil {
			return err
		}
		for _, metric := range metrics {
			cached, err := s.catalogsOf(ctx, f.query.Tenant, metric, days)
			for i := 0; err == nil && i < len(cached); i++ {
				if f.skipsRepeats && isBetweenEquals(cached, i) {
					continue
				}
				for _, c := range cached[i].catalogs {
					if err == nil && buckets.Has(c.bucket) && !f.rulesOut(&c.labelTable) {
						err = visit(days[i], c.bucket, c.catalog)
					}
				}
			}
			if err == nil {
				err = ctx.Err()
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// isBetweenEquals reports whether a day has the catalogs of both its neighbours.
func isBetweenEquals(days []*cacheEntry, i int) bool {
	return 0 < i && i+1 < len(days) && slices.Equal(days[i].catalogs, days[i-1].catalogs) && slices.Equal(days[i].catalogs, days[i+1].catalogs)
}

// walkBucket visits a bucket's catalogs day by day, in one scan that leaves the cache alone.
func (s *Store) walkBucket(ctx context.Context, tenant string, bucket int, entries []dayEntry, visit catalogVisitor) error {
	ranges := make([]table.Range, len(entries))
	for i, e := range entries {
		ranges[i] = tenantRange(bucket, e.day, tenant)
	}
	latest := map[string]*sharedCatalog{}
	return s.scanCatalog(ctx, ranges, func(key, data []byte) error {
		metric, err := metricOfCatalog(key, data)
		if err != nil {
			return err
		}
		if latest[metric], err = s.decodeUnless(latest[metric], tenant, metric, data); err != nil {
			return err
		}
		_, day := rowkey.SplitDay(key)
		return visit(day, bucket, latest[metric].catalog)
	})
}

func dayNumbers(entries []dayEntry) []rowkey.Day {
	days := make([]rowkey.Day, len(entries))
	for i, e := range entries {
		days[i] = e.day
	}
	return days
}
