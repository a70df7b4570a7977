package series

import "github.com/prometheus/client_golang/prometheus"

// metrics are the store's own.
type metrics struct {
	commits         prometheus.Counter
	flushes, merges prometheus.Histogram
	failures        *prometheus.CounterVec

	collectors []prometheus.Collector
	registerer prometheus.Registerer
}

func newMetrics(s *Store) *metrics {
	const namespace, subsystem = "salar", "store"
	duration := func(name, help string) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{
			Namespace: namespace, Subsystem: subsystem, Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.01, 4, 8),
		})
	}
	gauge := func(name, help string, value func() int64) prometheus.Collector {
		opts := prometheus.GaugeOpts{Namespace: namespace, Subsystem: subsystem, Name: name, Help: help}
		return prometheus.NewGaugeFunc(opts, func() float64 { return float64(value()) })
	}
	m := &metrics{
		commits: prometheus.NewCounter(prometheus.CounterOpts{
			Namespace: namespace, Subsystem: subsystem, Name: "log_commits_total", Help: "Groups of writes synced to the log.",
		}),
		flushes: duration("flush_duration_seconds", "Time taken to flush one generation of a bucket."),
		merges:  duration("merge_duration_seconds", "Time taken to merge a tenant's due rows in a bucket."),
		failures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Namespace: namespace, Subsystem: subsystem, Name: "failures_total", Help: "Failed flushes, merges, deletions and retention passes.",
		}, []string{"task"}),
	}
	for _, task := range []string{"flush", "merge", "delete", "retention"} {
		m.failures.WithLabelValues(task)
	}
	m.collectors = []prometheus.Collector{
		m.commits, m.flushes, m.merges, m.failures,
		gauge("active_series", "Series in the head.", s.census.series.Load),
		gauge("series_bytes", "Estimated memory of active series and metadata.", s.census.bytes.Load),
		gauge("series_limit_bytes", "Memory past which new series are refused.", func() int64 { return s.census.memory }),
		gauge("head_bytes", "Weight of the unflushed samples.", s.pressure.weight.Load),
		gauge("head_budget_bytes", "Weight past which the head is flushed; writes wait at half as much again.", s.pressure.budget),
		gauge("catalog_cache_bytes", "Estimated memory of cached catalogs.", func() int64 {
			s.catalogs.mu.Lock()
			defer s.catalogs.mu.Unlock()
			return s.catalogs.bytes
		}),
	}
	return m
}

func (m *metrics) register(r prometheus.Registerer) error {
	if m.registerer = r; r == nil {
		return nil
	}
	for _, c := range m.collectors {
		if err := r.Register(c); err != nil {
			return err
		}
	}
	return nil
}

func (m *metrics) unregister() {
	if m.registerer != nil {
		for _, c := range m.collectors {
			m.registerer.Unregister(c)
		}
	}
}
