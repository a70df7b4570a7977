package promql

import (
	"math"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/query/scan"
)

func (ev *evaluator) unary(e *parser.UnaryExpr, g grid) (operand, error) {
	if e.Op != parser.SUB {
		return ev.evaluate(e.Expr, g)
	}
	return ev.mapColumns(e.Expr, g, func(*annotations.Annotations) stage {
		return func(_ int, c column) column {
			mapFloats(c.values, func(v float64) float64 { return -v })
			for k, h := range c.histograms {
				if h != nil {
					c.histograms[k] = h.Copy().Mul(-1)
				}
			}
			return c
		}
	})
}

// mapColumns applies a stage to each series of an expression, and drops their name.
func (ev *evaluator) mapColumns(expr parser.Expr, g grid, newStage func(*annotations.Annotations) stage) (operand, error) {
	s, err := ev.stream(expr, g)
	if err != nil {
		return operand{}, err
	}
	return lazy(ev.dropName(s.then(newStage)))
}

func mapFloats(values []float64, f func(float64) float64) {
	for k, v := range values {
		if isValue(v) {
			values[k] = f(v)
		}
	}
}

func (ev *evaluator) binary(e *parser.BinaryExpr, g grid) (operand, error) {
	switch {
	case e.Op == parser.TRIM_LOWER || e.Op == parser.TRIM_UPPER:
		return whole(ev.delegate(e, g))
	case e.RHS.Type() == parser.ValueTypeScalar:
		return ev.withScalar(e, e.LHS, e.RHS, g)
	case e.LHS.Type() == parser.ValueTypeScalar:
		return ev.withScalar(e, e.RHS, e.LHS, g)
	default:
		return ev.join(e, g)
	}
}

// isFilter reports whether an operator keeps or drops samples, and so keeps their name.
func isFilter(e *parser.BinaryExpr) bool { return e.Op.IsComparisonOperator() && !e.ReturnBool }

// withScalar evaluates an operator of which one side is a scalar. The other may be one too.
func (ev *evaluator) withScalar(e *parser.BinaryExpr, vectorSide, scalarSide parser.Expr, g grid) (operand, error) {
	s, err := ev.stream(vectorSide, g)
	if err != nil {
		return operand{}, err
	}
	scalars, err := ev.scalar(scalarSide, g)
	if err != nil {
		return operand{}, err
	}
	s = s.then(func(notes *annotations.Annotations) stage {
		return func(_ int, c column) column { return operate(e, c, scalars, scalarSide == e.LHS, notes) }
	})
	if isFilter(e) {
		return lazy(s, nil)
	}
	return lazy(ev.dropName(s))
}

// operate applies an operator to a column, in place, and to floats that may be its left operand.
func operate(e *parser.BinaryExpr, c column, floats []float64, floatsFirst bool, notes *annotations.Annotations) column {
	left, right := c.values, floats
	if floatsFirst {
		left, right = right, left
	}
	// A comparison keeps the value of its left operand, unless only the right one is a vector.
	kept := left
	if e.VectorMatching == nil {
		kept = c.values
	}
	combine(e, c.values, left, right, kept)
	for k, h := range c.histograms {
		if c.histograms[k] = nil; h != nil && isValue(floats[k]) {
			c.histograms[k] = scaleHistogram(e, h, floats[k], floatsFirst, notes)
		}
	}
	return c
}

func scaleHistogram(e *parser.BinaryExpr, h *histogram.FloatHistogram, scalar float64, scalarFirst bool, notes *annotations.Annotations) *histogram.FloatHistogram {
	left, right := "histogram", "float"
	switch {
	case e.Op == parser.MUL:
		return h.Copy().Mul(scalar).Compact(0)
	case scalarFirst:
		left, right = right, left
	case e.Op == parser.DIV:
		return h.Copy().Div(scalar).Compact(0)
	}
	notes.Add(annotations.NewIncompatibleTypesInBinOpInfo(left, e.Op.String(), right, e.PositionRange()))
	return nil
}

// combine applies an arithmetic or comparison operator at each step. A filter yields the value in
// kept. Any of the columns may be the same.
func combine(e *parser.BinaryExpr, out, left, right, kept []float64) {
	if e.Op.IsComparisonOperator() {
		compare(e, out, left, right, kept)
		return
	}
	switch e.Op {
	case parser.ADD:
		eachPair(out, left, right, func(a, b float64) float64 { return a + b })
	case parser.SUB:
		eachPair(out, left, right, func(a, b float64) float64 { return a - b })
	case parser.MUL:
		eachPair(out, left, right, func(a, b float64) float64 { return a * b })
	case parser.DIV:
		eachPair(out, left, right, func(a, b float64) float64 { return a / b })
	case parser.MOD:
		eachPair(out, left, right, math.Mod)
	case parser.POW:
		eachPair(out, left, right, math.Pow)
	case parser.ATAN2:
		eachPair(out, left, right, math.Atan2)
	}
}

func eachPair(out, left, right []float64, f func(a, b float64) float64) {
	for k, a := range left {
		if b := right[k]; scan.IsGap(a) || scan.IsGap(b) {
			out[k] = scan.Gap()
		} else {
			out[k] = f(a, b)
		}
	}
}

func compare(e *parser.BinaryExpr, out, left, right, kept []float64) {
	for k, a := range left {
		b := right[k]
		switch holds := holds(e.Op, a, b); {
		case scan.IsGap(a) || scan.IsGap(b) || !holds && !e.ReturnBool:
			out[k] = scan.Gap()
		case !e.ReturnBool:
			out[k] = kept[k]
		case holds:
			out[k] = 1
		default:
			out[k] = 0
		}
	}
}

func holds(op parser.ItemType, a, b float64) bool {
	switch op {
	case parser.EQLC:
		return a == b
	case parser.NEQ:
		return a != b
	case parser.GTR:
		return a > b
	case parser.LSS:
		return a < b
	case parser.GTE:
		return a >= b
	default:
		return a <= b
	}
}
