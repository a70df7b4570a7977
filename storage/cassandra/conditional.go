package cassandra

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/salar/salar/storage/table"
)

func (t *Table) update(ctx context.Context, key []byte, decide func([]table.Cell) ([]table.Mutation, error)) error {
	if !t.schema.Conditional {
		return table.Invalidf("table %q was not created for conditional writes", t.schema.Name)
	}
	return t.commit(ctx, []*change{{key: bytes.Clone(key), decide: decide}})
}

// CheckAndMutate implements table.Conditional. After table.ErrUnavailable it may have been applied.
func (t *Table) CheckAndMutate(ctx context.Context, key []byte, predicate table.Filter, ifTrue, ifFalse []table.Mutation) (matched bool, err error) {
	sieve, err := table.NewSieve(&t.schema, table.Scan{Filter: predicate}, time.Now(), func([]byte, *table.Cell) error {
		matched = true
		return table.ErrStopScan
	})
	if err := cmp.Or(err, t.validate(table.RowMutation{Key: key, Mutations: ifTrue}), t.validate(table.RowMutation{Key: key, Mutations: ifFalse})); err != nil {
		return false, err
	}
	err = t.update(ctx, key, func(cells []table.Cell) ([]table.Mutation, error) {
		matched = false
		err := table.Outcome(sieve.Row(key, cells))
		if matched {
			return ifTrue, err
		}
		return ifFalse, err
	})
	return matched, err
}

// ReadModifyWrite implements table.Conditional. A new cell's version is the present time, or that
// of the column's newest cell if it is later. After table.ErrUnavailable it may have been applied.
func (t *Table) ReadModifyWrite(ctx context.Context, key []byte, rules []table.Modification) (changed []table.Cell, err error) {
	sets := make([]table.Mutation, len(rules))
	for i, rule := range rules {
		sets[i] = table.Mutation{Family: rule.Family, Qualifier: rule.Qualifier}
	}
	if err := t.validate(table.RowMutation{Key: key, Mutations: sets}); err != nil {
		return nil, err
	}
	now := time.Now().UnixMilli() * table.VersionStep
	err = t.update(ctx, key, func(cells []table.Cell) (_ []table.Mutation, err error) {
		for i, rule := range rules {
			set := &sets[i]
			set.Version, set.Value = now, nil
			if at := slices.IndexFunc(cells, func(c table.Cell) bool { return c.Family == rule.Family && bytes.Equal(c.Qualifier, rule.Qualifier) }); at >= 0 {
				set.Version, set.Value = max(now, cells[at].Version), append([]byte{}, cells[at].Value...)
			}
			if set.Value, err = rule.Next(set.Value); err != nil {
				return nil, err
			}
			cells = mutate(cells, sets[i:i+1])
		}
		return sets, nil
	})
	if err != nil {
		return nil, err
	}
	return mutate(nil, sets), nil
}
