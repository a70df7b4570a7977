// Package codec turns columns of samples into bytes and back, without losing a bit.
package codec

import (
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"
)

// Samples is a run of one series' samples, as parallel columns.
type Samples struct {
	// T holds the timestamps in milliseconds.
	T []int64
	// V holds the float values. It is as long as T, and zero where the sample is a histogram.
	V []float64
	// ST holds the start timestamps, zero for none. It is empty if no sample has one.
	ST []int64
	// H holds the native histograms, zero for a float. It is empty if every sample is a float.
	H []Histogram
}

// Histogram is a native histogram in either of its forms; at most one is set.
type Histogram struct {
	Int   *histogram.Histogram
	Float *histogram.FloatHistogram
}

// IsZero reports whether there is no histogram.
func (h Histogram) IsZero() bool { return h.Int == nil && h.Float == nil }

// ToFloat returns the histogram in its float form, which it may share with h.
func (h Histogram) ToFloat() *histogram.FloatHistogram {
	if h.Int != nil {
		return h.Int.ToFloat(nil)
	}
	return h.Float
}

// Sample is one row of Samples.
type Sample struct {
	T, ST int64
	V     float64
	H     Histogram
}

// Len returns the number of samples.
func (s *Samples) Len() int { return len(s.T) }

// Reset empties the columns and keeps their memory.
func (s *Samples) Reset() {
	clear(s.H)
	s.T, s.V, s.ST, s.H = s.T[:0], s.V[:0], s.ST[:0], s.H[:0]
}

// At returns sample i.
func (s *Samples) At(i int) Sample {
	sample := Sample{T: s.T[i], V: s.V[i]}
	if len(s.ST) > 0 {
		sample.ST = s.ST[i]
	}
	if len(s.H) > 0 {
		sample.H = s.H[i]
	}
	return sample
}

// IsStale reports whether sample i is a stale marker.
func (s *Samples) IsStale(i int) bool {
	if len(s.H) > 0 {
		switch h := s.H[i]; {
		case h.Int != nil:
			return value.IsStaleNaN(h.Int.Sum)
		case h.Float != nil:
			return value.IsStaleNaN(h.Float.Sum)
		}
	}
	return value.IsStaleNaN(s.V[i])
}

// Append adds a sample at the end.
func (s *Samples) Append(sample Sample) {
	if sample.ST != 0 || len(s.ST) > 0 {
		s.ST = append(padded(s.ST, len(s.T)), sample.ST)
	}
	if !sample.H.IsZero() || len(s.H) > 0 {
		s.H = append(padded(s.H, len(s.T)), sample.H)
	}
	s.T, s.V = append(s.T, sample.T), append(s.V, sample.V)
}

// Pad extends the optional columns that are in use to the length of T.
func (s *Samples) Pad() {
	if len(s.ST) > 0 {
		s.ST = padded(s.ST, len(s.T))
	}
	if len(s.H) > 0 {
		s.H = padded(s.H, len(s.T))
	}
}

// Slice returns samples i to j-1, sharing their memory.
func (s *Samples) Slice(i, j int) Samples {
	part := Samples{T: s.T[i:j], V: s.V[i:j]}
	if len(s.ST) > 0 {
		part.ST = s.ST[i:j]
	}
	if len(s.H) > 0 {
		part.H = s.H[i:j]
	}
	return part
}

func padded[T any](column []T, length int) []T {
	return append(column, make([]T, length-len(column))...)
}
