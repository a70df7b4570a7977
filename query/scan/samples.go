package scan

import (
	"math"

	"github.com/salar/salar/storage/codec"
)

// Increase returns how far a counter rose from one sample to the next. A fall is a reset, after
// which the counter rose from zero.
func Increase(previous, current float64) float64 {
	if current < previous {
		return current
	}
	return current - previous
}

// Rise returns how many values at the start are each at least the one before, and are not NaN.
func Rise(values []float64) int {
	previous, rest := math.Inf(-1), values
	for ; len(rest) >= 8; previous, rest = rest[7], rest[8:] {
		if v := (*[8]float64)(rest); !(v[0] >= previous && v[1] >= v[0] && v[2] >= v[1] && v[3] >= v[2] && v[4] >= v[3] && v[5] >= v[4] && v[6] >= v[5] && v[7] >= v[6]) { // NaN must fail.
			break
		}
	}
	for ; len(rest) > 0 && rest[0] >= previous; rest = rest[1:] {
		previous = rest[0]
	}
	return len(values) - len(rest)
}

// MayHaveNaN is true if a value is NaN, and may be so if one is infinite or huge. It is about twice
// as quick as a search.
func MayHaveNaN(values []float64) bool {
	var a, b, c, d float64
	for ; len(values) >= 8; values = values[8:] {
		v := (*[8]float64)(values)
		a, b, c, d = a+(v[0]+v[1]), b+(v[2]+v[3]), c+(v[4]+v[5]), d+(v[6]+v[7])
	}
	for _, v := range values {
		a += v
	}
	return math.IsNaN(a + b + c + d)
}

// DropStale removes the stale markers, in place.
func DropStale(s *codec.Samples) {
	if len(s.H) == 0 && !MayHaveNaN(s.V) {
		return
	}
	kept := 0
	for i := range s.T {
		if s.IsStale(i) {
			continue
		}
		s.T[kept], s.V[kept] = s.T[i], s.V[i]
		if len(s.ST) > 0 {
			s.ST[kept] = s.ST[i]
		}
		if len(s.H) > 0 {
			s.H[kept] = s.H[i]
		}
		kept++
	}
	*s = s.Slice(0, kept)
}
