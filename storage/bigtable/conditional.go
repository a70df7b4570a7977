package bigtable

import (
	"context"
	"time"

	bt "cloud.google.com/go/bigtable"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/traffic"
)

// CheckAndMutate implements table.Conditional. It is never retried: after table.ErrUnavailable the
// row may or may not have changed.
func (t *Table) CheckAndMutate(ctx context.Context, key []byte, predicate table.Filter, ifTrue, ifFalse []table.Mutation) (matched bool, err error) {
	branches := [2]change{{mutation: bt.NewMutation()}, {mutation: bt.NewMutation()}}
	for i, mutations := range [][]table.Mutation{ifTrue, ifFalse} {
		if err := t.extend(&branches[i], table.RowMutation{Key: key, Mutations: mutations}); err != nil {
			return false, err
		}
	}
	if branches[0].count+branches[1].count == 0 {
		// The service refuses a request that could change nothing.
		err := t.Scan(ctx, table.Scan{Ranges: []table.Range{table.RowRange(key)}, Filter: predicate}, func([]byte, *table.Cell) error {
			matched = true
			return table.ErrStopScan
		})
		return matched, err
	}
	filter, err := toPredicate(t.schema, predicate, time.Now())
	if err != nil {
		return false, err
	}
	err = t.engine.call(ctx, traffic.Conditional, branches[0].bytes+branches[1].bytes, func(ctx context.Context) error {
		return t.remote.Apply(ctx, string(key), bt.NewCondMutation(filter, branches[0].mutation, branches[1].mutation), bt.GetCondMutationResult(&matched))
	})
	return matched, err
}

// ReadModifyWrite implements table.Conditional. Like CheckAndMutate it is never retried. It builds
// on a column's newest cell even if that is past a GC rule's age and not yet collected.
func (t *Table) ReadModifyWrite(ctx context.Context, key []byte, rules []table.Modification) ([]table.Cell, error) {
	request, columns := bt.NewReadModifyWrite(), table.RowMutation{Key: key}
	for _, rule := range rules {
		columns.Mutations = append(columns.Mutations, table.Mutation{Family: rule.Family, Qualifier: rule.Qualifier, Value: rule.Append})
		if rule.Append != nil {
			request.AppendValue(rule.Family, string(rule.Qualifier), rule.Append)
		} else {
			request.Increment(rule.Family, string(rule.Qualifier), rule.Increment)
		}
	}
	if err := t.validateRow(key, columns.Mutations); err != nil || len(rules) == 0 {
		return nil, err
	}
	var row bt.Row
	err := t.engine.call(ctx, traffic.Conditional, columns.Size(), func(ctx context.Context) (err error) {
		row, err = t.remote.ApplyReadModifyWrite(ctx, string(key), request)
		return err
	})
	if err != nil {
		return nil, err
	}
	t.engine.meter.Received(sizeOf(row))
	_, cells := new(rowBuffer).load("", row, t.schema.Families)
	return cells, nil
}
