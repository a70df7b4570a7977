package promql

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
)

// defaultSubqueryStep is Prometheus's default evaluation interval.
const defaultSubqueryStep = time.Minute

// newKernel returns the kernel of a range function, or nil if it has none.
func (w *windowCall) newKernel() scan.Kernel {
	call := w.call
	switch call.Func.Name {
	case "rate":
		return scan.NewRate()
	case "increase":
		return scan.NewIncrease()
	case "delta":
		return scan.NewDelta()
	case "irate":
		return scan.InstantRate
	case "idelta":
		return scan.InstantDelta
	case "changes":
		return scan.NewChanges()
	case "resets":
		return scan.NewResets()
	case "sum_over_time":
		return scan.NewSum()
	case "avg_over_time":
		return scan.NewAverage()
	case "min_over_time":
		return scan.NewMin()
	case "max_over_time":
		return scan.NewMax()
	case "count_over_time":
		return scan.Count
	case "present_over_time":
		return scan.Present
	case "first_over_time":
		return scan.First
	case "last_over_time":
		return scan.Last
	case "stdvar_over_time":
		return scan.Variance
	case "stddev_over_time":
		return scan.Deviation
	case "deriv":
		return scan.Slope
	case "predict_linear":
		if ahead, ok := constant(call.Args[1]); ok {
			return scan.NewPrediction(w.steps.Grid, ahead)
		}
	case "quantile_over_time":
		if q, ok := constant(call.Args[0]); ok && isQuantile(q) {
			return scan.NewQuantile(q)
		}
	}
	return nil
}

// windowCall is a call of a range function, ready for any number of series.
type windowCall struct {
	// call has a range selector for its range argument, even where the query has a subquery.
	call    *parser.Call
	scalars [][]float64
	steps   grid
	ends    scan.Grid
	width   int64
}

// rangeFunction evaluates a call whose argument number at is a range selector or a subquery.
func (ev *evaluator) rangeFunction(call *parser.Call, at int, g grid) (operand, error) {
	ms, _ := call.Args[at].(*parser.MatrixSelector)
	subquery, _ := call.Args[at].(*parser.SubqueryExpr)
	if subquery != nil {
		ms = &parser.MatrixSelector{
			Range:          subquery.Range,
			VectorSelector: &parser.VectorSelector{OriginalOffset: subquery.OriginalOffset, Timestamp: subquery.Timestamp},
		}
	}
	// Some of the experimental functions report bad arguments by panicking.
	if ms == nil || call.Func.Experimental || !isPlainSelector(ms.VectorSelector.(*parser.VectorSelector), g) {
		return whole(ev.delegateWhole(call, g))
	}
	w, err := ev.newWindowCall(call, at, *ms, g)
	if err != nil {
		return operand{}, err
	}
	var s stream
	if subquery != nil {
		s, err = ev.scanSubquery(subquery, w)
	} else {
		s, err = ev.scanSelector(ms.VectorSelector.(*parser.VectorSelector), w.ends, w.width, needsFirstHint(call.Func.Name),
			func(input stream, notes *annotations.Annotations) (sampleStage, rollupUse) {
				windower := ev.newWindower(w, input, notes)
				return windower.apply, windower.rollupUse()
			})
	}
	if name := call.Func.Name; err != nil || name == "last_over_time" || name == "first_over_time" {
		return lazy(s, err)
	}
	return lazy(ev.dropName(s))
}

func (ev *evaluator) newWindowCall(call *parser.Call, at int, ms parser.MatrixSelector, g grid) (*windowCall, error) {
	vs := *ms.VectorSelector.(*parser.VectorSelector)
	w := &windowCall{
		call:  &parser.Call{Func: call.Func, Args: slices.Clone(call.Args)},
		steps: g, ends: windowEnds(&vs, g), width: ms.Range.Milliseconds(),
	}
	// Prometheus's functions find their window by the offset.
	vs.Offset = time.Duration(g.Start-w.ends.Start) * time.Millisecond
	ms.VectorSelector, w.call.Args[at] = &vs, &ms
	for i, arg := range call.Args {
		if i == at {
			continue
		}
		values, err := ev.scalar(arg, g)
		if err != nil {
			return nil, err
		}
		w.scalars = append(w.scalars, values)
	}
	return w, nil
}

// subqueryGrid returns the multiples of a subquery's step that its windows cover.
func subqueryGrid(e *parser.SubqueryExpr, outer grid) grid {
	step := e.Step.Milliseconds()
	if step == 0 {
		step = defaultSubqueryStep.Milliseconds()
	}
	ends := windowEnds(&parser.VectorSelector{OriginalOffset: e.OriginalOffset, Timestamp: e.Timestamp}, outer)
	before := ends.Start - e.Range.Milliseconds()
	return newGrid(before-floorMod(before, step)+step, ends.End(), step)
}

func floorMod(a, b int64) int64 { return (a%b + b) % b }

// scanSubquery treats each column of the inner expression as a series' samples.
func (ev *evaluator) scanSubquery(e *parser.SubqueryExpr, w *windowCall) (stream, error) {
	inner := subqueryGrid(e, w.steps)
	input, err := ev.stream(e.Expr, inner)
	if err != nil {
		return stream{}, err
	}
	s := input.then(func(notes *annotations.Annotations) stage {
		windower, times := ev.newWindower(w, input, notes), inner.times()
		var samples codec.Samples
		buffer := make([]int64, len(times))
		return func(i int, c column) column {
			copy(buffer, times)
			samples = codec.Samples{T: buffer, V: c.values, H: samples.H[:0]}
			for _, h := range c.histograms {
				samples.H = append(samples.H, codec.Histogram{Float: withoutResetHint(h)})
			}
			return windower.apply(i, &samples)
		}
	})
	s.steps, s.scratch = w.steps.Steps, s.scratch+w.steps.Steps
	return s, nil
}

// windower is one worker's state for a windowCall.
type windower struct {
	*windowCall
	ev    *evaluator
	input stream
	notes *annotations.Annotations

	kernel  scan.Kernel
	windows scan.Windows
	in      scan.Input
	values  []float64
	// checkedName is the last metric name that needs no further remark.
	checkedName string

	floats     []prom.FPoint
	histograms []prom.HPoint

	// For rollups. Reweighed says that in.Counts has changed since the kernel's last call.
	weights          weights
	reweighed        bool
	paddedFloats     []prom.FPoint
	paddedHistograms []prom.HPoint
}

func (ev *evaluator) newWindower(w *windowCall, input stream, notes *annotations.Annotations) *windower {
	return &windower{
		windowCall: w, ev: ev, input: input, notes: notes,
		kernel:  w.newKernel(),
		windows: scan.Windows{Grid: w.ends, Width: w.width},
		in:      scan.Input{Grid: w.ends, Width: w.width, Done: ev.ctx.Done()},
		values:  make([]float64, w.ends.Steps),
	}
}

func (w *windower) apply(i int, samples *codec.Samples) column {
	scan.DropStale(samples)
	c := column{values: w.values}
	if !w.applyWeights(samples) && (len(samples.H) > 0 || !w.applyKernel(samples)) {
		c = w.applyPrometheus(i, samples)
	}
	if name := w.call.Func.Name; name == "rate" || name == "increase" {
		w.checkCounterName(i, c)
	}
	return c
}

func (w *windower) applyKernel(samples *codec.Samples) bool {
	if w.kernel == nil {
		return false
	}
	w.in.T, w.in.V = samples.T, samples.V
	w.in.Spans, w.in.Retimed = w.windows.Locate(samples.T)
	w.in.Retimed, w.reweighed = w.in.Retimed || w.reweighed, false
	return w.kernel(&w.in, w.values)
}

// applyPrometheus calls Prometheus's own function on each window. It serves native histograms,
// series of mixed type and the functions that have no kernel.
func (w *windower) applyPrometheus(i int, samples *codec.Samples) column {
	w.floats, w.histograms = appendPoints(w.floats[:0], w.histograms[:0], samples)
	var (
		function = prom.FunctionCalls[w.call.Func.Name]
		window   = prom.Matrix{{Metric: w.input.labels(i)}}
		helper   = &prom.EvalNodeHelper{Out: make(prom.Vector, 0, 1)}
		scalars  = make([]prom.Vector, len(w.scalars))
		c        = column{values: w.values}

		floats, histograms scan.Span
	)
	for k := range c.values {
		c.values[k] = scan.Gap()
		end := w.ends.At(k)
		floats = advance(floats, w.floats, end-w.width, end, func(p prom.FPoint) int64 { return p.T })
		histograms = advance(histograms, w.histograms, end-w.width, end, func(p prom.HPoint) int64 { return p.T })
		if floats.Len()+histograms.Len() == 0 {
			continue
		}
		if k%64 == 0 && w.ev.ctx.Err() != nil {
			break
		}
		window[0].Floats, window[0].Histograms = w.floats[floats.Lo:floats.Hi], w.histograms[histograms.Lo:histograms.Hi]
		if w.in.Counts != nil {
			w.pad(&window[0], w.in.Counts[k])
		}
		for j, values := range w.scalars {
			scalars[j] = append(scalars[j][:0], prom.Sample{F: values[k]})
		}
		helper.Ts = w.steps.At(k)
		result, notes := function(scalars, window, w.call.Args, helper)
		if len(notes) > 0 {
			w.notes.Merge(notes)
		}
		if len(result) > 0 {
			c.set(k, result[0].F, result[0].H)
		}
	}
	return c
}

// advance moves a span forward to the points after start, up to end.
func advance[P any](s scan.Span, points []P, start, end int64, timeOf func(P) int64) scan.Span {
	for int(s.Hi) < len(points) && timeOf(points[s.Hi]) <= end {
		s.Hi++
	}
	for s.Lo < s.Hi && timeOf(points[s.Lo]) <= start {
		s.Lo++
	}
	return s
}

func (w *windower) checkCounterName(i int, result column) {
	name := w.input.label(i, model.MetricNameLabel)
	if name == w.checkedName || name == "" || !result.hasFloats() {
		return
	}
	w.checkedName = name
	for _, suffix := range []string{"_total", "_sum", "_count", "_bucket"} {
		if strings.HasSuffix(name, suffix) {
			return
		}
	}
	w.notes.Add(annotations.NewPossibleNonCounterInfo(name, w.call.Args[0].PositionRange()))
}
