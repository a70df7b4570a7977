package scan

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFallOrANaNIsFoundWhereverItLies(t *testing.T) {
	for length := range 30 {
		values := make([]float64, length)
		for i := range values {
			values[i] = float64(i / 2)
		}
		require.Equal(t, length, Rise(values))
		require.False(t, MayHaveNaN(values))
		for i, v := range values {
			values[i] = Gap()
			require.Equal(t, i, Rise(values))
			require.True(t, MayHaveNaN(values))
			if values[i] = math.Inf(-1); i > 0 {
				require.Equal(t, i, Rise(values))
			}
			values[i] = v
		}
	}
}
