package bigtable

import (
	"context"
	"slices"

	bt "cloud.google.com/go/bigtable"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/traffic"
)

// The service's limits, where they are lower than package table's.
const (
	maxKeyBytes    = 4 << 10
	maxMutations   = 100_000
	maxChangeBytes = 200 << 20
)

const (
	// requestBytes is where a bulk write goes on in another request.
	requestBytes = 2 << 20
	// mutationBytes allows for a mutation's framing, and keeps a request well under maxMutations.
	mutationBytes = 32
	// requestsAtOnce applies to the bulk requests of one Apply.
	requestsAtOnce = 4
)

// change is the mutations of one row, in the client's form.
type change struct {
	key      string
	mutation *bt.Mutation
	// count is the number of the client's mutations, and bytes what they carry.
	count, bytes int
}

func (c *change) weight() int { return c.bytes + c.count*mutationBytes }

// Apply implements table.Table.
func (t *Table) Apply(ctx context.Context, rows []table.RowMutation) error {
	changes, err := t.toChanges(rows)
	if err != nil {
		return err
	}
	if t.epoch != 0 {
		return t.applyFenced(ctx, changes)
	}
	return t.applyInBulk(ctx, changes)
}

// toChanges joins rows that have one key, since the service orders mutations only within an entry,
// and leaves out those that change nothing, which it would refuse.
func (t *Table) toChanges(rows []table.RowMutation) ([]change, error) {
	changes, places := make([]change, 0, len(rows)), make(map[string]int, len(rows))
	for _, row := range rows {
		place, seen := places[string(row.Key)]
		if !seen {
			place, changes = len(changes), append(changes, change{key: string(row.Key), mutation: bt.NewMutation()})
			places[changes[place].key] = place
		}
		if err := t.extend(&changes[place], row); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(changes, func(c change) bool { return c.count == 0 }), nil
}

func (t *Table) validateRow(key []byte, mutations []table.Mutation) error {
	if len(key) > maxKeyBytes {
		return table.Invalidf("a row key of %d bytes is past Bigtable's limit of %d", len(key), maxKeyBytes)
	}
	return t.schema.ValidateRow(key, mutations)
}

func (t *Table) extend(c *change, row table.RowMutation) error {
	if err := t.validateRow(row.Key, row.Mutations); err != nil {
		return err
	}
	for i := range row.Mutations {
		c.count += t.add(c.mutation, &row.Mutations[i])
	}
	c.bytes += row.Size()
	if limit := maxMutations - stampMutations; c.count > limit {
		return table.Invalidf("%d mutations of one row are past the limit of %d on Bigtable", c.count, limit)
	}
	if c.weight() > maxChangeBytes {
		return table.Invalidf("a change of %d bytes to one row is past Bigtable's limit of %d", c.weight(), maxChangeBytes)
	}
	return nil
}

// add returns the number of the client's mutations that m became.
func (t *Table) add(to *bt.Mutation, m *table.Mutation) int {
	start, end := bt.Timestamp(m.Version), bt.Timestamp(m.EndVersion)
	switch m.Op {
	case table.DeleteRow:
		return t.deleteRow(to)
	case table.DeleteFamily:
		to.DeleteCellsInFamily(m.Family)
	case table.DeleteVersion:
		// Past the highest version the sum overflows, and zero is no bound.
		to.DeleteTimestampRange(m.Family, string(m.Qualifier), start, max(start+table.VersionStep, 0))
	case table.DeleteColumn:
		if end != 0 && end == start {
			return 0
		}
		to.DeleteTimestampRange(m.Family, string(m.Qualifier), start, end)
	default:
		to.Set(m.Family, string(m.Qualifier), start, m.Value)
	}
	return 1
}

// deleteRow spares the stamp of a fenced row, or a late write would bring the row back.
func (t *Table) deleteRow(to *bt.Mutation) int {
	if t.epoch == 0 {
		to.DeleteRow()
		return 1
	}
	for _, f := range t.schema.Families {
		to.DeleteCellsInFamily(f.Name)
	}
	return len(t.schema.Families)
}

func (t *Table) applyInBulk(ctx context.Context, changes []change) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for request := range batches(changes, requestBytes, func(c change) int { return c.weight() }) {
		group.Go(func() error { return t.mutateRows(ctx, request) })
	}
	return group.Wait()
}

func (t *Table) mutateRows(ctx context.Context, changes []change) error {
	keys, mutations, bytes := make([]string, len(changes)), make([]*bt.Mutation, len(changes)), 0
	for i, c := range changes {
		keys[i], mutations[i], bytes = c.key, c.mutation, bytes+c.bytes
	}
	return t.engine.call(ctx, traffic.Write, bytes, func(ctx context.Context) error {
		entries, err := t.remote.ApplyBulk(ctx, keys, mutations)
		for _, failure := range entries {
			if failure != nil {
				return failure
			}
		}
		return err
	})
}

// batches cuts values into runs that weigh no more than limit, or hold one value.
func batches[T any](values []T, limit int, weigh func(T) int) func(yield func([]T) bool) {
	return func(yield func([]T) bool) {
		for len(values) > 0 {
			n, weight := 1, weigh(values[0])
			for ; n < len(values); n++ {
				if weight += weigh(values[n]); weight > limit {
					break
				}
			}
			if !yield(values[:n]) {
				return
			}
			values = values[n:]
		}
	}
}
