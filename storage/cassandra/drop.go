package cassandra

import (
	"context"
	"slices"

	"github.com/salar/salar/storage/table"
)

// DropPrefix implements table.Table. It retires the partitions within the prefix and rewrites any
// that it shares, so it leaves no tombstone that a read would meet or that would hide a later write.
func (t *Table) DropPrefix(ctx context.Context, prefix []byte) error {
	keys := table.PrefixRange(slices.Clone(prefix))
	firsts := firstBytes([]table.Range{keys})
	if err := t.directories.refresh(ctx, firsts...); err != nil {
		return err
	}
	return each(ctx, firsts, func(ctx context.Context, first byte) error {
		for left := keys; ; {
			if err := t.dropWhole(ctx, first, left); err != nil {
				return err
			}
			all := t.directories.cached(first).Partitions
			i, _ := all.search(left.Start)
			if i == len(all) || isEmpty(intersect(left, all[i].Range)) {
				return nil
			}
			done, err := t.dropPart(ctx, &all[i], left)
			if err != nil || done && includes(table.Range{End: all[i].End}, left) {
				return err
			}
			if done {
				left.Start = all[i].End
			}
		}
	})
}

func (t *Table) dropWhole(ctx context.Context, first byte, keys table.Range) error {
	return t.directories.edit(ctx, first, func(d *directory) bool {
		d.Partitions = slices.DeleteFunc(d.Partitions, func(p partition) bool {
			if !includes(keys, p.Range) {
				return false
			}
			d.Trash = append(d.Trash, p.remains("")...)
			return true
		})
		return len(d.Trash) > 0
	})
}

// dropPart reports false if the partition was replaced by someone else.
func (t *Table) dropPart(ctx context.Context, p *partition, keys table.Range) (done bool, err error) {
	records, _, err := t.readRange(ctx, mainCells, p.ID, intersect(keys, p.Range), 1, false)
	if err != nil {
		return false, err
	}
	if len(records) > 0 {
		return t.rewrite(ctx, p, &keys)
	}
	err = t.directories.refresh(ctx, p.Start[0])
	return t.directories.cached(p.Start[0]).Partitions.indexOf(p) >= 0, err
}

// retire deletes partitions for good. A conditional table's lanes keep a seal, or a process with
// an old directory would take them for empty and create rows there.
func (t *Table) retire(ctx context.Context, ids []string) error {
	var lanes []string
	for _, id := range ids {
		lanes = append(lanes, t.lanesOf(id)...)
	}
	return each(ctx, lanes, func(ctx context.Context, lane string) error {
		batch := []statement{{t.cql.drop, []any{int64(retireStamp), lane}}}
		if t.schema.Conditional {
			batch = append(batch, statement{t.cql.shut, []any{int64(retireStamp + 1), lane, headerKey()}})
		}
		return t.session.write(ctx, batch...)
	})
}
