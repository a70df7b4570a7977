package storecopy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/salar/salar/storage/table"
)

// cellOverhead is the memory that describes a cell, which may well outweigh the cell.
const cellOverhead = 200

// walk visits the source's cells from the bookmark on. After each batch it calls settle and moves
// the bookmark. A batch may end inside a row, so a resumed copy takes that row from its start.
func (c *copier) walk(ctx context.Context, t pair, visit func(row []byte, cell *table.Cell) error, settle func(last bool) error) error {
	var current []byte
	done := c.ledger.at.Done
	beforeRow, weight := done, 0
	err := scanFrom(ctx, t.from, t.schema, c.ledger.at.Row, func(row []byte, cell *table.Cell) error {
		if !bytes.Equal(row, current) {
			current, beforeRow = append(current[:0], row...), done
		}
		done.add(row, cell)
		weight += len(row) + len(cell.Qualifier) + len(cell.Value) + cellOverhead
		if err := visit(row, cell); err != nil || weight < c.opts.BatchBytes {
			return err
		}
		weight = 0
		if err := settle(false); err != nil {
			return err
		}
		return c.advance(ctx, t, row, beforeRow)
	})
	if err == nil {
		err = settle(true)
	}
	if err != nil {
		return err
	}
	return c.advance(ctx, t, nil, done)
}

func (c *copier) copyTable(ctx context.Context, t pair) error {
	var b batch
	return c.walk(ctx, t, b.add, func(bool) error {
		defer b.reset()
		if len(b.rows) == 0 {
			return nil
		}
		return t.to.Apply(ctx, b.rows)
	})
}

// batch gathers cells as the mutations that write them.
type batch struct {
	rows []table.RowMutation
	data []byte
}

func (b *batch) add(row []byte, cell *table.Cell) error {
	if len(b.rows) == 0 || !bytes.Equal(b.rows[len(b.rows)-1].Key, row) {
		b.rows = append(b.rows, table.RowMutation{Key: b.hold(row)})
	}
	last := &b.rows[len(b.rows)-1]
	last.Mutations = append(last.Mutations, table.Mutation{Family: cell.Family, Qualifier: b.hold(cell.Qualifier), Version: cell.Version, Value: b.hold(cell.Value)})
	return nil
}

func (b *batch) hold(data []byte) []byte {
	b.data = append(b.data, data...)
	return slices.Clip(b.data[len(b.data)-len(data):])
}

func (b *batch) reset() {
	clear(b.rows)
	b.rows, b.data = b.rows[:0], b.data[:0]
}

var errDiffers = errors.New("the target differs from the source")

// checkTable reads both sides in step.
func (c *copier) checkTable(ctx context.Context, t pair) error {
	var scanErr error
	start := c.ledger.at.Row
	next, stop := iter.Pull2(func(yield func([]byte, *table.Cell) bool) {
		scanErr = scanFrom(ctx, t.to, t.schema, start, func(row []byte, cell *table.Cell) error {
			if !yield(row, cell) {
				return table.ErrStopScan
			}
			return nil
		})
	})
	defer stop()
	err := c.walk(ctx, t, func(row []byte, cell *table.Cell) error {
		theirRow, theirs, ok := next()
		if !ok && scanErr != nil {
			return scanErr
		}
		if !ok || !bytes.Equal(row, theirRow) || table.CompareCells(*cell, *theirs) != 0 || !bytes.Equal(cell.Value, theirs.Value) {
			return fmt.Errorf("%w at or just before row %.80x", errDiffers, row)
		}
		return nil
	}, func(last bool) error {
		if !last {
			return nil
		}
		if row, _, more := next(); more {
			return fmt.Errorf("%w: it has the extra row %.80x", errDiffers, row)
		}
		return scanErr
	})
	if errors.Is(err, errDiffers) && !c.ledger.whole {
		return errors.Join(fmt.Errorf("%w; the next copy starts afresh", err), c.ledger.mark(ctx, bookmark{}))
	}
	return err
}
