package server

import (
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/salar/salar/server/netguard"
)

type metrics struct {
	registry                  *prometheus.Registry
	requests, calls, refusals *prometheus.CounterVec
	durations                 *prometheus.HistogramVec
	reloaded                  prometheus.Gauge
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		registry: registry,
		requests: counter("salar_http_requests_total", "HTTP requests answered.", "route", "code"),
		calls:    counter("salar_grpc_calls_total", "gRPC calls that passed the front door.", "method", "code"),
		refusals: counter("salar_door_refusals_total", "HTTP requests and gRPC calls that the front door turned away.", "reason"),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "salar_http_request_duration_seconds", Help: "Time taken over HTTP requests.",
			Buckets: []float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60},
		}, []string{"route"}),
		reloaded: with.NewGauge(prometheus.GaugeOpts{
			Name: "salar_config_last_reload_successful", Help: "Whether the configuration was good when last read.",
		}),
	}
	m.reloaded.Set(1)
	registerGauges(with, s)
	registerListener(with, "http", s.httpListener)
	registerListener(with, "grpc", s.grpcListener)
	return m
}

func registerGauges(with promauto.Factory, s *Server) {
	gauge := func(name, help string, value func() float64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	gauge("salar_memory_limit_bytes", "Memory that the server keeps within.", func() float64 { return float64(s.memory) })
	gauge("salar_connections_limit", "Connections allowed on each listener.", func() float64 { return float64(s.config.Limits.Connections) })
	if !s.clustered() {
		gauge("salar_disk_free_bytes", "Free space on the data folder's disk.", func() float64 { return float64(s.space.State().Free) })
		gauge("salar_disk_min_free_bytes", "Free space below which writes are refused.", func() float64 { return float64(s.space.State().Floor) })
	}
	with.NewGauge(prometheus.GaugeOpts{
		Name: "salar_build_info", Help: "The build, in the labels.",
		ConstLabels: prometheus.Labels{"version": s.opts.Build.Version, "revision": s.opts.Build.Revision, "goversion": runtime.Version()},
	}).Set(1)
}

func registerListener(with promauto.Factory, name string, listener *netguard.Listener) {
	labels := prometheus.Labels{"listener": name}
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "salar_connections", Help: "Open connections.", ConstLabels: labels},
		func() float64 { return float64(listener.Open()) })
	with.NewCounterFunc(prometheus.CounterOpts{
		Name: "salar_connections_dropped_total", Help: "Connections closed unanswered, far past the limit.", ConstLabels: labels,
	}, func() float64 { return float64(listener.Dropped()) })
}
