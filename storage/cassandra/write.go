package cassandra

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/salar/salar/storage/table"
)

const (
	// MaxKeyBytes bounds a row key, since directories hold keys.
	MaxKeyBytes = 4 << 10
	// MaxRowBytes bounds a write to one row, since a row is read whole.
	MaxRowBytes = 256 << 20
)

// change is a write to one row on its way through the engine.
type change struct {
	key       raw
	mutations []table.Mutation
	// decide, if set, derives the mutations from the row's cells. It may be called again.
	decide func([]table.Cell) ([]table.Mutation, error)
	done   bool
	// For a conditional table: the write's name in the row's history, and the history that it
	// last tried to extend.
	token, base raw
}

// Apply implements table.Table.
func (t *Table) Apply(ctx context.Context, rows []table.RowMutation) error {
	all, changes := make([]change, len(rows)), make([]*change, 0, len(rows))
	for i, row := range rows {
		if err := t.validate(row); err != nil {
			return err
		}
		if len(row.Mutations) > 0 {
			all[i] = change{key: bytes.Clone(row.Key), mutations: row.Mutations}
			changes = append(changes, &all[i])
		}
	}
	slices.SortStableFunc(changes, func(a, b *change) int { return bytes.Compare(a.key, b.key) })
	joined := changes[:0]
	for _, c := range changes {
		if n := len(joined); n > 0 && bytes.Equal(joined[n-1].key, c.key) {
			joined[n-1].mutations = slices.Concat(joined[n-1].mutations, c.mutations)
		} else {
			joined = append(joined, c)
		}
	}
	return each(ctx, runs(joined, func(a, b *change) bool { return a.key[0] == b.key[0] }), t.commit)
}

func (t *Table) validate(row table.RowMutation) error {
	if len(row.Key) > MaxKeyBytes {
		return table.Invalidf("a row key of %d bytes is past the limit of %d on Cassandra", len(row.Key), MaxKeyBytes)
	}
	if err := t.schema.ValidateRow(row.Key, row.Mutations); err != nil {
		return err
	}
	var inline int
	for i := range row.Mutations {
		inline += inlineSize(row.Mutations[i].Qualifier, row.Mutations[i].Value)
	}
	return cmp.Or(checkSize("a write to one row", row.Size(), MaxRowBytes), checkSize("the qualifiers and small cells of a write to one row", inline, maxInlineBytes))
}

func checkSize(what string, size, limit int) error {
	if size > limit {
		return table.Invalidf("%s: %d bytes are past the limit of %d MiB on Cassandra", what, size, limit>>20)
	}
	return nil
}

// share is the changes that fall in one partition.
type share struct {
	partition *partition
	changes   []*change
	// full asks for the partition to be rewritten.
	full bool
}

// commit makes sorted changes with one first byte, following them from partition to partition.
func (t *Table) commit(ctx context.Context, changes []*change) error {
	put, first := t.putStamped, changes[0].key[0]
	if t.schema.Conditional {
		put = t.putSwapped
	}
	for len(changes) > 0 {
		shares, err := t.route(ctx, changes)
		if err == nil {
			err = each(ctx, shares, func(ctx context.Context, s *share) error {
				if s.full {
					return nil
				}
				return put(ctx, s)
			})
		}
		if err == nil && !t.schema.Conditional {
			err = t.confirm(ctx, first, shares)
		}
		for _, s := range shares {
			if err == nil && s.full {
				_, err = t.rewrite(ctx, s.partition, nil)
			}
		}
		if err != nil {
			return err
		}
		changes = slices.DeleteFunc(changes, func(c *change) bool { return c.done })
	}
	return nil
}

// route finds the partition of each change, creating all that are missing with one edit.
func (t *Table) route(ctx context.Context, changes []*change) (shares []*share, err error) {
	first := changes[0].key[0]
	for {
		d, err := t.directories.writable(ctx, first)
		if err != nil {
			return nil, err
		}
		if shares = divide(d.Partitions, changes); shares != nil {
			return shares, nil
		}
		if d.revision == 0 {
			if err := t.directories.load(ctx, first); err != nil {
				return nil, err
			}
		}
		err = t.directories.edit(ctx, first, func(d *directory) bool {
			before := len(d.Partitions)
			for _, c := range changes {
				d.Partitions = d.Partitions.cover(c.key, t.schema.PartitionPrefix)
			}
			return len(d.Partitions) > before
		})
		if err != nil {
			return nil, err
		}
	}
}

// divide returns nil if some change has no partition.
func divide(all partitions, changes []*change) (shares []*share) {
	for _, c := range changes {
		if len(shares) == 0 || !shares[len(shares)-1].partition.EndsAfter(c.key) {
			i, found := all.search(c.key)
			if !found {
				return nil
			}
			shares = append(shares, &share{partition: &all[i], full: len(all[i].Copies) > 0})
		}
		last := shares[len(shares)-1]
		last.changes = append(last.changes, c)
	}
	return shares
}

// confirm takes back the changes that a copy may have missed. A copy seals the partition and then
// reads it; a writer writes and then looks for the seal; so one of them sees the other. A log's
// partitions have one writer, whose own cache is enough.
func (t *Table) confirm(ctx context.Context, first byte, shares []*share) error {
	if !t.schema.Log {
		if err := t.directories.refresh(ctx, first); err != nil {
			return err
		}
	}
	now := t.directories.cached(first).Partitions
	for _, s := range shares {
		if i := now.indexOf(s.partition); i < 0 || len(now[i].Copies) > 0 {
			for _, c := range s.changes {
				c.done = false
			}
		}
	}
	return nil
}
