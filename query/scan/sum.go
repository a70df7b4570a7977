package scan

import (
	"math"

	"github.com/salar/salar/query/wire"
)

// Sum is a compensated sum: it carries the rounding error of every addition beside the total. It
// gives the same bits as Prometheus's Kahan-Neumaier sum, without its branches. The zero value is 0.
type Sum struct{ total, lost float64 }

// Plus returns the sum with v added.
func (s Sum) Plus(v float64) Sum {
	v = float64(v) // Forbids fusing a caller's multiplication into the addition.
	total := s.total + v
	part := total - s.total
	return Sum{total, s.lost + ((s.total - (total - part)) + (v - part))}
}

// Merge returns the sum of two sums.
func (s Sum) Merge(other Sum) Sum {
	s = s.Plus(other.total)
	s.lost += other.lost
	return s
}

// Rounded returns the same sum with the total as near to it as can be, so that what is computed
// from its two halves no longer depends on the order of the additions.
func (s Sum) Rounded() Sum {
	if math.IsNaN(s.lost) {
		return s
	}
	return Sum{total: s.total}.Plus(s.lost)
}

// Value returns the sum.
func (s Sum) Value() float64 {
	if math.IsNaN(s.lost) { // The total is infinite or NaN, and has no rounding error.
		return s.total
	}
	return s.total + s.lost
}

// Mean returns the sum divided by a count.
func (s Sum) Mean(count float64) float64 {
	if math.IsNaN(s.lost) {
		return s.total / count
	}
	return s.total/count + s.lost/count
}

// TravelSum carries a sum between nodes, with its rounding error.
func TravelSum(c *wire.Codec, s *Sum) {
	wire.Float(c, &s.total)
	wire.Float(c, &s.lost)
}

// SumOf returns the sum of the values.
func SumOf(values []float64) Sum {
	var s Sum
	for _, v := range values {
		s = s.Plus(v)
	}
	return s
}
