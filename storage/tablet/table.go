package tablet

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/salar/salar/storage/table"
)

// Table is one table of an Engine.
type Table struct {
	engine *Engine
	id     uint32
	name   string
	isLog  bool

	// layout is replaced, and deleted set, only with every row locked.
	layout  atomic.Pointer[layout]
	deleted atomic.Bool
	tablets atomic.Pointer[tabletMap]
	locks   rowLocks
	// admin orders changes to the schema and to the tablets. It is taken before row locks.
	admin sync.Mutex
	// measured is the table's size when Balance last measured its tablets.
	measured int64
}

var (
	_ table.Table       = (*Table)(nil)
	_ table.Described   = (*Table)(nil)
	_ table.Conditional = (*Table)(nil)
)

func newTable(e *Engine, id uint32, r record) *Table {
	t := &Table{engine: e, id: id, name: r.Name, isLog: r.Log}
	t.layout.Store(newLayout(id, r))
	t.tablets.Store(newTabletMap(r.Splits))
	return t
}

// Schema implements table.Described.
func (t *Table) Schema() table.Schema { return t.layout.Load().Schema }

func (t *Table) store() *store {
	if t.isLog {
		return t.engine.log
	}
	return t.engine.data
}

// call runs f unless the engine is closed, the store has failed or the table is deleted.
func (t *Table) call(ctx context.Context, f func(*layout) error) error {
	return t.engine.call(ctx, func() error {
		if t.deleted.Load() {
			return errNoTable(t.name)
		}
		if err := context.Cause(t.store().alive); err != nil {
			return err
		}
		return f(t.layout.Load())
	})
}

// DropPrefix implements table.Table.
func (t *Table) DropPrefix(ctx context.Context, prefix []byte) error {
	defer t.locks.lock(allRows, false)()
	return t.call(ctx, func(l *layout) error { return t.drop(ctx, l, table.PrefixRange(prefix)) })
}

// drop cuts rows out of the store's files, which frees those that hold nothing else.
func (t *Table) drop(ctx context.Context, l *layout, rows table.Range) error {
	s := t.store()
	if len(l.groups) > 1 {
		// Groups are cut one at a time, so one batch first removes each row from all of them.
		batch := s.db.NewBatch()
		var err error
		for _, g := range l.groups {
			span := g.span(rows)
			err = errors.Join(err, batch.DeleteRange(span.Start, span.End, nil))
		}
		if err := cmp.Or(err, s.commit(batch)); err != nil {
			return err
		}
	}
	for _, g := range l.groups {
		if err := s.write(func() error { return s.db.Excise(ctx, g.span(rows)) }); err != nil {
			return err
		}
	}
	if t.isLog {
		return nil
	}
	// A cut that meets the memtable waits for its flush, and until then the rows still count in
	// the table's size. A caller that drops until the table fits would drop too much.
	return s.write(s.db.Flush)
}

// rowSet has a bit for each stripe of rowLocks.
type rowSet uint64

const allRows rowSet = math.MaxUint64

func rowSetOf(key []byte) rowSet { return 1 << (xxh3.Hash(key) % 64) }

// rowLocks make a read and the write that depends on it atomic. Blind writes share their locks.
type rowLocks [64]sync.RWMutex

// lock takes the stripes in order and returns the function that releases them.
func (l *rowLocks) lock(rows rowSet, exclusive bool) (unlock func()) {
	take, release := (*sync.RWMutex).RLock, (*sync.RWMutex).RUnlock
	if exclusive {
		take, release = (*sync.RWMutex).Lock, (*sync.RWMutex).Unlock
	}
	l.each(rows, take)
	return func() { l.each(rows, release) }
}

func (l *rowLocks) each(rows rowSet, f func(*sync.RWMutex)) {
	for ; rows != 0; rows &= rows - 1 {
		f(&l[bits.TrailingZeros64(uint64(rows))])
	}
}
