package promql

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/prometheus/prometheus/model/labels"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/query/regexpsize"
	"github.com/salar/salar/query/scan"
)

// errDeclined says that an operator met a case that it leaves to Prometheus's engine.
var errDeclined = errors.New("not evaluated on columns")

// evaluator plans and evaluates one query. An expression that treats each series on its own
// becomes a stream; an aggregation folds a stream; the other operators combine tables. A node that
// none of them covers is delegated, alone, to Prometheus's engine.
type evaluator struct {
	engine   *Engine
	source   scan.Source
	ctx      context.Context
	job      *scan.Job
	lookback int64

	notes       annotations.Annotations
	samplesRead atomic.Int64
	// patterns bounds the regular expressions of label_replace.
	patterns regexpsize.Budget
	// cleanups close the selections, and may be called twice.
	cleanups []func()
	// rangeDependent says that a step's answer may depend on where the query starts.
	rangeDependent atomic.Bool
	// explainer is nil unless an explanation was asked for.
	explainer *explainer
	// In a cluster, the coordinator has a pusher and those who work for it have a share.
	pusher *pusher
	share  *share
}

func (ev *evaluator) close() {
	for _, cleanup := range ev.cleanups {
		cleanup()
	}
}

// instant evaluates an expression of any type at one time.
func (ev *evaluator) instant(expr parser.Expr, at int64) (parser.Value, error) {
	g := instantGrid(at)
	switch e := unwrap(expr).(type) {
	case *parser.StringLiteral:
		return prom.String{T: at, V: e.Val}, nil
	case *parser.MatrixSelector:
		return ev.rawSamples(e, g)
	case *parser.SubqueryExpr:
		inner := subqueryGrid(e, g)
		t, err := ev.table(e.Expr, inner)
		if err != nil {
			return nil, err
		}
		return ev.matrix(t, inner)
	}
	t, err := ev.table(expr, g)
	if err != nil {
		return nil, err
	}
	if expr.Type() == parser.ValueTypeScalar {
		return prom.Scalar{T: at, V: t[0].values[0]}, nil
	}
	return t.vector(at), nil
}

// matrix turns a table into the answer of a range query, freeing its rows as it goes.
func (ev *evaluator) matrix(t table, g grid) (prom.Matrix, error) {
	t.sortByLabels()
	matrix := make(prom.Matrix, len(t))
	_, err := inParallel(ev, len(t), g.Steps, func(_ *struct{}, i int) error {
		floats := t[i].countFloats()
		if err := ev.job.Reserve(pointBytes * int64(floats)); err != nil {
			return err
		}
		matrix[i], t[i] = t[i].series(g, floats), row{}
		ev.job.Release(8 * int64(g.Steps))
		return nil
	})
	return matrix, err
}

// unwrap removes what makes no difference at a single step.
func unwrap(expr parser.Expr) parser.Expr {
	for {
		switch e := expr.(type) {
		case *parser.ParenExpr:
			expr = e.Expr
		case *parser.StepInvariantExpr:
			expr = e.Expr
		default:
			return expr
		}
	}
}

// table evaluates a vector or scalar expression whole.
func (ev *evaluator) table(expr parser.Expr, g grid) (table, error) {
	v, err := ev.evaluate(expr, g)
	if err != nil || v.stream == nil {
		return v.table, err
	}
	return ev.collect(*v.stream)
}

// stream evaluates a vector or scalar expression, as lazily as it can.
func (ev *evaluator) stream(expr parser.Expr, g grid) (stream, error) {
	v, err := ev.evaluate(expr, g)
	if err != nil || v.stream == nil {
		return ev.streamOf(v.table, g.Steps), err
	}
	return *v.stream, nil
}

// scalar returns a value for each step. They stay charged to the query.
func (ev *evaluator) scalar(expr parser.Expr, g grid) ([]float64, error) {
	// Every share has the same scalars, so they must not be taken for series that have become equal.
	defer func(s *share) { ev.share = s }(ev.share)
	ev.share = nil
	t, err := ev.table(expr, g)
	if err != nil {
		return nil, err
	}
	return t[0].values, nil
}

// operand is an evaluated expression: a stream if there is one, or else a table.
type operand struct {
	stream *stream
	table  table
}

func lazy(s stream, err error) (operand, error) { return operand{stream: &s}, err }
func whole(t table, err error) (operand, error) { return operand{table: t}, err }

func (ev *evaluator) evaluate(expr parser.Expr, g grid) (operand, error) {
	if err := ev.ctx.Err(); err != nil || g.Steps == 0 {
		return operand{}, err
	}
	if limit := ev.engine.executor.QueryMemory(); g.Steps < 0 || int64(g.Steps) > min(limit/pointBytes, math.MaxInt32) {
		return operand{}, scan.BytesExceeded(scan.LimitMemory, limit)
	}
	if t, err := ev.pushSteps(expr, g); !errors.Is(err, errDeclined) {
		return whole(t, err)
	}
	switch e := expr.(type) {
	case *parser.ParenExpr:
		return ev.evaluate(e.Expr, g)
	case *parser.StepInvariantExpr:
		return ev.stepInvariant(e, g)
	case *parser.NumberLiteral:
		return whole(ev.generate(g, func(int) float64 { return e.Val }))
	case *parser.VectorSelector:
		if !isPlainSelector(e, g) {
			return whole(ev.delegateWhole(e, g))
		}
		return lazy(ev.selector(e, g))
	case *parser.UnaryExpr:
		return ev.unary(e, g)
	case *parser.BinaryExpr:
		return ev.binary(e, g)
	case *parser.AggregateExpr:
		return whole(ev.aggregate(e, e, g))
	case *parser.Call:
		return ev.call(e, g)
	default:
		return whole(ev.delegateWhole(expr, g))
	}
}

// generate returns a table of one row without labels.
func (ev *evaluator) generate(g grid, at func(k int) float64) (table, error) {
	if err := ev.job.Reserve(rowBytes(g.Steps)); err != nil {
		return nil, err
	}
	values := make([]float64, g.Steps)
	for k := range values {
		values[k] = at(k)
	}
	return table{{labels.EmptyLabels(), column{values: values}}}, nil
}

// stepInvariant evaluates the first step and repeats it.
func (ev *evaluator) stepInvariant(e *parser.StepInvariantExpr, g grid) (operand, error) {
	once, err := ev.evaluate(e.Expr, instantGrid(g.Start))
	if err != nil || g.Steps == 1 {
		return once, err
	}
	if once.stream == nil {
		s := ev.streamOf(once.table, 1)
		once.stream = &s
	}
	repeated := once.stream.then(func(*annotations.Annotations) stage {
		values := make([]float64, g.Steps)
		return func(_ int, c column) column {
			for k := range values {
				values[k] = c.values[0]
			}
			if c.histograms == nil {
				return column{values: values}
			}
			return column{values, slices.Repeat(c.histograms, g.Steps)}
		}
	})
	repeated.steps, repeated.scratch = g.Steps, repeated.scratch+g.Steps
	return lazy(repeated, nil)
}

// constant returns the value of an expression made of numbers alone, such as 4 * 3600.
func constant(expr parser.Expr) (float64, bool) {
	switch e := unwrap(expr).(type) {
	case *parser.NumberLiteral:
		return e.Val, true
	case *parser.BinaryExpr:
		left, leftOK := constant(e.LHS)
		right, rightOK := constant(e.RHS)
		result := []float64{left}
		combine(e, result, result, []float64{right}, result)
		return result[0], leftOK && rightOK
	default:
		return 0, false
	}
}

func isQuantile(q float64) bool { return 0 <= q && q <= 1 }

// free stops charging for a table that is no longer needed.
func (ev *evaluator) free(t table) { ev.job.Release(t.bytes()) }

// recharge runs an operator that makes a table out of the rows of others, and then charges for
// the difference. An operator whose result can be much larger than its inputs must reserve first.
func (ev *evaluator) recharge(operator func() (table, error), inputs ...table) (table, error) {
	var before int64
	for _, t := range inputs {
		before += t.bytes()
	}
	t, err := operator()
	if err != nil {
		return nil, err
	}
	ev.job.Release(before)
	return t, ev.job.Reserve(t.bytes())
}

func (ev *evaluator) merge(t table) (table, error) { return ev.recharge(t.merged, t) }

// tab adds up the memory that an operator holds only while it runs.
type tab struct{ bytes atomic.Int64 }

func (t *tab) add(job *scan.Job, bytes int64) error {
	err := job.Reserve(bytes)
	if err == nil {
		t.bytes.Add(bytes)
	}
	return err
}

func (t *tab) settle(job *scan.Job) { job.Release(t.bytes.Swap(0)) }

// inParallel calls f for each of count items, which cost about cells values each, and returns the
// workers' states.
func inParallel[S any](ev *evaluator, count, cells int, f func(state *S, item int) error) ([]*S, error) {
	size := itemsPerPart(cells)
	return scan.Run(ev.ctx, ev.job, (count+size-1)/size, func() *S { return new(S) },
		func(_ context.Context, state *S, part int) error {
			for item := part * size; item < min((part+1)*size, count); item++ {
				if err := f(state, item); err != nil {
					return err
				}
			}
			return nil
		})
}

// itemsPerPart sizes parts so that each is worth handing to another worker.
func itemsPerPart(cells int) int {
	const partCells, itemOverhead = 1 << 15, 16
	return max(1, partCells/(cells+itemOverhead))
}
