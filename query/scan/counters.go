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
	resets := e.resets
	for k := 0; k < len(in.Spans); k++ {
		nextReset := int32(math.MaxInt32)
		if len(resets) > 0 {
			nextReset = resets[0]
		}
		if k += plainChanges(out[k:], e.factors[k:], in.Spans[k:], in.V, nextReset, e.counter); k == len(in.Spans) || in.stopped(k) {
			break
		}
		span := in.Spans[k]
		for len(resets) > 0 && resets[0] <= span.Lo {
			resets = resets[1:]
		}
		out[k] = e.counterChange(in, k, resets)
	}
	return true
}

// plainChanges fills windows up to the first that reaches a reset or has a young counter, and
// returns their number. It calls nothing, and so stays in registers.
//
//go:noinline
func plainChanges(out, factors []float64, spans []Span, values []float64, nextReset int32, counter bool) int {
	out, factors = out[:len(spans)], factors[:len(spans)]
	for k, span := range spans {
		if span.Len() < 2 {
			out[k] = Gap()
			continue
		}
		first := values[span.Lo]
		change := values[span.Hi-1] - first
		if nextReset < span.Hi || isYoung(first, change) && counter {
			return k
		}
		out[k] = change * factors[k]
	}
	return len(spans)
}

// isYoung reports whether stretching a counter could take it below zero. The stretch is at most 1.1
// times the sampled time, so only one that started lately can get there.
func isYoung(first, change float64) bool { return first <= 2*change && change > 0 && first >= 0 }

// counterChange is the value of window k, which has two samples or more. The resets follow its start.
func (e *extrapolator) counterChange(in *Input, k int, resets []int32) float64 {
	span := in.Spans[k]
	first := in.V[span.Lo]
	change := in.V[span.Hi-1] - first
	for i := 0; i < len(resets) && resets[i] < span.Hi; i++ {
		change += in.V[resets[i]-1]
	}
	if isYoung(first, change) {
		return change * e.factor(coverageOf(in, k), in.Width, first/change)
	}
	return change * e.factors[k]
}

func (e *extrapolator) findResets(values []float64) {
	e.resets = e.resets[:0]
	for i := Rise(values); i < len(values); i += max(1, Rise(values[i:])) {
		if i > 0 && values[i] < values[i-1] {
			e.resets = append(e.resets, int32(i))
		}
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
