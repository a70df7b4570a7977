package tablet

import (
	"context"

	"github.com/cockroachdb/pebble/v2"
	"github.com/prometheus/client_golang/prometheus"
)

// metrics exposes the state of both stores.
type metrics struct{ engine *Engine }

type storeMetric struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(*pebble.Metrics) float64
}

func storeMetrics() []storeMetric {
	desc := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("salar_engine_"+name, help, []string{"store"}, nil)
	}
	gauge, counter := prometheus.GaugeValue, prometheus.CounterValue
	return []storeMetric{
		{desc("files", "Live table files."), gauge, func(m *pebble.Metrics) float64 { return float64(m.Total().TablesCount) }},
		{desc("read_amplification", "Sorted runs that a read may have to consult."), gauge, func(m *pebble.Metrics) float64 { return float64(m.ReadAmp()) }},
		{desc("memtable_bytes", "Memory that memtables hold."), gauge, func(m *pebble.Metrics) float64 { return float64(m.MemTable.Size + m.MemTable.ZombieSize) }},
		{desc("cache_bytes", "Memory that cached blocks hold."), gauge, func(m *pebble.Metrics) float64 { return float64(m.BlockCache.Size) }},
		{desc("cache_hits_total", "Blocks found in the cache."), counter, func(m *pebble.Metrics) float64 { return float64(m.BlockCache.Hits) }},
		{desc("cache_misses_total", "Blocks read from files."), counter, func(m *pebble.Metrics) float64 { return float64(m.BlockCache.Misses) }},
		{desc("compacted_bytes_total", "Bytes that compactions have written."), counter, func(m *pebble.Metrics) float64 { return float64(m.Total().TableBytesCompacted) }},
	}
}

func (*metrics) Describe(ch chan<- *prometheus.Desc) {
	for _, metric := range storeMetrics() {
		ch <- metric.desc
	}
}

func (m *metrics) Collect(ch chan<- prometheus.Metric) {
	// A closed engine or a failed store has nothing to report.
	_ = m.engine.call(context.Background(), func() error {
		for name, s := range map[string]*store{dataDir: m.engine.data, logDir: m.engine.log} {
			if s.alive.Err() != nil {
				continue
			}
			state := s.db.Metrics()
			for _, metric := range storeMetrics() {
				ch <- prometheus.MustNewConstMetric(metric.desc, metric.kind, metric.value(state), name)
			}
		}
		return nil
	})
}
