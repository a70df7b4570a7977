package demo

import (
	"cmp"
	"context"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/storage/series"
)

// metric is a family, or one part of a histogram's.
type metric struct {
	series.Metadata
	traits series.Traits
	suffix string
}

func gauge(name, help string) metric {
	return metric{Metadata: series.Metadata{Family: name, Type: model.MetricTypeGauge, Help: help}, traits: series.Traits{Type: series.Gauge}}
}

func counter(name, help string) metric {
	return metric{Metadata: series.Metadata{Family: name, Type: model.MetricTypeCounter, Help: help}, traits: series.Traits{Type: series.Counter}}
}

// timer is a histogram of seconds. Only one from OpenTelemetry has an original name.
func timer(name, original, help string) metric {
	return metric{
		Metadata: series.Metadata{Family: name, Type: model.MetricTypeHistogram, Help: help, Unit: "seconds"},
		traits:   series.Traits{Type: series.Histogram, OriginalName: original},
	}
}

func (m metric) part(role series.Role, suffix string) metric {
	m.traits.Role, m.suffix = role, suffix
	return m
}

// recorder gathers samples for the store, and describes their series to it.
type recorder struct {
	store   *series.Store
	batch   *series.Batch
	entries []series.Description
	// started is when all counters began, and now the time of the samples, in milliseconds.
	started, now int64
}

// begin starts a series, whose labels are a list of names and values.
func (r *recorder) begin(m metric, pairs []string) {
	set := labels.FromStrings(append(slices.Clip(pairs), model.MetricNameLabel, m.Family+m.suffix)...)
	description := series.Description{Traits: m.traits, Metadata: m.Metadata}
	set.Range(func(l labels.Label) { description.Labels = append(description.Labels, l) })
	r.entries = append(r.entries, description)
	r.batch.AddSeries(r.batch.Hash(set.Bytes(nil)))
}

// float records a sample of the series that has the given labels and then some more.
func (r *recorder) float(m metric, value float64, pairs []string, more ...string) {
	r.begin(m, slices.Concat(pairs, more))
	if m.traits.Type == series.Gauge {
		r.batch.AddFloat(r.now, 0, value)
	} else {
		r.batch.AddFloat(r.now, r.started, value)
	}
}

func (r *recorder) Describe(entry int, d *series.Description) error {
	*d = r.entries[entry]
	return nil
}

func (r *recorder) commit(ctx context.Context) error {
	result, err := r.store.Append(ctx, r.batch, r)
	r.batch.Reset()
	r.entries = r.entries[:0]
	return cmp.Or(err, result.Err)
}
