package ingest

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/storage/series"
)

type metrics struct {
	requests, bytes, points, refused *prometheus.CounterVec
	byProtocol                       sync.Map // of *counters
}

// counters are one protocol's metrics, looked up once.
type counters struct {
	requests, refused                         *prometheus.CounterVec
	ok, bytes, samples, histograms, exemplars prometheus.Counter
}

func newMetrics(reg prometheus.Registerer, pool *intake.Pool) *metrics {
	factory := promauto.With(reg)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		opts := prometheus.CounterOpts{Name: name, Help: help}
		return factory.NewCounterVec(opts, append([]string{"protocol"}, labels...))
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "salar_ingest_in_flight_bytes",
		Help: "Memory held by the write requests in progress.",
	}, func() float64 { used, _ := pool.Usage(); return float64(used) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "salar_ingest_in_flight_limit_bytes",
		Help: "Limit on the memory of the write requests in progress.",
	}, func() float64 { _, limit := pool.Usage(); return float64(limit) })
	return &metrics{
		requests: counter("salar_ingest_requests_total", "Write requests, by how they ended.", "outcome"),
		bytes:    counter("salar_ingest_received_bytes_total", "Bytes of request bodies, before decompression."),
		points:   counter("salar_ingest_points_total", "Points stored.", "kind"),
		refused:  counter("salar_ingest_refused_points_total", "Points refused in requests that were otherwise taken.", "reason"),
	}
}

func (m *metrics) of(protocol string) *counters {
	c, ok := m.byProtocol.Load(protocol)
	if !ok {
		label := prometheus.Labels{"protocol": protocol}
		c, _ = m.byProtocol.LoadOrStore(protocol, &counters{
			requests:   m.requests.MustCurryWith(label),
			refused:    m.refused.MustCurryWith(label),
			ok:         m.requests.WithLabelValues(protocol, "ok"),
			bytes:      m.bytes.WithLabelValues(protocol),
			samples:    m.points.WithLabelValues(protocol, "sample"),
			histograms: m.points.WithLabelValues(protocol, "histogram"),
			exemplars:  m.points.WithLabelValues(protocol, "exemplar"),
		})
	}
	return c.(*counters)
}

func (c *counters) countRequest(err error, partial bool) {
	switch {
	case err != nil:
		c.requests.WithLabelValues(intake.AsError(err).Reason).Inc()
	case partial:
		c.requests.WithLabelValues("partial").Inc()
	default:
		c.ok.Inc()
	}
}

func (c *counters) countResult(result series.Result) {
	c.samples.Add(float64(result.Written.Samples))
	c.histograms.Add(float64(result.Written.Histograms))
	c.exemplars.Add(float64(result.Written.Exemplars))
	for _, r := range result.Refusals {
		c.refused.WithLabelValues(string(r.Reason)).Add(float64(r.Points.Samples + r.Points.Histograms + r.Points.Exemplars))
	}
}
