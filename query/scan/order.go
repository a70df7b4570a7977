package scan

import (
	"math"
	"slices"
)

// A sort key is an integer that orders as its float does, with NaN lowest. Integers compare
// without branches, which on noisy data would be mispredicted.
const nanKey = math.MinInt64

func keyOf(v float64) int64 {
	if math.IsNaN(v) {
		return nanKey
	}
	return flipNegative(int64(math.Float64bits(v)))
}

func valueOf(key int64) float64 {
	if key == nanKey {
		return math.NaN()
	}
	return math.Float64frombits(uint64(flipNegative(key)))
}

func flipNegative(bits int64) int64 { return bits ^ (bits >> 63 & math.MaxInt64) }

// NewMax returns the kernel of max_over_time.
func NewMax() Kernel { return (&extreme{sign: 1}).apply }

// NewMin returns the kernel of min_over_time.
func NewMin() Kernel { return (&extreme{sign: -1}).apply }

// extreme finds the largest of sign × value in constant time for each sample, however far windows
// overlap. A window is split at a pivot: before it, each key has been replaced by the largest from
// there to the pivot; after it, one running maximum is enough.
type extreme struct {
	sign float64
	keys []int64
}

func (e *extreme) apply(in *Input, out []float64) bool {
	e.keys = resized(e.keys, len(in.V))
	keys, sign := e.keys, e.sign
	for i, v := range in.V {
		if math.Float64bits(v) == 1<<63 {
			return false // Prometheus holds the zeros equal, and keeps the first.
		}
		keys[i] = keyOf(sign * v)
	}
	var pivot, end int32
	var running int64
	for k, span := range in.Spans {
		if span.Len() == 0 {
			out[k] = Gap()
			continue
		}
		if span.Lo >= pivot {
			pivot, end, running = span.Hi, span.Hi, nanKey
			for i, largest := pivot-1, int64(nanKey); i >= span.Lo; i-- {
				largest = max(largest, keys[i])
				keys[i] = largest
			}
		}
		for ; end < span.Hi; end++ {
			running = max(running, keys[end])
		}
		out[k] = sign * valueOf(max(keys[span.Lo], running))
	}
	return true
}

// NewQuantile returns the kernel of quantile_over_time, for q from 0 to 1. It keeps the window
// sorted as it slides.
func NewQuantile(q float64) Kernel {
	var sorted []int64
	return func(in *Input, out []float64) bool {
		var held Span
		sorted = sorted[:0]
		return eachWideWindow(in, out, 1, func(_ int, span Span) float64 {
			if moved := int(span.Lo - held.Lo + span.Hi - held.Hi); moved >= min(span.Len(), 512) || span.Lo > held.Hi {
				sorted = appendKeys(sorted[:0], in.V[span.Lo:span.Hi])
				slices.Sort(sorted)
			} else {
				sorted = slide(sorted, in.V[held.Lo:span.Lo], in.V[held.Hi:span.Hi])
			}
			held = span
			return interpolate(q, sorted)
		})
	}
}

func appendKeys(keys []int64, values []float64) []int64 {
	for _, v := range values {
		keys = append(keys, keyOf(v))
	}
	return keys
}

func slide(sorted []int64, leaving, entering []float64) []int64 {
	for _, v := range leaving {
		at := search(sorted, keyOf(v))
		sorted = append(sorted[:at], sorted[at+1:]...)
	}
	for _, v := range entering {
		key := keyOf(v)
		at := search(sorted, key)
		sorted = append(sorted, 0)
		copy(sorted[at+1:], sorted[at:])
		sorted[at] = key
	}
	return sorted
}

// search is a binary search without branches: it returns the number of keys below key.
func search(sorted []int64, key int64) int {
	at := 0
	for n := len(sorted); n > 0; n /= 2 {
		var below int
		if sorted[at+n/2] < key {
			below = 1
		}
		at += -below & (n - n/2)
	}
	return at
}

// Quantiles finds quantiles of one set of values after another. The zero value is ready to use.
type Quantiles struct{ keys []int64 }

// Of returns the quantile q, from 0 to 1, of at least one value.
func (s *Quantiles) Of(q float64, values []float64) float64 {
	s.keys = appendKeys(s.keys[:0], values)
	slices.Sort(s.keys)
	return interpolate(q, s.keys)
}

func interpolate(q float64, sorted []int64) float64 {
	rank := q * float64(len(sorted)-1)
	below := int(rank)
	weight := rank - float64(below)
	if weight == 0 {
		return valueOf(sorted[below])
	}
	return valueOf(sorted[below])*(1-weight) + valueOf(sorted[below+1])*weight
}
