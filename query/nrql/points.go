package nrql

import (
	"math"
	"slices"
	"sort"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// A point that covers an interval belongs to the interval's start, so a scan reads past the end of
// its range for the samples that close one.
const (
	// counterReach is how far it looks for the next sample of a cumulative series.
	counterReach = 5 * minute
	// deltaReach is how far it looks for delta points. One that is longer belongs to this long
	// before its end, so that it has the same place in every query.
	deltaReach = hour
)

// points is a series as NRQL reads it: columns in order of time, which folds must not change.
type points struct {
	T []int64
	// V holds the values or, if running is set, one more running total than there are points, so
	// that the sum of any run takes one subtraction.
	V       []float64
	running bool
	// End holds the ends of the points' intervals, if they have any.
	End []int64
	// rises replaces V for the buckets of a native histogram.
	rises []rise

	kind metricKind
	// role is Whole for plain values, whatever series they came from.
	role series.Role
	// shared, unless it is null, is an attribute's value, which every point has.
	shared value

	subject *subject
	// sequel says that other parts of the same series came just before.
	sequel bool
	// spans holds the points of each pane, and perWindow is the number of panes in a window.
	spans     []scan.Span
	perWindow int
	// grown counts the bytes that folds allocate, for the worker to reserve.
	grown int64
}

// sum returns the sum of a run of values.
func (p *points) sum(span scan.Span) float64 {
	switch {
	case p.running:
		return p.V[span.Hi] - p.V[span.Lo]
	case span.Len() == 1:
		return p.V[span.Lo]
	}
	return scan.SumOf(p.V[span.Lo:span.Hi]).Value()
}

// settle turns running totals into values, in place.
func (p *points) settle() {
	if !p.running {
		return
	}
	for i := range p.T {
		p.V[i] = p.V[i+1] - p.V[i]
	}
	p.V, p.running = p.V[:len(p.T)], false
}

// like empties p, keeping its memory, to receive some of another's points.
func (p *points) like(other *points) {
	t, v, end := p.T[:0], p.V[:0], p.End[:0]
	*p = *other
	p.T, p.V, p.End, p.rises, p.grown = t, v, end, nil, 0
}

// take appends point i of another's, which must be settled.
func (p *points) take(other *points, i int) {
	p.T = append(p.T, other.T[i])
	if len(other.V) > 0 {
		p.V = append(p.V, other.V[i])
	}
	if len(other.End) > 0 {
		p.End = append(p.End, other.End[i])
	}
	if len(other.rises) > 0 {
		p.rises = append(p.rises, other.rises[i])
	}
}

// filter makes p hold those of another's points that pass, in its own memory.
func (p *points) filter(other *points, keep func(i int) bool) {
	other.settle()
	p.like(other)
	for i := range other.T {
		if keep(i) {
			p.take(other, i)
		}
	}
}

// dropNaN removes, in place, the samples that are stale markers or have no numeric value.
func dropNaN(s *codec.Samples) {
	if !scan.MayHaveNaN(s.V) {
		return
	}
	first := slices.IndexFunc(s.V, math.IsNaN)
	if first < 0 {
		return
	}
	kept := s.Slice(0, first)
	for i := first; i < s.Len(); i++ {
		if math.IsNaN(s.V[i]) {
			continue
		}
		if kept.T, kept.V = append(kept.T, s.T[i]), append(kept.V, s.V[i]); len(s.ST) > 0 {
			kept.ST = append(kept.ST, s.ST[i])
		}
	}
	*s = kept
}

// placeDeltas moves delta points, in place, to the starts of their intervals, and leaves their
// ends in ST.
func placeDeltas(s *codec.Samples) {
	for i, start := range s.ST {
		if s.ST[i] = s.T[i]; start != 0 {
			s.T[i] = min(s.T[i], max(start, s.T[i]-deltaReach))
		}
	}
	if !slices.IsSorted(s.T) {
		sort.Stable(byTime{s})
	}
}

type byTime struct{ *codec.Samples }

func (s byTime) Less(i, j int) bool { return s.T[i] < s.T[j] }

func (s byTime) Swap(i, j int) {
	s.T[i], s.T[j], s.V[i], s.V[j], s.ST[i], s.ST[j] = s.T[j], s.T[i], s.V[j], s.V[i], s.ST[j], s.ST[i]
	if len(s.H) > 0 {
		s.H[i], s.H[j] = s.H[j], s.H[i]
	}
}

// runningTotals turns a counter's values, in place, into totals that carry on over its resets. It
// changes nothing and reports false if the counter has several starts or a value that is not finite,
// or if a total would be rounded.
func runningTotals(s *codec.Samples) bool {
	if slices.ContainsFunc(s.ST, func(st int64) bool { return st != s.ST[0] }) {
		return false
	}
	rise := scan.Rise(s.V)
	switch {
	case rise == 0 || math.IsInf(s.V[0], 0) || math.IsInf(s.V[rise-1], 0):
		return false
	case rise == len(s.V):
		return true
	case len(s.ST) > 0 && s.ST[0] != 0: // Under one start, a fall may be just that.
		return false
	}
	for _, write := range []bool{false, true} {
		previous, total, base := s.V[rise-1], s.V[rise-1], 0.0
		for i := rise; i < len(s.V); i++ {
			v := s.V[i]
			if v < previous {
				base = total
			}
			if previous, total = v, base+v; write {
				s.V[i] = total
			} else if total-base != v || total-v != base {
				return false
			}
		}
	}
	return true
}

// restarted reports whether the start timestamp of sample i says that the series counted from
// zero since the sample before. A start that equals its own timestamp is unknown.
func restarted(s *codec.Samples, i int) bool {
	if len(s.ST) == 0 || s.ST[i] == 0 || s.ST[i] >= s.T[i] {
		return false
	}
	if i == 0 || s.ST[i] > s.T[i-1] {
		return true
	}
	return s.ST[i] == s.T[i-1] && s.ST[i-1] != 0 && s.ST[i-1] < s.T[i-1]
}

// readIncreases fills p, which must be empty, with a counter's increases. The first sample is only
// a baseline, unless the counter started in the range.
func (p *points) readIncreases(s *codec.Samples, since int64, mayFall bool) {
	for i, v := range s.V {
		start := int64(0)
		switch {
		case restarted(s, i):
			start = s.ST[i]
		case i == 0:
			continue
		case mayFall && len(s.ST) > 0 && s.ST[i] != 0 && s.ST[i] == s.ST[i-1]:
			start, v = s.T[i-1], v-s.V[i-1]
		default:
			start, v = s.T[i-1], scan.Increase(s.V[i-1], v)
		}
		if start >= since {
			p.T, p.V, p.End = append(p.T, start), append(p.V, v), append(p.End, s.T[i])
		}
	}
}
