package api

import (
	"context"
	"time"

	prom "github.com/prometheus/prometheus/promql"

	"github.com/salar/salar/query/api/jsonreply"
	"github.com/salar/salar/query/nrql"
	"github.com/salar/salar/query/promql"
)

func (a *API) query(ctx context.Context, c *call) error {
	at := optional(&c.params, "time", time.Now(), parseTime)
	return c.evaluate(jsonreply.Grid{}, func(query string, opts promql.QueryOptions) (*promql.Result, error) {
		return a.opts.PromQL.Instant(ctx, query, at, opts)
	})
}

func (a *API) queryRange(ctx context.Context, c *call) error {
	start, end, step := c.steps()
	grid := jsonreply.Grid{Start: start.UnixMilli(), Step: step.Milliseconds()}
	return c.evaluate(grid, func(query string, opts promql.QueryOptions) (*promql.Result, error) {
		return a.opts.PromQL.Range(ctx, query, start, end, step, opts)
	})
}

// queryStats holds those of Prometheus's statistics that have a meaning here.
type queryStats struct {
	Timings struct {
		ExecTotalTime float64 `json:"execTotalTime"`
	} `json:"timings"`
	Samples struct {
		SamplesRead int64 `json:"samplesRead"`
	} `json:"samples"`
}

func (c *call) evaluate(grid jsonreply.Grid, run func(query string, opts promql.QueryOptions) (*promql.Result, error)) error {
	query, limit, opts := c.form.Get("query"), c.limit(), c.queryOptions()
	if c.err != nil {
		return c.err
	}
	began := time.Now()
	result, err := run(query, opts)
	if err != nil {
		return err
	}
	defer result.Close()
	var stats queryStats
	stats.Timings.ExecTotalTime, stats.Samples.SamplesRead = time.Since(began).Seconds(), result.SamplesRead

	c.annotate(result.Annotations, query)
	value := result.Value
	switch v := value.(type) {
	case prom.Matrix:
		value = v[:c.allow(len(v), limit)]
	case prom.Vector:
		value = v[:c.allow(len(v), limit)]
	}
	return c.reply(func(r *jsonreply.Reply) {
		r.Raw(`{"resultType":`)
		r.String(string(value.Type()))
		r.Raw(`,"result":`)
		r.Result(value, grid)
		if c.form.Get("stats") != "" {
			r.Raw(`,"stats":`)
			r.Value(stats)
		}
		r.Raw("}")
	})
}

func (p *params) nrqlOptions() nrql.QueryOptions {
	return nrql.QueryOptions{Now: optional(p, "time", time.Now(), parseTime), Timeout: p.timeout()}
}

func (a *API) nrql(ctx context.Context, c *call) error {
	opts := c.nrqlOptions()
	if c.err != nil {
		return c.err
	}
	result, err := a.opts.NRQL.Query(ctx, c.form.Get("query"), opts)
	if err != nil {
		return storageError(err)
	}
	defer result.Close()
	return c.reply(func(r *jsonreply.Reply) { r.From(result) })
}

func (a *API) explain(ctx context.Context, c *call) error {
	explain := a.explainPromQL
	if nrql.Detect(c.form.Get("query")) {
		explain = a.explainNRQL
	}
	explanation, err := explain(ctx, &c.params)
	if err != nil {
		return err
	}
	return c.replyValue(explanation)
}

func (a *API) explainPromQL(ctx context.Context, p *params) (*promql.Explanation, error) {
	end := optional(p, "time", time.Now(), parseTime)
	start, step, opts := end, time.Duration(0), p.queryOptions()
	if p.form.Has("start") || p.form.Has("end") || p.form.Has("step") {
		start, end, step = p.steps()
	}
	if p.err != nil {
		return nil, p.err
	}
	return a.opts.PromQL.Explain(ctx, p.form.Get("query"), start, end, step, opts)
}

func (a *API) explainNRQL(ctx context.Context, p *params) (*promql.Explanation, error) {
	opts := p.nrqlOptions()
	if p.err != nil {
		return nil, p.err
	}
	explanation, err := a.opts.NRQL.Explain(ctx, p.form.Get("query"), opts)
	return explanation, storageError(err)
}
