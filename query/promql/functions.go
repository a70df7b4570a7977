package promql

import (
	"cmp"
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/query/scan"
)

func (ev *evaluator) call(e *parser.Call, g grid) (operand, error) {
	switch e.Func.Name {
	case "time":
		return whole(ev.generate(g, func(k int) float64 { return float64(g.At(k)) / 1000 }))
	case "vector":
		return ev.evaluate(e.Args[0], g)
	case "scalar":
		return whole(ev.toScalar(e, g))
	case "absent", "absent_over_time":
		return whole(ev.absent(e, g))
	case "histogram_quantile":
		return ev.histogramQuantile(e, g)
	case "label_replace", "label_join":
		return ev.relabel(e, g)
	case "info", "start_timestamp": // These look at their argument's selectors, not just its value.
		return whole(ev.delegateWhole(e, g))
	case "timestamp":
		if vs, ok := e.Args[0].(*parser.VectorSelector); ok {
			if vs.Timestamp != nil || !isPlainSelector(vs, g) {
				return whole(ev.delegateWhole(e, g))
			}
			return lazy(ev.sampleTimes(vs, g))
		}
	case "sort", "sort_desc":
		return ev.sort(e, g)
	}
	if at := rangeArgument(e); at >= 0 {
		return ev.rangeFunction(e, at, g)
	}
	if newStage := pointwise(e); newStage != nil {
		return ev.mapColumns(e.Args[0], g, newStage)
	}
	return whole(ev.delegate(e, g))
}

// rangeArgument returns the number of the call's argument that is a range, or -1.
func rangeArgument(e *parser.Call) int {
	return slices.IndexFunc(e.Args, func(arg parser.Expr) bool { return arg.Type() == parser.ValueTypeMatrix })
}

// pointwise returns the stage of a function that maps each sample on its own, or nil.
func pointwise(e *parser.Call) func(*annotations.Annotations) stage {
	if len(e.Args) == 0 {
		return nil
	}
	params := make([]float64, len(e.Args)-1)
	for i, arg := range e.Args[1:] {
		var ok bool
		if params[i], ok = constant(arg); !ok {
			return nil
		}
	}
	if f := floatFunction(e.Func.Name, params); f != nil {
		return func(*annotations.Annotations) stage {
			return func(_ int, c column) column {
				mapFloats(c.values, f)
				return column{values: c.values}
			}
		}
	}
	switch e.Func.Name {
	case "sgn", "rad", "deg", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
		"year", "month", "day_of_year", "day_of_month", "day_of_week", "days_in_month", "hour", "minute":
		return func(*annotations.Annotations) stage { return acrossSteps(e, false) }
	case "histogram_count", "histogram_sum", "histogram_avg", "histogram_stddev", "histogram_stdvar":
		return func(*annotations.Annotations) stage { return acrossSteps(e, true) }
	}
	return nil
}

// floatFunction returns the common functions of one float, or nil.
func floatFunction(name string, params []float64) func(float64) float64 {
	switch name {
	case "abs":
		return math.Abs
	case "ceil":
		return math.Ceil
	case "floor":
		return math.Floor
	case "sqrt":
		return math.Sqrt
	case "exp":
		return math.Exp
	case "ln":
		return math.Log
	case "log2":
		return math.Log2
	case "log10":
		return math.Log10
	case "clamp":
		return clamp(params[0], params[1])
	case "clamp_min":
		return clamp(params[0], math.Inf(1))
	case "clamp_max":
		return clamp(math.Inf(-1), params[0])
	case "round":
		scale := 1.0
		if len(params) > 0 {
			scale /= params[0]
		}
		return func(v float64) float64 { return math.Floor(v*scale+0.5) / scale }
	}
	return nil
}

func clamp(low, high float64) func(float64) float64 {
	return func(v float64) float64 {
		switch {
		case low < v && v < high:
			return v
		case high < low:
			return scan.Gap()
		default:
			return math.Max(low, math.Min(high, v))
		}
	}
}

// acrossSteps hands one of Prometheus's functions all the floats of a column, or all its
// histograms, as if they were the series of one step.
func acrossSteps(e *parser.Call, ofHistograms bool) stage {
	var (
		function = prom.FunctionCalls[e.Func.Name]
		input    = make([]prom.Vector, 1)
		helper   prom.EvalNodeHelper
		steps    []int
	)
	return func(_ int, c column) column {
		input[0], steps = input[0][:0], steps[:0]
		for k, v := range c.values {
			if h := c.histogram(k); c.has(k) && ofHistograms == (h != nil) {
				input[0], steps = append(input[0], prom.Sample{F: v, H: h}), append(steps, k)
			}
			c.values[k] = scan.Gap()
		}
		results, _ := function(input, nil, e.Args, &helper)
		for i, result := range results {
			c.values[steps[i]] = result.F
		}
		helper.Out = results[:0]
		return column{values: c.values}
	}
}

func (ev *evaluator) toScalar(e *parser.Call, g grid) (table, error) {
	t, err := ev.table(e.Args[0], g)
	if err != nil {
		return nil, err
	}
	defer ev.free(t)
	return ev.generate(g, func(k int) float64 {
		only, count := math.NaN(), 0
		for _, r := range t {
			if isValue(r.values[k]) {
				if only, count = r.values[k], count+1; count > 1 {
					return math.NaN()
				}
			}
		}
		return only
	})
}

// sort drops histograms, and orders the floats of an instant by value with NaN last.
func (ev *evaluator) sort(e *parser.Call, g grid) (operand, error) {
	s, err := ev.stream(e.Args[0], g)
	if err != nil {
		return operand{}, err
	}
	s = s.then(func(*annotations.Annotations) stage {
		return func(_ int, c column) column { return column{values: c.values} }
	})
	if !g.isInstant() {
		ev.notes.Add(annotations.NewSortInRangeQueryWarning(e.PositionRange()))
		return lazy(s, nil)
	}
	sign := 1.0
	if e.Func.Name == "sort" {
		sign = -1
	}
	t, err := ev.collect(s)
	slices.SortStableFunc(t, func(a, b row) int { return cmp.Compare(sign*b.values[0], sign*a.values[0]) })
	return whole(t, err)
}

// absent evaluates absent and absent_over_time.
func (ev *evaluator) absent(e *parser.Call, g grid) (table, error) {
	if ms, ok := e.Args[0].(*parser.MatrixSelector); ok && !isPlainSelector(ms.VectorSelector.(*parser.VectorSelector), g) {
		return ev.delegateWhole(e, g)
	}
	found, err := ev.aggregate(e, presenceOf(e), g)
	if err != nil {
		return nil, err
	}
	defer ev.free(found)
	if len(found) > 0 && !slices.ContainsFunc(found[0].values, scan.IsGap) {
		return nil, nil
	}
	t, err := ev.generate(g, func(k int) float64 {
		if len(found) > 0 && found[0].has(k) {
			return scan.Gap()
		}
		return 1
	})
	if err == nil {
		t[0].labels = absentLabels(e.Args)
	}
	return t, err
}

// presenceOf returns the aggregation that has a value wherever a call of absent or absent_over_time has none.
func presenceOf(e *parser.Call) *parser.AggregateExpr {
	present := e.Args[0]
	if present.Type() == parser.ValueTypeMatrix {
		// Unlike present_over_time, this keeps the name, so series cannot clash.
		present = &parser.Call{Func: parser.Functions["last_over_time"], Args: e.Args}
	}
	return &parser.AggregateExpr{Op: parser.GROUP, Expr: present}
}

func absentLabels(args parser.Expressions) labels.Labels {
	nothing, _ := prom.FunctionCalls["absent"]([]prom.Vector{nil}, nil, args, new(prom.EvalNodeHelper))
	return nothing[0].Metric
}
