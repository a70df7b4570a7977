package promql

import (
	"cmp"
	"fmt"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/salar/salar/query/regexpsize"
	"github.com/salar/salar/query/scan"
)

// Limits bound a query; the executor bounds its memory. Zero selects the default.
type Limits struct {
	QueryBytes int           // 256 KiB
	Nesting    int           // 256
	Steps      int           // 30,000
	Timeout    time.Duration // 2 minutes
}

// WithDefaults fills in the limits that are zero.
func (l Limits) WithDefaults() Limits {
	return Limits{
		QueryBytes: cmp.Or(l.QueryBytes, 256<<10),
		Nesting:    cmp.Or(l.Nesting, 256),
		Steps:      cmp.Or(l.Steps, 30_000),
		Timeout:    cmp.Or(l.Timeout, 2*time.Minute),
	}
}

// InvalidError is a query that is wrong whatever the data.
type InvalidError struct{ Err error }

func (e *InvalidError) Error() string { return e.Err.Error() }
func (e *InvalidError) Unwrap() error { return e.Err }

// ParseExpr parses a query within the limits on text and nesting.
func (e *Engine) ParseExpr(query string) (parser.Expr, error) {
	if err := e.limits.checkText(query); err != nil {
		return nil, err
	}
	expr, err := e.parser.ParseExpr(query)
	if err != nil {
		return nil, &InvalidError{err}
	}
	return expr, nil
}

// ParseSelector parses a series selector, as in match[], within the limits on text and nesting.
func (e *Engine) ParseSelector(selector string) ([]*labels.Matcher, error) {
	if err := e.limits.checkText(selector); err != nil {
		return nil, err
	}
	matchers, err := e.parser.ParseMetricSelector(selector)
	if err != nil {
		return nil, &InvalidError{err}
	}
	return matchers, nil
}

// checkText runs before the parser, which compiles regular expressions and whose time grows faster
// than the depth of the tree.
func (l Limits) checkText(query string) error {
	if len(query) > l.QueryBytes {
		return scan.BytesExceeded(scan.LimitText, int64(l.QueryBytes))
	}
	if len(query) > l.Nesting && nestsDeeper(query, l.Nesting) {
		return &scan.LimitError{Limit: scan.LimitNesting, Max: fmt.Sprintf("%d levels", l.Nesting)}
	}
	return new(regexpsize.Budget).ChargeQuery(query)
}

// nestsDeeper reports whether the query's tree may be deeper than the limit. Brackets nest, and so
// does a chain of operators or subqueries, since each link holds the ones before it.
func nestsDeeper(query string, limit int) bool {
	type level struct{ links, deepestChild int }
	var (
		outer    []level
		current  level
		inBraces bool
		item     parser.Item
	)
	for lexer := parser.Lex(query); ; {
		lexer.NextItem(&item)
		switch kind := item.Typ; {
		case kind == parser.EOF || kind == parser.ERROR:
			return false
		case kind == parser.LEFT_BRACE || kind == parser.RIGHT_BRACE:
			inBraces = kind == parser.LEFT_BRACE
		case inBraces:
		case kind == parser.LEFT_PAREN:
			outer, current = append(outer, current), level{}
		case kind == parser.RIGHT_PAREN && len(outer) > 0:
			depth := 1 + current.links + current.deepestChild
			outer, current = outer[:len(outer)-1], outer[len(outer)-1]
			current.deepestChild = max(current.deepestChild, depth)
		case kind.IsOperator() || kind == parser.COLON:
			current.links++
		}
		if len(outer)+current.links+current.deepestChild > limit {
			return true
		}
	}
}
