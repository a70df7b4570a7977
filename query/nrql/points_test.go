package nrql

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/codec"
)

func TestTotalsCarryOnOverResetsOnlyIfNothingIsRounded(t *testing.T) {
	samples := &codec.Samples{V: []float64{5, 7, 2, 3, 0, 4}}
	require.True(t, runningTotals(samples))
	require.Equal(t, []float64{5, 7, 9, 10, 10, 14}, samples.V)

	for _, refused := range []codec.Samples{
		{V: []float64{5, 1e17, 64, 65}},
		{V: []float64{5, 7, 2, 2.1}},
		{V: []float64{5, 7, 2, math.Inf(1)}},
		{V: []float64{5, 7, 2}, ST: []int64{1, 1, 1}},
	} {
		before := slices.Clone(refused.V)
		require.False(t, runningTotals(&refused), before)
		require.Equal(t, before, refused.V)
	}
}
