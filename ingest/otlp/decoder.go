package otlp

import (
	"slices"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/slab"
	"github.com/salar/salar/ingest/internal/translate"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/series"
)

const (
	tagResourceMetrics = 1<<3 | wire.Bytes

	tagResource     = 1<<3 | wire.Bytes
	tagScopeMetrics = 2<<3 | wire.Bytes

	tagResourceAttributes = 1<<3 | wire.Bytes

	tagScope   = 1<<3 | wire.Bytes
	tagMetrics = 2<<3 | wire.Bytes
)

// The resource attributes that become job and instance.
const (
	serviceNameKey      = "service.name"
	serviceNamespaceKey = "service.namespace"
	serviceInstanceKey  = "service.instance.id"
)

// targetInterval is half of PromQL's look-back, so that target_info is there to join with.
const targetInterval = 150_000

// scope is a resource and one of its instrumentation scopes, which is empty for target_info.
type scope struct {
	resource, message []byte
	key               series.WireKey
	labelBytes        int
}

// origin is where an entry came from. For target_info, it has only the metric.
type origin struct {
	metric *metric
	point  []byte
	// bound is the bits of a bucket's limit or of a quantile.
	bound uint64
	// number counts the request's data points, from one.
	number uint32
	role   series.Role
}

// decoder stores one request at a time. Keys are hashed in steps, each of which covers the one
// before: resource, scope, metric, point, and part of a histogram or summary.
type decoder struct {
	ingest.Writer[origin]
	describer

	scopes  slab.Slab[scope]
	metrics slab.Slab[metric]
	point   point
	native  nativeBuilder
	// input is what is being hashed.
	input []byte
	// times holds the timestamps of the current resource's points.
	times []int64

	exemplars  []exemplar.Exemplar
	attributes translate.Set
	labels     []labels.Label
	builder    labels.ScratchBuilder

	points, lastRejected uint32
	rejected             int64
}

// decode returns the number of data points that were not stored whole.
func (d *decoder) decode(q *ingest.Request, body []byte) (rejected int64, err error) {
	d.Attach(q, d)
	d.points, d.lastRejected, d.rejected = 0, 0, 0
	d.dropped = q.Options.DropResourceAttributes
	d.each(body, tagResourceMetrics, d.addResource)
	err = d.Finish()
	d.release()
	return d.rejected, err
}

// release lets go of the body, and of any scratch space that an unusual request made large.
func (d *decoder) release() {
	const kept = 1 << 16
	d.scopes.Reset()
	d.metrics.Reset()
	d.native.reset()
	d.forget()
	d.point.positive, d.point.negative = nil, nil
	d.attributes, d.labels, d.builder = nil, nil, labels.ScratchBuilder{}
	if max(cap(d.input), cap(d.times), cap(d.exemplars)) > kept {
		d.input, d.times, d.exemplars = nil, nil, nil
	}
}

// each visits the message's fields that have the tag, until the request fails.
func (d *decoder) each(message []byte, tag uint64, visit func([]byte)) {
	r := wire.NewReader(message)
	for d.Err() == nil && r.Next() {
		if r.Tag == tag {
			visit(r.Bytes())
		}
	}
	d.Fail(r.Err())
}

// last returns the last of the message's fields that have the tag, wherever it stands.
func (d *decoder) last(message []byte, tag uint64) (field []byte) {
	d.each(message, tag, func(b []byte) { field = b })
	return field
}

func (d *decoder) addResource(message []byte) {
	resource, hasTarget := d.hashResource(d.last(message, tagResource))
	d.times = d.times[:0]
	d.each(message, tagScopeMetrics, func(b []byte) { d.addScope(resource, b) })
	if hasTarget && len(d.times) > 0 {
		d.addTarget(resource)
	}
}

// hashResource covers only the attributes that are kept, so a change of configuration changes keys.
// As in Prometheus, there is a target_info if it has a job or an instance and something more to say.
func (d *decoder) hashResource(message []byte) (resource *scope, hasTarget bool) {
	var identified, described bool
	d.input = append(d.input[:0], translate.OTLPResource)
	fields := 0 // The slow path steps over each of them, kept or not.
	r := wire.NewReader(message)
	for ; r.Next(); fields++ {
		if r.Tag != tagResourceAttributes {
			continue
		}
		key, _, err := splitAttribute(r.Bytes())
		if d.Fail(err); slices.Contains(d.dropped, key) {
			continue
		}
		d.input = translate.AppendText(d.input, r.Text())
		identified = identified || key == serviceNameKey || key == serviceInstanceKey
		described = described || !identifies(key)
	}
	d.Fail(r.Err())
	resource = d.scopes.New()
	*resource = scope{resource: message, key: d.Batch.Hash(d.input), labelBytes: len(d.input) + fields*translate.AttributeWeight}
	return resource, identified && described
}

func identifies(key string) bool {
	return key == serviceNameKey || key == serviceNamespaceKey || key == serviceInstanceKey
}

func (d *decoder) addScope(resource *scope, message []byte) {
	s := d.scopes.New()
	s.resource, s.message = resource.resource, d.last(message, tagScope)
	d.input = append(d.beginKey(translate.OTLPScope, resource.key), s.message...)
	s.key, s.labelBytes = d.Batch.Hash(d.input), resource.labelBytes+len(s.message)
	d.each(message, tagMetrics, func(b []byte) { d.addMetric(s, b) })
}

func (d *decoder) beginKey(step byte, parent series.WireKey) []byte {
	return translate.AppendKey(append(d.input[:0], step), parent)
}

// addTarget writes target_info at the times of the resource's points, thinned out. It never fills
// the span between them, which could be years.
func (d *decoder) addTarget(resource *scope) {
	m := d.metrics.New()
	m.scope = resource
	d.Start(d.Batch.Hash(d.beginKey(translate.OTLPTarget, resource.key)), resource.labelBytes, origin{metric: m})
	slices.Sort(d.times)
	times := slices.Compact(d.times)
	var due int64
	for i, t := range times {
		if t >= due || i == len(times)-1 {
			d.Continue()
			d.Batch.AddFloat(t, 0, 1)
			due = t + targetInterval
		}
	}
}

// Refused counts data points, each of which may have become many entries. A lost exemplar or
// target_info is reported, but rejects no point.
func (d *decoder) Refused(o *origin, refusal series.Refusal) {
	if o.number > d.lastRejected && refusal.Points.Samples+refusal.Points.Histograms > 0 {
		d.lastRejected = o.number
		d.rejected++
	}
}
