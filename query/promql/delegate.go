package promql

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb/chunkenc"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
)

// known is an operand that has already been evaluated.
type known struct {
	expr  parser.Expr
	table table
}

// delegate has Prometheus's engine evaluate one node, after evaluating its operands on columns.
func (ev *evaluator) delegate(expr parser.Expr, g grid, evaluated ...known) (table, error) {
	node, operands := copyNode(expr)
	var inputs table
	for _, operand := range operands {
		if *operand == nil || (*operand).Type() == parser.ValueTypeString {
			continue
		}
		var (
			t   table
			err error
		)
		if i := slices.IndexFunc(evaluated, func(k known) bool { return k.expr == *operand }); i >= 0 {
			t = evaluated[i].table
		} else if t, err = ev.table(*operand, g); err != nil {
			return nil, err
		}
		*operand, inputs = standIn(*operand, t, g), append(inputs, t...)
	}
	// The engine copies its input with a timestamp on each point, and makes about as much again.
	working := 3 * inputs.bytes()
	if err := ev.job.Reserve(working); err != nil {
		return nil, err
	}
	defer ev.job.Release(working + inputs.bytes())
	ev.noteDelegated(expr, false)
	return ev.plainTable(node, g)
}

// delegateWhole has the engine evaluate a node and all below it, reading the store itself.
func (ev *evaluator) delegateWhole(expr parser.Expr, g grid) (table, error) {
	ev.rangeDependent.Store(true)
	ev.noteDelegated(expr, true)
	return ev.plainTable(expr, g)
}

// copyNode returns a shallow copy of an operator or call, and where its operands are in the copy.
func copyNode(expr parser.Expr) (node parser.Expr, operands []*parser.Expr) {
	switch e := expr.(type) {
	case *parser.AggregateExpr:
		c := *e
		return &c, []*parser.Expr{&c.Param, &c.Expr}
	case *parser.BinaryExpr:
		c := *e
		return &c, []*parser.Expr{&c.LHS, &c.RHS}
	case *parser.Call:
		c := *e
		c.Args = slices.Clone(e.Args)
		for i := range c.Args {
			operands = append(operands, &c.Args[i])
		}
		return &c, operands
	default:
		return expr, nil
	}
}

// standIn returns an expression that yields a table. The engine accepts no new kinds of node, so
// it is a selector whose series are already expanded, with a sample or a stale marker at each step.
func standIn(expr parser.Expr, t table, g grid) parser.Expr {
	if number, ok := unwrap(expr).(*parser.NumberLiteral); ok {
		return number
	}
	selector := &parser.VectorSelector{PosRange: expr.PositionRange(), Series: make([]storage.Series, len(t))}
	times := g.times()
	for i, r := range t {
		samples := &codec.Samples{T: times, V: r.values}
		for _, h := range r.histograms {
			samples.H = append(samples.H, codec.Histogram{Float: h})
		}
		selector.Series[i] = &storage.SeriesEntry{
			Lset:             r.labels,
			SampleIteratorFn: func(reuse chunkenc.Iterator) chunkenc.Iterator { return newIterator(reuse, samples, nil) },
		}
	}
	if expr.Type() == parser.ValueTypeScalar {
		return &parser.Call{Func: parser.Functions["scalar"], Args: parser.Expressions{selector}, PosRange: selector.PosRange}
	}
	return selector
}

func (ev *evaluator) plainTable(expr parser.Expr, g grid) (table, error) {
	value, err := ev.runPlain(expr, g)
	if err != nil {
		return nil, err
	}
	var matrix prom.Matrix
	switch v := value.(type) {
	case prom.Scalar:
		return ev.generate(g, func(int) float64 { return v.V })
	case prom.Vector:
		t := make(table, len(v))
		for i, sample := range v {
			t[i] = row{sample.Metric, column{values: make([]float64, 1)}}
			t[i].set(0, sample.F, sample.H)
		}
		return t, ev.job.Reserve(t.bytes())
	case prom.Matrix:
		matrix = v
	}
	t := make(table, len(matrix))
	for i, series := range matrix {
		t[i], matrix[i] = rowOf(series, g), prom.Series{}
		if err := ev.job.Reserve(t[i].bytes()); err != nil {
			return nil, err
		}
	}
	return t.withoutEmptyRows(), nil
}

// runPlain has the engine evaluate an expression that is already preprocessed.
func (ev *evaluator) runPlain(expr parser.Expr, g grid) (parser.Value, error) {
	const placeholder = "0"
	if limit := time.Duration(math.MaxInt64).Milliseconds(); g.Start < -limit || g.until > limit {
		return nil, &InvalidError{errors.New("this query can be evaluated only between the years 1678 and 2262")} // The engine counts nanoseconds.
	}
	var (
		reader    = &engineQuerier{ev: ev}
		queryable = storage.QueryableFunc(func(int64, int64) (storage.Querier, error) { return reader, nil })
		opts      = prom.NewPrometheusQueryOpts(false, time.Duration(ev.lookback)*time.Millisecond, nil)
		start     = time.UnixMilli(g.Start)
		query     prom.Query
		err       error
	)
	if g.isInstant() {
		query, err = ev.engine.plain.NewInstantQuery(ev.ctx, queryable, opts, placeholder, start)
	} else {
		query, err = ev.engine.plain.NewRangeQuery(ev.ctx, queryable, opts, placeholder, start, time.UnixMilli(g.until), time.Duration(g.Step)*time.Millisecond)
	}
	if err != nil {
		return nil, err
	}
	query.Statement().(*parser.EvalStmt).Expr = expr
	result := query.Exec(ev.ctx)
	if _, tooMany := errors.AsType[prom.ErrTooManySamples](result.Err); tooMany {
		return nil, scan.BytesExceeded(scan.LimitMemory, ev.engine.executor.QueryMemory())
	}
	ev.notes.Merge(result.Warnings)
	return result.Value, result.Err
}

// engineQuerier reads the store for the engine, on the query's own budget.
type engineQuerier struct {
	storage.LabelQuerier // Evaluation never looks up labels.
	ev                   *evaluator
	charged              tab
	histories            []scan.History
}

func (q *engineQuerier) Select(ctx context.Context, _ bool, hints *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	if len(matchers) == 0 {
		return storage.EmptySeriesSet() // a stand-in
	}
	query := q.ev.query(matchers, hints.Start, hints.End)
	selection, _, err := q.ev.selectSeries(query)
	if err != nil {
		return storage.ErrSeriesSet(err)
	}
	if hints.Step > 0 { // The engine will hold a point for each series and step.
		steps := max(0, hints.End-hints.Start-max(hints.Range, q.ev.lookback))/hints.Step + 1
		if err := q.charged.add(q.ev.job, pointBytes*min(steps, 1<<31)*int64(selection.Len())); err != nil {
			return storage.ErrSeriesSet(err)
		}
	}
	set, err := newSeriesSet(ctx, q.ev.job, selection, q.ev.forerunners(query))
	if err != nil {
		return storage.ErrSeriesSet(err)
	}
	set.history = selection.History()
	q.histories = append(q.histories, set.history)
	set.lazy, set.onRead = true, func(samples int) { q.ev.samplesRead.Add(int64(samples)) }
	return set
}

func (q *engineQuerier) Close() error {
	for _, history := range q.histories {
		noteResolution(&q.ev.notes, history)
	}
	q.charged.settle(q.ev.job)
	return nil
}
