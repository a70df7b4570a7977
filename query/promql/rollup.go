package promql

import (
	"fmt"
	"math"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// rollupStage picks from a series' rollup what its sampleStage is to take in place of its samples.
// It returns nil if the answer would then differ.
type rollupStage func(r scan.Rollup) *codec.Samples

// rollupUse is how one worker reads rollups. Without a stage it reads only samples.
type rollupUse struct {
	// slot divides every edge of the windows; see series.Slot.
	slot  int64
	stage rollupStage
}

func outlineOf(r scan.Rollup) *codec.Samples { return r.Column(series.Outline) }

func slotOf(ends scan.Grid, width int64) int64 {
	if ends.Steps == 1 {
		return series.Slot(ends.Start, width)
	}
	return series.Slot(ends.Start, ends.Step, width)
}

// noteResolution says so if rollups have stood in for expired samples.
func noteResolution(notes *annotations.Annotations, history scan.History) {
	if resolution := history.Resolution(); resolution > 0 {
		notes.Add(fmt.Errorf("%w: raw samples have expired in part of the range, which is answered from rollups at a resolution of %s",
			annotations.PromQLInfo, model.Duration(resolution)))
	}
}

// rollupUse returns how the call's function reads rollups, if it can.
func (w *windower) rollupUse() rollupUse {
	use := rollupUse{slot: slotOf(w.ends, w.width)}
	if use.slot == 0 {
		return use
	}
	column := func(a series.Aggregate) rollupStage {
		return func(r scan.Rollup) *codec.Samples { return r.Column(a) }
	}
	switch name := w.call.Func.Name; name {
	case "first_over_time", "last_over_time", "present_over_time":
		use.stage = outlineOf
	case "min_over_time":
		use.stage = column(series.Minima)
	case "max_over_time":
		use.stage = column(series.Maxima)
	case "count_over_time":
		use.stage = func(r scan.Rollup) *codec.Samples { return w.weigh(r, nil) }
	case "sum_over_time", "avg_over_time":
		use.stage = func(r scan.Rollup) *codec.Samples {
			switch sums := r.Column(series.Sums); {
			case len(sums.H) > 0:
				return nil
			case name == "avg_over_time":
				return w.weigh(r, sums)
			default:
				return sums
			}
		}
	case "rate", "increase", "delta", "resets":
		use.stage = func(r scan.Rollup) *codec.Samples {
			if name != "delta" && r.HidesFalls() {
				return nil
			}
			switch outline := outlineOf(r); {
			case name == "resets":
				return outline
			case name == "delta" && len(outline.H) > 0:
				return nil
			default:
				return w.weigh(r, outline)
			}
		}
	}
	return use
}

// weights is the number of samples in each window, for a column that has fewer entries.
type weights struct {
	// pending says that they belong to the series that comes next, and inUse that the kernel last had some.
	pending, inUse bool
	changed        bool
	windows        scan.Windows
	sizes          []float64
	counts         []int
	sum            scan.Kernel
}

// weigh counts the samples in each window, and returns the column that the counts go with: the
// given one, or else that of the runs' sizes.
func (w *windower) weigh(r scan.Rollup, column *codec.Samples) *codec.Samples {
	sizes, wt := r.Column(series.Sizes), &w.weights
	if scan.DropStale(sizes); column == nil {
		column = sizes
	}
	if wt.counts == nil {
		wt.windows, wt.counts, wt.sum = scan.Windows{Grid: w.ends, Width: w.width}, make([]int, w.ends.Steps), scan.NewSum()
	}
	wt.pending = column.Len() > 0
	spans, retimed := wt.windows.Locate(sizes.T)
	if !retimed && slices.Equal(sizes.V, wt.sizes) {
		return column
	}
	wt.sizes, wt.changed = append(wt.sizes[:0], sizes.V...), true
	var held scan.Span
	count := 0
	for k, span := range spans {
		for ; held.Hi < span.Hi; held.Hi++ {
			count += int(sizes.V[held.Hi])
		}
		for ; held.Lo < span.Lo; held.Lo++ {
			count -= int(sizes.V[held.Lo])
		}
		wt.counts[k] = count
	}
	return column
}

// applyWeights gives the kernel the counts of the series at hand, if it has any, and reports
// whether the function's values follow from them alone or with the sums.
func (w *windower) applyWeights(samples *codec.Samples) (done bool) {
	wt := &w.weights
	w.in.Counts, w.reweighed = nil, w.reweighed || wt.pending != wt.inUse || wt.changed
	if wt.inUse, wt.pending, wt.changed = wt.pending, false, false; !wt.inUse {
		return false
	}
	switch w.in.Counts = wt.counts; w.call.Func.Name {
	case "count_over_time":
		for k, count := range wt.counts {
			if w.values[k] = float64(count); count == 0 {
				w.values[k] = scan.Gap()
			}
		}
	case "avg_over_time":
		w.average(samples)
	default:
		return false
	}
	return true
}

func (w *windower) average(sums *codec.Samples) {
	w.in.T, w.in.V = sums.T, sums.V
	w.in.Spans, _ = w.windows.Locate(sums.T)
	w.weights.sum(&w.in, w.values)
	for k, count := range w.in.Counts {
		switch sum := w.values[k]; {
		case count == 0:
		case math.Abs(sum) <= math.MaxFloat64:
			w.values[k] = sum / float64(count)
		default: // The sum may have overflowed where the mean does not.
			w.values[k] = 0
			for _, v := range sums.V[w.in.Spans[k].Lo:w.in.Spans[k].Hi] {
				w.values[k] += v / float64(count)
			}
		}
	}
}

// pad repeats the last point of an outline's window until it has as many as the samples had, for
// Prometheus's functions extrapolate by that number.
func (w *windower) pad(window *prom.Series, count int) {
	if len(window.Histograms) == 0 {
		w.paddedFloats = padWith(w.paddedFloats, window.Floats, window.Floats[len(window.Floats)-1], count)
		window.Floats = w.paddedFloats
	} else if len(window.Floats) == 0 {
		last := window.Histograms[len(window.Histograms)-1]
		last.H = new(*last.H)
		last.H.CounterResetHint = histogram.NotCounterReset
		w.paddedHistograms = padWith(w.paddedHistograms, window.Histograms, last, count)
		window.Histograms = w.paddedHistograms
	}
}

func padWith[P any](buffer, points []P, last P, count int) []P {
	for buffer = append(buffer[:0], points...); len(buffer) < count; {
		buffer = append(buffer, last)
	}
	return buffer
}
