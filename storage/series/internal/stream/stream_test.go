package stream_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series/internal/stream"
)

func TestStreamIsOneCacheLine(t *testing.T) {
	require.EqualValues(t, 64, unsafe.Sizeof(stream.Stream{}))
}

func nextSample(r *rand.Rand, last codec.Sample, calm int) codec.Sample {
	s := last
	s.T += 15_000
	switch r.IntN(calm) {
	case 0:
		s.T = r.Int64N(rowkey.MaxTime - 1e9)
	case 1:
		s.T += r.Int64N(40) - 20
	case 2:
		s.ST = r.Int64N(2*rowkey.MaxTime) - rowkey.MaxTime
	case 3:
		s.V = math.Float64frombits(r.Uint64())
	case 4:
		s.V = float64(r.Int64()>>r.IntN(64)) / math.Pow10(r.IntN(12))
	case 5:
		s.V = []float64{0, math.Copysign(0, -1), math.Inf(1), math.MinInt64, 1 << 63, 1 << 64, math.SmallestNonzeroFloat64}[r.IntN(7)]
	case 6, 7:
		s.V++
	}
	return s
}

func TestEveryBitComesBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var set stream.Set
	defer set.Free()
	want := make([][]codec.Sample, 64)
	for range 2000 {
		for series, samples := range want {
			var last codec.Sample
			if len(samples) > 0 {
				last = samples[len(samples)-1]
			}
			s := nextSample(r, last, 8<<(series%10))
			set.AppendFloat(uint32(series*1000), s.T, s.ST, s.V)
			want[series] = append(samples, s)
		}
	}
	var reader stream.Reader
	for series, samples := range want {
		var got codec.Samples
		require.NoError(t, reader.Samples(&got, new(set.Get(uint32(series*1000))), set.Blocks(), 0, math.MaxInt64))
		require.Equal(t, len(samples), got.Len())
		for i, s := range samples {
			if g := got.At(i); g.T != s.T || g.ST != s.ST || math.Float64bits(g.V) != math.Float64bits(s.V) {
				t.Fatalf("series %d, sample %d: got %v, want %v", series, i, g, s)
			}
		}
	}
}

func TestRepeatedValuesTakeNextToNoMemory(t *testing.T) {
	var set stream.Set
	defer set.Free()
	for i := range int64(1000) {
		set.AppendFloat(0, 1e12+i*15_000, 0, 0.25)
	}
	require.LessOrEqual(t, set.Bytes(), int64(64))
}
