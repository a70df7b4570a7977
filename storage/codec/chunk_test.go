package codec

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

func sameFloats(a, b []float64) bool { return slices.Equal(bitsOf(a), bitsOf(b)) }

func sameHistogram(a, b Histogram) bool {
	if a.IsZero() || b.IsZero() {
		return a == b
	}
	if s := shapeOf(a); !s.equal(new(shapeOf(b))) || a.hint() != b.hint() {
		return false
	}
	if x, y := a.Int, b.Int; x != nil {
		return x.Count == y.Count && x.ZeroCount == y.ZeroCount && toBits(x.Sum) == toBits(y.Sum) &&
			slices.Equal(x.PositiveBuckets, y.PositiveBuckets) && slices.Equal(x.NegativeBuckets, y.NegativeBuckets)
	}
	x, y := a.Float, b.Float
	return sameFloats([]float64{x.Count, x.ZeroCount, x.Sum}, []float64{y.Count, y.ZeroCount, y.Sum}) &&
		sameFloats(x.PositiveBuckets, y.PositiveBuckets) && sameFloats(x.NegativeBuckets, y.NegativeBuckets)
}

func requireSame(t testing.TB, want, got *Samples, context ...any) {
	t.Helper()
	require.True(t, slices.Equal(want.T, got.T), append([]any{"timestamps %v"}, context...)...)
	require.True(t, slices.Equal(want.ST, got.ST), append([]any{"starts %v"}, context...)...)
	require.True(t, sameFloats(want.V, got.V), append([]any{"values %v"}, context...)...)
	require.True(t, slices.EqualFunc(want.H, got.H, sameHistogram), append([]any{"histograms %v"}, context...)...)
}

func roundTrip(t testing.TB, s *Samples) (chunk []byte) {
	t.Helper()
	chunk = new(Encoder).AppendChunk(nil, s)
	var got Samples
	require.NoError(t, new(Decoder).Decode(&got, chunk, math.MinInt64, math.MaxInt64))
	requireSame(t, s, &got, "")
	return chunk
}

func TestAnyRangeOfAnySamplesComesBack(t *testing.T) {
	var encoder Encoder
	var decoder Decoder
	for seed := range 3000 {
		r := seeded(seed)
		s := anySamples(r)
		chunk := encoder.AppendChunk([]byte("before"), s)[len("before"):]
		require.Equal(t, new(Encoder).AppendChunk(nil, s), chunk, "seed %d: earlier chunks changed the bytes", seed)

		mint, maxt, err := Bounds(chunk)
		require.NoError(t, err)
		require.Equal(t, [2]int64{s.T[0], s.T[s.Len()-1]}, [2]int64{mint, maxt})

		var want, got Samples
		if r.IntN(2) == 0 {
			held := pick(r, Sample{T: 1, V: 2}, Sample{T: 1, ST: 1}, Sample{T: 1, H: anyHistogram(r)})
			want.Append(held)
			got.Append(held)
		}
		for range 3 {
			for i, at := range s.T {
				if mint <= at && at <= maxt {
					want.Append(s.At(i))
				}
			}
			require.NoError(t, decoder.Decode(&got, chunk, mint, maxt), "seed %d", seed)
			requireSame(t, &want, &got, seed)
			mint, maxt = pick(r, s.T...)+r.Int64N(3)-1, pick(r, s.T...)+r.Int64N(3)-1
		}
	}
}

func TestAnyIntegersComeBack(t *testing.T) {
	var encoder Encoder
	var decoder Decoder
	for seed := range 5000 {
		r := seeded(seed)
		values := make([]int64, 1+r.IntN(pick(r, 30, maxBlockSamples)))
		factor, shift, few := pick(r, 1, 1, anyInt(r)), r.IntN(64), append(some(r, 300, anyInt), 0)
		style := r.IntN(4)
		for i := range values {
			// The last style has counts that halve, which make the deepest codes.
			values[i] = factor * [...]int64{anyInt(r), int64(r.Uint64()) >> shift, pick(r, few...), 1 << int(r.ExpFloat64()*1.5)}[style]
		}
		for range r.IntN(3) {
			for i := 1; i < len(values); i++ {
				values[i] += values[i-1]
			}
		}
		input, got := reader{rest: encoder.appendInts(nil, values)}, make([]int64, len(values))
		decoder.readInts(&input, got)
		require.True(t, input.done() && slices.Equal(values, got), "seed %d", seed)
	}
}

func TestAnOutlierCostsItsNeighboursNothing(t *testing.T) {
	roundTrip(t, &Samples{T: []int64{1, 2, 3, 4, 5}, V: []float64{3, 7, -4, 0x1p64, 5}})
	for _, kind := range valueKinds() {
		s := kind.series(seeded(1), 1000)
		clean := len(roundTrip(t, s))
		s.V[500] = 0x1p64
		require.Less(t, len(roundTrip(t, s)), clean+clean/20+40, kind.name)
	}
}

func TestSizes(t *testing.T) {
	for _, kind := range valueKinds() {
		total := 0
		for seed := range 10 {
			total += len(roundTrip(t, kind.series(seeded(seed), 1000)))
		}
		t.Logf("%s: %.2f bits a sample", kind.name, float64(total)*8/10000)
		assert.LessOrEqual(t, float64(total)*8/10000, kind.maxBits, kind.name)
	}
	require.Len(t, roundTrip(t, &Samples{T: []int64{epoch}, V: []float64{99.5}}), 10)

	idle := valueKind{next: func(*rand.Rand, float64) float64 { return 0 }}
	require.Len(t, roundTrip(t, idle.series(nil, 1000)), 12)
	require.Less(t, len(roundTrip(t, idle.series(nil, 100_000))), 250)

	r, jittered := seeded(1), idle.series(nil, 1000)
	for i := range jittered.T {
		jittered.T[i] += r.Int64N(4)
	}
	require.Less(t, len(roundTrip(t, jittered)), 290, "two bits of jitter")

	deltas := idle.series(nil, 1000)
	deltas.ST = append([]int64{epoch - 15000}, deltas.T[:999]...)
	require.Less(t, len(roundTrip(t, deltas)), 20, "adjoining starts")

	require.Less(t, len(roundTrip(t, latencies(r, 1000))), 18_000, "80 bits of buckets and a sum")
}

func TestHistogramsTooWideToShareABlock(t *testing.T) {
	h := Histogram{Int: &histogram.Histogram{PositiveBuckets: make([]int64, maxGridCells+1)}}
	roundTrip(t, &Samples{T: []int64{1, 2}, V: []float64{0, 0}, H: []Histogram{h, h}})
}

func TestDecodedHistogramsAreIndependent(t *testing.T) {
	want := latencies(seeded(1), 3)
	var got Samples
	require.NoError(t, new(Decoder).Decode(&got, roundTrip(t, want), math.MinInt64, math.MaxInt64))
	first := got.H[0].Int
	first.PositiveSpans[0].Offset++
	first.PositiveSpans = append(first.PositiveSpans, histogram.Span{})
	first.PositiveBuckets = append(first.PositiveBuckets, 99)
	require.Equal(t, want.H[1:], got.H[1:])
}

func TestFloatsNeedNoAllocation(t *testing.T) {
	var encoder Encoder
	var decoder Decoder
	var chunk []byte
	var got Samples
	for _, kind := range valueKinds() {
		s := kind.series(seeded(1), 3000)
		s.T[7]++
		require.Zero(t, testing.AllocsPerRun(5, func() {
			got.Reset()
			chunk = encoder.AppendChunk(chunk[:0], s)
			_ = decoder.Decode(&got, chunk, epoch+1, math.MaxInt64)
		}), kind.name)
	}
}

func TestLoneHistogramsAndExemplars(t *testing.T) {
	bitForBit := cmp.Comparer(func(a, b float64) bool { return toBits(a) == toBits(b) })
	for seed := range 500 {
		r := seeded(seed)
		h := anyHistogram(r)
		encoded := AppendHistogram(nil, h)
		got, rest, err := ReadHistogram(append(encoded, 7))
		require.NoError(t, err)
		require.Equal(t, []byte{7}, rest)
		require.Empty(t, cmp.Diff(h, got, bitForBit))
		_, _, err = ReadHistogram(encoded[:r.IntN(len(encoded))])
		require.ErrorIs(t, err, ErrCorrupt)

		e := exemplar.Exemplar{Ts: anyInt(r), Value: anyFloat(r), HasTs: true, Labels: pick(r,
			labels.EmptyLabels(), labels.FromStrings("trace_id", "4bf92f35", "ü", ""))}
		encoded = AppendExemplar(nil, e)
		_, _, err = ReadExemplar(encoded[:r.IntN(len(encoded))])
		require.ErrorIs(t, err, ErrCorrupt)
		read, rest, err := ReadExemplar(encoded)
		require.NoError(t, err)
		require.Empty(t, rest)
		clear(encoded)
		require.Empty(t, cmp.Diff(e, read, bitForBit, cmp.Comparer(labels.Equal)))
	}
}

// The example of docs/format-chunks.md, which also holds the stored format still.
func TestDocumentedExample(t *testing.T) {
	s := &Samples{V: []float64{20.5, 20.7, 20.9, 21.1, 21.3}}
	for i := range int64(5) {
		s.T = append(s.T, 1709287200000+i*15000)
	}
	require.Equal(t, "01 80 aa d3 cb df 31 05 98 75 21 21 03 aa 03", fmt.Sprintf("% x", roundTrip(t, s)))
}
