package tablet

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/salar/salar/storage/table"
)

// systemGroup belongs to table id 0, which has a row for each table id that is in use.
const systemGroup group = 0

// The families of the system table.
const (
	// recordFamily holds a record as JSON.
	recordFamily = "r"
	// boundsFamily holds the first row of every tablet but the first, as a JSON list.
	boundsFamily = "t"
)

func systemKey(id uint32, family string) []byte {
	return systemGroup.appendCell(nil, binary.BigEndian.AppendUint32(nil, id), family, nil, 0)
}

// save durably replaces one cell of the system table.
func (e *Engine) save(id uint32, family string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return e.data.write(func() error { return e.data.db.Set(systemKey(id, family), encoded, pebble.Sync) })
}

func (e *Engine) loadTables() (err error) {
	span := systemGroup.span(table.Range{})
	iter, err := e.data.db.NewIter(&pebble.IterOptions{LowerBound: span.Start, UpperBound: span.End})
	if err != nil {
		return err
	}
	defer func() { err = translate(errors.Join(err, iter.Close())) }()
	var t *Table
	for iter.First(); iter.Valid(); iter.Next() {
		row, column, _ := parseCell(iter.Key())
		e.lastID = binary.BigEndian.Uint32(row)
		if string(column[:1]) == recordFamily {
			var r record
			if err = json.Unmarshal(iter.Value(), &r); err == nil {
				t = newTable(e, e.lastID, r)
				e.tables[r.Name] = t
			}
		} else {
			var bounds [][]byte
			err = json.Unmarshal(iter.Value(), &bounds)
			t.tablets.Store(newTabletMap(bounds))
		}
		if err != nil {
			return fmt.Errorf("%w: the description of table %d: %w", table.ErrCorrupt, e.lastID, err)
		}
	}
	return nil
}

// CreateTable implements table.Engine.
func (e *Engine) CreateTable(ctx context.Context, schema table.Schema) (table.Table, error) {
	var t *Table
	err := e.call(ctx, func() error {
		r, err := record{}.with(schema)
		if err != nil {
			return err
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.tables[schema.Name] != nil {
			return fmt.Errorf("table %q: %w", schema.Name, table.ErrExists)
		}
		if e.lastID == maxTableID {
			return table.Invalidf("the engine has reached its limit of %d tables", maxTableID)
		}
		e.lastID++
		if err := e.save(e.lastID, recordFamily, r); err != nil {
			return err
		}
		t = newTable(e, e.lastID, r)
		e.tables[schema.Name] = t
		return nil
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

// OpenTable implements table.Engine. The table is a *Table.
func (e *Engine) OpenTable(_ context.Context, name string) (table.Table, error) {
	t, err := e.find(name)
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (e *Engine) find(name string) (*Table, error) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if t := e.tables[name]; t != nil {
		return t, nil
	}
	return nil, errNoTable(name)
}

func errNoTable(name string) error { return fmt.Errorf("table %q: %w", name, table.ErrNotFound) }

// sortedTables returns the tables in order of name.
func (e *Engine) sortedTables() []*Table {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.SortedFunc(maps.Values(e.tables), func(a, b *Table) int { return strings.Compare(a.name, b.name) })
}

// Schemas implements table.Admin.
func (e *Engine) Schemas(_ context.Context, prefix string) ([]table.Schema, error) {
	var schemas []table.Schema
	for _, t := range e.sortedTables() {
		if strings.HasPrefix(t.name, prefix) {
			schemas = append(schemas, t.Schema())
		}
	}
	return schemas, nil
}

// administer runs f on a table while nothing else changes its schema or its tablets.
func (e *Engine) administer(ctx context.Context, name string, f func(*Table, *layout) error) error {
	t, err := e.find(name)
	if err != nil {
		return err
	}
	t.admin.Lock()
	defer t.admin.Unlock()
	return t.call(ctx, func(l *layout) error { return f(t, l) })
}

// AlterTable implements table.Admin.
func (e *Engine) AlterTable(ctx context.Context, name string, change func(*table.Schema) error) error {
	return e.administer(ctx, name, func(t *Table, old *layout) error {
		schema := old.Schema
		schema.Families = slices.Clone(schema.Families)
		if err := change(&schema); err != nil {
			return err
		}
		if err := checkAlteration(old.Schema, schema); err != nil {
			return err
		}
		r, err := old.with(schema)
		if err != nil {
			return err
		}
		defer t.locks.lock(allRows, true)()
		if old.wouldRevive(schema) {
			if err := t.collect(ctx, old, table.Range{}, true); err != nil {
				return err
			}
		}
		if err := e.save(t.id, recordFamily, r); err != nil {
			return err
		}
		t.layout.Store(newLayout(t.id, r))
		return nil
	})
}

func checkAlteration(old, next table.Schema) error {
	for _, was := range old.Families {
		now, err := next.Family(was.Name)
		if err != nil && old.Protected {
			return fmt.Errorf("column family %q: %w", was.Name, table.ErrProtected)
		}
		if err == nil && (now.LocalityGroup != was.LocalityGroup || now.Compression != was.Compression || now.Aggregate != was.Aggregate) {
			return table.Invalidf("of column family %q, only the GC rule can change", was.Name)
		}
	}
	next.Families, next.Protected = old.Families, old.Protected
	if !reflect.DeepEqual(old, next) {
		return table.Invalidf("only a table's families and its protection can change")
	}
	return nil
}

// DeleteTable implements table.Admin.
func (e *Engine) DeleteTable(ctx context.Context, name string) error {
	return e.administer(ctx, name, func(t *Table, l *layout) error {
		if l.Protected {
			return fmt.Errorf("table %q: %w", name, table.ErrProtected)
		}
		defer t.locks.lock(allRows, true)()
		// The rows go first: a crash in between leaves an empty table, not rows that nothing owns.
		if err := t.drop(ctx, l, table.Range{}); err != nil {
			return err
		}
		batch := e.data.db.NewBatch()
		err := errors.Join(batch.Delete(systemKey(t.id, recordFamily), nil), batch.Delete(systemKey(t.id, boundsFamily), nil))
		if err = errors.Join(err, e.data.commit(batch)); err != nil {
			return err
		}
		t.deleted.Store(true)
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.tables, name)
		return nil
	})
}

// sortedKeys returns a sorted copy of keys, without repeats.
func sortedKeys(keys [][]byte) [][]byte {
	var sorted [][]byte
	for _, key := range keys {
		sorted = append(sorted, bytes.Clone(key))
	}
	slices.SortFunc(sorted, bytes.Compare)
	return slices.CompactFunc(sorted, bytes.Equal)
}
