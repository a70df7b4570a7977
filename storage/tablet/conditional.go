package tablet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/salar/salar/storage/table"
)

// update holds one row still while decide reads it, and applies what decide returns.
func (t *Table) update(ctx context.Context, key []byte, decide func(*writer) ([]table.Mutation, error)) error {
	defer t.locks.lock(rowSetOf(key), true)()
	return t.call(ctx, func(l *layout) error {
		if !l.Conditional {
			return table.Invalidf("table %q was not created for conditional writes", t.name)
		}
		w := t.newWriter(l, true)
		mutations, err := decide(w)
		if err == nil {
			err = w.mutate(key, mutations)
		}
		if err != nil || w.batch.Empty() {
			return errors.Join(err, w.batch.Close())
		}
		meter := t.newMeter(writeLoad)
		meter.add(key, w.batch.Len())
		meter.flush()
		return t.store().commit(w.batch)
	})
}

// CheckAndMutate implements table.Conditional.
func (t *Table) CheckAndMutate(ctx context.Context, key []byte, predicate table.Filter, ifTrue, ifFalse []table.Mutation) (matched bool, err error) {
	err = t.update(ctx, key, func(w *writer) ([]table.Mutation, error) {
		if err := cmp.Or(w.layout.ValidateRow(key, ifTrue), w.layout.ValidateRow(key, ifFalse)); err != nil {
			return nil, err
		}
		scan := table.Scan{Ranges: []table.Range{table.RowRange(key)}, Filter: predicate}
		err := t.Scan(ctx, scan, func([]byte, *table.Cell) error {
			matched = true
			return table.ErrStopScan
		})
		if matched {
			return ifTrue, err
		}
		return ifFalse, err
	})
	return matched, err
}

// ReadModifyWrite implements table.Conditional. A new cell's version is the present time, or that
// of the column's newest cell if it is later.
func (t *Table) ReadModifyWrite(ctx context.Context, key []byte, rules []table.Modification) ([]table.Cell, error) {
	// Rules for different columns do not affect each other, so each column's can run together.
	rules = slices.Clone(rules)
	slices.SortStableFunc(rules, compareColumns)
	var cells []table.Cell
	err := t.update(ctx, key, func(w *writer) (sets []table.Mutation, err error) {
		for i, rule := range rules {
			if i == 0 || compareColumns(rules[i-1], rule) != 0 {
				next, err := w.successor(key, rule)
				if err != nil {
					return nil, err
				}
				sets = append(sets, next)
			}
			set := &sets[len(sets)-1]
			if rule.Append != nil {
				// The value is our own copy, and Next would copy it again for each rule.
				set.Value = append(set.Value, rule.Append...)
			} else if set.Value, err = rule.Next(set.Value); err != nil {
				return nil, err
			}
			if set.Value == nil {
				set.Value = []byte{}
			}
		}
		for _, set := range sets {
			cells = append(cells, table.Cell{Family: set.Family, Qualifier: set.Qualifier, Version: set.Version, Value: set.Value})
		}
		return sets, w.layout.ValidateRow(key, sets)
	})
	if err != nil {
		return nil, err
	}
	return cells, nil
}

func compareColumns(a, b table.Modification) int {
	return cmp.Or(strings.Compare(a.Family, b.Family), bytes.Compare(a.Qualifier, b.Qualifier))
}

// successor returns a mutation that would write the column's newest value again, as its next cell.
func (w *writer) successor(row []byte, rule table.Modification) (table.Mutation, error) {
	next := table.Mutation{Family: rule.Family, Qualifier: rule.Qualifier, Version: w.now - w.now%table.VersionStep}
	if err := w.layout.ValidateRow(row, []table.Mutation{next}); err != nil {
		return next, err
	}
	err := w.read(w.layout.family(rule.Family).span(row, table.RowRange(rule.Qualifier)), func(iter *pebble.Iterator) error {
		judge := judge{families: w.layout.families, now: w.now}
		if !iter.Valid() || judge.live(iter.Key()) == nil {
			return nil
		}
		_, _, version := parseCell(iter.Key())
		value, err := iter.ValueAndErr()
		next.Version, next.Value = max(next.Version, version), append([]byte{}, value...)
		return err
	})
	return next, err
}
