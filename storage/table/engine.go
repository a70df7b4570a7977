// Package table is the wide-column model: rows of versioned cells in families, and the
// interface that storage engines implement. It knows nothing of metrics.
package table

import (
	"context"
	"errors"
	"fmt"
)

// Errors that every engine reports alike.
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	ErrCorrupt  = errors.New("stored data is corrupt")
	// ErrInvalid marks a request that is malformed or past a limit; it changed nothing.
	ErrInvalid = errors.New("invalid request")
	// ErrProtected refuses to delete a protected table or one of its families.
	ErrProtected = errors.New("protected against deletion")
	// ErrUnavailable marks trouble with the storage itself, such as a full disk.
	ErrUnavailable = errors.New("storage is unavailable")
	// ErrStopScan ends a scan early when a visitor returns it; Scan then returns nil.
	ErrStopScan = errors.New("stop the scan")
)

// Invalidf returns an error that wraps ErrInvalid.
func Invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Engine stores tables.
type Engine interface {
	// CreateTable fails with ErrExists if the name is taken.
	CreateTable(ctx context.Context, schema Schema) (Table, error)
	// OpenTable fails with ErrNotFound if there is no such table.
	OpenTable(ctx context.Context, name string) (Table, error)
	Close() error
}

// OpenOrCreate opens a table, creating it if need be. Several processes may do so at once.
func OpenOrCreate(ctx context.Context, engine Engine, schema Schema) (Table, error) {
	t, err := engine.OpenTable(ctx, schema.Name)
	if errors.Is(err, ErrNotFound) {
		if t, err = engine.CreateTable(ctx, schema); errors.Is(err, ErrExists) {
			return engine.OpenTable(ctx, schema.Name)
		}
	}
	return t, err
}

// Table is a sorted map from row keys to cells. It is safe for concurrent use.
type Table interface {
	// Apply returns once every row is durable. Each row changes atomically; the batch does not,
	// and after an error any of its rows may have changed. It keeps none of the caller's bytes.
	Apply(ctx context.Context, rows []RowMutation) error
	// Scan visits cells by row, family and qualifier, newest version first, and sees each row
	// at one instant. The row key and the cell are valid only during the call.
	Scan(ctx context.Context, scan Scan, visit func(row []byte, cell *Cell) error) error
	// DropPrefix durably removes every row whose key starts with prefix.
	DropPrefix(ctx context.Context, prefix []byte) error
	// Compact returns once the space of what was deleted or overwritten is free.
	Compact(ctx context.Context) error
	// Tablets returns the table's key ranges in order.
	Tablets(ctx context.Context) ([]Tablet, error)
}

// Admin is an engine whose tables can be listed, changed and deleted.
type Admin interface {
	Engine
	// Schemas returns the schemas of the tables whose names start with prefix, sorted by name.
	Schemas(ctx context.Context, prefix string) ([]Schema, error)
	// AlterTable passes change a copy of the schema and stores what it leaves. Families can be
	// added, dropped with their cells, or given another GC rule, and Protected can be set.
	AlterTable(ctx context.Context, name string, change func(*Schema) error) error
	// DeleteTable removes a table and its rows. Open handles then fail with ErrNotFound.
	DeleteTable(ctx context.Context, name string) error
}

// Described is a table that knows its present schema.
type Described interface {
	// Schema returns a value that is shared and must not be changed.
	Schema() Schema
}

// Conditional is a table that can read and change a row in one atomic step.
type Conditional interface {
	// CheckAndMutate applies ifTrue if any cell of the row passes the predicate, else ifFalse.
	CheckAndMutate(ctx context.Context, key []byte, predicate Filter, ifTrue, ifFalse []Mutation) (matched bool, err error)
	// ReadModifyWrite applies the rules in order and returns each column's new cell, in scan order.
	ReadModifyWrite(ctx context.Context, key []byte, rules []Modification) ([]Cell, error)
}

// Fenced is a table whose rows pass from one process to another. Each holder takes a higher epoch.
type Fenced interface {
	// AtEpoch returns the table as the holder of an epoch, from 1 to MaxEpoch, writes it. However
	// late it reaches the engine, an Apply never undoes one that was made at a higher epoch, or
	// later through the same result: it may be dropped instead, without an error. The holder
	// does not write one row from two goroutines at once. A row that was written at an epoch is
	// not written without one again.
	AtEpoch(epoch uint32) Table
}

// MaxEpoch leaves engines room for a count of writes beside the epoch.
const MaxEpoch = 1<<21 - 1

// VersionStep is the spacing of valid versions: Bigtable keeps microseconds to the millisecond.
const VersionStep = 1000

// Cell is one version of one column.
type Cell struct {
	Family    string
	Qualifier []byte
	Version   int64
	Value     []byte
	// Label is set by the ApplyLabel filter.
	Label string
}

// Scan selects cells.
type Scan struct {
	// Ranges are sorted and disjoint. No ranges select no rows.
	Ranges []Range
	// Families limits the scan to these; none means all.
	Families []string
	// Filter chooses among the cells of each row; nil keeps them all.
	Filter Filter
	// Reverse visits the last row first. The order of cells within a row stays the same.
	Reverse bool
	// Limit ends the scan once so many rows have had a cell visited. Zero is no limit.
	Limit int64
	// Seen, if not nil, is increased by what the scan read before filtering.
	Seen *Count
	// Background marks a scan that reads its rows once, such as a merge: caches do not grow for it.
	Background bool
}

// Count is a number of rows and of the cells in them.
type Count struct{ Rows, Cells int64 }

// Tablet is a contiguous part of a table.
type Tablet struct {
	Range Range
	Bytes int64
}
