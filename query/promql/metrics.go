package promql

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/salar/salar/query/scan"
)

type metrics struct {
	duration                                      prometheus.Histogram
	failures, delegated, distributed, cachedSteps prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer, executor *scan.Executor) *metrics {
	with := promauto.With(registerer)
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "salar_query_memory_bytes", Help: "Memory charged to running queries."},
		func() float64 { return float64(executor.Reserved()) })
	return &metrics{
		duration: with.NewHistogram(prometheus.HistogramOpts{
			Name: "salar_promql_duration_seconds", Help: "Time taken by PromQL queries, waiting included.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}),
		failures:    counter("salar_promql_failures_total", "PromQL queries that ended in an error."),
		delegated:   counter("salar_promql_delegated_total", "Operators that were left to Prometheus's engine."),
		distributed: counter("salar_promql_distributed_total", "Subexpressions that were evaluated on the nodes that hold their series."),
		cachedSteps: counter("salar_promql_cached_steps_total", "Steps of range queries that came from the result cache."),
	}
}

func (m *metrics) observe(start time.Time, err *error) {
	m.duration.Observe(time.Since(start).Seconds())
	if *err != nil {
		m.failures.Inc()
	}
}
