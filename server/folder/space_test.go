package folder

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

func TestFloorSuitsTheDisk(t *testing.T) {
	for total, want := range map[uint64]uint64{100 << 20: 20 << 20, 5 << 30: 1 << 30, 100 << 40: 1 << 30} {
		fs := vfs.NewMem()
		fs.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: total, AvailBytes: want})
		require.Equal(t, SpaceState{Free: want, Floor: want}, NewSpace(fs, "/", 0, slog.New(slog.DiscardHandler)).State())
	}
}

func TestWritesStopAndResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		space := NewSpace(fs, "/", 1600, slog.New(slog.DiscardHandler))
		require.NoError(t, space.Admit(), "a disk that cannot tell")
		admit := func(free uint64) error {
			fs.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 1 << 20, AvailBytes: free})
			time.Sleep(freshFor)
			return space.Admit()
		}
		require.NoError(t, admit(1600))
		require.ErrorContains(t, admit(1599), "min_free_disk")
		require.Error(t, admit(1699))
		require.NoError(t, admit(1700))
		require.NoError(t, admit(1600))
	})
}
