// Package table is the wide-column model: rows of versioned cells in families, and the
// interface that storage engines implement. It knows nothing of metrics.
package table

import (
	"context"
	"errors"
)

// Errors that every engine reports alike.
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	ErrCorrupt  = errors.New("stored data is corrupt")
	// ErrStopScan ends a scan early when a visitor returns it; Scan then returns nil.
	ErrStopScan = errors.New("stop the scan")
)

// Engine stores tables.
type Engine interface {
	// CreateTable fails with ErrExists if the name is taken.
	CreateTable(ctx context.Context, schema Schema) (Table, error)
	// OpenTable fails with ErrNotFound if there is no such table.
	OpenTable(ctx context.Context, name string) (Table, error)
	Close() error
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

// Schema describes a table.
type Schema struct {
	Name     string
	Families []Family
	// Log declares that rows are written once, read only in recovery and dropped by prefix.
	Log bool
	// PartitionPrefix is the number of leading key bytes that most scans hold fixed.
	PartitionPrefix int
	// Conditional declares that the table takes conditional writes.
	Conditional bool
}

// Family is a set of columns that share their storage settings.
type Family struct {
	Name string
	// LocalityGroup names the families that are stored together.
	LocalityGroup string
}

// VersionStep is the spacing of valid versions: Bigtable keeps microseconds to the millisecond.
const VersionStep = 1000

// Cell is one version of one column.
type Cell struct {
	Family    string
	Qualifier []byte
	Version   int64
	Value     []byte
}

// RowMutation is an ordered list of changes to one row.
type RowMutation struct {
	Key       []byte
	Mutations []Mutation
}

// Op is the kind of a Mutation.
type Op uint8

// The kinds of mutation.
const (
	// SetCell writes Value at Version.
	SetCell Op = iota
	// DeleteVersion removes the column's cell at Version.
	DeleteVersion
	// DeleteRow removes every cell of the row.
	DeleteRow
)

// Mutation is one change to a row.
type Mutation struct {
	Op        Op
	Family    string
	Qualifier []byte
	Version   int64
	Value     []byte
}

// Range is the row keys from Start up to, not including, End. An empty End has no bound.
type Range struct{ Start, End []byte }

// PrefixRange returns the keys that start with prefix.
func PrefixRange(prefix []byte) Range {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return Range{Start: prefix, End: append(prefix[:i:i], prefix[i]+1)}
		}
	}
	return Range{Start: prefix}
}

// Scan selects cells.
type Scan struct {
	// Ranges are sorted and disjoint. No ranges select no rows.
	Ranges []Range
	// Families limits the scan to these; none means all.
	Families []string
}

// Tablet is a contiguous part of a table.
type Tablet struct {
	Range Range
	Bytes int64
}
