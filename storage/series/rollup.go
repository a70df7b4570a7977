package series

import (
	"math"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/util/kahansum"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
)

// A rollup cuts a series into runs, and keeps each run's first and last samples and its aggregates.
//
// A run lies strictly inside one slot of time, and a sample on the edge between two slots is a run
// of its own. A window between any two edges therefore holds whole runs, whichever end it includes.
// A run also ends wherever neighbours matter to a function: at a reset, a stale marker, a NaN, or
// a change of start timestamp or of a histogram's layout.

// tier is one resolution of rollups. A row holds a period of days, so that a long query reads few.
type tier struct {
	table string
	slot  int64
	days  rowkey.Day
}

const (
	fineSlot   = int64(5 * time.Minute / time.Millisecond)
	hourMillis = int64(time.Hour / time.Millisecond)
)

const (
	fineTier = iota
	hourlyTier
	tierCount
)

func tierAt(index int) tier {
	return [tierCount]tier{{FineRollupsTable, fineSlot, 8}, {HourlyRollupsTable, hourMillis, 32}}[index]
}

func (t tier) periodOf(day rowkey.Day) (first, last rowkey.Day) {
	first = day - day%t.days
	return first, first + (t.days - 1)
}

func startOfHour(t int64) int64 { return t - t%hourMillis }
func endOfHour(t int64) int64   { return startOfHour(t) + hourMillis - 1 }

// Aggregate names a column of a rollup.
type Aggregate uint8

// The outline is real samples. The other columns have an entry for each run, at some time in its
// slot, and a stale marker for each stale marker.
const (
	// Outline is the first and last sample of each run. For deltas it is each run's sum, as a delta.
	Outline Aggregate = iota
	Sizes
	// Sums has an empty histogram for a run of histograms.
	Sums
	// Minima and Maxima hold each run's extreme, and may hold others of its samples.
	Minima
	Maxima
	// falls has an entry for each run inside which values may fall or start timestamps change.
	falls
	deltaOutline
	deltaSizes
	columnCount
)

func (a Aggregate) lane() lane { return lane("onslhfON"[a : a+1]) }

// columnSet is the columns that stand for a series' deltas, or for its other samples.
type columnSet struct{ outline, counts, last Aggregate }

func setOf(deltas bool) columnSet {
	if deltas {
		return columnSet{deltaOutline, deltaSizes, deltaSizes}
	}
	return columnSet{Outline, Sizes, falls}
}

// columns is a series' rollup in one tier.
type columns [columnCount]codec.Samples

func (c *columns) reset() {
	for a := range c {
		c[a].Reset()
	}
}

func appendSamples(dst *codec.Samples, src codec.Samples) {
	before := dst.Len()
	if len(src.ST) > 0 {
		dst.ST = append(append(dst.ST, make([]int64, before-len(dst.ST))...), src.ST...)
	}
	if len(src.H) > 0 {
		dst.H = append(append(dst.H, make([]codec.Histogram, before-len(dst.H))...), src.H...)
	}
	dst.T, dst.V = append(dst.T, src.T...), append(dst.V, src.V...)
	dst.Pad()
}

// summariser adds runs to columns.
type summariser struct {
	*columns
	slot int64
	// counter keeps every fall, however many there are.
	counter bool
	scratch [2]histogram.FloatHistogram
}

// addSamples takes settled samples of one day.
func (m *summariser) addSamples(s *codec.Samples) {
	hideFalls := !m.counter && fallsOften(s)
	stamp := int64(-1)
	for start, end := 0, 0; start < s.Len(); start = end {
		edge := s.T[start] - s.T[start]%m.slot
		if end = start + 1; s.T[start] == edge {
			stamp = edge
		} else {
			// Stamps that do not follow the scrapes' jitter take no room, and series share them.
			stamp = max(edge, stamp) + 1
			for end < s.Len() && s.T[end] < edge+m.slot && m.continues(s, end, hideFalls) {
				end++
			}
		}
		m.addRun(s, start, end, stamp, hideFalls)
	}
}

// fallsOften tells a gauge, whose every fall would leave the rollup as large as the samples, from
// a counter that did not say that it is one.
func fallsOften(s *codec.Samples) bool {
	count := 0
	for i := 1; i < s.Len(); i++ {
		if s.V[i] < s.V[i-1] || restarts(s, i) {
			count++
		}
	}
	return count > max(8, s.Len()/32)
}

func restarts(s *codec.Samples, i int) bool {
	return len(s.ST) > 0 && (s.ST[i] != s.ST[i-1] || s.ST[i] > s.T[i-1])
}

// isOrdinary reports whether any run of such values has a finite sum.
func isOrdinary(v float64) bool { return math.Abs(v) < 1e290 }

// continues reports whether sample i can be in the run of the one before.
func (m *summariser) continues(s *codec.Samples, i int, hideFalls bool) bool {
	before, v := s.V[i-1], s.V[i]
	switch {
	case !hideFalls && restarts(s, i):
		return false
	case len(s.H) > 0 && (!s.H[i-1].IsZero() || !s.H[i].IsZero()):
		previous, h := m.floatForm(s.H[i-1], 0), m.floatForm(s.H[i], 1)
		return areAlike(previous, h) && isGauge(previous) == isGauge(h) && (isGauge(h) || !h.DetectReset(previous))
	case isOrdinary(before) && isOrdinary(v):
		return hideFalls || v >= before
	}
	return math.Float64bits(before) == math.Float64bits(v) && !value.IsStaleNaN(v) && (math.IsNaN(v) || math.IsInf(v, 0))
}

func (m *summariser) floatForm(h codec.Histogram, buffer int) *histogram.FloatHistogram {
	if h.Int != nil {
		return h.Int.ToFloat(&m.scratch[buffer])
	}
	return h.Float
}

func isGauge(h *histogram.FloatHistogram) bool { return h.CounterResetHint == histogram.GaugeType }

// areAlike reports whether two histograms, either of which may be nil, add up without loss.
func areAlike(a, b *histogram.FloatHistogram) bool {
	return a != nil && b != nil && isOrdinary(a.Sum) && isOrdinary(b.Sum) &&
		a.Schema == b.Schema && a.ZeroThreshold == b.ZeroThreshold && slices.Equal(a.CustomValues, b.CustomValues)
}

func (m *summariser) addRun(s *codec.Samples, start, end int, stamp int64, hideFalls bool) {
	first := s.At(start)
	if m.columns[Outline].Append(first); end-start > 1 {
		m.columns[Outline].Append(s.At(end - 1))
	}
	count, sum, low, high := float64(end-start), first.V, first.V, first.V
	var h codec.Histogram
	switch {
	case s.IsStale(start):
		stale := math.Float64frombits(value.StaleNaN)
		count, sum, low, high = stale, stale, stale, stale
	case !first.H.IsZero():
		h.Float, hideFalls = &histogram.FloatHistogram{}, hideFalls || isGauge(m.floatForm(first.H, 0))
	case isOrdinary(sum):
		var lost float64
		for _, v := range s.V[start+1 : end] {
			if sum, lost = kahansum.Inc(v, sum, lost); v < low {
				low = v
			} else if v > high {
				high = v
			}
		}
		sum += lost
	}
	m.columns[Sizes].Append(codec.Sample{T: stamp, V: count})
	m.columns[Sums].Append(codec.Sample{T: stamp, V: sum, H: h})
	if hideFalls { // Otherwise the extremes are in the outline.
		m.columns[Minima].Append(codec.Sample{T: stamp, V: low, H: h})
		m.columns[Maxima].Append(codec.Sample{T: stamp, V: high, H: h})
		m.columns[falls].Append(codec.Sample{T: stamp})
	}
}

// addDeltas takes settled deltas. A run's points start and end in one slot, so it counts in the same
// window by its start as by its end. A slot's first point stays alone: rate needs to see it.
func (m *summariser) addDeltas(s *codec.Samples, role Role) {
	for start, end := 0, 0; start < s.Len(); start = end {
		run := s.At(start)
		edge := run.T - run.T%m.slot
		if end = start + 1; start > 0 && s.T[start-1] > edge && deltaStart(run.T, run.ST) >= edge {
			for end < s.Len() && s.T[end] < edge+m.slot && m.absorb(&run, s.At(end), edge, role, end == start+1) {
				end++
			}
		}
		if end-start > 1 {
			run.ST, run.T = max(deltaStart(run.T, run.ST), s.T[start-1]), s.T[end-1]
		}
		m.columns[deltaOutline].Append(run)
		m.columns[deltaSizes].Append(codec.Sample{T: run.T, V: float64(end - start)})
	}
}

// absorb adds a delta's amount to a run, if it can. At first the run shares its histogram.
func (m *summariser) absorb(run *codec.Sample, next codec.Sample, edge int64, role Role, shared bool) bool {
	switch {
	case deltaStart(next.T, next.ST) < edge || !isOrdinary(run.V) || !isOrdinary(next.V):
		return false
	case !run.H.IsZero() || !next.H.IsZero():
		sum, h := m.floatForm(run.H, 0), m.floatForm(next.H, 1)
		if !areAlike(sum, h) {
			return false
		}
		if shared {
			sum = sum.Copy()
		}
		_, _, _, err := sum.Add(h)
		if err == nil {
			run.H = codec.Histogram{Float: sum}
		}
		return err == nil
	case role == Min:
		run.V = min(run.V, next.V)
	case role == Max:
		run.V = max(run.V, next.V)
	default:
		run.V += next.V
	}
	return true
}

// extremeRole returns Min or Max for the hidden series that hold those, and Whole for any other.
func extremeRole(metric string) Role {
	switch family, hidden := SplitHiddenName(metric); {
	case !hidden:
		return Whole
	case metric == HiddenName(family, Min):
		return Min
	}
	return Max
}
