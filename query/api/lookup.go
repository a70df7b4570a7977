package api

import (
	"context"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/api/jsonreply"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
)

// stringBytes is what a string costs beside its text: its header, and the allocator's rounding.
const stringBytes = 32

// selection reads match[], start and end.
func (c *call) selection(ctx context.Context) series.Query {
	q := series.Query{Tenant: tenant.FromContext(ctx)}
	q.Min, q.Max = c.span()
	q.Selectors = c.selectors(c.api.opts.PromQL)
	return q
}

func (a *API) labelNames(ctx context.Context, c *call) error {
	return a.listStrings(ctx, c, func(q series.Query) ([]string, error) { return a.opts.Store.LabelNames(ctx, q) })
}

func (a *API) labelValues(ctx context.Context, c *call) error {
	name := c.r.PathValue("name")
	if strings.HasPrefix(name, "U__") {
		name = model.UnescapeName(name, model.ValueEncodingEscaping)
	}
	if !model.UTF8Validation.IsValidLabelName(name) {
		return badRequest("invalid label name: %.100q", name)
	}
	return a.listStrings(ctx, c, func(q series.Query) ([]string, error) { return a.opts.Store.LabelValues(ctx, q, name) })
}

func (a *API) listStrings(ctx context.Context, c *call, find func(series.Query) ([]string, error)) error {
	limit, q := c.limit(), c.selection(ctx)
	if c.err != nil {
		return c.err
	}
	job := a.opts.Executor.Begin()
	defer job.Close()
	var found []string
	err := job.Work(ctx, func() error {
		all, err := find(q)
		if err != nil {
			return err
		}
		// The copy lets go of what is past the limit while a slow client reads.
		found = slices.Clone(all[:c.allow(len(all), limit)])
		bytes := stringBytes * len(found)
		for _, s := range found {
			bytes += len(s)
		}
		return job.Reserve(int64(bytes))
	})
	if err != nil {
		return err
	}
	return c.reply(func(r *jsonreply.Reply) { r.Strings(found) })
}

func (a *API) series(ctx context.Context, c *call) error {
	c.requireSelectors()
	limit, q := c.limit(), c.selection(ctx)
	if c.err != nil {
		return c.err
	}
	job := a.opts.Executor.Begin()
	defer job.Close()
	selection, err := job.Select(ctx, a.opts.Store, q)
	if err != nil {
		return err
	}
	sets, err := sortedLabels(ctx, job, selection, c.allow(selection.Len(), limit))
	selection.Close()
	if err != nil {
		return err
	}
	job.Finish()
	return c.reply(func(r *jsonreply.Reply) {
		r.List(len(sets), func(i int) int { return sets[i].Len() }, func(e *jsonreply.Encoder, i int) { e.Labels(sets[i]) })
	})
}

// sortedLabels returns the labels of the selection's first n series.
func sortedLabels(ctx context.Context, job *scan.Job, selection scan.Selection, n int) ([]labels.Labels, error) {
	const run = 1024
	if err := job.Reserve(int64(n) * stringBytes); err != nil {
		return nil, err
	}
	sets := make([]labels.Labels, n)
	_, err := scan.Run(ctx, job, (n+run-1)/run, func() any { return nil }, func(_ context.Context, _ any, part int) error {
		var bytes uint64
		for i := part * run; i < min((part+1)*run, n); i++ {
			sets[i] = selection.Labels(i)
			bytes += sets[i].ByteSize()
		}
		return job.Reserve(int64(bytes))
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(sets, labels.Compare)
	return sets, nil
}

func (a *API) exemplars(ctx context.Context, c *call) error {
	start, end := c.span()
	if c.err != nil {
		return c.err
	}
	if end < start {
		return badRequest("end timestamp must not be before start timestamp")
	}
	expr, err := a.opts.PromQL.ParseExpr(c.form.Get("query"))
	if err != nil {
		return badRequest("%w", err)
	}
	selectors := parser.ExtractSelectors(expr)
	if len(selectors) == 0 {
		return c.replyNothing()
	}
	querier, err := a.opts.PromQL.Storage().ExemplarQuerier(ctx)
	if err != nil {
		return err
	}
	found, err := querier.Select(start, end, selectors...)
	if err != nil {
		return err
	}
	return c.reply(func(r *jsonreply.Reply) {
		r.List(len(found),
			func(i int) int { return 4 * (1 + len(found[i].Exemplars)) },
			func(e *jsonreply.Encoder, i int) { e.Exemplars(found[i].SeriesLabels, found[i].Exemplars) })
	})
}

func (a *API) deleteSeries(ctx context.Context, c *call) error {
	c.requireSelectors()
	q := c.selection(ctx)
	c.check("end", q.Min <= q.Max, "end timestamp must not be before start time")
	if c.err != nil {
		return c.err
	}
	q.Hidden = true
	if err := a.opts.Store.Delete(ctx, q); err != nil {
		return storageError(err)
	}
	a.opts.Logger.InfoContext(ctx, "deleted samples", "tenant", q.Tenant, "match", c.form["match[]"], "start", c.form.Get("start"), "end", c.form.Get("end"))
	return c.replyNothing()
}
