package promql

import (
	"cmp"
	"errors"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
)

// grouping picks the labels that decide which series belong together.
type grouping struct {
	// names are sorted. They are the labels to leave out if without is set.
	names   []string
	without bool
}

func newGrouping(names []string, without bool) grouping {
	names = slices.Clone(names)
	if without {
		names = append(names, model.MetricNameLabel, model.MetricTypeLabel, model.MetricUnitLabel)
	}
	slices.Sort(names)
	return grouping{slices.Compact(names), without}
}

// key returns the group of a series' labels, in the buffer.
func (g grouping) key(buffer []byte, ls labels.Labels) []byte {
	if g.without {
		return ls.BytesWithoutLabels(buffer, g.names...)
	}
	return ls.BytesWithLabels(buffer, g.names...)
}

// streamKey is like key, but builds the labels only if it must. The two do not agree.
func (g grouping) streamKey(buffer []byte, s *stream, i int) []byte {
	if g.without {
		return g.key(buffer, s.labels(i))
	}
	buffer = buffer[:0]
	for _, name := range g.names {
		buffer = scan.AppendKeyValue(buffer, s.label(i, name))
	}
	return buffer
}

// aggregator folds the columns of one group. Any method may return errDeclined.
type aggregator interface {
	add(i int, c column) error
	// merge takes over another worker's aggregator of the same kind.
	merge(other aggregator) error
	// appendRows appends the result, which may include empty rows.
	appendRows(t table, group labels.Labels) (table, error)
	// travel carries the state to another node, where it can be merged.
	travel(c *wire.Codec)
}

// aggregation is what the aggregators of one expression share.
type aggregation struct {
	ev    *evaluator
	expr  *parser.AggregateExpr
	input stream
	steps int
	// param is the k of topk or the q of quantile.
	param   float64
	charged tab

	newAggregator func(*aggregation) aggregator
}

// aggregatorFor returns the constructor of an expression's aggregators, or nil if it has none.
func aggregatorFor(e *parser.AggregateExpr) func(*aggregation) aggregator {
	param, isConstant := constant(e.Param)
	switch e.Op {
	case parser.SUM, parser.AVG:
		return newSummer
	case parser.COUNT, parser.GROUP:
		return newCounter
	case parser.MIN, parser.MAX:
		return newExtreme
	case parser.STDDEV, parser.STDVAR:
		return newSpread
	case parser.COUNT_VALUES:
		if _, plain := valueLabel(e); plain {
			return newValueCounter
		}
	case parser.QUANTILE:
		if isConstant && isQuantile(param) {
			return newQuantiler
		}
	case parser.TOPK, parser.BOTTOMK:
		if isConstant && 1 <= param && param < 1<<31 {
			return newRanking
		}
	}
	return nil
}

func (ev *evaluator) newAggregation(e *parser.AggregateExpr, g grid) *aggregation {
	a := &aggregation{ev: ev, expr: e, steps: g.Steps, newAggregator: aggregatorFor(e)}
	a.param, _ = constant(e.Param)
	return a
}

// aggregate evaluates an aggregation, for which node stands in the query.
func (ev *evaluator) aggregate(node parser.Expr, e *parser.AggregateExpr, g grid) (table, error) {
	a := ev.newAggregation(e, g)
	if a.newAggregator == nil {
		return ev.delegate(e, g)
	}
	t, err := a.push(node, g)
	if errors.Is(err, errDeclined) {
		if a.input, err = ev.stream(e.Expr, g); err != nil {
			return nil, err
		}
		if t, err = a.run(); errors.Is(err, errDeclined) {
			if t, err = ev.collect(a.input); err != nil {
				return nil, err
			}
			return ev.delegate(e, g, known{e.Expr, t})
		}
		a.input.close()
	}
	if err != nil {
		return nil, err
	}
	return t, ev.job.Reserve(t.bytes())
}

func (a *aggregation) reserve(bytes int64) error { return a.charged.add(a.ev.job, bytes) }

type group struct {
	labels labels.Labels
	aggregator
}

func (a *aggregation) run() (table, error) {
	defer a.charged.settle(a.ev.job)
	groups, err := a.fold()
	if err != nil {
		return nil, err
	}
	return a.rows(groups)
}

func (a *aggregation) rows(groups []group) (_ table, err error) {
	slices.SortFunc(groups, func(a, b group) int { return labels.Compare(a.labels, b.labels) })
	t := make(table, 0, len(groups))
	for i, g := range groups {
		if t, err = g.appendRows(t, g.labels); err != nil {
			return nil, err
		}
		groups[i].aggregator = nil
	}
	return t.withoutEmptyRows(), nil
}

func (a *aggregation) grouping() grouping {
	names := a.expr.Grouping
	if a.expr.Op == parser.COUNT_VALUES && a.expr.Without {
		replaced, _ := valueLabel(a.expr)
		names = append(slices.Clip(names), replaced)
	}
	return newGrouping(names, a.expr.Without)
}

// fold has each worker aggregate its own series, and then mixes their groups.
func (a *aggregation) fold() ([]group, error) {
	type partial struct {
		groups scan.Groups[group]
		key    []byte
	}
	by := a.grouping()
	partials, err := drain(a.ev, a.input, func(p *partial, notes *annotations.Annotations, i int, c column) error {
		if c.isEmpty() {
			return nil
		}
		p.key = by.streamKey(p.key, &a.input, i)
		g, found := p.groups.Find(p.key)
		if !found {
			const stepBytes = 24 // the largest fixed state of any aggregator
			g.labels = a.input.labels(i).MatchLabels(!by.without, by.names...)
			if err := a.reserve(seriesBytes + 2*int64(len(p.key)) + stepBytes*int64(a.steps)); err != nil {
				return err
			}
			g.aggregator = a.newAggregator(a)
		}
		if c.hasHistograms() {
			a.noteIgnoredHistograms(notes)
		}
		return g.add(i, c)
	})
	if err != nil {
		return nil, err
	}
	mixed := &partials[0].groups
	for _, p := range partials[1:] {
		mixed.Mix(&p.groups, func(into, from *group) { err = cmp.Or(err, into.merge(from.aggregator)) })
	}
	return mixed.Values, err
}

func (a *aggregation) noteIgnoredHistograms(notes *annotations.Annotations) {
	switch e := a.expr; e.Op {
	case parser.SUM, parser.AVG, parser.COUNT, parser.GROUP, parser.COUNT_VALUES:
	case parser.TOPK, parser.BOTTOMK:
		notes.Add(annotations.NewHistogramIgnoredInAggregationInfo(e.Op.String(), e.PosRange))
	default:
		notes.Add(annotations.NewHistogramIgnoredInAggregationInfo(e.Op.String(), e.Expr.PositionRange()))
	}
}
