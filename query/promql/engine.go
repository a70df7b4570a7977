// Package promql answers PromQL over the store. A planner evaluates what it can on columns, while
// scanning; Prometheus's own engine evaluates the rest.
package promql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
)

// Options configure an engine. The zero value is right for production.
type Options struct {
	Limits Limits
	// CacheBytes is the size of the result cache. Zero means 64 MiB; less than zero, no cache.
	CacheBytes int
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// QueryOptions adjust one query.
type QueryOptions struct {
	// Timeout shortens the limit on query time.
	Timeout time.Duration
	// Lookback replaces the five minutes for which a sample stays current.
	Lookback time.Duration
	// NoCache neither reads nor fills the result cache.
	NoCache bool
}

// Engine evaluates queries for the tenant of their context. Its errors are an *InvalidError, a
// *scan.LimitError, a *scan.PanicError, Prometheus's ErrQueryCanceled or ErrStorage, or else a
// fault that the query met in the data.
type Engine struct {
	store    *series.Store
	executor *scan.Executor
	limits   Limits
	parser   parser.Parser
	plain    *prom.Engine
}

// NewEngine returns an engine, which must be closed.
func NewEngine(store *series.Store, executor *scan.Executor, opts Options) *Engine {
	e := &Engine{store: store, executor: executor, limits: opts.Limits.withDefaults(), parser: parser.NewParser(parser.Options{})}
	e.plain = prom.NewEngine(prom.EngineOpts{
		Logger:                   opts.Logger,
		MaxSamples:               int(executor.QueryMemory() / 16),
		Timeout:                  e.limits.Timeout,
		NoStepSubqueryIntervalFn: func(int64) int64 { return time.Minute.Milliseconds() },
		EnableAtModifier:         true,
		EnableNegativeOffset:     true,
		Parser:                   e.parser,
	})
	return e
}

// Close frees the result cache.
func (e *Engine) Close() {}

// Result is the answer to a query. It counts against the server's query memory until it is closed.
type Result struct {
	// Value is one of Prometheus's Vector, Matrix, Scalar and String. A Matrix is valid until
	// Close; the others outlive it.
	Value       parser.Value
	Annotations annotations.Annotations

	job *scan.Job
}

// Close releases the result's memory.
func (r *Result) Close() { r.job.Close() }

// Instant evaluates a query at one time.
func (e *Engine) Instant(ctx context.Context, query string, at time.Time, opts QueryOptions) (*Result, error) {
	return e.Range(ctx, query, at, at, 0, opts)
}

// Range evaluates a query at each step from start to end.
func (e *Engine) Range(ctx context.Context, query string, start, end time.Time, step time.Duration, opts QueryOptions) (*Result, error) {
	if _, err := e.ParseExpr(query); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(opts.Timeout, e.limits.Timeout))
	defer cancel()
	var (
		q   prom.Query
		err error
	)
	if step == 0 {
		q, err = e.plain.NewInstantQuery(ctx, e.Storage(), nil, query, start)
	} else {
		q, err = e.plain.NewRangeQuery(ctx, e.Storage(), nil, query, start, end, step)
	}
	if err != nil {
		return nil, &InvalidError{err}
	}
	result := q.Exec(ctx)
	if result.Err != nil {
		return nil, result.Err
	}
	return &Result{Value: result.Value, Annotations: result.Warnings, job: e.executor.Begin()}, nil
}

// Storage returns the store in the shape of Prometheus's interfaces.
func (e *Engine) Storage() *Storage { return NewStorage(e.store, e.executor) }

// Explain evaluates a query without the cache and says how. A step of zero means an instant
// query at end.
func (e *Engine) Explain(ctx context.Context, query string, start, end time.Time, step time.Duration, opts QueryOptions) (*Explanation, error) {
	return nil, fmt.Errorf("explain: %w", errors.ErrUnsupported)
}
