package tablet

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

// Each write of a series of splits fails in turn, and then the power does.
func TestFaultsWhileSplittingLoseNothing(t *testing.T) {
	const rows = 2000
	base := vfs.NewCrashableMem()
	filled := create(t, open(t, Options{FS: base}), table.Schema{})
	require.NoError(t, filled.Apply(t.Context(), noiseRows("", rows, 1000)))
	require.NoError(t, filled.Compact(t.Context()))

	var tabletCounts []int
	for step, failed := int64(1), true; failed; step++ {
		var c clock
		var left atomic.Int64
		disk := base.CrashClone(vfs.CrashCloneCfg{})
		e, err := Open(testDir, Options{Now: c.now, SplitBytes: 300 << 10, Manual: true, FS: errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && left.Add(-1) == 0 {
				return errorfs.ErrInjected
			}
			return nil
		}))})
		require.NoError(t, err)
		left.Store(step)
		for range 4 {
			c.elapsed.Add(int64(time.Minute))
			err = errors.Join(err, e.Balance(t.Context()))
		}
		if failed = left.Swap(0) <= 0; !failed {
			require.NoError(t, err)
		}

		count := 0
		for _, kept := range []int{0, 100} {
			crashed := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: tabletest.NewRandom(1).Rand})
			tb := find(t, open(t, Options{FS: crashed}), "test")
			require.Equal(t, rows, countCells(t, tb, tabletest.Everything()), "step %d", step)
			count = len(tabletsOf(t, tb))
		}
		tabletCounts = append(tabletCounts, count)
		_ = e.Close() // It reports the injected fault.
	}
	t.Log("tablets after each fault:", tabletCounts)
	require.Greater(t, len(tabletCounts), 3)
	require.Less(t, slices.Min(tabletCounts), slices.Max(tabletCounts), "the faults must fall among the splits")
}
