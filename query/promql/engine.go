// Package promql answers PromQL over the store. A planner evaluates what it can on columns, while
// scanning; Prometheus's own engine evaluates the rest.
package promql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/query/scan"
)

const defaultLookback = 5 * time.Minute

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
// *scan.LimitError, a *scan.PanicError, Prometheus's ErrQueryCanceled or ErrStorage,
// table.ErrUnavailable, or else a fault that the query met in the data.
type Engine struct {
	store    scan.Store
	executor *scan.Executor
	limits   Limits
	parser   parser.Parser
	plain    *prom.Engine
	cache    *resultCache // nil if there is none
	logger   *slog.Logger
	metrics  *metrics
}

// NewEngine returns an engine, which must be closed.
func NewEngine(store scan.Store, executor *scan.Executor, opts Options) *Engine {
	e := &Engine{
		store: store, executor: executor,
		limits:  opts.Limits.WithDefaults(),
		parser:  parser.NewParser(parser.Options{}),
		cache:   newResultCache(opts.CacheBytes),
		logger:  cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		metrics: newMetrics(opts.Registerer, executor),
	}
	e.plain = prom.NewEngine(prom.EngineOpts{
		Logger:                   e.logger,
		MaxSamples:               int(executor.QueryMemory() / pointBytes),
		Timeout:                  e.limits.Timeout,
		NoStepSubqueryIntervalFn: func(int64) int64 { return defaultSubqueryStep.Milliseconds() },
		EnableAtModifier:         true,
		EnableNegativeOffset:     true,
		Parser:                   e.parser,
	})
	if cluster, ok := store.(scan.Cluster); ok {
		cluster.Handle(taskKind, e.serve)
	}
	return e
}

// Close frees the result cache.
func (e *Engine) Close() {
	if e.cache != nil {
		e.cache.entries.Reset()
	}
}

// Result is the answer to a query. It counts against the server's query memory until it is closed.
type Result struct {
	// Value is one of Prometheus's Vector, Matrix, Scalar and String. A Matrix is valid until
	// Close; the others outlive it.
	Value       parser.Value
	Annotations annotations.Annotations
	// SamplesRead counts the samples that came from the store, and not from the cache.
	SamplesRead int64

	job *scan.Job
}

// Close releases the result's memory.
func (r *Result) Close() { r.job.Close() }

// Storage returns the store in the shape of Prometheus's interfaces.
func (e *Engine) Storage() *Storage { return NewStorage(e.store, e.executor) }

// Instant evaluates a query at one time.
func (e *Engine) Instant(ctx context.Context, query string, at time.Time, opts QueryOptions) (*Result, error) {
	return e.run(ctx, request{query: query, start: at, end: at, QueryOptions: opts})
}

// Range evaluates a query at each step from start to end.
func (e *Engine) Range(ctx context.Context, query string, start, end time.Time, step time.Duration, opts QueryOptions) (*Result, error) {
	if step == 0 {
		return nil, &InvalidError{errShortStep}
	}
	return e.run(ctx, request{query: query, start: start, end: end, step: step, QueryOptions: opts})
}

var errShortStep = errors.New("the step must be at least a millisecond")

// request is an instant query if its step is zero.
type request struct {
	query      string
	start, end time.Time
	step       time.Duration
	QueryOptions
	explainer *explainer
}

func (e *Engine) run(ctx context.Context, r request) (result *Result, err error) {
	defer e.metrics.observe(time.Now(), &err)
	expr, g, err := e.prepare(r)
	if err != nil {
		return nil, err
	}
	timeout := e.limits.Timeout
	if r.Timeout > 0 {
		timeout = min(timeout, r.Timeout)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errOutOfTime)
	defer cancel()

	ev := &evaluator{engine: e, source: e.store, ctx: ctx, job: e.executor.Begin(), lookback: defaultLookback.Milliseconds(), explainer: r.explainer}
	if r.Lookback > 0 {
		ev.lookback = max(1, r.Lookback.Milliseconds())
	}
	ev.adopt(r, expr)
	value, err := ev.answer(r, expr, g)
	if err != nil {
		ev.job.Close()
		return nil, e.classify(ctx, err, r.query, timeout)
	}
	ev.job.Finish()
	if r.explainer != nil {
		r.explainer.listPushedDown(expr)
	}
	return &Result{Value: value, Annotations: ev.notes, SamplesRead: ev.samplesRead.Load(), job: ev.job}, nil
}

// prepare refuses what is wrong with a request before anything is read.
func (e *Engine) prepare(r request) (parser.Expr, grid, error) {
	expr, err := e.ParseExpr(r.query)
	if err != nil {
		return nil, grid{}, err
	}
	g := instantGrid(r.start.UnixMilli())
	if r.step != 0 {
		if g, err = e.rangeGrid(r, expr.Type()); err != nil {
			return nil, g, err
		}
	}
	if expr, err = prom.PreprocessExpr(expr, r.start, r.end, r.step); err != nil {
		return nil, g, &InvalidError{err}
	}
	return expr, g, nil
}

func (e *Engine) rangeGrid(r request, kind parser.ValueType) (grid, error) {
	switch {
	case r.step < time.Millisecond:
		return grid{}, &InvalidError{errShortStep}
	case r.end.Before(r.start):
		return grid{}, &InvalidError{errors.New("end timestamp must not be before start time")}
	case kind != parser.ValueTypeVector && kind != parser.ValueTypeScalar:
		return grid{}, &InvalidError{fmt.Errorf("invalid expression type %q for range query, must be Scalar or instant Vector", parser.DocumentedType(kind))}
	}
	start, end, step := r.start.UnixMilli(), r.end.UnixMilli(), r.step.Milliseconds()
	if span := end - start; span < 0 || span/step > int64(e.limits.Steps) {
		return grid{}, &scan.LimitError{Limit: scan.LimitSteps, Max: fmt.Sprintf("%d steps", e.limits.Steps)}
	}
	return newGrid(start, end, step), nil
}

func (ev *evaluator) answer(r request, expr parser.Expr, g grid) (value parser.Value, err error) {
	defer ev.close()
	defer func() {
		if cause := recover(); cause != nil {
			err = &scan.PanicError{Cause: cause, Stack: debug.Stack()}
		}
	}()
	if r.step == 0 {
		return ev.instant(expr, g.Start)
	}
	var t table
	if cache := ev.engine.cache; cache == nil || r.NoCache || !isCacheable(expr) {
		t, err = ev.table(expr, g)
	} else {
		t, err = cache.evaluate(ev, r, expr, g)
	}
	if err != nil {
		return nil, err
	}
	return ev.matrix(t, g)
}

var errOutOfTime = errors.New("out of time")

// classify gives an error of evaluation one of the types that the engine promises.
func (e *Engine) classify(ctx context.Context, err error, query string, timeout time.Duration) error {
	if panicked, ok := errors.AsType[*scan.PanicError](err); ok {
		e.logger.ErrorContext(ctx, "query panicked", "query", query, "cause", panicked.Cause, "stack", string(panicked.Stack))
		return panicked
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errOutOfTime):
		return &scan.LimitError{Limit: scan.LimitTime, Max: timeout.String()}
	case errors.Is(cause, context.DeadlineExceeded):
		return &scan.LimitError{Limit: scan.LimitTime, Max: "the caller's deadline"}
	case cause != nil:
		return prom.ErrQueryCanceled("expression evaluation")
	}
	if limit, ok := errors.AsType[*scan.LimitError](err); ok {
		return limit
	}
	if stored, ok := errors.AsType[prom.ErrStorage](err); ok {
		return stored
	}
	return err
}
