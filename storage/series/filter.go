package series

import (
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/series/internal/symbols"
)

// filter applies a query's selectors to label tables. It is for one goroutine.
type filter struct {
	query *Query
	// metrics lists the only metrics that can match; it is nil if the selectors leave that open.
	metrics []string
	// byMetric remembers the selectors that accept each metric's name.
	byMetric map[string]*metricSelectors
	latest   *metricSelectors
	// anyName says that no selector tests the name.
	anyName bool
	// clues holds a value that each selector needs. It is nil if one needs none, or metrics is set.
	clues    []symbols.Key
	extremes bool
	// skipsRepeats spares the visitor all but the ends of a run of days with the same catalogs.
	skipsRepeats bool
	// only, if set, holds the buckets to look in.
	only *rowkey.BucketSet
	// once says that the answer will be kept, so that caching what it reads would gain nothing.
	once bool

	verdicts []verdict
	kept     []uint32
}

type metricSelectors struct {
	metric    string
	selectors [][]*labels.Matcher
}

type verdict uint8

const (
	untested verdict = iota
	passes
	fails
)

func newFilter(q *Query) *filter {
	f := &filter{query: q, byMetric: map[string]*metricSelectors{}}
	for _, selector := range q.Selectors {
		names := rowkey.Values(selector, model.MetricNameLabel)
		if names == nil {
			f.metrics = nil
			break
		}
		f.metrics = append(f.metrics, names...)
	}
	slices.Sort(f.metrics)
	if f.metrics = slices.Compact(f.metrics); f.metrics == nil {
		f.clues = cluesOf(q.Selectors)
		f.anyName = len(q.Selectors) > 0 && !slices.ContainsFunc(q.Selectors, func(selector []*labels.Matcher) bool {
			return slices.ContainsFunc(selector, func(m *labels.Matcher) bool { return m.Name == model.MetricNameLabel })
		})
	}
	return f
}

// cluesOf takes each selector's longest value for its rarest.
func cluesOf(selectors [][]*labels.Matcher) (clues []symbols.Key) {
	for _, selector := range selectors {
		longest := ""
		for _, m := range selector {
			if m.Name != model.MetricNameLabel && isExact(m) && len(m.Value) > len(longest) {
				longest = m.Value
			}
		}
		if longest == "" {
			return nil
		}
		clues = append(clues, symbols.KeyOf(longest))
	}
	return clues
}

// rulesOut is a quick test for queries that look at the tables of every metric. It needs the lock
// of a table that is growing.
func (f *filter) rulesOut(t *labelTable) bool {
	for i := range f.clues {
		if t.symbols.MayHave(f.clues[i]) {
			return false
		}
	}
	return f.clues != nil
}

// withExtremes makes a family's hidden minimum and maximum match wherever its count does.
func (f *filter) withExtremes() { f.extremes, f.metrics = true, nil }

// selectors returns those that accept the metric's name.
func (f *filter) selectors(metric string) [][]*labels.Matcher {
	if f.anyName {
		if _, hidden := SplitHiddenName(metric); !hidden {
			return f.query.Selectors
		}
	}
	if f.latest == nil || f.latest.metric != metric {
		if f.latest = f.byMetric[metric]; f.latest == nil {
			f.latest = &metricSelectors{metric, f.accepting(metric)}
			f.byMetric[metric] = f.latest
		}
	}
	return f.latest.selectors
}

func (f *filter) accepting(metric string) (accepting [][]*labels.Matcher) {
	name := metric
	if f.extremes {
		name = visibleName(metric)
	}
	if _, hidden := SplitHiddenName(name); !hidden || f.query.Hidden {
		if len(f.query.Selectors) == 0 {
			accepting = [][]*labels.Matcher{nil}
		}
		for _, selector := range f.query.Selectors {
			if !slices.ContainsFunc(selector, func(m *labels.Matcher) bool {
				return m.Name == model.MetricNameLabel && !m.Matches(name)
			}) {
				accepting = append(accepting, selector)
			}
		}
	}
	return accepting
}

// buckets returns those that can hold a match.
func (f *filter) buckets(layout rowkey.Layout) (set rowkey.BucketSet) {
	if f.only != nil {
		return *f.only
	}
	if f.metrics == nil {
		set = layout.AllBuckets()
	}
	for _, metric := range f.metrics {
		for _, selector := range f.selectors(metric) {
			layout.AddBuckets(&set, f.query.Tenant, metric, selector)
		}
	}
	if f.query.Buckets != nil {
		return set.Within(*f.query.Buckets)
	}
	return set
}

// test is a matcher bound to a table's dictionary.
type test struct {
	*labels.Matcher
	exact bool // the label must have the value with this code
	code  uint32
}

// bind returns the selectors that the table's dictionary does not rule out, cheapest test first.
// It needs the lock of a table that is growing.
func (f *filter) bind(t *labelTable) (bound [][]test) {
next:
	for _, selector := range f.selectors(t.metric) {
		var tests []test
		for _, m := range selector {
			if m.Name != model.MetricNameLabel && isExact(m) {
				code, found := t.symbols.Find(symbols.KeyOf(m.Value))
				if !found {
					continue next
				}
				tests = append(tests, test{Matcher: m, exact: true, code: code})
			}
		}
		for _, m := range selector {
			if m.Name != model.MetricNameLabel && !isExact(m) {
				tests = append(tests, test{Matcher: m})
			}
		}
		bound = append(bound, tests)
	}
	return bound
}

func isExact(m *labels.Matcher) bool { return m.Type == labels.MatchEqual && m.Value != "" }

// rows returns where the shape's matching rows start, in order. They are valid until the next call.
func (f *filter) rows(s *shape, bound [][]test) []uint32 {
	f.kept = f.kept[:0]
	for _, tests := range bound {
		f.kept = f.appendRows(f.kept, s, tests)
	}
	if len(bound) > 1 {
		slices.Sort(f.kept)
		f.kept = slices.Compact(f.kept)
	}
	return f.kept
}

func (f *filter) appendRows(dst []uint32, s *shape, tests []test) []uint32 {
	for _, t := range tests {
		if s.column(t.Name) == 0 && !t.Matches("") {
			return dst
		}
	}
	base, stride := len(dst), s.stride()
	if len(tests) > 0 && tests[0].exact {
		dst, tests = s.appendRowsWith(dst, s.column(tests[0].Name), tests[0].code), tests[1:]
	} else {
		dst = slices.Grow(dst, s.rows())
		for start := 0; start < len(s.cells); start += stride {
			dst = append(dst, uint32(start))
		}
	}
	for _, t := range tests {
		if column := s.column(t.Name); column > 0 {
			dst = dst[:base+len(f.narrow(dst[base:], s, column, t))]
		}
	}
	return dst
}

// narrow keeps the rows that pass, and runs the matcher once for each distinct value.
func (f *filter) narrow(starts []uint32, s *shape, column int, t test) []uint32 {
	codes, dictionary := s.cells[column:], &s.table.symbols
	if t.exact {
		return slices.DeleteFunc(starts, func(start uint32) bool { return codes[start] != t.code })
	}
	if len(starts) < dictionary.Len()/64 {
		return slices.DeleteFunc(starts, func(start uint32) bool { return !t.Matches(dictionary.Text(codes[start])) })
	}
	f.verdicts = append(f.verdicts[:0], make([]verdict, dictionary.Len())...)
	return slices.DeleteFunc(starts, func(start uint32) bool {
		v := &f.verdicts[codes[start]]
		if *v == untested {
			if *v = fails; t.Matches(dictionary.Text(codes[start])) {
				*v = passes
			}
		}
		return *v == fails
	})
}

// ranks appends the places of the catalog's matching entries, in order.
func (f *filter) ranks(dst []uint32, c *catalog, layout rowkey.Layout) []uint32 {
	bound := f.bind(&c.labelTable)
	if len(bound) == 0 {
		return dst
	}
	base := len(dst)
	for _, s := range c.shapes {
		for _, start := range f.rows(s, bound) {
			dst = append(dst, s.cells[start])
		}
	}
	found := dst[base:]
	if len(found) > 0 {
		c.index(layout)
	}
	for i, tag := range found {
		if found[i] = uint32(i); len(found) < c.size {
			found[i] = c.ranks[tag]
		}
	}
	slices.Sort(found)
	return dst
}
