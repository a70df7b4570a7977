// Package nrql answers New Relic's query language over the store.
//
// A query is parsed into a statement and planned against the names of the tenant's metrics. Each
// metric or attribute that it names takes one pass: WHERE selects series, a reader turns their
// samples into points, and a sink folds those into facets and panes, or keeps them as rows.
package nrql

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/scan"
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

// Engine evaluates queries for the tenant of their context. Its errors are a *SyntaxError, an
// *InvalidError, a *scan.LimitError, a *scan.PanicError, the context's error, or else the store's.
type Engine struct {
	store       scan.Store
	executor    *scan.Executor
	limits      promql.Limits
	maxUnranked int
}

// NewEngine returns an engine.
func NewEngine(store scan.Store, executor *scan.Executor, opts Options) *Engine {
	e := &Engine{store: store, executor: executor, limits: opts.Limits.WithDefaults(), maxUnranked: min(maxUnranked, int(executor.QueryMemory()/bytesPerUnranked))}
	if cluster, ok := store.(scan.Cluster); ok {
		cluster.Handle(taskKind, e.serve)
	}
	return e
}

// Query evaluates a query. The result must be closed.
func (e *Engine) Query(ctx context.Context, text string, opts QueryOptions) (*Result, error) {
	return e.query(ctx, text, opts, nil)
}

// Explain evaluates a query and says what it read.
func (e *Engine) Explain(ctx context.Context, text string, opts QueryOptions) (*promql.Explanation, error) {
	explanation := &promql.Explanation{PushedDown: []string{text}, Scans: []promql.Scan{}}
	result, err := e.query(ctx, text, opts, explanation)
	if err != nil {
		return nil, err
	}
	result.Close()
	return explanation, nil
}

func (e *Engine) query(parent context.Context, text string, opts QueryOptions, explanation *promql.Explanation) (*Result, error) {
	if len(text) > e.limits.QueryBytes {
		return nil, scan.BytesExceeded(scan.LimitText, int64(e.limits.QueryBytes))
	}
	s, err := parse(text, e.limits.Nesting)
	if err != nil {
		return nil, err
	}
	if opts.Now.IsZero() {
		opts.Now = time.Now()
	}
	timelines, err := newTimelines(s, opts.Now, e.limits.Steps)
	if err != nil {
		return nil, err
	}

	timeout := min(cmp.Or(opts.Timeout, e.limits.Timeout), e.limits.Timeout)
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	run := &evaluation{text: text, job: e.executor.Begin(), explanation: explanation}
	var result *Result
	defer func() {
		if run.job.Finish(); result == nil {
			run.job.Close()
		}
	}()
	answer, err := e.evaluate(ctx, run, s, timelines)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil:
		return nil, &scan.LimitError{Limit: scan.LimitTime, Max: timeout.String()}
	case err != nil:
		return nil, cmp.Or(ctx.Err(), err)
	}
	result = &Result{table: answer, messages: run.messages, resolution: run.resolution, job: run.job}
	return result, nil
}

func (e *Engine) evaluate(ctx context.Context, run *evaluation, s *statement, timelines []timeline) (answer *table, err error) {
	if run.directory, err = newDirectory(ctx, e.store, tenant.FromContext(ctx), timelines); err != nil {
		return nil, err
	}
	if run.cluster, _ = e.store.(scan.Cluster); run.cluster != nil {
		run.directory.store = rememberingMetadata(e.store)
	}
	defer func() { err = run.directory.failure(err) }()
	p := &planner{ctx: ctx, directory: run.directory, statement: s, maxUnranked: e.maxUnranked}
	if slices.ContainsFunc(s.columns, func(c column) bool { return c.expr.find(isAggregate) != nil }) {
		plan, err := p.aggregation()
		if err != nil {
			return nil, err
		}
		return plan.run(ctx, run, timelines)
	}
	plan, err := p.listing()
	if err != nil {
		return nil, err
	}
	return plan.run(ctx, run, timelines[0])
}

// Detect reports whether a query is meant as NRQL. It may instead be PromQL about a metric named
// select or from, which only an operator, a bracket or a modifier can follow.
func Detect(text string) bool {
	t := newTokens(text)
	if !t.accept("SELECT") && !t.accept("FROM") {
		return false
	}
	if t.at("*") || t.at("-") {
		for !t.done() && !t.at("FROM") {
			t.take()
		}
		t.take()
	}
	switch t.next.kind {
	case tokenWord:
		modifiers := []string{"and", "or", "unless", "atan2", "offset", "anchored", "smoothed", "%"}
		return !slices.Contains(modifiers, strings.ToLower(t.next.text))
	case tokenNumber, tokenString, tokenQuotedName:
		return true
	}
	return t.at("(")
}
