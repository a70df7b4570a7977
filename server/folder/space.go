package folder

import (
	"cmp"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"
)

const (
	// maxFloor leaves room to flush a full head and for the compactions that follow.
	maxFloor = 1 << 30
	// floorShare keeps four fifths of a small disk usable.
	floorShare = 5
	// freshFor is short enough that writes at full speed use little of the floor unseen.
	freshFor = 20 * time.Millisecond
)

// Space turns writes away while the disk is nearly full, so that the engine never meets a full
// one. It looks at the disk only when asked, which keeps an idle server idle.
type Space struct {
	fs     vfs.FS
	dir    string
	floor  uint64
	logger *slog.Logger

	mu      sync.Mutex
	checked time.Time
	state   SpaceState
}

// SpaceState is the disk at one moment.
type SpaceState struct {
	Free, Floor uint64
	Full        bool
}

// NewSpace watches the disk that holds dir. A floor of zero is chosen to suit the disk's size.
func NewSpace(fs vfs.FS, dir string, floor uint64, logger *slog.Logger) *Space {
	return &Space{fs: fs, dir: dir, floor: floor, logger: logger}
}

// Admit returns an error while there is no room for writes.
func (s *Space) Admit() error {
	if state := s.State(); state.Full {
		return fmt.Errorf("the disk is nearly full: %s is free and min_free_disk is %s; writes resume when there is room",
			humanize.IBytes(state.Free), humanize.IBytes(state.Floor))
	}
	return nil
}

// State returns a recent reading.
func (s *Space) State() SpaceState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.checked) >= freshFor {
		s.refreshLocked()
		s.checked = time.Now()
	}
	return s.state
}

func (s *Space) refreshLocked() {
	usage, err := s.fs.GetDiskUsage(s.dir)
	if err != nil {
		// A file system that cannot tell is no reason to refuse.
		return
	}
	floor := cmp.Or(s.floor, min(usage.TotalBytes/floorShare, maxFloor))
	needed := floor
	if s.state.Full {
		needed += floor / 16 // so that a disk at the floor does not flap
	}
	next := SpaceState{Free: usage.AvailBytes, Floor: floor, Full: usage.AvailBytes < needed}
	switch {
	case next.Full && !s.state.Full:
		s.logger.Error("the disk is nearly full: refusing writes", "free", humanize.IBytes(next.Free), "min_free_disk", humanize.IBytes(floor))
	case !next.Full && s.state.Full:
		s.logger.Info("the disk has room again: accepting writes", "free", humanize.IBytes(next.Free))
	}
	s.state = next
}
