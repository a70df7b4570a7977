package scan

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"
)

const testParameter = 0.9

func testKernels(steps Grid) map[string]Kernel {
	return map[string]Kernel{
		"rate": NewRate(), "increase": NewIncrease(), "delta": NewDelta(), "irate": InstantRate, "idelta": InstantDelta,
		"changes": NewChanges(), "resets": NewResets(),
		"sum_over_time": NewSum(), "avg_over_time": NewAverage(), "min_over_time": NewMin(), "max_over_time": NewMax(),
		"count_over_time": Count, "present_over_time": Present, "first_over_time": First, "last_over_time": Last,
		"stdvar_over_time": Variance, "stddev_over_time": Deviation, "quantile_over_time": NewQuantile(testParameter),
		"deriv": Slope, "predict_linear": NewPrediction(steps, testParameter),
	}
}

func randomTimes(r *rand.Rand) []int64 {
	times := make([]int64, r.IntN(200))
	jitter, t := r.Int64N(2)*900, r.Int64N(100_000)
	for i := range times {
		if t += 15_000 + r.Int64N(jitter+1); r.IntN(50) == 0 {
			t += r.Int64N(600_000)
		}
		times[i] = t
	}
	return times
}

func randomValues(r *rand.Rand, count int) []float64 {
	odd := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1), math.MaxFloat64, 1 << 60, 5e-324}
	kind, oddities := r.IntN(6), r.IntN(3) == 0
	values := make([]float64, count)
	var counter float64
	for i := range values {
		if counter += float64(r.IntN(1000)); r.IntN(30) == 0 {
			counter = 0
		}
		values[i] = []float64{counter, counter / 100, r.NormFloat64(), math.Exp(40 * r.NormFloat64()), 0.1, float64(r.Int64N(1 << 53))}[kind]
		if oddities && r.IntN(20) == 0 {
			values[i] = odd[r.IntN(len(odd))]
		}
	}
	return values
}

// reference calls Prometheus's function on window k.
func reference(name string, in *Input, k int) float64 {
	var points []prom.FPoint
	for i, t := range in.T {
		if end := in.Grid.At(k); end-in.Width < t && t <= end {
			points = append(points, prom.FPoint{T: t, F: in.V[i]})
		}
	}
	if len(points) == 0 {
		return Gap()
	}
	args := parser.Expressions{&parser.MatrixSelector{VectorSelector: &parser.VectorSelector{}, Range: time.Duration(in.Width) * time.Millisecond}}
	result, _ := prom.FunctionCalls[name]([]prom.Vector{{{F: testParameter}}}, prom.Matrix{{Floats: points}}, args, &prom.EvalNodeHelper{Ts: in.Grid.At(k)})
	if len(result) == 0 {
		return Gap()
	}
	return result[0].F
}

func TestKernelsGivePrometheusBits(t *testing.T) {
	var calls, declined int
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		windows := Windows{
			Grid:  Grid{Start: r.Int64N(300_000), Step: []int64{7_001, 15_000, 60_000, 400_000}[r.IntN(4)], Steps: 1 + r.IntN(90)},
			Width: []int64{10_000, 60_000, 300_500, 3_600_000}[r.IntN(4)],
		}
		in, kernels := Input{Grid: windows.Grid, Width: windows.Width}, testKernels(windows.Grid)
		out := make([]float64, in.Grid.Steps)
		for i := range 4 {
			if i%2 == 0 {
				in.T = randomTimes(r)
			}
			in.V = randomValues(r, len(in.T))
			in.Spans, in.Retimed = windows.Locate(in.T)
			for name, kernel := range kernels {
				if calls++; !kernel(&in, out) {
					declined++
					continue
				}
				for k, got := range out {
					want := reference(name, &in, k)
					same := math.Float64bits(want) == math.Float64bits(got) ||
						math.IsNaN(want) && math.IsNaN(got) && IsGap(want) == IsGap(got) ||
						name == "quantile_over_time" && want == got // A sort leaves the zeros in any order.
					if !same {
						t.Fatalf("seed %d, series %d, %s at step %d: got %v, want %v", seed, i, name, k, got, want)
					}
				}
			}
		}
	}
	require.Less(t, declined, calls/20)
}

func TestSumKeepsSmallTerms(t *testing.T) {
	require.Equal(t, 2.0, SumOf([]float64{1, 1e100, 1, -1e100}).Value())
	require.Equal(t, 2.0, SumOf([]float64{1, 1e100}).Merge(SumOf([]float64{1, -1e100})).Value())
	require.Equal(t, math.Inf(1), SumOf([]float64{1, math.Inf(1), 1}).Rounded().Mean(3))
}

func BenchmarkKernels(b *testing.B) {
	const samples = 720
	r := rand.New(rand.NewPCG(1, 0))
	counter, gauge, times := make([]float64, samples), make([]float64, samples), make([]int64, samples)
	for i := range samples {
		times[i], counter[i], gauge[i] = int64(i)*30_000+123, 1e6+float64(100*i+r.IntN(100)), r.Float64()+1
	}
	steps := Grid{Step: 30_000, Steps: samples}
	for name, kernel := range testKernels(steps) {
		for _, width := range []time.Duration{5 * time.Minute, time.Hour} {
			b.Run(name+"/"+width.String(), func(b *testing.B) {
				windows := Windows{Grid: steps, Width: width.Milliseconds()}
				in, out := Input{T: times, V: gauge, Grid: windows.Grid, Width: windows.Width}, make([]float64, samples)
				if name == "rate" || name == "increase" || name == "irate" {
					in.V = counter
				}
				for b.Loop() {
					in.Spans, in.Retimed = windows.Locate(times)
					kernel(&in, out)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*samples), "ns/step")
			})
		}
	}
}
