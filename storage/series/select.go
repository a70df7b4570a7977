package series

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"

	"github.com/salar/salar/rowkey"
)

// Select finds the matching series and reads no samples. The caller closes the selection.
func (s *Store) Select(ctx context.Context, q Query) (*Selection, error) {
	sel := &Selection{store: s, query: q}
	if !sel.query.clamp() {
		return sel, nil
	}
	b := selectionBuilder{selection: sel, filter: newFilter(&sel.query), groups: map[groupKey]*groupBuilder{}, mixesMetrics: true}
	b.filter.skipsRepeats = true
	err := s.whileServing(ctx, b.filter, func(t *tenure) error {
		if sel.tenure = t; t != nil {
			t.selections.Add(1)
		}
		views, head, err := s.pinHead(b.filter)
		if sel.views = views; err != nil {
			return err
		}
		return b.build(ctx, head, func(days []dayEntry, visit catalogVisitor) error { return s.walkCatalog(ctx, b.filter, days, visit) })
	})
	if err != nil {
		sel.Close()
		return nil, err
	}
	return sel, nil
}

// selectStored finds the matching series in one bucket's tables, and leaves the head aside.
// Each of its parts has one metric.
func (s *Store) selectStored(ctx context.Context, q Query, bucket int) (*Selection, error) {
	sel := &Selection{store: s, query: q}
	b := selectionBuilder{selection: sel, filter: newFilter(&sel.query), groups: map[groupKey]*groupBuilder{}}
	return sel, b.build(ctx, nil, func(days []dayEntry, visit catalogVisitor) error {
		return s.walkBucket(ctx, q.Tenant, bucket, days, visit)
	})
}

type selectionBuilder struct {
	selection    *Selection
	filter       *filter
	groups       map[groupKey]*groupBuilder
	ranks        []uint32
	mixesMetrics bool
	// added counts the series that Grow has not been told of.
	added int
}

type groupKey struct {
	metric string
	bucket int
}

// groupBuilder joins the days and the head of one metric in one bucket.
type groupBuilder struct {
	groupKey
	series []selected
	byID   idIndex // filled when a second source needs it
	sorted bool

	// The series of the catalog seen last, and the last day that had it.
	members []int32
	lastDay rowkey.Day
}

func (b *selectionBuilder) build(ctx context.Context, headTables []headTable, walk func([]dayEntry, catalogVisitor) error) error {
	sel, s := b.selection, b.selection.store
	first, last := sel.query.days()
	days := daysBetween(s.directory.days(sel.query.Tenant), first, last)
	// Most days have the catalog of the day before, and need no matching.
	previous := make([]struct {
		catalog *catalog
		group   *groupBuilder
	}, len(s.buckets))
	err := walk(days, func(day rowkey.Day, bucket int, c *catalog) error {
		if p := &previous[bucket]; p.catalog != c {
			p.catalog, p.group = c, b.addCatalog(day, bucket, c)
		} else if p.group != nil {
			p.group.lastDay = day
		}
		return b.report()
	})
	if err != nil {
		return err
	}
	for _, g := range b.groups {
		g.finishCatalogs()
	}
	if err := b.addHead(ctx, headTables); err != nil {
		return err
	}
	if b.assemble(len(days)); sel.query.RawDeltas {
		sel.splitMixed()
	}
	return nil
}

func (b *selectionBuilder) report() error {
	added, grow := b.added, b.selection.query.Grow
	if b.added = 0; added == 0 || grow == nil {
		return nil
	}
	return grow(added)
}

func (b *selectionBuilder) group(key groupKey) *groupBuilder {
	g := b.groups[key]
	if g == nil {
		g = &groupBuilder{groupKey: key, sorted: true}
		b.groups[key] = g
	}
	return g
}

// addCatalog returns the group that the catalog's matching series joined, or nil if it has none.
func (b *selectionBuilder) addCatalog(day rowkey.Day, bucket int, c *catalog) *groupBuilder {
	key := groupKey{c.metric, bucket}
	if b.ranks = b.filter.ranks(b.ranks[:0], c, b.selection.store.layout); len(b.ranks) == 0 {
		return nil
	}
	g := b.group(key)
	g.closeCatalog()
	g.lastDay = day
	joins := len(g.series) > 0
	g.series = slices.Grow(g.series, max(0, len(b.ranks)-len(g.series)))
	if g.members = slices.Grow(g.members, len(b.ranks)); joins {
		g.index(len(b.ranks))
	}
	for i, rank := range b.ranks {
		e, at := &c.entries[rank], int32(len(g.series))
		if joins {
			at = g.place(idOfKey(e.key))
		}
		if int(at) == len(g.series) {
			g.series, g.sorted = append(g.series, selected{row: e.row, key: e.key, firstDay: day, lanes: e.lanes}), !joins
			b.added++
		}
		series := &g.series[at]
		series.describeAs(e.row)
		series.afterGap = series.afterGap || rank > 0 && (i == 0 || b.ranks[i-1] != rank-1)
		g.members = append(g.members, at)
	}
	return g
}

// index readies byID for a source with so many series.
func (g *groupBuilder) index(coming int) {
	g.byID.reserve(max(coming, len(g.series)))
	for i := len(g.byID.ids); i < len(g.series); i++ {
		g.byID.add(idOfKey(g.series[i].key))
	}
}

// place returns where a series is, or else records that it comes next.
func (g *groupBuilder) place(id rowkey.ID) int32 {
	at := g.byID.find(id)
	if int(at) == len(g.series) {
		g.byID.add(id)
	}
	return at
}

func (s *selected) describeAs(row labelRow) {
	if s.lanes = s.lanes.with(row.shape.lanes); row.shape != s.row.shape && supersedes(row.shape, s.row.shape) {
		s.row = row
	}
}

func (g *groupBuilder) closeCatalog() {
	for _, at := range g.members {
		g.series[at].lastDay = g.lastDay
	}
	g.members = g.members[:0]
}

func (g *groupBuilder) finishCatalogs() {
	if g.closeCatalog(); !g.sorted {
		slices.SortFunc(g.series, func(a, b selected) int { return strings.Compare(a.key, b.key) })
		g.byID = idIndex{}
	}
}

func (b *selectionBuilder) addHead(ctx context.Context, tables []headTable) error {
	type bystander struct {
		headMatch
		view *headView
	}
	var matches []headMatch
	var bystanders []bystander
	for _, t := range tables {
		var err error
		if matches, err = t.appendMatches(matches[:0], b.filter); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		if len(matches) == 0 {
			continue
		}
		g := b.group(groupKey{t.table.metric, t.view.bucket.number})
		g.series = slices.Grow(g.series, max(0, len(matches)-len(g.series)))
		g.index(len(matches))
		b.selection.heads = slices.Grow(b.selection.heads, len(matches))
		for _, m := range matches {
			if !m.present {
				bystanders = append(bystanders, bystander{m, t.view})
				continue
			}
			at := g.place(m.id)
			if int(at) == len(g.series) {
				g.series = append(g.series, selected{row: m.row, lanes: m.lane.flags()})
				b.added++
			}
			b.attach(&g.series[at], m, t.view)
		}
		if err := b.report(); err != nil {
			return err
		}
	}
	// A lane with no point on the query's days selects nothing, but bears on a series that is selected.
	for _, m := range bystanders {
		g := b.group(groupKey{m.row.shape.table.metric, m.view.bucket.number})
		if at := g.byID.find(m.id); int(at) < len(g.series) {
			b.attach(&g.series[at], m.headMatch, m.view)
		}
	}
	return nil
}

func (b *selectionBuilder) attach(series *selected, m headMatch, view *headView) {
	if series.lanes = series.lanes.with(m.lane.flags()); m.current {
		series.describeAs(m.row)
	}
	sel := b.selection
	lane := headLane{view: view, series: m.row.tag(), lane: m.lane}
	for at := series.head; at != 0; at = sel.heads[at-1].next {
		if known := sel.heads[at-1]; known.view == lane.view && known.series == lane.series {
			return
		}
	}
	lane.next = series.head
	sel.heads = append(sel.heads, lane)
	series.head = int32(len(sel.heads))
}

// partSize returns the most series in a part.
func partSize(series, days int, millis int64) int {
	// A part's cells are held at once, so it has fewer series the more days it spans.
	size := min(max(2048/max(1, days), 16), 256)
	// A few parts are made equal, and as many as there are cores, if each is then worth waking one for.
	const worthwhileHours = 128
	cores, parts := runtime.GOMAXPROCS(0), (series+size-1)/size
	if series == 0 || parts > 4*cores {
		return size
	}
	hours := min(millis/hourMillis, 24*int64(days+1))
	parts = max(parts, min((parts+cores-1)/cores*cores, int(int64(series)*hours/worthwhileHours)))
	return (series + parts - 1) / parts
}

// assemble numbers the series and cuts the groups into parts.
func (b *selectionBuilder) assemble(days int) {
	sel := b.selection
	groups, total := make([]*groupBuilder, 0, len(b.groups)), 0
	for _, g := range b.groups {
		groups, total = append(groups, g), total+len(g.series)
	}
	slices.SortFunc(groups, func(a, b *groupBuilder) int { return cmp.Or(a.bucket-b.bucket, strings.Compare(a.metric, b.metric)) })
	size := partSize(total, days, sel.query.Max-sel.query.Min)
	sel.series = make([]selected, 0, total)
	open := false // the last part can take another metric
	for _, g := range groups {
		// Small metrics share a part, and so a scan. A capped name does not sort as its key does.
		mixes := b.mixesMetrics && len(g.metric) <= rowkey.MaxField
		for series := range slices.Chunk(g.series, size) {
			last, end := len(sel.parts)-1, len(sel.series)+len(series)
			if open && mixes && sel.parts[last].bucket == g.bucket && end-sel.parts[last].first <= size {
				sel.parts[last].end = end
			} else {
				sel.parts = append(sel.parts, part{g.bucket, len(sel.series), end})
			}
			sel.series, open = append(sel.series, series...), mixes
		}
	}
}
