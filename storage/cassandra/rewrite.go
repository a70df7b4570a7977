package cassandra

import (
	"bytes"
	"context"
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/salar/salar/storage/table"
)

// rewrite replaces a partition by copies of its live rows, less any in omit, cut to a quarter of
// the limit. Whoever finds a partition sealed makes a copy of their own and the first to finish
// wins, so nobody waits for a process that has died. It reports whether this copy won.
func (t *Table) rewrite(ctx context.Context, p *partition, omit *table.Range) (won bool, err error) {
	unlock, err := t.directories.rewriting[p.Start[0]].lock(ctx)
	if err != nil {
		return false, err
	}
	// The copy outlives a caller who gives up, or short deadlines could keep the partition sealed for ever.
	var copyWon bool
	finished := make(chan error, 1)
	go func() {
		defer unlock()
		var err error
		copyWon, err = t.replace(context.WithoutCancel(ctx), p, omit)
		finished <- err
	}()
	select {
	case err := <-finished:
		return copyWon, err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (t *Table) replace(ctx context.Context, p *partition, omit *table.Range) (won bool, err error) {
	first, attempt, present := p.Start[0], newID(), false
	err = t.directories.edit(ctx, first, func(d *directory) bool {
		i := d.Partitions.indexOf(p)
		if present = i >= 0; !present || slices.Contains(d.Partitions[i].Copies, attempt) {
			return false
		}
		d.Partitions[i].Copies = append(slices.Clip(d.Partitions[i].Copies), attempt)
		return true
	})
	if err != nil || !present {
		return false, err
	}
	c := &copier{Table: t, attempt: attempt, omit: omit}
	if err := c.run(ctx, p); err != nil {
		return false, err
	}
	err = t.directories.edit(ctx, first, func(d *directory) bool {
		i := d.Partitions.indexOf(p)
		if won = i >= 0 || d.Partitions.indexOf(&c.children[0]) >= 0; i < 0 {
			return false
		}
		d.Trash = d.Partitions[i].remains(attempt)
		d.Partitions = slices.Replace(d.Partitions, i, i+1, c.children...)
		return true
	})
	return won, err
}

// copier fills one child after another.
type copier struct {
	*Table
	attempt  string
	omit     *table.Range
	children partitions
	floor    uint32

	// These describe the lanes of the last child.
	names   []string
	weights []int64
	pending []batcher
}

func (c *copier) run(ctx context.Context, p *partition) error {
	if err := c.seal(ctx, p); err != nil {
		return err
	}
	c.startChild(p.Range)
	for keys, more := p.Range, true; more; {
		var records []record
		var err error
		if records, more, err = c.readRange(ctx, everything, p.ID, keys, c.pageRows(), false); err != nil {
			return err
		}
		for i := range records {
			if err := c.add(ctx, &records[i]); err != nil {
				return err
			}
		}
		if err := c.flush(ctx); err != nil {
			return err
		}
		if more {
			keys.Start = table.Successor(records[len(records)-1].key)
		}
	}
	return nil
}

// seal closes a conditional table's lanes, and finds the floor of any other's children.
func (c *copier) seal(ctx context.Context, p *partition) error {
	if c.schema.Conditional {
		return each(ctx, c.lanesOf(p.ID), func(ctx context.Context, lane string) error {
			_, err := c.session.swap(ctx, statement{c.cql.seal, []any{lane, headerKey()}})
			return err
		})
	}
	records, err := c.readKeys(ctx, gocql.Quorum, everything, c.lanesOf(p.ID)[0], []raw{headerKey()})
	c.floor = max(p.Floor, find(records, nil).epoch)
	return err
}

func (c *copier) startChild(keys table.Range) {
	id := childID(c.attempt, len(c.children))
	c.children = append(c.children, partition{ID: id, Range: keys, Floor: c.floor})
	c.names, c.weights, c.pending = c.lanesOf(id), make([]int64, c.lanes), make([]batcher, c.lanes)
}

func (c *copier) add(ctx context.Context, r *record) error {
	if c.omit != nil && c.omit.Contains(r.key) {
		return nil
	}
	limit := c.engine.partitionBytes / int64(c.lanes)
	if slices.Max(c.weights) >= limit/4 && len(c.children) < maxChildren {
		if err := c.flush(ctx); err != nil {
			return err
		}
		last := &c.children[len(c.children)-1]
		rest := table.Range{Start: bytes.Clone(r.key), End: last.End}
		last.End = rest.Start
		c.startChild(rest)
	}
	lane := c.laneOf(r.key)
	// The cap leaves room to write to a child that is one huge row.
	c.weights[lane] = min(c.weights[lane]+r.rowWeight(), limit/2)
	if c.schema.Conditional {
		c.pending[lane].add(statement{c.cql.copy, []any{copyStamp, r.ttl, r.columns[0], r.columns[1], r.history, r.epoch, c.names[lane], r.key}})
		return nil
	}
	// A row can have grown past what one write holds. Nobody reads the child yet, so it can go in parts.
	cells, err := c.decode(nil, r)
	c.spill(&c.pending[lane], c.names[lane], r.key, cells)
	size := 0
	for _, some := range runs(cells, func(_, next table.Cell) bool {
		if size += cellFraming + len(next.Qualifier) + len(next.Value); size > batchBytes {
			size = 0
			return false
		}
		return true
	}) {
		set := c.encode(some, true)
		c.pending[lane].add(statement{c.cql.add, []any{copyStamp, set[0], set[1], c.names[lane], r.key}})
	}
	return err
}

// flush stamps each header with its weight, which only rises and is far below any writer's timestamp.
func (c *copier) flush(ctx context.Context) error {
	var batches [][]statement
	for lane := range c.pending {
		if weight := c.weights[lane]; len(c.pending[lane].batches) > 0 {
			c.pending[lane].add(statement{c.cql.note, []any{weight, weight, 0, gocql.UnsetValue, gocql.UnsetValue, c.names[lane], headerKey()}})
		}
		batches, c.pending[lane] = append(batches, c.pending[lane].batches...), batcher{}
	}
	return c.writeAll(ctx, batches)
}
