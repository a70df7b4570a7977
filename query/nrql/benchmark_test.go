package nrql

import (
	"cmp"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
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
	histograms(b, store, 50, 6*240)
	bystanders(b, store)
	require.NoError(b, store.Flush(b.Context()))
	bystanders(b, store)
	ours, theirs := NewEngine(scan.Local(store), executor, Options{}), promql.NewEngine(scan.Local(store), executor, promql.Options{CacheBytes: -1})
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
		{"classic", "percentile(wait, 99) FROM Metric TIMESERIES 5 minutes", "histogram_quantile(0.99, sum by (le) (rate(wait_bucket[5m])))", 5 * time.Minute},
		{"native", "percentile(size, 99) FROM Metric TIMESERIES 5 minutes", "histogram_quantile(0.99, sum(rate(size[5m])))", 5 * time.Minute},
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

// histograms stores a classic histogram, wait, and a native one, size, of 12 buckets for each host.
func histograms(b *testing.B, store *series.Store, hosts, samples int) {
	const buckets = 12
	for host := range hosts {
		all := []given{{labels: labels.FromStrings("__name__", "size", "instance", fmt.Sprint(host))}}
		for i := range buckets {
			bound := fmt.Sprint(1 << i)
			if i == buckets-1 {
				bound = "+Inf"
			}
			all = append(all, given{labels: labels.FromStrings("__name__", "wait_bucket", "instance", fmt.Sprint(host), "le", bound)})
		}
		for k := range samples {
			at := noon.UnixMilli() - int64(samples-k)*15*second
			h := &histogram.Histogram{
				Count: uint64(buckets * k), Sum: float64(100 * k),
				PositiveSpans: []histogram.Span{{Length: buckets}}, PositiveBuckets: make([]int64, buckets),
			}
			h.PositiveBuckets[0] = int64(k)
			all[0].samples = append(all[0].samples, codec.Sample{T: at, H: codec.Histogram{Int: h}})
			for i := 1; i <= buckets; i++ {
				all[i].samples = append(all[i].samples, codec.Sample{T: at, V: float64(i * k)})
			}
		}
		write(b, store, tenant.Default, all...)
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
