package tablet

import (
	"bytes"
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/salar/salar/storage/table"
)

// collectRows is how many rows have their garbage removed in one batch.
const collectRows = 1024

// judge tells live cells from garbage. It must be shown each column's keys from the newest on.
type judge struct {
	families []family
	// now is in microseconds.
	now int64

	family *family
	// column is the last key judged by a rule, up to its version; newer counts the keys before it.
	column          []byte
	columnAt, newer int
}

// live returns the family of a cell, or nil if the cell is garbage or in none of the families.
func (j *judge) live(key []byte) *family {
	_, column, version := parseCell(key)
	return j.liveCell(key, column, version)
}

func (j *judge) liveCell(key, column []byte, version int64) *family {
	if j.family == nil || !j.family.owns(column) {
		j.family = nil
		for i := range j.families {
			if j.families[i].owns(column) {
				j.family = &j.families[i]
				break
			}
		}
	}
	if j.family == nil || j.family.gc == nil {
		return j.family
	}
	if columnAt, tickAt, _ := locate(key); j.repeats(key[:tickAt], columnAt) {
		j.newer++
	} else {
		j.column, j.columnAt, j.newer = append(j.column[:0], key[:tickAt]...), columnAt, 0
	}
	if j.family.gc.Condemns(j.newer, j.now-version) {
		return nil
	}
	return j.family
}

func (j *judge) repeats(column []byte, columnAt int) bool {
	return columnAt == j.columnAt && bytes.Equal(column, j.column)
}

// collect deletes the garbage in a range. It looks without locks, and then judges again under its
// lock each row that seemed to have some, unless the caller has locked them all.
func (t *Table) collect(ctx context.Context, l *layout, rows table.Range, locked bool) error {
	for _, g := range l.groups {
		for span := g.span(rows); l.collects; {
			found, err := t.findGarbage(ctx, l, span)
			if err == nil && len(found) > 0 {
				err = t.deleteGarbage(l, g, found, locked)
			}
			if err != nil {
				return err
			}
			if len(found) < collectRows {
				break
			}
			span.Start = g.appendRow(nil, found[len(found)-1])
		}
	}
	return nil
}

// findGarbage returns the first rows of a span that hold garbage.
func (t *Table) findGarbage(ctx context.Context, l *layout, span pebble.KeyRange) (rows [][]byte, err error) {
	iter, err := t.store().db.NewIter(&pebble.IterOptions{LowerBound: span.Start, UpperBound: span.End})
	if err != nil {
		return nil, err
	}
	judge := judge{families: l.families, now: t.engine.opts.Now().UnixMicro()}
	for iter.First(); iter.Valid() && len(rows) < collectRows && ctx.Err() == nil; iter.Next() {
		if key := iter.Key(); judge.live(key) == nil && (rows == nil || !bytes.Equal(rowOf(key), rows[len(rows)-1])) {
			rows = append(rows, bytes.Clone(rowOf(key)))
		}
	}
	return rows, errors.Join(iter.Close(), ctx.Err())
}

func (t *Table) deleteGarbage(l *layout, g group, rows [][]byte, locked bool) error {
	if !locked {
		defer t.locks.lock(allRows, true)()
		l = t.layout.Load()
	}
	w := t.newWriter(l, true)
	for _, row := range rows {
		if err := w.deleteGarbage(g.span(table.RowRange(row))); err != nil {
			return errors.Join(err, w.batch.Close())
		}
	}
	return t.store().commit(w.batch)
}

// Compact implements table.Table. A log table frees only what DropPrefix removed.
func (t *Table) Compact(ctx context.Context) error {
	return t.call(ctx, func(l *layout) error {
		if err := t.collect(ctx, l, table.Range{}, false); err != nil {
			return err
		}
		s := t.store()
		return s.write(func() error {
			if t.isLog {
				return s.tidy()
			}
			for _, g := range append([]group{systemGroup}, l.groups...) {
				if err := s.compact(ctx, g); err != nil {
					return err
				}
			}
			return s.tidy()
		})
	})
}

// compact leaves a group in bottom-level files that are fully compressed and hold nothing dead.
func (s *store) compact(ctx context.Context, g group) error {
	span := g.span(table.Range{})
	if err := s.db.Compact(ctx, span.Start, span.End, false); err != nil {
		return err
	}
	levels, err := s.db.SSTables(pebble.WithKeyRangeFilter(span.Start, span.End), pebble.WithProperties())
	if err != nil {
		return err
	}
	for _, file := range levels[bottomLevel] {
		p := file.Properties
		tight := !file.Virtual && p.NumDeletions == 0 && (p.CompressionName == smallProfile || g&groupFast != 0)
		if tight || groupOf(file.Smallest.UserKey) != g {
			continue
		}
		if err := s.rewrite(ctx, file.Smallest.UserKey); err != nil {
			return err
		}
	}
	return nil
}

// rewrite compacts the bottom-level file that starts at key. Pebble moves a file down unchanged if
// nothing lies beneath it, and never rewrites the bottom level alone. Deleting the row bounds on
// both sides of the key, which are never cells, gives it something to merge the file with.
func (s *store) rewrite(ctx context.Context, key []byte) error {
	around := groupOf(key).span(table.RowRange(rowOf(key)))
	if err := errors.Join(s.db.Delete(around.Start, pebble.NoSync), s.db.Delete(around.End, pebble.NoSync)); err != nil {
		return err
	}
	return s.db.Compact(ctx, around.Start, around.End, false)
}
