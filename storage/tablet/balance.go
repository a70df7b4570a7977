package tablet

import (
	"bytes"
	"context"
	"errors"
	"math/big"
	"slices"
	"time"

	"github.com/salar/salar/storage/table"
)

const (
	balanceEvery = 10 * time.Second
	// coldFor is how long two small tablets must both be cold before they merge.
	coldFor = 5 * time.Minute
	// collectEvery is how often a tablet is swept for garbage.
	collectEvery = time.Hour
	// hotShare is the part of its table's load that a hot tablet must also carry, so that a load
	// which is already spread stops dividing.
	hotShare = 1.0 / 16
	// hysteresis divides the size and the load that split a tablet to give those that merge two.
	hysteresis = 4
)

func (e *Engine) keepBalanced() {
	ticker := time.NewTicker(balanceEvery)
	defer ticker.Stop()
	for {
		select {
		case <-e.open.Done():
			return
		case <-ticker.C:
		}
		if err := e.Balance(e.open); err != nil && e.open.Err() == nil {
			e.data.complain(err)
		}
	}
}

// Balance records the load since its last call, splits the tablets that are large or hot, merges
// those that are small and cold, and sweeps a tablet of each table for garbage if one is due. The
// engine calls it every ten seconds unless Options.Manual is set.
func (e *Engine) Balance(ctx context.Context) error {
	e.balancing.Lock()
	defer e.balancing.Unlock()
	frame := Frame{Start: e.history.since, End: e.opts.Now()}
	e.history.since = frame.End
	var failures error
	for _, t := range e.sortedTables() {
		err := e.administer(ctx, t.name, func(t *Table, l *layout) error {
			b := balancer{Table: t, layout: l, opts: &e.opts, frame: &frame}
			return b.run(ctx)
		})
		if !errors.Is(err, table.ErrNotFound) {
			failures = errors.Join(failures, err)
		}
	}
	e.history.add(frame)
	return failures
}

// balancer is one pass of Balance over one table.
type balancer struct {
	*Table
	layout *layout
	opts   *Options
	frame  *Frame
}

func (b *balancer) run(ctx context.Context) error {
	current := *b.tablets.Load()
	if err := b.updateSizes(current); err != nil {
		return err
	}
	samples, total := b.recordLoad(current)
	if b.isLog {
		return nil
	}
	var next tabletMap
	for i, t := range current {
		at, err := b.splitPoint(t, samples[i], total)
		if err != nil {
			return err
		}
		switch last := len(next) - 1; {
		case at != nil:
			next = append(next, b.derive(table.Range{Start: t.rows.Start, End: at}, 0.5, t), b.derive(table.Range{Start: at, End: t.rows.End}, 0.5, t))
		case last >= 0 && b.canMerge(next[last], t):
			next[last] = b.derive(table.Range{Start: next[last].rows.Start, End: t.rows.End}, 1, next[last], t)
		default:
			next = append(next, t)
		}
	}
	if !slices.Equal(current, next) {
		if err := b.install(next); err != nil {
			return err
		}
	}
	return b.collectOne(ctx, next)
}

// updateSizes measures the tablets, unless the size of the whole shows that no file has changed.
func (b *balancer) updateSizes(tablets tabletMap) error {
	total, err := b.size(b.layout, table.Range{})
	if err != nil || total == b.measured {
		return err
	}
	for _, t := range tablets {
		if t.bytes, err = b.size(b.layout, t.rows); err != nil {
			return err
		}
	}
	b.measured = total
	return nil
}

func (b *balancer) recordLoad(tablets tabletMap) (samples [][][]byte, total float64) {
	seconds := max(b.frame.End.Sub(b.frame.Start), time.Millisecond).Seconds()
	for _, t := range tablets {
		load, rows := t.takeLoad(seconds)
		samples, total = append(samples, rows), total+load.operations()
		if load.operations() > 0 {
			b.frame.Tablets = append(b.frame.Tablets, Status{Table: b.name, Tablet: table.Tablet{Range: t.rows, Bytes: t.bytes}, Load: load})
		}
		if t.coldSince.IsZero() || load.operations() > b.opts.HotLoad/hysteresis {
			t.coldSince = b.frame.End
		}
	}
	return samples, total
}

// splitPoint returns the row that should start a new tablet, or nil.
func (b *balancer) splitPoint(t *tablet, samples [][]byte, tableLoad float64) ([]byte, error) {
	if t.bytes >= b.opts.SplitBytes {
		return b.middleBySize(t)
	}
	if load := t.lastLoad().operations(); load < max(b.opts.HotLoad, tableLoad*hotShare) || len(samples) < maxSamples/4 {
		return nil, nil
	}
	// A row cannot be divided, so one that takes half of the load is cut off from what follows.
	if i := slices.IndexFunc(samples[len(samples)/2:], func(row []byte) bool { return !bytes.Equal(row, samples[0]) }); i >= 0 {
		return samples[len(samples)/2+i], nil
	}
	return nil, nil
}

// middleBySize bisects a tablet's keys for the row with half of its bytes before it, moving each
// guess to a row that exists. It returns nil for a tablet of one row.
func (b *balancer) middleBySize(t *tablet) (middle []byte, err error) {
	c := cursor{groups: b.layout.groups}
	defer func() {
		_, closeErr := c.close()
		err = errors.Join(err, c.err, closeErr)
	}()
	if err := c.open(b.store().db, t.rows); err != nil {
		return nil, err
	}
	// The answer is after low, and no later than high.
	high := bytes.Clone(c.rowBefore(t.rows.End))
	if c.seek(t.rows.Start); c.key == nil {
		return nil, nil
	}
	for low := bytes.Clone(rowOf(c.key)); bytes.Compare(low, high) < 0; {
		guess := between(low, high)
		if c.seek(guess); c.key == nil {
			break
		}
		row := bytes.Clone(rowOf(c.key))
		before, err := b.size(b.layout, table.Range{Start: t.rows.Start, End: row})
		if err != nil {
			return nil, err
		}
		if middle = row; before < t.bytes/2 {
			low = row
		} else {
			high = bytes.Clone(c.rowBefore(guess))
		}
	}
	return middle, nil
}

// between returns a key about halfway from low to high: after low, and no later than high.
func between(low, high []byte) []byte {
	size := max(len(low), len(high)) + 1
	number := func(key []byte) *big.Int {
		n := new(big.Int).SetBytes(key)
		return n.Lsh(n, uint(8*(size-len(key))))
	}
	sum := new(big.Int).Add(number(low), number(high))
	if key := sum.Rsh(sum, 1).FillBytes(make([]byte, size)); bytes.Compare(key, high) < 0 {
		return key
	}
	return high
}

func (b *balancer) canMerge(left, right *tablet) bool {
	_, pinned := slices.BinarySearchFunc(b.layout.Splits, right.rows.Start, bytes.Compare)
	cold := min(b.frame.End.Sub(left.coldSince), b.frame.End.Sub(right.coldSince)) >= coldFor
	return !pinned && cold && left.bytes+right.bytes < b.opts.SplitBytes/hysteresis &&
		left.lastLoad().operations()+right.lastLoad().operations() <= b.opts.HotLoad/hysteresis
}

// derive returns a tablet that stands for a share of its sources until it is measured itself.
func (b *balancer) derive(rows table.Range, share float64, sources ...*tablet) *tablet {
	t := &tablet{rows: rows, coldSince: b.frame.End, collected: sources[0].collected}
	if len(sources) > 1 {
		t.coldSince = sources[0].coldSince
	}
	for _, source := range sources {
		load := source.lastLoad()
		t.bytes += int64(share * float64(source.bytes))
		t.last.CellsRead += share * load.CellsRead
		t.last.BytesRead += share * load.BytesRead
		t.last.RowsWritten += share * load.RowsWritten
		t.last.BytesWritten += share * load.BytesWritten
	}
	return t
}

// install stores the new bounds in one write, and then puts the tablets to use.
func (b *balancer) install(tablets tabletMap) error {
	bounds := make([][]byte, 0, len(tablets))
	for _, t := range tablets[1:] {
		bounds = append(bounds, t.rows.Start)
	}
	if err := b.engine.save(b.id, boundsFamily, bounds); err != nil {
		return err
	}
	b.tablets.Store(&tablets)
	b.measured = -1
	return nil
}

func (b *balancer) collectOne(ctx context.Context, tablets tabletMap) error {
	t := slices.MinFunc(tablets, func(x, y *tablet) int { return x.collected.Compare(y.collected) })
	if b.frame.End.Sub(t.collected) < collectEvery {
		return nil
	}
	t.collected = b.frame.End
	return b.collect(ctx, b.layout, t.rows, false)
}
