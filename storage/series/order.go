package series

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/storage/codec"
)

// sorter puts a lane's samples, gathered oldest write first, in their final order.
type sorter struct {
	order []sortKey
	moved codec.Samples
	x, y  []byte
}

type sortKey struct {
	t     int64
	index int
}

// settle sorts the samples. Where two meet, the later write wins; but deltas all count, and only
// one that equals another in start, end and value is dropped, as a retry.
func (s *sorter) settle(samples *codec.Samples, l lane) {
	first := firstDisplaced(samples.T)
	if first == samples.Len() {
		return
	}
	s.order = s.order[:0]
	for i := first; i < samples.Len(); i++ {
		s.order = append(s.order, sortKey{samples.T[i], i})
	}
	tie := func(a, b sortKey) int { return a.index - b.index }
	if l == deltaLane {
		tie = func(a, b sortKey) int { return s.compareDeltas(samples.At(a.index), samples.At(b.index)) }
	}
	slices.SortFunc(s.order, func(a, b sortKey) int {
		if a.t != b.t {
			return cmp.Compare(a.t, b.t)
		}
		return tie(a, b)
	})
	s.moved.Reset()
	for i, key := range s.order {
		if i+1 == len(s.order) || key.t != s.order[i+1].t || l == deltaLane && tie(key, s.order[i+1]) != 0 {
			s.moved.Append(samples.At(key.index))
		}
	}
	*samples = samples.Slice(0, first)
	for i := range s.moved.Len() {
		samples.Append(s.moved.At(i))
	}
}

// firstDisplaced returns how many leading timestamps rise strictly and lie below all the others.
func firstDisplaced(times []int64) int {
	for i := 1; i < len(times); i++ {
		if times[i] <= times[i-1] {
			first, _ := slices.BinarySearch(times[:i], slices.Min(times[i:]))
			return first
		}
	}
	return len(times)
}

// compareDeltas orders the deltas that end together, so that their sum has one rounding.
func (s *sorter) compareDeltas(a, b codec.Sample) int {
	if order := cmp.Or(cmp.Compare(a.ST, b.ST), cmp.Compare(math.Float64bits(a.V), math.Float64bits(b.V))); order != 0 {
		return order
	}
	s.x, s.y = s.x[:0], s.y[:0]
	if !a.H.IsZero() {
		s.x = codec.AppendHistogram(s.x, a.H)
	}
	if !b.H.IsZero() {
		s.y = codec.AppendHistogram(s.y, b.H)
	}
	return bytes.Compare(s.x, s.y)
}

// settleExemplars sorts exemplars by time and drops the repeats.
func settleExemplars(exemplars []exemplar.Exemplar) []exemplar.Exemplar {
	compare := func(a, b exemplar.Exemplar) int {
		return cmp.Or(cmp.Compare(a.Ts, b.Ts), cmp.Compare(math.Float64bits(a.Value), math.Float64bits(b.Value)), labels.Compare(a.Labels, b.Labels))
	}
	slices.SortFunc(exemplars, compare)
	return slices.CompactFunc(exemplars, func(a, b exemplar.Exemplar) bool { return compare(a, b) == 0 })
}

// appendExemplars decodes a cell's exemplars from mint to maxt.
func appendExemplars(dst []exemplar.Exemplar, cell []byte, mint, maxt int64) ([]exemplar.Exemplar, error) {
	for len(cell) > 0 {
		e, rest, err := codec.ReadExemplar(cell)
		if err != nil {
			return nil, corrupt("exemplars", err)
		}
		if cell = rest; mint <= e.Ts && e.Ts <= maxt {
			dst = append(dst, e)
		}
	}
	return dst, nil
}

// between returns the places of the first of the sorted times at or after mint, and of the first after maxt.
func between(times []int64, mint, maxt int64) (from, to int) {
	from, _ = slices.BinarySearch(times, mint)
	if maxt == math.MaxInt64 {
		return from, len(times)
	}
	to, _ = slices.BinarySearch(times, maxt+1)
	return from, max(from, to)
}
