package tablet

import (
	"bytes"
	"context"
	"math/rand/v2"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/salar/salar/storage/table"
)

const (
	// sampleEvery is the mean number of operations between two whose rows are noted.
	sampleEvery = 128
	// maxSamples is how many such rows a tablet keeps, to find the middle of its load.
	maxSamples = 64
)

// tabletMap is a table's tablets in order. It is replaced whole, so a split or a merge disturbs no
// reader or writer: the data stays where it is.
type tabletMap []*tablet

// tablet is a range of rows and the load on it since the last Balance.
type tablet struct {
	rows table.Range
	load [loadKinds]struct{ operations, bytes atomic.Int64 }

	mu sync.Mutex
	// samples is a fair sample of the rows that were offered.
	samples [][]byte
	offered int
	last    Load

	// The rest belongs to Balance.
	bytes int64
	// coldSince is when the tablet was made or last had a load that would forbid a merge.
	coldSince, collected time.Time
}

type loadKind int

const (
	readLoad loadKind = iota
	writeLoad
	loadKinds
)

// newTabletMap returns the tablets that divide at the sorted bounds.
func newTabletMap(bounds [][]byte) *tabletMap {
	tablets := tabletMap{{}}
	for _, bound := range bounds {
		tablets[len(tablets)-1].rows.End = bound
		tablets = append(tablets, &tablet{rows: table.Range{Start: bound}})
	}
	return &tablets
}

func (m tabletMap) find(row []byte) *tablet {
	return m[sort.Search(len(m)-1, func(i int) bool { return bytes.Compare(row, m[i].rows.End) < 0 })]
}

func (t *tablet) offer(row []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.offered++
	if len(t.samples) < maxSamples {
		t.samples = append(t.samples, bytes.Clone(row))
	} else if i := rand.IntN(t.offered); i < maxSamples {
		t.samples[i] = append(t.samples[i][:0], row...)
	}
}

// meter counts the load of one call, and touches shared counters only when it leaves a tablet.
type meter struct {
	tablets           tabletMap
	kind              loadKind
	current           *tablet
	operations, bytes int64
	untilSample       int
}

func (t *Table) newMeter(kind loadKind) meter {
	return meter{tablets: *t.tablets.Load(), kind: kind, untilSample: rand.IntN(sampleEvery)}
}

// add counts one row written or one cell read.
func (m *meter) add(row []byte, bytes int) {
	if m.current == nil || len(m.tablets) > 1 && !m.current.rows.Contains(row) {
		m.flush()
		m.current = m.tablets.find(row)
	}
	m.operations++
	m.bytes += int64(bytes)
	if m.untilSample--; m.untilSample < 0 {
		m.untilSample = sampleEvery - 1
		m.current.offer(row)
	}
}

func (m *meter) flush() {
	if m.operations > 0 {
		m.current.load[m.kind].operations.Add(m.operations)
		m.current.load[m.kind].bytes.Add(m.bytes)
		m.operations, m.bytes = 0, 0
	}
}

// Tablets implements table.Table. Sizes are estimates that leave out the last few megabytes written.
func (t *Table) Tablets(ctx context.Context) ([]table.Tablet, error) {
	return t.measure(ctx, *t.tablets.Load())
}

func (t *Table) measure(ctx context.Context, current tabletMap) (tablets []table.Tablet, err error) {
	err = t.call(ctx, func(l *layout) error {
		for _, tb := range current {
			size, err := t.size(l, tb.rows)
			if err != nil {
				return err
			}
			tablets = append(tablets, table.Tablet{Range: tb.rows, Bytes: size})
		}
		return nil
	})
	return tablets, err
}

func (t *Table) size(l *layout, rows table.Range) (total int64, err error) {
	for _, g := range l.groups {
		span := g.span(rows)
		size, err := t.store().db.EstimateDiskUsage(span.Start, span.End)
		if err != nil {
			return 0, err
		}
		total += int64(size)
	}
	return total, nil
}
