package otlp

import (
	"cmp"

	"github.com/prometheus/otlptranslator"

	"github.com/salar/salar/ingest/internal/translate"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/series"
)

const (
	tagName        = 1<<3 | wire.Bytes
	tagDescription = 2<<3 | wire.Bytes
	tagUnit        = 3<<3 | wire.Bytes

	tagPoints      = 1<<3 | wire.Bytes
	tagTemporality = 2<<3 | wire.Varint
	tagMonotonic   = 3<<3 | wire.Varint

	temporalityDelta      = 1
	temporalityCumulative = 2
)

// kind is the tag of the field that holds a metric's data.
type kind uint8

const (
	gauge       kind = 5<<3 | wire.Bytes
	sum         kind = 7<<3 | wire.Bytes
	explicit    kind = 9<<3 | wire.Bytes
	exponential kind = 10<<3 | wire.Bytes
	summary     kind = 11<<3 | wire.Bytes
)

// metric is what a metric's points share.
type metric struct {
	scope            *scope
	name, help, unit string
	key              series.WireKey
	labelBytes       int
	kind             kind
	monotonic, delta bool
	// undated means that the metric needs a temporality and has none.
	undated bool
}

func (d *decoder) addMetric(s *scope, message []byte) {
	m := d.metrics.New()
	data, err := m.parse(message)
	if err != nil || len(data) == 0 {
		d.Fail(err)
		return
	}
	d.input = append(d.beginKey(translate.OTLPMetric, s.key), byte(m.kind), flag(m.monotonic), flag(m.delta))
	d.input = translate.AppendText(translate.AppendText(d.input, m.name), m.unit)
	d.input = append(d.input, m.help...)
	m.scope, m.key, m.labelBytes = s, d.Batch.Hash(d.input), s.labelBytes+len(d.input)

	// Every point's input starts the same way.
	d.input = d.beginKey(translate.OTLPPoint, m.key)
	prefix := len(d.input)
	r := wire.NewReader(data)
	for d.Err() == nil && r.Next() {
		if r.Tag == tagPoints {
			d.input = d.input[:prefix]
			d.addPoint(m, r.Bytes())
		}
	}
	d.Fail(r.Err())
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// parse returns the message that holds the metric's points.
func (m *metric) parse(message []byte) (data []byte, err error) {
	r := wire.NewReader(message)
	for r.Next() {
		switch r.Tag {
		case tagName:
			m.name = r.Text()
		case tagDescription:
			m.help = r.Text()
		case tagUnit:
			m.unit = r.Text()
		case uint64(gauge), uint64(sum), uint64(explicit), uint64(exponential), uint64(summary):
			m.kind, data = kind(r.Tag), r.Bytes()
		}
	}
	if m.kind != gauge && m.kind != summary {
		err = m.parseAggregation(data)
	}
	return data, cmp.Or(r.Err(), err)
}

// parseAggregation looks past the points, since these fields usually follow them.
func (m *metric) parseAggregation(data []byte) error {
	var temporality uint64
	r := wire.NewReader(data)
	for r.Next() {
		switch r.Tag {
		case tagTemporality:
			temporality = r.Uint
		case tagMonotonic:
			m.monotonic = m.kind == sum && r.Uint != 0
		}
	}
	m.delta = temporality == temporalityDelta
	m.undated = !m.delta && temporality != temporalityCumulative
	return r.Err()
}

func (m *metric) types() (series.Type, otlptranslator.MetricType) {
	switch {
	case m.kind == gauge:
		return series.Gauge, otlptranslator.MetricTypeGauge
	case m.monotonic:
		return series.Counter, otlptranslator.MetricTypeMonotonicCounter
	case m.kind == sum:
		return series.UpDownCounter, otlptranslator.MetricTypeNonMonotonicCounter
	case m.kind == summary:
		return series.Summary, otlptranslator.MetricTypeSummary
	}
	return series.Histogram, otlptranslator.MetricTypeHistogram
}
