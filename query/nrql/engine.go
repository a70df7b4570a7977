// Package nrql answers New Relic's query language over the store.
package nrql

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	promparser "github.com/prometheus/prometheus/promql/parser"

	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
)

// Options configure an engine. The zero value is right for production.
type Options struct {
	Limits promql.Limits
}

// QueryOptions adjust one query.
type QueryOptions struct {
	// Now is the time that the query takes for the present. Zero means the clock's.
	Now time.Time
	// Timeout shortens the limit on query time.
	Timeout time.Duration
}

// Engine evaluates queries for the tenant of their context.
type Engine struct{}

// NewEngine returns an engine.
func NewEngine(store *series.Store, executor *scan.Executor, opts Options) *Engine { return &Engine{} }

// Result is the answer to a query.
type Result struct{}

// WriteTo writes the result as a JSON object.
func (r *Result) WriteTo(io.Writer) (int64, error) { return 0, errors.ErrUnsupported }

// Close releases the result's memory.
func (r *Result) Close() {}

// Query evaluates a query.
func (e *Engine) Query(ctx context.Context, text string, opts QueryOptions) (*Result, error) {
	if _, err := parse(text, 256); err != nil {
		return nil, err
	}
	return nil, errors.ErrUnsupported
}

// Explain evaluates a query and says what it read.
func (e *Engine) Explain(ctx context.Context, text string, opts QueryOptions) (*promql.Explanation, error) {
	return nil, errors.ErrUnsupported
}

// Detect reports whether a query is meant as NRQL and not as PromQL.
func Detect(text string) bool {
	tokens, err := newTokens(text)
	if err != nil || !tokens.at("SELECT") && !tokens.at("FROM") {
		return false
	}
	_, err = promparser.NewParser(promparser.Options{}).ParseExpr(strings.TrimSpace(text))
	return err != nil
}
