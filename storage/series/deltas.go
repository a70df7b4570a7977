package series

import (
	"math"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
)

// deltaStart returns when a delta that ends at t reads as starting. It is at most a day earlier,
// which bounds how far past its range a query has to look.
func deltaStart(t, st int64) int64 {
	if st == 0 || st >= t {
		return t
	}
	return max(st, t-rowkey.DayMillis, 0)
}

// startsBefore reports whether any of a day's deltas starts on the day before.
func startsBefore(deltas *codec.Samples, day rowkey.Day) bool {
	for i, st := range deltas.ST {
		if deltaStart(deltas.T[i], st) < day.Start() {
			return true
		}
	}
	return false
}

// keepsTotals reports whether a delta series adds up. Minima and maxima do not.
func keepsTotals(row labelRow) bool {
	_, hidden := SplitHiddenName(row.shape.table.metric)
	return !hidden
}

// total is a sum of deltas: of the floats, and apart from them of the histograms. It never changes.
type total struct {
	value     float64
	histogram *histogram.FloatHistogram
}

// amount returns what a delta adds. A stale marker, a NaN or an infinity adds nothing: it shows
// at its own time, and would otherwise spoil the total for ever.
func amount(delta codec.Sample) (added total, finite bool) {
	isFinite := func(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
	if delta.H.IsZero() {
		if !isFinite(delta.V) {
			return total{}, false
		}
		return total{value: delta.V}, true
	}
	h := delta.H.ToFloat()
	if value.IsStaleNaN(h.Sum) {
		return total{}, false
	}
	if !isFinite(h.Sum) {
		h = h.Copy()
		h.Sum = 0
	}
	return total{histogram: h}, true
}

func (t total) plus(other total) total {
	t.value += other.value
	if t.histogram == nil || other.histogram == nil {
		if t.histogram == nil {
			t.histogram = other.histogram
		}
		return t
	}
	sum, _, _, err := t.histogram.Copy().Add(other.histogram)
	if t.histogram = sum; err != nil {
		// Exponential and custom buckets do not add, so the total starts again, as after a reset.
		t.histogram = other.histogram
	}
	return t
}

// sample returns the total as a sample of the same kind as a delta.
func (t total) sample(at int64, like codec.Sample) codec.Sample {
	if like.H.IsZero() {
		return codec.Sample{T: at, V: t.value}
	}
	var h *histogram.FloatHistogram
	if t.histogram != nil {
		h = t.histogram.Copy()
	} else {
		shape := like.H.ToFloat()
		h = &histogram.FloatHistogram{Schema: shape.Schema, ZeroThreshold: shape.ZeroThreshold, CustomValues: shape.CustomValues}
	}
	h.CounterResetHint = histogram.UnknownCounterReset
	return codec.Sample{T: at, H: codec.Histogram{Float: h}}
}

// dayTotal sums up one day of a delta series.
type dayTotal struct {
	day     rowkey.Day
	points  uint64
	lastEnd int64
	// own is the sum of the day's points in their settled order, and through adds all earlier days.
	own, through total
}

func sumDay(day rowkey.Day, deltas *codec.Samples) dayTotal {
	sum := dayTotal{day: day, points: uint64(deltas.Len())}
	for i := range deltas.Len() {
		added, _ := amount(deltas.At(i))
		sum.own, sum.lastEnd = sum.own.plus(added), deltas.T[i]
	}
	return sum
}

// appendRunningTotals turns settled deltas, which start with a whole day, into the samples that
// PromQL reads from mint to maxt. A total is always the days before plus the day so far, so its
// rounding does not depend on where a query starts.
func appendRunningTotals(dst, deltas *codec.Samples, before dayTotal, mint, maxt int64) {
	carried, lastEnd := before.through, before.lastEnd
	if before.points == 0 {
		lastEnd = math.MinInt64
	}
	var day rowkey.Day
	var own total
	for i := range deltas.Len() {
		delta := deltas.At(i)
		if d := rowkey.DayOf(delta.T); d != day {
			day, carried, own = d, carried.plus(own), total{}
		}
		added, finite := amount(delta)
		if start := deltaStart(delta.T, delta.ST); finite && lastEnd < start && start < delta.T && mint <= start && start <= maxt {
			dst.Append(carried.plus(own).sample(start, delta))
		}
		if delta.T > maxt && delta.T > lastEnd && deltaStart(delta.T, delta.ST) > maxt {
			return
		}
		own, lastEnd = own.plus(added), delta.T
		if delta.T < mint || delta.T > maxt || i+1 < deltas.Len() && deltas.T[i+1] == delta.T {
			continue
		}
		if finite {
			dst.Append(carried.plus(own).sample(delta.T, delta))
		} else {
			dst.Append(codec.Sample{T: delta.T, V: delta.V, H: delta.H})
		}
	}
}
