package load

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/bench/fleet"
)

// The fields of OTLP that are written here.
const (
	requestResourceMetrics                 = 1
	resourceMetricsResource                = 1
	resourceMetricsScopeMetrics            = 2
	resourceAttributes                     = 1
	scopeMetricsScope, scopeMetricsMetrics = 1, 2
	scopeName, scopeVersion                = 1, 2
	attributeKey, attributeValue, anyText  = 1, 2, 1

	metricName, metricDescription           = 1, 2
	metricGauge, metricSum, metricHistogram = 5, 7, 9
	dataPoints, dataTemporality             = 1, 2
	dataIsMonotonic                         = 3
	temporalityDelta, temporalityCumulative = 1, 2

	pointStart, pointTime                = 2, 3
	numberDouble, numberAttributes       = 4, 7
	histogramCount, histogramSum         = 4, 5
	histogramBuckets, histogramBounds    = 6, 7
	histogramAttributes                  = 9
	nanosPerMilli, gzipLevel, fixedBytes = 1e6, 2, 8
)

// otlp makes each host a resource and each family a metric. A message is gathered in a buffer of
// its own and moved to its parent's when it is complete, and so has a length.
type otlp struct {
	temporality uint64
	scope       []byte
	bounds      []byte
	attributes  map[*fleet.Shape][][]byte

	host     *fleet.Host
	resource []byte
	family   *fleet.Family

	point, points, metric, metrics, envelope, request []byte

	gzip *gzip.Writer
	body bytes.Buffer
}

func newOTLP(delta, compress bool) *otlp {
	b := &otlp{temporality: temporalityCumulative, attributes: map[*fleet.Shape][][]byte{}}
	if delta {
		b.temporality = temporalityDelta
	}
	if compress {
		b.gzip, _ = gzip.NewWriterLevel(nil, gzipLevel) // Only a bad level fails.
	}
	b.scope = appendBytes(nil, scopeMetricsScope, appendString(appendString(nil, scopeName, "fleet"), scopeVersion, "1.0.0"))
	bounds := fleet.Bounds()
	for _, bound := range bounds[:len(bounds)-1] {
		b.bounds = binary.LittleEndian.AppendUint64(b.bounds, math.Float64bits(bound))
	}
	return b
}

func appendAttributes(dst []byte, field byte, set labels.Labels) []byte {
	set.Range(func(l labels.Label) {
		attribute := appendString(nil, attributeKey, l.Name)
		dst = appendBytes(dst, field, appendBytes(attribute, attributeValue, appendString(nil, anyText, l.Value)))
	})
	return dst
}

// pointAttributes returns the encoded attributes of each of a shape's instruments.
func (b *otlp) pointAttributes(shape *fleet.Shape) [][]byte {
	if b.attributes[shape] == nil {
		for _, instrument := range shape.Instruments {
			field := byte(numberAttributes)
			if instrument.Type == fleet.Histogram {
				field = histogramAttributes
			}
			b.attributes[shape] = append(b.attributes[shape], appendAttributes(nil, field, instrument.Labels))
		}
	}
	return b.attributes[shape]
}

func (b *otlp) prepare(host *fleet.Host) addFunc {
	target := labels.NewBuilder(host.Target).Del("job", "instance").
		Set("service.name", host.Target.Get("job")).Set("service.instance.id", host.Target.Get("instance")).Labels()
	resource := appendBytes(nil, resourceMetricsResource, appendAttributes(nil, resourceAttributes, target))
	attributes := b.pointAttributes(host.Shape)
	return func(i int, run *fleet.Run) {
		instrument := &host.Instruments[i]
		if b.host != host {
			b.closeResource()
			b.host, b.resource = host, resource
		}
		if b.family != instrument.Family {
			b.closeMetric()
			b.family = instrument.Family
		}
		for scrape := range run.Times {
			b.addPoint(instrument, attributes[i], run, scrape)
		}
	}
}

func (b *otlp) addPoint(instrument *fleet.Instrument, attributes []byte, run *fleet.Run, scrape int) {
	point := b.point[:0]
	if instrument.Type != fleet.Gauge {
		point = appendFixed(point, pointStart, uint64(run.Since[scrape])*nanosPerMilli)
	}
	point = appendFixed(point, pointTime, uint64(run.Times[scrape])*nanosPerMilli)
	if instrument.Type == fleet.Histogram {
		sum, count := instrument.End-2, instrument.End-1
		point = appendFixed(point, histogramCount, uint64(run.Values(count)[scrape]))
		point = appendFixed(point, histogramSum, math.Float64bits(run.Values(sum)[scrape]))
		point = appendLength(point, histogramBuckets, (sum-instrument.First)*fixedBytes)
		below := 0.0
		for bucket := instrument.First; bucket < sum; bucket++ {
			cumulative := run.Values(bucket)[scrape]
			point = binary.LittleEndian.AppendUint64(point, uint64(cumulative-below))
			below = cumulative
		}
		point = appendBytes(point, histogramBounds, b.bounds)
	} else {
		point = appendFixed(point, numberDouble, math.Float64bits(run.Values(instrument.First)[scrape]))
	}
	b.point = append(point, attributes...)
	b.points = appendBytes(b.points, dataPoints, b.point)
}

func (b *otlp) closeMetric() {
	if b.family == nil {
		return
	}
	field := byte(metricGauge)
	switch b.family.Type {
	case fleet.Counter:
		field, b.points = metricSum, appendVarint(appendVarint(b.points, dataTemporality, b.temporality), dataIsMonotonic, 1)
	case fleet.Histogram:
		field, b.points = metricHistogram, appendVarint(b.points, dataTemporality, b.temporality)
	}
	b.metric = appendString(appendString(b.metric[:0], metricName, b.family.Name), metricDescription, b.family.Help)
	b.metric = appendBytes(b.metric, field, b.points)
	b.metrics = appendBytes(b.metrics, scopeMetricsMetrics, b.metric)
	b.family, b.points = nil, b.points[:0]
}

func (b *otlp) closeResource() {
	if b.host == nil {
		return
	}
	b.closeMetric()
	b.envelope = appendLength(append(b.envelope[:0], b.resource...), resourceMetricsScopeMetrics, len(b.scope)+len(b.metrics))
	b.envelope = append(b.envelope, b.scope...)
	b.request = appendLength(b.request, requestResourceMetrics, len(b.envelope)+len(b.metrics))
	b.request = append(append(b.request, b.envelope...), b.metrics...)
	b.host, b.metrics = nil, b.metrics[:0]
}

func (b *otlp) finish() []byte {
	b.closeResource()
	request := b.request
	b.request = b.request[:0]
	if b.gzip == nil {
		return request
	}
	b.body.Reset()
	b.gzip.Reset(&b.body)
	_, _ = b.gzip.Write(request) // Writes to memory cannot fail.
	_ = b.gzip.Close()
	return b.body.Bytes()
}
