package series

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/salar/salar/storage/table"
)

// Cluster is what a store needs of the nodes with which it shares its engine.
type Cluster interface {
	// Confirm returns nil if, at some moment after the call began, no other node had been allowed
	// to take this node's buckets. Once it has failed for good, it fails until Abandon has returned.
	Confirm(ctx context.Context) error
	// Admit waits until no other write in the cluster is adding series to the tenant, and returns
	// the sum of the other nodes' counts. The store calls done when it has added its own.
	Admit(ctx context.Context, tenant string) (others Census, done func(), err error)
}

// guardedTable is a table as a node uses it that may have lost its buckets without knowing. What
// it read counts only if it still had them afterwards, and it writes only while it has them. That
// leaves one write on its way at a takeover, which the epoch keeps from undoing the new holder's.
type guardedTable struct {
	table.Table
	cluster Cluster
	writer  atomic.Pointer[table.Table]
}

func (t *guardedTable) Scan(ctx context.Context, scan table.Scan, visit func(row []byte, cell *table.Cell) error) error {
	if err := t.Table.Scan(ctx, scan, visit); err != nil || len(scan.Ranges) == 0 {
		return err
	}
	return t.cluster.Confirm(ctx)
}

func (t *guardedTable) Apply(ctx context.Context, rows []table.RowMutation) error {
	if err := t.cluster.Confirm(ctx); err != nil {
		return err
	}
	return (*t.writer.Load()).Apply(ctx, rows)
}

func (t *guardedTable) DropPrefix(ctx context.Context, prefix []byte) error {
	if err := t.cluster.Confirm(ctx); err != nil {
		return err
	}
	return (*t.writer.Load()).DropPrefix(ctx, prefix)
}

// guard returns the table to use for rows that belong to a bucket.
func (s *Store) guard(t table.Table) (table.Table, error) {
	if s.cluster == nil {
		return t, nil
	}
	if _, ok := t.(table.Fenced); !ok {
		return nil, errors.New("the engine cannot be shared among nodes")
	}
	guarded := &guardedTable{Table: t, cluster: s.cluster}
	s.guarded = append(s.guarded, guarded)
	return guarded, nil
}

func (s *Store) confirm(ctx context.Context) error {
	if s.cluster == nil {
		return nil
	}
	return s.cluster.Confirm(ctx)
}

// raiseEpoch makes every generation and every write from now on newer than any before, on any node.
func (s *Store) raiseEpoch(ctx context.Context) (uint32, error) {
	cells, err := s.tables.conditional.ReadModifyWrite(ctx, metaKey(epochRow), []table.Modification{{Family: metaFamily, Increment: 1}})
	if err != nil {
		return 0, fmt.Errorf("raising the epoch: %w", err)
	}
	epoch, err := table.DecodeInt(cells[0].Value)
	if err != nil || epoch < 1 || epoch > table.MaxEpoch {
		return 0, fmt.Errorf("the store's epoch, %d, is outside 1 to %d: export its series to a new store", epoch, table.MaxEpoch)
	}
	// Whoever takes this node's buckets after the confirmation gets a higher epoch still.
	if err := s.confirm(ctx); err != nil {
		return 0, err
	}
	for _, t := range s.guarded {
		t.writer.Store(new(t.Table.(table.Fenced).AtEpoch(uint32(epoch))))
	}
	s.gate.Lock()
	defer s.gate.Unlock()
	s.lastGeneration = generationID(epoch-1) << epochShift
	return uint32(epoch), nil
}
