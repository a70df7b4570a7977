package scan

import (
	"slices"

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

// DropStale removes the stale markers, in place.
func DropStale(s *codec.Samples) {
	if len(s.H) == 0 && !slices.ContainsFunc(s.V, IsGap) {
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
