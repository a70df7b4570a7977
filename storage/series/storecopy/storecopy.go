// Package storecopy copies a stopped metrics store from one engine to another, cell for cell.
//
// The layout row, which a store reads before all else, is written last. Until then the target's
// holds a bookmark instead, so a half-copied store cannot open and a copy can resume.
package storecopy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

const defaultBatchBytes = 8 << 20

// Options configure a copy. The zero value is ready to use.
type Options struct {
	// Restart discards an unfinished copy in the target. It never touches a whole store.
	Restart bool
	// Progress is called after each batch.
	Progress func(Progress)
	// BatchBytes is how much is held in memory, and done between bookmarks.
	BatchBytes int
}

// Progress says where a copy is.
type Progress struct {
	// Checking is set once every table is copied.
	Checking bool
	Table    string
	// Share is how much of the table is done, judging by its buckets, or negative if it has none.
	Share float64
	// Tally is what has been copied, or checked, in all tables.
	Tally
}

// Tally counts cells, and the bytes of their keys, qualifiers and values.
type Tally struct {
	Cells int64 `json:"cells"`
	Bytes int64 `json:"bytes"`
}

func (t *Tally) add(row []byte, cell *table.Cell) {
	t.Cells++
	t.Bytes += int64(len(row) + len(cell.Qualifier) + len(cell.Value))
}

// pair is one table on both sides.
type pair struct {
	schema   table.Schema
	from, to table.Table
}

type copier struct {
	opts   Options
	source *Source
	tables []pair
	ledger *ledger
}

// CopyTo copies the store, or the rest of it, compares every cell, and returns what it compared.
// A target that already holds the same store is only compared.
func (s *Source) CopyTo(ctx context.Context, target table.Engine, opts Options) (Tally, error) {
	opts.BatchBytes = cmp.Or(opts.BatchBytes, defaultBatchBytes)
	c := &copier{opts: opts, source: s}
	var err error
	if c.ledger, err = openLedger(ctx, target); err != nil {
		return Tally{}, fmt.Errorf("opening the target: %w", err)
	}
	if c.ledger.whole {
		err = c.requireSameStore(ctx, target)
	} else {
		err = c.claim(ctx, target)
	}
	if err == nil {
		err = c.run(ctx)
	}
	return c.ledger.at.Done, err
}

// requireSameStore lets a copy be repeated by someone who never learned that it had finished.
func (c *copier) requireSameStore(ctx context.Context, target table.Engine) error {
	held, err := OpenSource(ctx, target)
	switch {
	case ctx.Err() != nil || errors.Is(err, table.ErrUnavailable):
		return err
	case err != nil || held.fingerprint != c.source.fingerprint || len(held.tables) != len(c.source.tables):
		return errors.New("the target already holds another store, and a copy never overwrites one: choose an empty target")
	}
	for i, t := range c.source.tables {
		t.to = held.tables[i].from
		c.tables = append(c.tables, t)
	}
	c.ledger.at = bookmark{Step: len(c.tables)}
	return nil
}

// claim makes the target an unfinished copy of this source.
func (c *copier) claim(ctx context.Context, target table.Engine) (err error) {
	owner := c.ledger.at.Source
	if owner != "" && owner != c.source.fingerprint && !c.opts.Restart {
		return errors.New("the target holds an unfinished copy of another store, or of this one before it last ran: add --restart to discard that")
	}
	afresh := owner == "" || c.opts.Restart
	if afresh {
		if err := c.empty(ctx, target); err != nil {
			return fmt.Errorf("preparing the target: %w", err)
		}
	}
	for _, t := range c.source.tables {
		if t.to, err = table.OpenOrCreate(ctx, target, t.schema); err != nil {
			return fmt.Errorf("opening the target's table %s: %w", t.schema.Name, err)
		}
		c.tables = append(c.tables, t)
	}
	if afresh {
		return c.ledger.mark(ctx, bookmark{Source: c.source.fingerprint})
	}
	return nil
}

// empty removes what an earlier copy left. Rows without a bookmark are not a copy's to remove.
func (c *copier) empty(ctx context.Context, target table.Engine) error {
	tables, err := openExisting(ctx, target)
	if err != nil {
		return err
	}
	if c.ledger.stored == nil {
		for _, t := range tables {
			if key, err := firstKey(ctx, t, nil); key != nil || err != nil {
				return cmp.Or(err, fmt.Errorf("its table %s has rows that belong to no store: choose an empty target", t.schema.Name))
			}
		}
		return c.ledger.mark(ctx, bookmark{})
	}
	if err := c.ledger.mark(ctx, bookmark{}); err != nil {
		return err
	}
	for _, t := range tables {
		if err := dropRows(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// dropRows goes by first byte, to spare the layout row, which alone starts with its own.
func dropRows(ctx context.Context, t pair) error {
	for start := []byte(nil); ; {
		key, err := firstKey(ctx, t, start)
		if key == nil || err != nil {
			return err
		}
		if err := t.from.DropPrefix(ctx, key[:1]); err != nil {
			return err
		}
		if start = table.PrefixRange(key[:1]).End; start == nil {
			return nil
		}
	}
}

func firstKey(ctx context.Context, t pair, start []byte) (key []byte, err error) {
	err = scanFrom(ctx, t.from, t.schema, start, func(row []byte, _ *table.Cell) error {
		key = bytes.Clone(row)
		return table.ErrStopScan
	})
	return key, err
}

// scanFrom visits the cells of a table from a row on, except for the layout row.
func scanFrom(ctx context.Context, t table.Table, schema table.Schema, start []byte, visit func([]byte, *table.Cell) error) error {
	var skipped []byte
	if schema.Name == series.MetaTable {
		skipped = series.LayoutRow(nil).Key
	}
	return t.Scan(ctx, table.Scan{Ranges: []table.Range{{Start: start}}, Background: true}, func(row []byte, cell *table.Cell) error {
		if bytes.Equal(row, skipped) {
			return nil
		}
		return visit(row, cell)
	})
}

// run takes the remaining steps: one to copy each table, then one to check each.
func (c *copier) run(ctx context.Context) error {
	for c.ledger.at.Step < 2*len(c.tables) {
		step := c.ledger.at.Step
		t, do, verb := c.tables[step%len(c.tables)], c.copyTable, "copying"
		if step >= len(c.tables) {
			do, verb = c.checkTable, "checking"
		}
		if err := do(ctx, t); err != nil {
			return fmt.Errorf("%s the table %s: %w", verb, t.schema.Name, err)
		}
	}
	if now, err := c.source.takeFingerprint(ctx); err != nil || now != c.source.fingerprint {
		return cmp.Or(err, errors.New("the source was started during the copy: stop it, and copy again with --restart"))
	}
	return c.ledger.finish(ctx, c.source.layoutValue)
}

// advance records that a step is done up to a row, or wholly if there is none.
func (c *copier) advance(ctx context.Context, t pair, next []byte, done Tally) error {
	at := c.ledger.at
	progress := Progress{Checking: at.Step >= len(c.tables), Table: t.schema.Name, Share: -1, Tally: done}
	at.Row, at.Done = bytes.Clone(next), done
	switch {
	case next == nil:
		if at.Step, progress.Share = at.Step+1, 1; at.Step == len(c.tables) {
			at.Done = Tally{}
		}
	case t.schema.Name != series.MetaTable && t.schema.Name != series.LogTable:
		progress.Share = float64(next[0]) / float64(c.source.Layout.Buckets)
	}
	if err := c.ledger.mark(ctx, at); err != nil {
		return err
	}
	if c.opts.Progress != nil {
		c.opts.Progress(progress)
	}
	return nil
}
