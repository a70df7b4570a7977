// Under the race detector Pebble turns on checks that allocate.
//go:build !race

package tablet

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

func TestScanDoesNotAllocateForCells(t *testing.T) {
	tb := create(t, open(t, Options{}), table.Schema{})
	require.NoError(t, tb.Apply(t.Context(), noiseRows("", 10_000, 100)))
	require.Less(t, testing.AllocsPerRun(5, func() { countCells(t, tb, tabletest.Everything()) }), 100.0)
}
