package cassandra

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync/atomic"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/salar/salar/storage/table"
)

// Every write to a conditional table reads its rows and swaps them by Paxos, so no clock orders
// them. A row's history lets a writer whose reply was lost see whether its write was applied.
const (
	tokenBytes   = 8
	historyBytes = 16 * tokenBytes
	// deletedSeconds is how long a deleted row keeps its history and epoch, to refuse late writes.
	deletedSeconds = 24 * 60 * 60
	swapRows       = 200
)

// putSwapped makes the changes, except in lanes that are full or sealed.
func (t *Table) putSwapped(ctx context.Context, s *share) error {
	lanes := t.lanesOf(s.partition.ID)
	slices.SortStableFunc(s.changes, func(a, b *change) int { return t.laneOf(a.key) - t.laneOf(b.key) })
	var full atomic.Bool
	byLane := runs(s.changes, func(a, b *change) bool { return t.laneOf(a.key) == t.laneOf(b.key) })
	err := each(ctx, byLane, func(ctx context.Context, changes []*change) error {
		closed, err := t.swapLane(ctx, lanes[t.laneOf(changes[0].key)], changes)
		if closed {
			full.Store(true)
		}
		return err
	})
	s.full = full.Load()
	return err
}

func (t *Table) swapLane(ctx context.Context, lane string, changes []*change) (closed bool, err error) {
	unlock, err := t.lockLane(ctx, lane)
	if err != nil {
		return false, err
	}
	defer unlock()
	for level, conflicts := gocql.Quorum, 0; len(changes) > 0; {
		some, keys := changes[:min(len(changes), swapRows)], []raw{headerKey()}
		for _, c := range some {
			keys = append(keys, c.key)
		}
		records, err := t.readKeys(ctx, level, everything, lane, keys)
		if err != nil {
			return false, err
		}
		if header := find(records, nil); header.sealed || t.overflows(header.usage) {
			return true, nil
		}
		batch, settled, err := t.planSwap(lane, some, records)
		if err != nil {
			return false, err
		}
		applied := len(batch) == 0
		if applied && level != gocql.Serial && some[0].decide != nil {
			// No swap will check this read, so it must itself settle any that is under way.
			level = gocql.Serial
			continue
		}
		if !applied {
			if applied, err = t.session.swap(ctx, batch...); err != nil {
				return false, err
			}
		}
		if !applied {
			pause(ctx, conflicts)
			conflicts++
			continue
		}
		for _, c := range some[:settled] {
			c.done = true
		}
		changes = changes[settled:]
	}
	return false, nil
}

// planSwap returns a batch and the number of changes that it settles.
func (t *Table) planSwap(lane string, changes []*change, records []record) (batch []statement, settled int, err error) {
	weight, size := find(records, nil).weight, 0
	for _, c := range changes {
		old := find(records, c.key)
		next, err := t.successor(c, old)
		if err != nil {
			return nil, 0, err
		}
		if next != nil {
			if size += next.size(); size > batchBytes && len(batch) > 0 {
				break
			}
			// Nothing is taken off for a deletion, since the row stays until the next rewrite.
			weight += max(0, next.rowWeight()-old.rowWeight())
			batch = append(batch, statement{t.cql.swap, []any{next.ttl, next.columns[0], next.columns[1], next.history, next.epoch, lane, c.key, old.history}})
		}
		settled++
	}
	if len(batch) > 0 {
		batch = append(batch, statement{t.cql.noteIfOpen, []any{weight, lane, headerKey()}})
	}
	return batch, settled, nil
}

func (r *record) rowWeight() int64 {
	weight := int64(len(r.key)) + r.cellsWeight()
	if r.history != nil {
		weight += cellWeight
	}
	return weight
}

// successor returns what the change makes of a row, or nil if there is nothing to write.
func (t *Table) successor(c *change, old *record) (*record, error) {
	if applied, err := c.lookBack(old.history); applied || err != nil {
		return nil, err
	}
	if t.epoch > 0 && t.epoch < old.epoch && c.decide == nil {
		return nil, nil
	}
	cells, err := t.decode(nil, old)
	if err == nil && c.decide != nil {
		c.mutations, err = c.decide(slices.Clone(cells))
	}
	if err != nil || len(c.mutations) == 0 {
		return nil, err
	}
	if c.token == nil {
		c.token = make(raw, tokenBytes)
		rand.Read(c.token)
	}
	c.base = old.history
	history := slices.Concat(c.token, old.history)
	next := &record{key: c.key, columns: t.encode(mutate(cells, c.mutations), true), history: history[:min(len(history), historyBytes)], epoch: max(old.epoch, t.epoch)}
	if next.size() == 0 {
		next.ttl = deletedSeconds
	}
	return next, checkSize("a row of a conditional table", next.size(), maxInlineBytes)
}

// lookBack reports whether an earlier attempt was applied.
func (c *change) lookBack(history raw) (applied bool, err error) {
	if c.token == nil {
		return false, nil
	}
	for token := range slices.Chunk(history, tokenBytes) {
		if bytes.Equal(token, c.token) {
			return true, nil
		}
		if bytes.HasPrefix(c.base, token) {
			return false, nil
		}
	}
	if len(history) < historyBytes {
		return false, nil
	}
	return false, fmt.Errorf("%w: row %q changed too often to tell whether a write to it was applied", table.ErrUnavailable, c.key)
}
