package scan

import (
	"math"
	"time"
)

// InstantRate is irate.
func InstantRate(in *Input, out []float64) bool {
	return eachWindow(in, out, 2, func(s Span) float64 {
		return Increase(in.V[s.Hi-2], in.V[s.Hi-1]) / seconds(in.T[s.Hi-1]-in.T[s.Hi-2])
	})
}

// InstantDelta is idelta.
func InstantDelta(in *Input, out []float64) bool {
	return eachWindow(in, out, 2, func(s Span) float64 { return in.V[s.Hi-1] - in.V[s.Hi-2] })
}

// NewChanges returns the kernel of changes.
func NewChanges() Kernel {
	return newPairCounter(func(a, b float64) bool { return a != b && (!math.IsNaN(a) || !math.IsNaN(b)) })
}

// NewResets returns the kernel of resets.
func NewResets() Kernel { return newPairCounter(func(a, b float64) bool { return b < a }) }

// newPairCounter counts the neighbouring samples that meet a condition.
func newPairCounter(counts func(previous, current float64) bool) Kernel {
	var upTo []int32
	return func(in *Input, out []float64) bool {
		upTo = resized(upTo, len(in.V))
		var count int32
		for i, v := range in.V {
			if i > 0 && counts(in.V[i-1], v) {
				count++
			}
			upTo[i] = count
		}
		return eachWindow(in, out, 1, func(s Span) float64 { return float64(upTo[s.Hi-1] - upTo[s.Lo]) })
	}
}

// NewRate returns the kernel of rate.
func NewRate() Kernel { return (&extrapolator{counter: true, perSecond: true}).apply }

// NewIncrease returns the kernel of increase.
func NewIncrease() Kernel { return (&extrapolator{counter: true}).apply }

// NewDelta returns the kernel of delta.
func NewDelta() Kernel { return (&extrapolator{}).apply }

// extrapolator stretches the change between a window's first and last samples to its edges.
type extrapolator struct {
	counter, perSecond bool

	// factors depend on the timestamps alone, and serve every series that shares them.
	factors []float64
	// resets holds the samples that are lower than the one before.
	resets []int32
}

// coverage is how a window's samples lie in it, in milliseconds.
type coverage struct {
	before, sampled int64
	samples         int
}

func coverageOf(in *Input, k int) coverage {
	span := in.Spans[k]
	first := in.T[span.Lo]
	samples := span.Len()
	if in.Counts != nil {
		samples = in.Counts[k]
	}
	return coverage{before: first - (in.Grid.At(k) - in.Width), sampled: in.T[span.Hi-1] - first, samples: samples}
}

func (e *extrapolator) apply(in *Input, out []float64) bool {
	if in.Retimed {
		e.findFactors(in)
	}
	if e.counter {
		e.findResets(in.V)
	}
	values, resets, counter := in.V, e.resets, e.counter
	factors, out := e.factors[:len(in.Spans)], out[:len(in.Spans)]
	for k, span := range in.Spans {
		if span.Len() < 2 {
			out[k] = Gap()
			continue
		}
		first := values[span.Lo]
		change := values[span.Hi-1] - first
		if len(resets) > 0 && resets[0] < span.Hi {
			if in.stopped(k) {
				return true
			}
			for len(resets) > 0 && resets[0] <= span.Lo {
				resets = resets[1:]
			}
			for i := 0; i < len(resets) && resets[i] < span.Hi; i++ {
				change += values[resets[i]-1]
			}
		}
		factor := factors[k]
		// A counter is not stretched back below zero. The stretch is at most 1.1 times the sampled
		// time, so only one that started lately can get there.
		if counter && first <= 2*change && change > 0 && first >= 0 {
			factor = e.factor(coverageOf(in, k), in.Width, first/change)
		}
		out[k] = change * factor
	}
	return true
}

func (e *extrapolator) findResets(values []float64) {
	e.resets = e.resets[:0]
	previous := math.Inf(-1)
	for i, v := range values {
		if v < previous {
			e.resets = append(e.resets, int32(i))
		}
		previous = v
	}
}

func (e *extrapolator) findFactors(in *Input) {
	e.factors = resized(e.factors, len(in.Spans))
	var (
		last   coverage
		factor float64
	)
	for k, span := range in.Spans {
		if span.Len() < 2 {
			continue
		}
		if c := coverageOf(in, k); c != last {
			last, factor = c, e.factor(c, in.Width, math.Inf(1))
		}
		e.factors[k] = factor
	}
}

// factor returns what to multiply the change by. The stretch towards the window's start is at most
// reach times the sampled time.
func (e *extrapolator) factor(c coverage, width int64, reach float64) float64 {
	sampled := seconds(c.sampled)
	spacing := sampled / float64(c.samples-1)
	stretch := func(toEdge float64) float64 {
		if toEdge >= spacing*1.1 { // The series starts or ends within the window.
			return spacing / 2
		}
		return toEdge
	}
	before, after := stretch(seconds(c.before)), stretch(seconds(width-c.before-c.sampled))
	if toZero := sampled * reach; toZero < before {
		before = toZero
	}
	factor := (sampled + before + after) / sampled
	if e.perSecond {
		factor /= (time.Duration(width) * time.Millisecond).Seconds()
	}
	return factor
}
