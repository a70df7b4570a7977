package cassandra

import (
	"context"
	"fmt"
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/salar/salar/storage/table"
)

// A batch ends at either size, so that it is applied well within Cassandra's write timeout.
const (
	batchBytes      = 512 << 10
	batchStatements = 1000
)

// Cassandra warns of a read that meets 1,000 tombstones and fails one that meets 100,000.
const (
	fewTombstones  = 1000
	manyTombstones = 50_000
)

// untidy reports whether the tombstones are worth the cost of copying the rest.
func (u usage) untidy() bool { return u.dead >= max(fewTombstones, u.weight>>12) }

func (t *Table) overflows(u usage) bool {
	return !t.schema.Log && (u.weight >= t.engine.partitionBytes/int64(t.lanes) || u.dead >= manyTombstones)
}

// batcher groups statements for one lane, keeping each row's together.
type batcher struct {
	batches [][]statement
	bytes   int
}

func (b *batcher) add(row ...statement) {
	var size int
	for _, st := range row {
		size += st.size()
	}
	if n := len(b.batches); n == 0 || b.bytes+size > batchBytes || len(b.batches[n-1]) >= batchStatements {
		b.batches, b.bytes = append(b.batches, nil), 0
	}
	last := &b.batches[len(b.batches)-1]
	*last, b.bytes = append(*last, row...), b.bytes+size
}

// laneWrite is a set of changes to one lane, all at one timestamp.
type laneWrite struct {
	*Table
	batcher
	pieces batcher
	lane   string
	stamp  int64
	usage  usage
}

// putStamped writes as many changes as the partition has room for. Timestamps settle their order.
func (t *Table) putStamped(ctx context.Context, s *share) error {
	if t.epoch > 0 && t.epoch < s.partition.Floor {
		// Dropping it in silence would lose the write of a holder whose epoch has just risen.
		return fmt.Errorf("%w: a write at epoch %d came after one at epoch %d", table.ErrUnavailable, t.epoch, s.partition.Floor)
	}
	w, header := &laneWrite{Table: t, lane: t.lanesOf(s.partition.ID)[0]}, &record{}
	if !t.schema.Log {
		unlock, err := t.lockLane(ctx, w.lane)
		if err != nil {
			return err
		}
		defer unlock()
		records, err := t.readKeys(ctx, gocql.Quorum, everything, w.lane, []raw{headerKey()})
		if err != nil {
			return err
		}
		header = find(records, nil)
	}
	w.usage, w.stamp = header.usage, t.engine.clock.stamp(t.epoch, header.clock)
	for changes := s.changes; len(changes) > 0 && !t.overflows(w.usage); {
		taken, err := w.take(ctx, changes)
		if err != nil {
			return err
		}
		changes = changes[taken:]
	}
	s.full = t.overflows(w.usage) || !t.schema.Log && w.usage.untidy()
	return w.send(ctx)
}

// take adds the first changes, as many as one read can serve, and returns their number.
func (w *laneWrite) take(ctx context.Context, changes []*change) (taken int, err error) {
	var keys []raw
	for i, c := range changes {
		if !w.needsRow(c) {
			continue
		}
		if keys = append(keys, c.key); len(keys) >= min(w.pageRows(), maxKeys) {
			changes = changes[:i+1]
			break
		}
	}
	var records []record
	if len(keys) > 0 {
		if records, err = w.readKeys(ctx, gocql.Quorum, allCells, w.lane, keys); err != nil {
			return 0, err
		}
	}
	for ; taken < len(changes) && !w.overflows(w.usage); taken++ {
		c := changes[taken]
		if err := w.addChange(c, find(records, c.key)); err != nil {
			return 0, err
		}
		c.done = true
	}
	return taken, nil
}

func (c *change) has(ops ...table.Op) bool {
	return slices.ContainsFunc(c.mutations, func(m table.Mutation) bool { return slices.Contains(ops, m.Op) })
}

// needsRow reports whether the change must know the row's cells: a map has no range deletions, and
// the holder of an epoch replaces a row rather than leave a tombstone for each version that it merged.
func (t *Table) needsRow(c *change) bool {
	return !c.has(table.DeleteRow) && (c.has(table.DeleteFamily, table.DeleteColumn) || t.epoch > 0 && c.has(table.DeleteVersion))
}

func (w *laneWrite) addChange(c *change, old *record) error {
	cells, err := w.decode(nil, old)
	if err != nil {
		return err
	}
	if w.epoch > 0 && len(cells) > 0 && !old.spilled && old.size() <= spillAbove {
		w.usage.weight = max(0, w.usage.weight-old.cellsWeight())
		w.addRow(c.key, true, nil, mutate(cells, c.mutations))
		return nil
	}
	if set := mutate(nil, c.mutations); c.has(table.DeleteRow) {
		w.addRow(c.key, true, nil, set)
	} else {
		w.addRow(c.key, false, removals(cells, set, c.mutations), set)
	}
	return nil
}

// removals returns the cells, known or named, that the mutations delete and do not set again.
func removals(known, set []table.Cell, mutations []table.Mutation) (removed []table.Cell) {
	for i := range mutations {
		if m := &mutations[i]; m.Op == table.DeleteVersion {
			removed = append(removed, cellOf(m))
		} else if m.Op != table.SetCell {
			removed = append(removed, slices.DeleteFunc(slices.Clone(known), func(c table.Cell) bool { return !deletes(m, &c) })...)
		}
	}
	return slices.DeleteFunc(removed, func(c table.Cell) bool {
		_, found := slices.BinarySearchFunc(set, c, table.CompareCells)
		return found
	})
}

func (w *laneWrite) addRow(key raw, replace bool, removed []table.Cell, cells []table.Cell) {
	w.usage.weight += w.spill(&w.pieces, w.lane, key, cells)
	set := w.encode(cells, true)
	row := make([]statement, 0, 3)
	if replace {
		row = append(row, statement{w.cql.clear, []any{w.stamp - 1, w.lane, key}})
	}
	if len(removed) > 0 {
		keys := w.encode(removed, false)
		row = append(row, statement{w.cql.remove, []any{w.stamp, keys[0], keys[1], w.lane, key}})
		w.usage.dead += int64(len(removed))
	}
	if set.size() > 0 {
		row = append(row, statement{w.cql.add, []any{w.stamp, set[0], set[1], w.lane, key}})
		w.usage.weight += int64(len(key)) + set.cellsWeight()
	} else if replace {
		w.usage.dead++
	}
	if len(row) > 0 {
		w.add(row...)
	}
}

// send puts the header in every batch, so that no row is stored without its epoch or clock.
func (w *laneWrite) send(ctx context.Context) error {
	if err := w.writeAll(ctx, w.pieces.batches); err != nil {
		return err
	}
	var epoch, clock any = gocql.UnsetValue, w.stamp
	if w.epoch > 0 {
		epoch, clock = w.epoch, gocql.UnsetValue
	}
	note := statement{w.cql.note, []any{w.stamp, w.usage.weight, w.usage.dead, epoch, clock, w.lane, headerKey()}}
	for i := 0; i < len(w.batches) && !w.schema.Log; i++ {
		w.batches[i] = append(w.batches[i], note)
	}
	return w.writeAll(ctx, w.batches)
}

func (t *Table) writeAll(ctx context.Context, batches [][]statement) error {
	return each(ctx, batches, func(ctx context.Context, batch []statement) error { return t.session.write(ctx, batch...) })
}
