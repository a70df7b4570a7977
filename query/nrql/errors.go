package nrql

import (
	"fmt"
	"strconv"

	"github.com/salar/salar/query/scan"
)

// SyntaxError points at the place where a query stops being NRQL. Lines and columns count from 1.
type SyntaxError struct {
	Line, Column    int
	Expected, Found string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("syntax error at line %d, column %d: expected %s, found %s", e.Line, e.Column, e.Expected, e.Found)
}

// InvalidError points at a part of a well-formed query that has no meaning, or none for the
// metric that it names.
type InvalidError struct {
	Line, Column int
	Reason       string
}

func (e *InvalidError) Error() string {
	return fmt.Sprintf("invalid query at line %d, column %d: %s", e.Line, e.Column, e.Reason)
}

type position struct{ line, column int }

func (p position) errorf(format string, args ...any) error {
	return &InvalidError{Line: p.line, Column: p.column, Reason: fmt.Sprintf(format, args...)}
}

func nestingError(levels int) error {
	return &scan.LimitError{Limit: scan.LimitNesting, Max: fmt.Sprintf("%d levels", levels)}
}

// quote shows a piece of the query in a message, cut short if it is long.
func quote(text string) string {
	const longest = 80
	if len(text) > longest {
		return strconv.Quote(text[:longest]) + "…"
	}
	return strconv.Quote(text)
}
