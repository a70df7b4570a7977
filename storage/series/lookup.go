package series

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/common/model"

	"github.com/salar/salar/rowkey"
)

// LabelNames returns the sorted label names of the matching series.
func (s *Store) LabelNames(ctx context.Context, q Query) ([]string, error) {
	// No label has the empty name, so the index of the names can go by it.
	return s.lookUp(ctx, q, "", func(f *filter, names textSet) error {
		return s.eachMatch(ctx, f, func(s *shape, _ []uint32) {
			if s.table.metric != "" {
				names.add(model.MetricNameLabel)
			}
			for _, name := range s.names {
				names.add(name)
			}
		}, nil)
	})
}

// LabelValues returns the sorted values of a label in the matching series.
func (s *Store) LabelValues(ctx context.Context, q Query, name string) ([]string, error) {
	if name == "" {
		return nil, nil
	}
	return s.lookUp(ctx, q, name, func(f *filter, values textSet) error {
		if name == model.MetricNameLabel {
			return s.eachMatch(ctx, f, func(s *shape, _ []uint32) { values.add(s.table.metric) }, values)
		}
		var seen []bool
		return s.eachMatch(ctx, f, func(s *shape, starts []uint32) {
			column := s.column(name)
			if column == 0 {
				return
			}
			seen = append(seen[:0], make([]bool, s.table.symbols.Len())...)
			for _, start := range starts {
				if code := s.cells[int(start)+column]; !seen[code] {
					seen[code] = true
					values.add(s.table.symbols.Text(code))
				}
			}
		}, nil)
	})
}

// lookUp returns, sorted, what collect finds. Without selectors it goes through the label's index.
func (s *Store) lookUp(ctx context.Context, q Query, label string, collect func(*filter, textSet) error) (values []string, err error) {
	if !q.clamp() {
		return nil, nil
	}
	f := newFilter(&q)
	err = s.whileServing(ctx, f, func(*tenure) (err error) {
		if len(q.Selectors) == 0 && !q.Hidden {
			values, err = s.indexedValues(ctx, q, f.buckets(s.layout), label, func(buckets *rowkey.BucketSet, first bool, found textSet) error {
				f.only, f.once = buckets, first
				return collect(f, found)
			})
			return err
		}
		found := textSet{}
		err = collect(f, found)
		values = found.sorted()
		return err
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

// textSet copies its strings, so that an answer does not keep whole dictionaries alive.
type textSet map[string]struct{}

func (t textSet) add(s string) {
	if _, known := t[s]; !known && s != "" {
		t[strings.Clone(s)] = struct{}{}
	}
}

func (t textSet) sorted() []string { return slices.Sorted(maps.Keys(t)) }

// eachMatch visits the shapes that have matching series on the query's days, with their rows.
// A caller that wants only metric names passes the set of them, and is spared the catalogs if
// the selectors test nothing else.
func (s *Store) eachMatch(ctx context.Context, f *filter, visit func(s *shape, starts []uint32), metrics textSet) error {
	q := f.query
	if err := s.eachHeadMatch(ctx, f, visit, metrics); err != nil {
		return err
	}
	first, last := q.days()
	days := daysBetween(s.directory.days(q.Tenant), first, last)
	if metrics != nil && f.metrics == nil && testsOnlyNames(q) {
		for days := range slices.Chunk(days, daysPerLoad) {
			names, err := s.metricsOn(ctx, f, dayNumbers(days))
			if err != nil {
				return err
			}
			for _, name := range names {
				metrics.add(name)
			}
		}
		return nil
	}
	match := func(c *catalog) {
		bound := f.bind(&c.labelTable)
		for _, s := range c.shapes {
			if starts := f.rows(s, bound); len(starts) > 0 {
				visit(s, starts)
			}
		}
	}
	if f.once && len(days) > daysPerLoad {
		return s.sweepCatalogs(ctx, f, days, match)
	}
	latest := make([]*catalog, len(s.buckets))
	f.skipsRepeats = true
	return s.walkCatalog(ctx, f, days, func(_ rowkey.Day, bucket int, c *catalog) error {
		if _, known := metrics[c.metric]; !known && latest[bucket] != c {
			latest[bucket] = c
			match(c)
		}
		return nil
	})
}

// sweepCatalogs visits, one at a time, each catalog that differs from its metric's on the day
// before. Over many days one scan of each bucket is far quicker than a read for each metric.
func (s *Store) sweepCatalogs(ctx context.Context, f *filter, days []dayEntry, visit func(*catalog)) error {
	var visiting sync.Mutex
	return s.eachBucket(ctx, f.buckets(s.layout), func(ctx context.Context, b *bucket) error {
		latest := map[string]*catalog{}
		return s.walkBucket(ctx, f.query.Tenant, b.number, days, func(_ rowkey.Day, _ int, c *catalog) error {
			if latest[c.metric] != c {
				latest[c.metric] = c
				visiting.Lock()
				defer visiting.Unlock()
				visit(c)
			}
			return nil
		})
	})
}

func testsOnlyNames(q *Query) bool {
	for _, selector := range q.Selectors {
		for _, m := range selector {
			if m.Name != model.MetricNameLabel {
				return false
			}
		}
	}
	return true
}

func (s *Store) eachHeadMatch(ctx context.Context, f *filter, visit func(s *shape, starts []uint32), metrics textSet) error {
	views, tables, err := s.pinHead(f)
	for _, v := range views {
		defer v.unpin()
	}
	var matches []headMatch
	var starts []uint32
	for _, t := range tables {
		if _, known := metrics[t.table.metric]; known || err != nil {
			continue
		}
		if matches, err = t.appendMatches(matches[:0], f); err == nil {
			err = ctx.Err()
		}
		for i, m := range matches {
			if m.present {
				starts = append(starts, m.row.start)
			}
			if lastOfShape := i+1 == len(matches) || matches[i+1].row.shape != m.row.shape; lastOfShape && len(starts) > 0 {
				visit(m.row.shape, starts)
				starts = starts[:0]
			}
		}
	}
	return err
}
