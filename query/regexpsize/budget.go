// Package regexpsize bounds the regular expressions of a request before they are compiled.
package regexpsize

import (
	"strings"

	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/strutil"

	"github.com/salar/salar/internal/regexpcost"
	"github.com/salar/salar/query/scan"
)

// Limit is the limit that a Budget's errors name.
const Limit scan.Limit = "regular expressions"

const (
	// Sizes are in instructions of a compiled program, which take about 40 bytes each. The budget
	// holds plain alternatives as long as the longest query.
	maxSize = 500_000
	maxText = "500,000 characters, with repeats written out"
	// unicodeClassSize is about what the table of a class such as \pL takes.
	unicodeClassSize = 150
	// patternOverhead is what even an empty pattern takes.
	patternOverhead = 25
)

// Budget sums the patterns of one request. The zero value is ready.
type Budget struct{ spent int }

// Charge returns a *scan.LimitError if the pattern takes the request past the limit. It leaves
// syntax errors to whoever compiles the pattern.
func (b *Budget) Charge(pattern string) error {
	b.spent += unicodeClassSize * (strings.Count(pattern, `\p`) + strings.Count(pattern, `\P`))
	size := len(pattern) + patternOverhead
	if b.spent+size <= maxSize && strings.Contains(pattern, "{") {
		if expanded, err := regexpcost.Expanded(pattern); err == nil {
			size = max(size, expanded)
		}
	}
	if b.spent += size; b.spent > maxSize {
		return &scan.LimitError{Limit: Limit, Max: maxText}
	}
	return nil
}

// ChargeQuery charges the pattern of each matcher in a PromQL query or selector.
func (b *Budget) ChargeQuery(query string) error {
	if !strings.Contains(query, "~") {
		return nil
	}
	var item parser.Item
	for lexer, isPattern := parser.Lex(query), false; ; {
		switch lexer.NextItem(&item); item.Typ {
		case parser.EOF, parser.ERROR:
			return nil
		case parser.EQL_REGEX, parser.NEQ_REGEX:
			isPattern = true
		case parser.STRING:
			if pattern, err := strutil.Unquote(item.Val); isPattern && err == nil {
				if err := b.Charge(pattern); err != nil {
					return err
				}
			}
			isPattern = false
		}
	}
}
