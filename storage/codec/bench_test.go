package codec

import (
	"fmt"
	"math"
	"testing"
)

// benchmarkKinds runs over many series of each kind, so that branches cannot be learnt by heart.
func benchmarkKinds(b *testing.B, run func(b *testing.B, all []*Samples, chunks [][]byte)) {
	measure := func(name string, n int, generate func(seed int) *Samples) {
		b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
			all, chunks, size := make([]*Samples, 64), make([][]byte, 64), 0
			for i := range all {
				all[i] = generate(i)
				chunks[i] = new(Encoder).AppendChunk(nil, all[i])
				size += len(chunks[i])
			}
			run(b, all, chunks)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(all)*n), "ns/sample")
			b.ReportMetric(float64(size)/float64(len(all)*n), "B/sample")
		})
	}
	for _, n := range []int{60, 240, 2880} {
		for _, kind := range valueKinds() {
			measure(kind.name, n, func(seed int) *Samples { return kind.series(seeded(seed), n) })
		}
		measure("jittered constant", n, func(seed int) *Samples {
			r := seeded(seed)
			s := valueKinds()[0].series(r, n)
			for i := range s.T {
				s.T[i] += int64(oneIf(r.IntN(20) == 0)) * r.Int64N(20)
			}
			return s
		})
		measure("histograms", n, func(seed int) *Samples { return latencies(seeded(seed), n) })
	}
}

func BenchmarkEncode(b *testing.B) {
	benchmarkKinds(b, func(b *testing.B, all []*Samples, _ [][]byte) {
		var encoder Encoder
		var chunk []byte
		for b.Loop() {
			for _, s := range all {
				chunk = encoder.AppendChunk(chunk[:0], s)
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) { benchmarkDecode(b, math.MaxInt) }

// BenchmarkDecodeLatest is an instant query. Its figures count the samples that it passes over.
func BenchmarkDecodeLatest(b *testing.B) { benchmarkDecode(b, 10) }

func benchmarkDecode(b *testing.B, latest int) {
	benchmarkKinds(b, func(b *testing.B, all []*Samples, chunks [][]byte) {
		mint := all[0].T[max(all[0].Len()-latest, 0)]
		var decoder Decoder
		var s Samples
		for b.Loop() {
			for _, chunk := range chunks {
				s.Reset()
				if err := decoder.Decode(&s, chunk, mint, math.MaxInt64); err != nil {
					b.Fatal(err)
				}
			}
		}
	})
}
