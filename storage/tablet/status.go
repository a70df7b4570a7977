package tablet

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/salar/salar/storage/table"
)

// historyFrames keeps an hour of load.
const historyFrames = int(time.Hour / balanceEvery)

// Load is the use of a tablet, for each second.
type Load struct {
	CellsRead, BytesRead      float64
	RowsWritten, BytesWritten float64
}

func (l Load) operations() float64 { return l.CellsRead + l.RowsWritten }

// Status describes one tablet.
type Status struct {
	Table string
	table.Tablet
	Load Load
}

// Frame is the load between two passes of Balance. Idle tablets are left out.
type Frame struct {
	Start, End time.Time
	Tablets    []Status
}

type history struct {
	mu     sync.Mutex
	since  time.Time
	frames []Frame
}

func (h *history) add(frame Frame) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.frames = append(h.frames[max(0, len(h.frames)+1-historyFrames):], frame)
}

// History returns the last hour's load, oldest first, to draw key range against time.
// The frames are shared and must not be changed.
func (e *Engine) History() []Frame {
	e.history.mu.Lock()
	defer e.history.mu.Unlock()
	return slices.Clone(e.history.frames)
}

// Status returns every tablet, by table and range, with its present size and its load in the
// latest frame. The ranges are shared and must not be changed.
func (e *Engine) Status(ctx context.Context) ([]Status, error) {
	var all []Status
	for _, t := range e.sortedTables() {
		current := *t.tablets.Load()
		tablets, err := t.measure(ctx, current)
		if err != nil && !errors.Is(err, table.ErrNotFound) {
			return nil, err
		}
		for i, tablet := range tablets {
			all = append(all, Status{Table: t.name, Tablet: tablet, Load: current[i].lastLoad()})
		}
	}
	return all, nil
}

func (t *tablet) lastLoad() Load {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.last
}

// takeLoad ends a frame of so many seconds. It returns its load and, in order, a sample of its rows.
func (t *tablet) takeLoad(seconds float64) (Load, [][]byte) {
	read, written := &t.load[readLoad], &t.load[writeLoad]
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = Load{
		CellsRead: float64(read.operations.Swap(0)) / seconds, BytesRead: float64(read.bytes.Swap(0)) / seconds,
		RowsWritten: float64(written.operations.Swap(0)) / seconds, BytesWritten: float64(written.bytes.Swap(0)) / seconds,
	}
	samples := t.samples
	t.samples, t.offered = nil, 0
	slices.SortFunc(samples, bytes.Compare)
	return t.last, samples
}
