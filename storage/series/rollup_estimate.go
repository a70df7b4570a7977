package series

import (
	"math"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"

	"github.com/salar/salar/storage/codec"
)

// An estimate stands in for expired samples wherever a rollup's own columns do not answer a query.
// It gives each run its number of samples again, evenly spaced, so that every function keeps its
// meaning and is out by no more than what happened inside a slot.

// spreadOut returns the place of step i of n on the way from one time to another.
func spreadOut(from, to int64, i, n int) int64 { return from + (to-from)*int64(i)/int64(n) }

// estimateSamples appends an estimate of whole runs. It reports false if the columns disagree.
func (c *columns) estimateSamples(dst *codec.Samples) bool {
	outline, counts, fallen := &c[Outline], &c[Sizes], c[falls].T
	if c[Sums].Len() != counts.Len() || c[Minima].Len() != len(fallen) || c[Maxima].Len() != len(fallen) {
		return false
	}
	at, extremes := 0, 0
	for k, count := range counts.V {
		if value.IsStaleNaN(count) {
			count = 1
		}
		mayFall := extremes < len(fallen) && fallen[extremes] == counts.T[k]
		if mayFall {
			extremes++
		}
		ends := min(int(count), 2)
		if at += ends; ends < 1 || at > outline.Len() {
			return false
		}
		first, last := outline.At(at-ends), outline.At(at-1)
		dst.Append(first)
		switch steps := int(count) - 1; {
		case steps < 2:
		case !first.H.IsZero():
			appendHistogramsBetween(dst, first, last, steps)
		case mayFall && isOrdinary(first.V):
			appendLevel(dst, first, last, steps, c[Sums].V[k], c[Minima].V[extremes-1], c[Maxima].V[extremes-1])
		default:
			appendSlope(dst, first, last, steps)
		}
		if ends == 2 {
			dst.Append(last)
		}
	}
	return at == outline.Len()
}

// appendSlope appends the samples strictly between two, on a straight line.
func appendSlope(dst *codec.Samples, first, last codec.Sample, steps int) {
	for i := 1; i < steps; i++ {
		sample := codec.Sample{T: spreadOut(first.T, last.T, i, steps), ST: first.ST, V: first.V}
		if last.V > first.V {
			sample.V = min(first.V+(last.V-first.V)*float64(i)/float64(steps), last.V)
		}
		dst.Append(sample)
	}
}

// appendLevel appends the samples strictly between two: the extremes, and the level that leaves
// the run its sum.
func appendLevel(dst *codec.Samples, first, last codec.Sample, steps int, sum, low, high float64) {
	extremes := make([]float64, 0, 2)
	if low < min(first.V, last.V) {
		extremes, sum = append(extremes, low), sum-low
	}
	if high > max(first.V, last.V) {
		extremes, sum = append(extremes, high), sum-high
	}
	level := min(max((sum-first.V-last.V)/float64(steps-1-len(extremes)), low), high)
	for i := 1; i < steps; i++ {
		sample := codec.Sample{T: spreadOut(first.T, last.T, i, steps), ST: first.ST, V: level}
		if i <= len(extremes) {
			sample.V = extremes[i-1]
		}
		dst.Append(sample)
	}
}

func appendHistogramsBetween(dst *codec.Samples, first, last codec.Sample, steps int) {
	from := first.H.ToFloat()
	rise, _, _, err := last.H.ToFloat().Copy().Sub(from)
	for i := 1; i < steps && err == nil; i++ {
		var h *histogram.FloatHistogram
		if h, _, _, err = rise.Copy().Mul(float64(i) / float64(steps)).Add(from); err != nil {
			return // The ends of a run are alike, so they always add.
		}
		if h.CounterResetHint = histogram.UnknownCounterReset; isGauge(from) {
			h.CounterResetHint = histogram.GaugeType
		}
		dst.Append(codec.Sample{T: spreadOut(first.T, last.T, i, steps), ST: first.ST, H: codec.Histogram{Float: h}})
	}
}

// estimateDeltas shares each run's amount out among its points.
func (c *columns) estimateDeltas(dst *codec.Samples, role Role) bool {
	if c[deltaOutline].Len() != c[deltaSizes].Len() {
		return false
	}
	for k, count := range c[deltaSizes].V {
		run, n := c[deltaOutline].At(k), int(count)
		if n == 1 {
			dst.Append(run)
			continue
		}
		upTo := func(i int) float64 {
			if i == n {
				return run.V
			}
			share := run.V * float64(i) / count
			if run.V == math.Trunc(run.V) {
				return math.Trunc(share) // Whole shares add up again without rounding.
			}
			return share
		}
		for i := range n {
			point := codec.Sample{ST: spreadOut(run.ST, run.T, i, n), T: spreadOut(run.ST, run.T, i+1, n), V: run.V}
			if !run.H.IsZero() {
				point.H.Float = run.H.ToFloat().Copy().Div(count)
			} else if role == Whole {
				point.V = upTo(i+1) - upTo(i)
			}
			dst.Append(point)
		}
	}
	return true
}
