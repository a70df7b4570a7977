package tablet

import (
	"bytes"
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/salar/salar/storage/table"
)

// maxPointDeletes is how many cells a deletion names one by one before it covers the rest with a
// range. Ranges slow every read until they are compacted away, so narrow rows never get one.
const maxPointDeletes = 256

// errReplan means that the schema changed while a write waited for its locks.
var errReplan = errors.New("the schema changed")

// plan is what one look at a batch finds.
type plan struct {
	rows rowSet
	// reads says whether any mutation depends on what is stored.
	reads bool
	// sorted says whether row keys rise strictly.
	sorted bool
	bytes  int
}

func (l *layout) plan(rows []table.RowMutation) (plan, error) {
	p := plan{sorted: true}
	for i := range rows {
		row := &rows[i]
		if err := l.ValidateRow(row.Key, row.Mutations); err != nil {
			return p, err
		}
		if p.rows != allRows {
			p.rows |= rowSetOf(row.Key)
		}
		p.sorted = p.sorted && (i == 0 || bytes.Compare(rows[i-1].Key, row.Key) < 0)
		p.bytes += rowBytes(row)
		for j := range row.Mutations {
			m := &row.Mutations[j]
			blind := m.Op == table.SetCell || m.Op == table.DeleteVersion && l.family(m.Family).gc == nil
			p.reads = p.reads || !blind
		}
	}
	return p, nil
}

func rowBytes(row *table.RowMutation) int {
	n := 0
	for i := range row.Mutations {
		n += len(row.Key) + len(row.Mutations[i].Qualifier) + len(row.Mutations[i].Value)
	}
	return n
}

// Apply implements table.Table. A batch with an invalid row changes nothing.
func (t *Table) Apply(ctx context.Context, rows []table.RowMutation) error {
	for {
		err := t.call(ctx, func(l *layout) error { return t.apply(ctx, l, rows) })
		if !errors.Is(err, errReplan) {
			return err
		}
	}
}

func (t *Table) apply(ctx context.Context, l *layout, rows []table.RowMutation) error {
	p, err := l.plan(rows)
	if err != nil || p.bytes == 0 {
		return err
	}
	defer t.locks.lock(p.rows, p.reads)()
	if t.layout.Load() != l || t.deleted.Load() {
		return errReplan
	}
	meter := t.newMeter(writeLoad)
	for i := range rows {
		meter.add(rows[i].Key, rowBytes(&rows[i]))
	}
	meter.flush()
	if p.bytes >= ingestBytes && p.sorted && !p.reads && !t.isLog {
		return t.ingest(ctx, l, rows)
	}
	w := t.newWriter(l, p.reads)
	for i := range rows {
		if err := w.mutate(rows[i].Key, rows[i].Mutations); err != nil {
			return errors.Join(err, w.batch.Close())
		}
	}
	return t.store().commit(w.batch)
}

// writer turns mutations into one Pebble batch. Its reads see what it has written.
type writer struct {
	layout *layout
	batch  *pebble.Batch
	// now is in microseconds.
	now int64
	key []byte
}

func (t *Table) newWriter(l *layout, reads bool) *writer {
	w := &writer{layout: l, now: t.engine.opts.Now().UnixMicro()}
	if reads {
		w.batch = t.store().db.NewIndexedBatch()
	} else {
		w.batch = t.store().db.NewBatch()
	}
	return w
}

func (w *writer) mutate(row []byte, mutations []table.Mutation) error {
	for i := range mutations {
		if err := w.mutateOne(row, &mutations[i]); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) mutateOne(row []byte, m *table.Mutation) error {
	if m.Op == table.DeleteRow {
		var err error
		for _, g := range w.layout.groups {
			err = errors.Join(err, w.deleteSpan(g.span(table.RowRange(row))))
		}
		return err
	}
	f := w.layout.family(m.Family)
	switch m.Op {
	case table.SetCell:
		w.key = f.appendKey(w.key[:0], row, m)
		return w.batch.Set(w.key, m.Value, nil)
	case table.DeleteFamily:
		return w.deleteSpan(f.span(row, table.Range{}))
	default:
		return w.mutateColumn(row, f, m)
	}
}

// mutateColumn first removes the column's garbage. Otherwise deleting a cell would bring back the
// one that it had pushed out, and adding to an expired cell would build on its value.
func (w *writer) mutateColumn(row []byte, f *family, m *table.Mutation) error {
	if f.gc != nil {
		if err := w.deleteGarbage(f.span(row, table.RowRange(m.Qualifier))); err != nil {
			return err
		}
	}
	w.key = f.appendKey(w.key[:0], row, m)
	switch m.Op {
	case table.DeleteVersion:
		return w.batch.Delete(w.key, nil)
	case table.AddToCell:
		return w.addToCell(f.aggregate, m.Value)
	default:
		span := f.span(row, table.RowRange(m.Qualifier))
		if m.EndVersion > 0 {
			span.Start = f.group.appendCell(nil, row, f.name, m.Qualifier, tickOf(m.EndVersion)-1)
		}
		if m.Version > 0 {
			span.End = f.group.appendCell(nil, row, f.name, m.Qualifier, tickOf(m.Version)-1)
		}
		return w.deleteSpan(span)
	}
}

// span returns the bounds of a row's cells in a range of the family's qualifiers.
func (f *family) span(row []byte, qualifiers table.Range) pebble.KeyRange {
	last := f.name
	if len(qualifiers.End) == 0 {
		last += "\x01"
	}
	return pebble.KeyRange{
		Start: f.group.appendCell(nil, row, f.name, qualifiers.Start, newestTick),
		End:   f.group.appendCell(nil, row, last, qualifiers.End, newestTick),
	}
}

// addToCell folds a value into the cell at w.key.
func (w *writer) addToCell(aggregate table.Aggregate, value []byte) error {
	stored, closer, err := w.batch.Get(w.key)
	if errors.Is(err, pebble.ErrNotFound) {
		return w.batch.Set(w.key, value, nil)
	} else if err != nil {
		return err
	}
	x, xErr := table.DecodeInt(stored)
	y, yErr := table.DecodeInt(value)
	if err := errors.Join(xErr, yErr, closer.Close()); err != nil {
		return err
	}
	return w.batch.Set(w.key, table.EncodeInt(aggregate.Combine(x, y)), nil)
}

// read runs f with an iterator that stands on the first key of the span.
func (w *writer) read(span pebble.KeyRange, f func(*pebble.Iterator) error) error {
	if compareKeys(span.Start, span.End) >= 0 {
		return nil
	}
	iter, err := w.batch.NewIter(&pebble.IterOptions{LowerBound: span.Start, UpperBound: span.End})
	if err != nil {
		return err
	}
	iter.First()
	return errors.Join(f(iter), iter.Close())
}

func (w *writer) deleteSpan(span pebble.KeyRange) error {
	return w.read(span, func(iter *pebble.Iterator) error {
		for n := 0; iter.Valid(); n++ {
			if n == maxPointDeletes {
				return w.batch.DeleteRange(iter.Key(), span.End, nil)
			}
			if err := w.batch.Delete(iter.Key(), nil); err != nil {
				return err
			}
			iter.Next()
		}
		return nil
	})
}

// deleteGarbage removes the garbage in a span that starts at the start of a column.
func (w *writer) deleteGarbage(span pebble.KeyRange) error {
	return w.read(span, func(iter *pebble.Iterator) error {
		judge := judge{families: w.layout.families, now: w.now}
		for ; iter.Valid(); iter.Next() {
			if judge.live(iter.Key()) != nil {
				continue
			}
			if err := w.batch.Delete(iter.Key(), nil); err != nil {
				return err
			}
		}
		return nil
	})
}
