package nrql

import (
	"cmp"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/seriestest"
)

// BenchmarkTwins evaluates queries over six hours of 250 hosts, each beside its PromQL twin.
func BenchmarkTwins(b *testing.B) {
	store, executor := seriestest.New(b), scan.NewExecutor(scan.Options{})
	fleet(b, store, 250, 6*240)
	bystanders(b, store)
	require.NoError(b, store.Flush(b.Context()))
	bystanders(b, store)
	ours, theirs := NewEngine(store, executor, Options{}), promql.NewEngine(store, executor, promql.Options{CacheBytes: -1})
	defer theirs.Close()
	for _, twins := range []struct {
		name, nrql, promql string
		step               time.Duration
	}{
		{"rate", "rate(sum(requests_total), 1 second) FROM Metric FACET mode TIMESERIES 1 minute", "sum by (mode) (rate(requests_total[1m]))", time.Minute},
		{"increase", "sum(requests_total) FROM Metric", "sum(increase(requests_total[6h]))", 0},
		{"average", "average(load) FROM Metric FACET mode TIMESERIES 5 minutes", "avg by (mode) (avg_over_time(load[5m]))", 5 * time.Minute},
		{"max", "max(load) FROM Metric TIMESERIES 1 minute", "max(max_over_time(load[1m]))", time.Minute},
		{"top", "max(load) FROM Metric FACET instance", "topk(10, max by (instance) (max_over_time(load[6h])))", 0},
		{"percentile", "percentile(load, 95) FROM Metric FACET instance, mode LIMIT MAX", "quantile_over_time(0.95, load[6h])", 0},
		{
			"target", "rate(sum(requests_total), 1 second) FROM Metric WHERE job = 'node' AND instance = 'host-7' TIMESERIES 5 minutes",
			`sum(rate(requests_total{job="node",instance="host-7"}[5m]))`, 5 * time.Minute,
		},
	} {
		b.Run(twins.name+"/nrql", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				result, err := ours.Query(b.Context(), "SELECT "+twins.nrql+" SINCE 6 hours ago", QueryOptions{Now: noon})
				require.NoError(b, err)
				result.Close()
			}
		})
		b.Run(twins.name+"/promql", func(b *testing.B) {
			b.ReportAllocs()
			start := noon
			if twins.step > 0 {
				start = noon.Add(twins.step - 6*time.Hour)
			}
			for b.Loop() {
				result, err := theirs.Range(b.Context(), twins.promql, start, noon, cmp.Or(twins.step, time.Minute), promql.QueryOptions{})
				require.NoError(b, err)
				result.Close()
			}
		})
	}
}

// bystanders stores a thousand metrics that no query asks for, in most salt buckets.
func bystanders(b *testing.B, store *series.Store) {
	for host := range 20 {
		all := make([]given, 1000)
		for i := range all {
			all[i].labels = labels.FromStrings("__name__", fmt.Sprint("other_metric_", i), "instance", fmt.Sprint(host))
			all[i].samples = []codec.Sample{{T: noon.UnixMilli() - minute}}
		}
		write(b, store, tenant.Default, all...)
	}
}

func BenchmarkWriteTo(b *testing.B) {
	store := seriestest.New(b)
	fleet(b, store, 50, 240)
	result, err := newEngine(store).Query(b.Context(), "SELECT average(load) FROM Metric FACET instance, mode LIMIT MAX TIMESERIES 1 minute", QueryOptions{Now: noon})
	require.NoError(b, err)
	defer result.Close()
	b.ReportAllocs()
	for b.Loop() {
		written, err := result.WriteTo(io.Discard)
		require.NoError(b, err)
		b.SetBytes(written)
	}
}

func BenchmarkParse(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		_, err := parse("SELECT rate(sum(requests_total), 1 second) FROM Metric WHERE job = 'node' FACET mode SINCE 6 hours ago TIMESERIES 5 minutes", 256)
		require.NoError(b, err)
	}
}
