package codec

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"
)

const epoch = 1_790_000_000_000

// valueKind is a kind of data that metrics hold, and the most bits a sample that a thousand of
// its values may take: a little over their entropy.
type valueKind struct {
	name    string
	maxBits float64
	next    func(r *rand.Rand, previous float64) float64
}

func valueKinds() []valueKind {
	return []valueKind{
		{"constant", 0.15, func(*rand.Rand, float64) float64 { return 42.5 }},
		{"steady counter", 0.15, func(_ *rand.Rand, v float64) float64 { return v + 3 }},
		{"rare changes", 0.6, func(r *rand.Rand, v float64) float64 { return v + float64(oneIf(r.IntN(50) == 0)*r.IntN(100)) }},
		{"nearly steady counter", 0.7, func(r *rand.Rand, v float64) float64 { return v + 3 + float64(oneIf(r.IntN(12) == 0)) }},
		{"busy counter", 9.2, func(r *rand.Rand, v float64) float64 { return v + math.Round(5000+100*r.NormFloat64()) }},
		{"seconds counter", 4.9, func(r *rand.Rand, v float64) float64 { return math.Round(v*100+400+5*r.NormFloat64()) / 100 }},
		{"pages", 6.9, func(r *rand.Rand, v float64) float64 { return v + 4096*math.Round(20*r.NormFloat64()) }},
		{"noisy gauge", 10.8, func(r *rand.Rand, _ float64) float64 { return math.Round(40000+300*r.NormFloat64()) / 1000 }},
		{"sum of decimals", 14, func(r *rand.Rand, v float64) float64 { return v + float64(r.IntN(4096))/1e6 }},
		{"full-precision sum", 46, func(r *rand.Rand, v float64) float64 { return v + r.Float64() }},
		{"full-precision gauge", 54.5, func(r *rand.Rand, _ float64) float64 { return r.Float64() }},
		{"float32", 23.3, func(r *rand.Rand, _ float64) float64 { return float64(1 + r.Float32()) }},
		{"float32 decimals", 10.3, func(r *rand.Rand, _ float64) float64 { return float64(float32(r.IntN(1000)) / 100) }},
		{"few fractions", 3.7, func(r *rand.Rand, _ float64) float64 { return float64(r.IntN(8)) / 7 }},
		{"few integers", 2.3, func(r *rand.Rand, _ float64) float64 { return []float64{200, 301, 404, 50000}[r.IntN(4)] }},
		{"gauge with holes", 9.5, func(r *rand.Rand, _ float64) float64 {
			if r.IntN(100) == 0 {
				return math.NaN()
			}
			return float64(r.IntN(256))
		}},
	}
}

// series returns n samples of the kind, 15 seconds apart.
func (k valueKind) series(r *rand.Rand, n int) *Samples {
	s, v := &Samples{}, 1000.0
	for i := range n {
		v = k.next(r, v)
		s.Append(Sample{T: epoch + int64(i)*15000, V: v})
	}
	return s
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// anyInt favours no size and both ends of the range.
func anyInt(r *rand.Rand) int64 {
	if r.IntN(10) == 0 {
		return pick[int64](r, 0, -1, math.MinInt64, math.MaxInt64)
	}
	return int64(r.Uint64()) >> r.IntN(64)
}

func anyFloat(r *rand.Rand) float64 {
	return pick(r, fromBits(anyInt(r)), fromBits(int64(r.Uint64())), float64(anyInt(r)), float64(anyInt(r))/1000,
		pick(r, math.NaN(), math.Float64frombits(value.StaleNaN), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 0x1p64))
}

func anyTimes(r *rand.Rand, n int) []int64 {
	times, style := make([]int64, n), r.IntN(5)
	step := pick[int64](r, 0, 1, 15000)
	for i := range times {
		times[i] = epoch + int64(i)*step
		switch style {
		case 0:
			times[i] += r.Int64N(9)
		case 1:
			times[i] += int64(oneIf(r.IntN(30) == 0)) * r.Int64N(50000)
		case 2:
			times[i] = anyInt(r)
		}
	}
	slices.Sort(times)
	return times
}

// anySamples mixes a kind of data with arbitrary bit patterns, starts and histograms.
func anySamples(r *rand.Rand) *Samples {
	n := 1 + r.IntN(pick(r, 3, 40, 300, 2500))
	kind, times := pick(r, valueKinds()...), anyTimes(r, n)
	noise, repeats, startStyle := pick(r, 0, 0, 0.01, 0.3, 1), pick(r, 0, 0, 0.5, 0.9), r.IntN(8)
	histograms := pick(r, 0, 0, 0, 0, 0.02, 0.9, 1)
	s, clean := &Samples{}, 1000.0
	var v float64
	var h Histogram
	for i, t := range times {
		if r.Float64() >= repeats {
			clean = kind.next(r, clean)
			if v = clean; r.Float64() < noise {
				v = anyFloat(r)
			}
		}
		sample := Sample{T: t, V: v}
		if startStyle < 4 {
			sample.ST = [...]int64{epoch - 5, times[max(i-1, 0)], t - 1000, anyInt(r) * int64(oneIf(i > n/2))}[startStyle]
		}
		if r.Float64() < histograms {
			h = nextHistogram(r, h, noise)
			sample.V, sample.H = 0, h
		}
		s.Append(sample)
	}
	return s
}

// nextHistogram usually adds observations to the previous histogram.
func nextHistogram(r *rand.Rand, previous Histogram, noise float64) Histogram {
	if previous.Int == nil || r.Float64() < noise {
		return anyHistogram(r)
	}
	h := *previous.Int
	h.PositiveBuckets = slices.Clone(h.PositiveBuckets)
	for i := range h.PositiveBuckets {
		added := r.Int64N(4)
		h.PositiveBuckets[i] += added
		if i+1 < len(h.PositiveBuckets) {
			h.PositiveBuckets[i+1] -= added
		}
		h.Count += uint64(added)
	}
	h.Sum += r.Float64()
	return Histogram{Int: &h}
}

func some[T any](r *rand.Rand, limit int, next func(*rand.Rand) T) []T {
	values := makeOrNil[T](r.IntN(limit + 1))
	for i := range values {
		values[i] = next(r)
	}
	return values
}

// anyHistogram need not be valid: the codec must not care.
func anyHistogram(r *rand.Rand) Histogram {
	span := func(r *rand.Rand) histogram.Span {
		return pick(r, histogram.Span{Offset: r.Int32N(5) - 1, Length: r.Uint32N(4)},
			histogram.Span{Offset: int32(anyInt(r)), Length: uint32(anyInt(r))})
	}
	s := shape{
		schema: pick(r, 3, -53, int32(anyInt(r))), zeroThreshold: pick(r, 0, 0x1p-128, anyFloat(r)),
		spans:  [2][]histogram.Span{some(r, 3, span), some(r, 1, span)},
		bounds: pick(r, nil, []float64{0.005, 1, 2.5}, some(r, 3, anyFloat)),
	}
	hint := histogram.CounterResetHint(r.IntN(4))
	if r.IntN(3) == 0 {
		h := s.emptyFloat(hint, nil)
		h.Count, h.ZeroCount, h.Sum = anyFloat(r), anyFloat(r), anyFloat(r)
		h.PositiveBuckets, h.NegativeBuckets = some(r, 8, anyFloat), some(r, 2, anyFloat)
		return Histogram{Float: &h}
	}
	h := s.emptyInt(hint, nil)
	h.Count, h.ZeroCount, h.Sum = uint64(anyInt(r)), uint64(anyInt(r)), anyFloat(r)
	h.PositiveBuckets, h.NegativeBuckets = some(r, 8, anyInt), some(r, 2, anyInt)
	return Histogram{Int: &h}
}

// latencies returns n cumulative histograms of 40 buckets.
func latencies(r *rand.Rand, n int) *Samples {
	s, h := &Samples{}, Histogram{Int: &histogram.Histogram{
		Schema: 3, PositiveSpans: []histogram.Span{{Offset: -20, Length: 40}}, PositiveBuckets: make([]int64, 40),
	}}
	for i := range n {
		h = nextHistogram(r, h, 0)
		s.Append(Sample{T: epoch + int64(i)*15000, H: h})
	}
	return s
}
