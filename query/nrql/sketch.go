package nrql

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

const (
	// exactValues is how many values a sketch keeps as they are.
	exactValues = 4096
	// A bin holds the values that share a sign, an exponent and the first binBits of the
	// mantissa, so its middle is within 2^-(binBits+1), or 0.4%, of any of them.
	binBits  = 7
	binShift = 52 - binBits
)

// sketch gives the percentiles of values: exactly while they are few, and then from bins. Its
// answers do not depend on the order of values or of merges.
type sketch struct {
	values []float64
	// pages are sorted, and each holds the bins of one sign and exponent.
	pages []page
	count int
	// The extremes are known once there are pages.
	least, most float64
}

type page struct {
	number uint64
	bins   *[1 << binBits]uint64
}

// ordered maps numbers to integers in the same order.
func ordered(v float64) uint64 {
	raw := math.Float64bits(v)
	return raw ^ (uint64(int64(raw)>>63) | 1<<63)
}

func unordered(key uint64) float64 {
	return math.Float64frombits(key ^ (uint64(int64(^key)>>63) | 1<<63))
}

func (s *sketch) bytes() int64 { return int64(8*cap(s.values) + (8<<binBits)*len(s.pages)) }

func (s *sketch) page(number uint64) page {
	i, found := slices.BinarySearchFunc(s.pages, number, func(p page, number uint64) int { return cmp.Compare(p.number, number) })
	if !found {
		s.pages = slices.Insert(s.pages, i, page{number, new([1 << binBits]uint64)})
	}
	return s.pages[i]
}

func (s *sketch) add(values []float64) {
	if s.count += len(values); s.count <= exactValues {
		s.values = append(s.values, values...)
		return
	}
	s.spill()
	s.bin(values)
}

// spill moves the exact values to bins.
func (s *sketch) spill() {
	if s.pages == nil {
		s.least, s.most = math.Inf(1), math.Inf(-1)
		s.bin(s.values)
		s.values = nil
	}
}

func (s *sketch) bin(values []float64) {
	// Values keep to a few neighbouring exponents, which this holds without a search.
	var recent [16]page
	least, most := s.least, s.most
	for _, v := range values {
		key := ordered(v)
		p := &recent[key>>52%16]
		if p.number != key>>52 || p.bins == nil {
			*p = s.page(key >> 52)
		}
		p.bins[key>>binShift%(1<<binBits)]++
		if v < least {
			least = v
		}
		if v > most {
			most = v
		}
	}
	s.least, s.most = least, most
}

func (s *sketch) merge(other *sketch) {
	if other.pages == nil {
		s.add(other.values)
		return
	}
	s.spill()
	s.count, s.least, s.most = s.count+other.count, min(s.least, other.least), max(s.most, other.most)
	for _, from := range other.pages {
		bins := s.page(from.number).bins
		for i, n := range from.bins {
			bins[i] += n
		}
	}
}

// quantile interpolates between the two nearest values, as PromQL does. There must be some.
func (s *sketch) quantile(q float64) float64 {
	rank, weight := math.Modf(q * float64(s.count-1))
	lower := s.at(int(rank))
	if weight == 0 {
		return lower
	}
	return lower + (s.at(int(rank)+1)-lower)*weight
}

func (s *sketch) at(rank int) float64 {
	switch {
	case s.pages == nil:
		return nth(s.values, rank)
	case rank == 0:
		return s.least
	case rank == s.count-1:
		return s.most
	}
	for _, p := range s.pages {
		for i, n := range p.bins {
			if rank -= int(n); rank >= 0 {
				continue
			}
			middle := unordered(p.number<<52 | uint64(i)<<binShift | 1<<(binShift-1))
			if math.Abs(middle) < 0x1p-1022 { // The bins nearest to zero.
				middle = 0
			}
			return min(max(middle, s.least), s.most)
		}
	}
	return s.most
}

// nth returns the value that sorting would put at a rank, in time proportional to their number. It
// reorders them.
func nth(values []float64, rank int) float64 {
	const short = 12
	// Unlucky pivots use up the tries, and what is left is sorted.
	for tries := 2 * bits.Len(uint(len(values))); len(values) > short && tries > 0; tries-- {
		a, b, c := values[0], values[len(values)/2], values[len(values)-1]
		pivot := max(min(a, b), min(max(a, b), c))
		below := moveForward(values, func(v float64) bool { return v < pivot })
		if rank < below {
			values = values[:below]
			continue
		}
		passed := below + moveForward(values[below:], func(v float64) bool { return v == pivot })
		if rank < passed {
			return pivot
		}
		values, rank = values[passed:], rank-passed
	}
	slices.Sort(values)
	return values[rank]
}

// moveForward puts the values that pass before the others, and counts them. It swaps whether or not
// they pass, since a branch on noisy data would be mispredicted.
func moveForward(values []float64, passes func(float64) bool) (n int) {
	for i, v := range values {
		values[i], values[n] = values[n], v
		step := 0
		if passes(v) {
			step = 1
		}
		n += step
	}
	return n
}
