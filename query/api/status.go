package api

import (
	"cmp"
	"context"
	"runtime"
	"strconv"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/metadata"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/storage/series"
)

// prometheusVersion is the release whose API and PromQL this is. Clients choose features by it.
const prometheusVersion = "3.16.0"

// buildInfo has no "features", which would make Grafana take the server for Mimir.
func (a *API) buildInfo(_ context.Context, c *call) error {
	return c.replyValue(map[string]string{
		"version": prometheusVersion, "application": "Salar", "salarVersion": a.opts.Version, "revision": a.opts.Revision,
		"branch": "", "buildUser": "", "buildDate": "", "goVersion": runtime.Version(),
	})
}

func (a *API) metadata(ctx context.Context, c *call) error {
	limit := optional(&c.params, "limit", -1, strconv.Atoi)
	optional(&c.params, "limit_per_metric", -1, strconv.Atoi) // A family has only its newest metadata.
	if c.err != nil {
		return c.err
	}
	families, err := a.families(ctx, c.form.Get("metric"))
	if err != nil {
		return storageError(err)
	}
	if limit >= 0 {
		families = families[:min(limit, len(families))]
	}
	byFamily := make(map[string][1]metadata.Metadata, len(families))
	for _, m := range families {
		byFamily[m.Family] = [1]metadata.Metadata{{Type: cmp.Or(m.Type, model.MetricTypeUnknown), Unit: m.Unit, Help: m.Help}}
	}
	return c.replyValue(byFamily)
}

// families returns the metadata of the named family, or of all if the name is empty.
func (a *API) families(ctx context.Context, name string) ([]series.Metadata, error) {
	if name == "" {
		return a.opts.Store.Metadata(ctx, tenant.FromContext(ctx))
	}
	family, found, err := a.opts.Store.FamilyMetadata(ctx, tenant.FromContext(ctx), name)
	if !found {
		return nil, err
	}
	return []series.Metadata{family}, err
}

func (a *API) cardinality(ctx context.Context, c *call) error {
	const mostEntries = 10_000
	limit := optional(&c.params, "limit", 10, strconv.Atoi)
	c.check("limit", 1 <= limit && limit <= mostEntries, "limit must be from 1 to "+strconv.Itoa(mostEntries))
	if c.err != nil {
		return c.err
	}
	job := a.opts.Executor.Begin()
	defer job.Close()
	var counts series.Cardinality
	err := job.Work(ctx, func() (err error) {
		counts, err = a.opts.Store.Cardinality(ctx, tenant.FromContext(ctx), limit)
		return err
	})
	if err != nil {
		return err
	}
	tally := func(t series.Tally) object { return object{"name": t.Name, "value": t.Count} }
	return c.replyValue(object{
		"headStats": object{
			"numSeries": counts.Series, "numLabelPairs": counts.LabelPairs, "minTime": counts.MinTime, "maxTime": counts.MaxTime,
		},
		"seriesCountByMetricName":        mapped(counts.SeriesByMetric, tally),
		"labelValueCountByLabelName":     mapped(counts.ValuesByLabel, tally),
		"memoryInBytesByLabelName":       mapped(counts.BytesByLabel, tally),
		"seriesCountByLabelValuePair":    mapped(counts.SeriesByLabelPair, tally),
		"refusedSeriesCountByMetricName": mapped(counts.RefusedByMetric, tally),
	})
}
