package otlp

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/internal/wire"
)

const (
	tagExemplarTime       = 2<<3 | wire.Fixed64
	tagExemplarDouble     = 3<<3 | wire.Fixed64
	tagSpanID             = 4<<3 | wire.Bytes
	tagTraceID            = 5<<3 | wire.Bytes
	tagExemplarInt        = 6<<3 | wire.Fixed64
	tagExemplarAttributes = 7<<3 | wire.Bytes

	traceIDBytes, spanIDBytes = 16, 8
)

var (
	errTooManyExemplars = fmt.Errorf("a point has more than the limit of %d exemplars", ingest.MaxBuckets)
	errExemplarID       = errors.New("an exemplar's trace or span id has the wrong length")
)

// parseExemplars returns the point's exemplars up to the first bad one, which costs it no value.
func (d *decoder) parseExemplars(p *point) []exemplar.Exemplar {
	d.exemplars = d.exemplars[:0]
	err := p.origin.metric.kind.layout().each(p.origin.point, exemplarsField, func(message []byte) error {
		if len(d.exemplars) == ingest.MaxBuckets {
			return errTooManyExemplars
		}
		e, err := d.parseExemplar(message)
		if err == nil {
			e.Ts, e.HasTs = cmp.Or(e.Ts, p.t), true
			d.exemplars = append(d.exemplars, e)
		}
		return err
	})
	if err != nil {
		d.refuse(err)
	}
	return d.exemplars
}

func (d *decoder) addExemplars(exemplars []exemplar.Exemplar) {
	for _, e := range exemplars {
		d.Continue()
		d.AddExemplar(e)
	}
}

func (d *decoder) parseExemplar(message []byte) (e exemplar.Exemplar, err error) {
	var traceID, spanID []byte
	d.attributes = d.attributes[:0]
	r := wire.NewReader(message)
	for err == nil && r.Next() {
		switch r.Tag {
		case tagExemplarTime:
			e.Ts = milliseconds(r.Uint)
		case tagExemplarDouble:
			e.Value = r.Float()
		case tagExemplarInt:
			e.Value = float64(r.Int())
		case tagSpanID:
			spanID = r.Bytes()
		case tagTraceID:
			traceID = r.Bytes()
		case tagExemplarAttributes:
			d.attributes, err = appendAttribute(d.attributes, r.Bytes(), nil)
		}
	}
	d.labels = d.labels[:0]
	if err = cmp.Or(err, r.Err(), d.addID("trace_id", traceID, traceIDBytes), d.addID("span_id", spanID, spanIDBytes)); err != nil {
		return e, err
	}
	e.Labels = d.exemplarLabels()
	return e, nil
}

func (d *decoder) addID(name string, id []byte, size int) error {
	if !slices.ContainsFunc(id, func(b byte) bool { return b != 0 }) {
		return nil
	}
	if len(id) != size {
		return errExemplarID
	}
	d.labels = append(d.labels, labels.Label{Name: name, Value: hex.EncodeToString(id)})
	return nil
}

// exemplarLabels joins the ids and the attributes. As in Prometheus, the attributes keep their
// names, and are left out if they would take the exemplar over OpenMetrics's limit.
func (d *decoder) exemplarLabels() labels.Labels {
	ids := d.labels
	for _, a := range d.attributes {
		if !slices.ContainsFunc(ids, func(id labels.Label) bool { return id.Name == a.Key }) {
			d.labels = append(d.labels, labels.Label{Name: a.Key, Value: a.Value})
		}
	}
	set, fits := ingest.ExemplarLabels(&d.builder, d.labels)
	if !fits {
		set, _ = ingest.ExemplarLabels(&d.builder, ids)
	}
	return set
}
