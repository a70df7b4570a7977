package jsonreply

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func checkFloat(t *testing.T, f float64) {
	t.Helper()
	var got, want [numberRoom]byte
	for _, f := range [...]float64{f, -f} {
		if g, w := got[:putFloat(got[:], f)], want[:putRareFloat(want[:], f)]; string(g) != string(w) {
			t.Fatalf("%#x: got %s, strconv gives %s", math.Float64bits(f), g, w)
		}
	}
}

func TestFloatsAtTheEdges(t *testing.T) {
	edges := []float64{0, math.NaN(), math.Inf(1), math.MaxFloat64, 0.1 + 0.2, 0.20199999999999999}
	for e := -80; e <= 80; e++ {
		edges = append(edges, math.Ldexp(1, e), math.Ldexp(3, e), math.Pow10(e), 5*math.Pow10(e))
	}
	for _, edge := range edges {
		for i := range uint64(41) {
			checkFloat(t, math.Float64frombits(math.Float64bits(edge)+i-20))
		}
	}
}

func TestFloatsOfEveryKind(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		exponent := uint64(1023-22+r.IntN(78)) << 52
		checkFloat(t, math.Float64frombits(r.Uint64()))
		checkFloat(t, math.Float64frombits(exponent|r.Uint64()>>12))
		// Few binary digits make ties between two decimals; few decimal digits make trailing zeros.
		checkFloat(t, math.Float64frombits(exponent|r.Uint64()>>12&(math.MaxUint64<<r.IntN(52))))
		checkFloat(t, float64(r.Uint64()>>r.IntN(64))/math.Pow10(r.IntN(23)))
	}
}

func FuzzFloat(f *testing.F) {
	f.Add(math.Pi)
	f.Fuzz(checkFloat)
}

func TestEightDigits(t *testing.T) {
	// The lanes are independent, and the first division can only go wrong beside a multiple of 10⁴.
	for i := range uint64(10_000) {
		for _, v := range [...]uint64{i, i * 10_000, i*10_000 + 9_999} {
			got := binary.LittleEndian.AppendUint64(nil, eightDigits(v))
			if want := strconv.FormatUint(1e8+v, 10)[1:]; string(got) != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
}

func BenchmarkFloat(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 2))
	values := make([]float64, 1<<14)
	for i := range values {
		values[i] = r.ExpFloat64() * 10
	}
	var buf [numberRoom]byte
	for name, put := range map[string]func([]byte, float64) int{"own": putFloat, "strconv": putRareFloat} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				put(buf[:], values[i%len(values)])
			}
		})
	}
}
