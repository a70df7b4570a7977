package cassandra

import (
	"bytes"
	"context"
	"hash/maphash"
	"sync/atomic"

	"github.com/salar/salar/storage/table"
)

// Table is a table.Table that is also table.Conditional, table.Fenced and table.Described.
type Table struct {
	*shared
	// epoch is zero for a handle that is not fenced.
	epoch uint32
}

// shared is what the handles of one table have in common.
type shared struct {
	engine      *Engine
	session     *session
	schema      table.Schema
	cql         statements
	directories *directories
	// lanes is the number of CQL partitions that make up each of the directory's.
	lanes int
	// rowBytes is the mean size of the rows that were read last.
	rowBytes atomic.Int64
	// writing keeps this process's writers from racing each other in a lane.
	writing [64]mutex
	seed    maphash.Seed
}

// conditionalLanes spreads neighbouring rows, since Paxos decides one write at a time in a CQL partition.
const conditionalLanes = 8

func newTable(e *Engine, schema table.Schema) *Table {
	t := &Table{shared: &shared{engine: e, session: e.session, schema: schema, lanes: 1, seed: maphash.MakeSeed()}}
	switch {
	case schema.Conditional:
		t.cql, t.lanes = statementsFor(conditionalTable), conditionalLanes
	case schema.Log:
		t.cql = statementsFor(logTable)
		t.rowBytes.Store(2 << 20)
	default:
		t.cql = statementsFor(plainTable)
	}
	t.directories = newDirectories(e.session, schema.Name, t.retire)
	for i := range t.writing {
		t.writing[i] = newMutex()
	}
	return t
}

// Schema implements table.Described.
func (t *Table) Schema() table.Schema { return t.schema }

// AtEpoch implements table.Fenced.
func (t *Table) AtEpoch(epoch uint32) table.Table { return &Table{shared: t.shared, epoch: epoch} }

// Compact does nothing: Cassandra frees space as it compacts, which no client can ask of it.
func (t *Table) Compact(ctx context.Context) error { return ctx.Err() }

// Tablets returns a range for each partition, without a size.
func (t *Table) Tablets(ctx context.Context) ([]table.Tablet, error) {
	firsts := firstBytes([]table.Range{{}})
	if err := t.directories.refresh(ctx, firsts...); err != nil {
		return nil, err
	}
	var tablets []table.Tablet
	var start []byte
	for _, first := range firsts {
		for _, p := range t.directories.cached(first).Partitions {
			end := bytes.Clone(p.End)
			tablets, start = append(tablets, table.Tablet{Range: table.Range{Start: start, End: end}}), end
		}
	}
	if len(tablets) == 0 {
		return []table.Tablet{{}}, nil
	}
	tablets[len(tablets)-1].Range.End = nil
	return tablets, nil
}

func (t *Table) lockLane(ctx context.Context, lane string) (unlock func(), err error) {
	return t.writing[maphash.String(t.seed, lane)%uint64(len(t.writing))].lock(ctx)
}

// mutex is one whose waiters can give up.
type mutex chan struct{}

func newMutex() mutex { return make(mutex, 1) }

func (m mutex) lock(ctx context.Context) (unlock func(), err error) {
	select {
	case m <- struct{}{}:
		return func() { <-m }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
