package table

// Filter turns the cells of a row into the cells that a scan visits. The kinds are Bigtable's.
type Filter interface {
	// compile returns a stage that sends its output to next. If sole is set, every cell that the
	// whole filter could still emit has to pass through this stage.
	compile(e *Evaluator, next stage, sole bool) stage
}

// The filters that combine others.
type (
	// Chain sends cells through each filter in turn.
	Chain []Filter
	// Interleave sends each cell through every filter and keeps all the results, repeats included.
	Interleave []Filter
	// Condition applies True to a row in which any cell passes Predicate, and False to other rows.
	// A nil branch passes nothing.
	Condition struct{ Predicate, True, False Filter }
	// Sink sends cells straight to the output, past the filters that follow.
	Sink struct{}
)

// The filters that test one part of a cell. Patterns are RE2, over bytes, and match the whole.
type (
	// PassAll keeps every cell.
	PassAll struct{}
	// BlockAll keeps no cell.
	BlockAll struct{}
	// KeyPattern keeps the rows whose key matches.
	KeyPattern string
	// RowSample keeps each row with this probability.
	RowSample float64
	// FamilyPattern keeps the cells whose family matches.
	FamilyPattern string
	// QualifierPattern keeps the cells whose qualifier matches.
	QualifierPattern string
	// ValuePattern keeps the cells whose value matches.
	ValuePattern string
	// ColumnRange keeps one family's cells whose qualifier is in the range.
	ColumnRange struct {
		Family     string
		Qualifiers Range
	}
	// VersionRange keeps versions from Start up to, not including, End, which is zero for no bound.
	VersionRange struct{ Start, End int64 }
	// ValueRange keeps the cells whose value is in the range.
	ValueRange Range
	// ValueMask keeps the values that are as long as the mask and have all of its bits set.
	ValueMask []byte
)

// The filters that count or change cells.
type (
	// RowOffset skips that many cells of each row.
	RowOffset int
	// RowLimit keeps that many cells of each row.
	RowLimit int
	// ColumnLimit keeps that many cells of each column.
	ColumnLimit int
	// StripValue empties each value.
	StripValue struct{}
	// ApplyLabel labels each cell.
	ApplyLabel string
)
