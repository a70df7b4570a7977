package nrql

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSketchIsCloseAndIndependentOfOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, next := range map[string]func() float64{
		"uniform":     func() float64 { return 100 * random.Float64() },
		"heavy tails": func() float64 { return math.Exp(20*random.NormFloat64()) * float64(1-2*random.IntN(2)) },
		"mostly zero": func() float64 { return float64(max(0, random.IntN(10)-7)) },
	} {
		for _, n := range []int{1, exactValues, exactValues + 1, 50_001} {
			values := make([]float64, n)
			for i := range values {
				values[i] = next()
			}
			var whole, merged sketch
			whole.add(values)
			for rest := values; len(rest) > 0; {
				var part sketch
				size := min(len(rest), 1+random.IntN(2*exactValues))
				part.add(rest[:size])
				merged.merge(&part)
				rest = rest[size:]
			}
			slices.Sort(values)
			for rank := 0; rank < n; rank += 1 + n/200 {
				q, tolerance := float64(rank)/float64(max(1, n-1)), math.Abs(values[rank])/256
				require.Equal(t, whole.quantile(q), merged.quantile(q), name)
				if n <= exactValues {
					tolerance = 0
				}
				require.InDelta(t, values[rank], whole.at(rank), tolerance, "%s: rank %d of %d", name, rank, n)
			}
			require.Equal(t, values[n-1], whole.quantile(1))
		}
	}
}
