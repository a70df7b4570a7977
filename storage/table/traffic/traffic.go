// Package traffic counts what a remote engine is asked, under the same names for every engine.
package traffic

import "github.com/prometheus/client_golang/prometheus"

// Operation is a kind of request.
type Operation string

// The kinds of request.
const (
	Read        Operation = "read"
	Write       Operation = "write"
	Conditional Operation = "conditional"
	// Admin is a request about a schema, or one that drops a range.
	Admin Operation = "admin"
)

// Meter is a prometheus.Collector. It is safe for concurrent use.
type Meter struct {
	requests, bytes *prometheus.CounterVec
	sent, received  prometheus.Counter
	registerer      prometheus.Registerer
}

// NewMeter returns a meter that is registered until Close. The registerer may be nil.
func NewMeter(registerer prometheus.Registerer) (*Meter, error) {
	counter := func(name, help, label string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	m := &Meter{
		requests:   counter("salar_engine_requests_total", "Requests to the remote engine.", "operation"),
		bytes:      counter("salar_engine_transferred_bytes_total", "Bytes of keys, qualifiers and values sent to or received from the remote engine.", "direction"),
		registerer: registerer,
	}
	m.sent, m.received = m.bytes.WithLabelValues("sent"), m.bytes.WithLabelValues("received")
	for _, op := range []Operation{Read, Write, Conditional, Admin} {
		m.requests.WithLabelValues(string(op))
	}
	if registerer == nil {
		return m, nil
	}
	return m, registerer.Register(m)
}

// Request counts one request and the bytes that it carries.
func (m *Meter) Request(op Operation, bytes int) {
	m.requests.WithLabelValues(string(op)).Inc()
	m.sent.Add(float64(bytes))
}

// Received counts the bytes of a reply.
func (m *Meter) Received(bytes int) { m.received.Add(float64(bytes)) }

// Describe implements prometheus.Collector.
func (m *Meter) Describe(ch chan<- *prometheus.Desc) {
	m.requests.Describe(ch)
	m.bytes.Describe(ch)
}

// Collect implements prometheus.Collector.
func (m *Meter) Collect(ch chan<- prometheus.Metric) {
	m.requests.Collect(ch)
	m.bytes.Collect(ch)
}

// Close unregisters the meter.
func (m *Meter) Close() {
	if m.registerer != nil {
		m.registerer.Unregister(m)
	}
}
