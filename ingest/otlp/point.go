package otlp

import (
	"errors"
	"fmt"
	"math"

	"github.com/prometheus/prometheus/model/value"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/translate"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/series"
)

// field is the meaning of a data point's field, whose number depends on the kind of point.
type field uint8

const (
	unknownField field = iota
	attributesField
	startField
	timeField
	doubleField // the value of a number, or the sum of a histogram or summary
	intField
	flagsField
	exemplarsField
	countField
	minField
	maxField
	bucketCountsField
	boundsField
	quantilesField
	scaleField
	zeroCountField
	zeroThresholdField
	positiveField
	negativeField
)

// layout maps tags to fields.
type layout [128]field

const (
	tagStart = 2<<3 | wire.Fixed64
	tagTime  = 3<<3 | wire.Fixed64
	tagCount = 4<<3 | wire.Fixed64
	tagSum   = 5<<3 | wire.Fixed64
)

var (
	numberLayout = layout{
		tagStart: startField, tagTime: timeField,
		4<<3 | wire.Fixed64: doubleField,
		5<<3 | wire.Bytes:   exemplarsField,
		6<<3 | wire.Fixed64: intField,
		7<<3 | wire.Bytes:   attributesField,
		8<<3 | wire.Varint:  flagsField,
	}
	explicitLayout = layout{
		tagStart: startField, tagTime: timeField, tagCount: countField, tagSum: doubleField,
		6<<3 | wire.Bytes: bucketCountsField, 6<<3 | wire.Fixed64: bucketCountsField,
		7<<3 | wire.Bytes: boundsField, 7<<3 | wire.Fixed64: boundsField,
		8<<3 | wire.Bytes:    exemplarsField,
		9<<3 | wire.Bytes:    attributesField,
		10<<3 | wire.Varint:  flagsField,
		11<<3 | wire.Fixed64: minField,
		12<<3 | wire.Fixed64: maxField,
	}
	exponentialLayout = layout{
		tagStart: startField, tagTime: timeField, tagCount: countField, tagSum: doubleField,
		1<<3 | wire.Bytes:    attributesField,
		6<<3 | wire.Varint:   scaleField,
		7<<3 | wire.Fixed64:  zeroCountField,
		8<<3 | wire.Bytes:    positiveField,
		9<<3 | wire.Bytes:    negativeField,
		10<<3 | wire.Varint:  flagsField,
		11<<3 | wire.Bytes:   exemplarsField,
		12<<3 | wire.Fixed64: minField,
		13<<3 | wire.Fixed64: maxField,
		14<<3 | wire.Fixed64: zeroThresholdField,
	}
	summaryLayout = layout{
		tagStart: startField, tagTime: timeField, tagCount: countField, tagSum: doubleField,
		6<<3 | wire.Bytes:  quantilesField,
		7<<3 | wire.Bytes:  attributesField,
		8<<3 | wire.Varint: flagsField,
	}
)

func (k kind) layout() *layout {
	switch k {
	case explicit:
		return &explicitLayout
	case exponential:
		return &exponentialLayout
	case summary:
		return &summaryLayout
	default:
		return &numberLayout
	}
}

func (l *layout) field(tag uint64) field {
	if tag < uint64(len(l)) {
		return l[tag]
	}
	return unknownField
}

// each visits the fields of a point that have the given meaning, until visit fails.
func (l *layout) each(message []byte, f field, visit func([]byte) error) error {
	r := wire.NewReader(message)
	for r.Next() {
		if l.field(r.Tag) == f {
			if err := visit(r.Bytes()); err != nil {
				return err
			}
		}
	}
	return r.Err()
}

const noRecordedValue = 1

var (
	errUndated = errors.New("its aggregation temporality is neither delta nor cumulative")
	errNoTime  = errors.New("a point has no timestamp")
	errNoValue = errors.New("a point has no value")
)

// scalars is the fields of a data point that are not lists.
type scalars struct {
	t, st                      int64
	value, min, max, threshold float64
	count, zeroCount           uint64
	scale                      int32
	present                    uint32 // a bit for each field
	stale                      bool
}

func (s *scalars) has(f field) bool { return s.present&(1<<f) != 0 }

// point is the data point being added, of any kind.
type point struct {
	scalars
	counts, bounds     []uint64
	positive, negative []byte

	origin     origin
	key        series.WireKey
	labelBytes int
}

// parse appends the point's attributes, as they arrived, to the input of its hash.
func (p *point) parse(l *layout, message, input []byte) ([]byte, error) {
	p.scalars, p.counts, p.bounds = scalars{}, p.counts[:0], p.bounds[:0]
	r := wire.NewReader(message)
	for r.Next() {
		f := l.field(r.Tag)
		p.present |= 1 << f
		switch f {
		case attributesField:
			input = append(input, r.Run()...)
		case startField:
			p.st = milliseconds(r.Uint)
		case timeField:
			p.t = milliseconds(r.Uint)
		case doubleField:
			p.value = r.Float()
		case intField:
			p.value = float64(r.Int())
		default:
			p.parseRare(f, &r)
		}
	}
	return input, r.Err()
}

func (p *point) parseRare(f field, r *wire.Reader) {
	switch f {
	case flagsField:
		p.stale = r.Uint&noRecordedValue != 0
	case countField:
		p.count = r.Uint
	case minField:
		p.min = r.Float()
	case maxField:
		p.max = r.Float()
	case bucketCountsField:
		p.counts = r.Fixed64s(p.counts, ingest.MaxBuckets)
	case boundsField:
		p.bounds = r.Fixed64s(p.bounds, ingest.MaxBuckets)
	case scaleField:
		p.scale = r.Sint32()
	case zeroCountField:
		p.zeroCount = r.Uint
	case zeroThresholdField:
		p.threshold = r.Float()
	case positiveField:
		p.positive = r.Bytes()
	case negativeField:
		p.negative = r.Bytes()
	default:
	}
}

func milliseconds(nanoseconds uint64) int64 { return int64(nanoseconds / 1e6) }

// addPoint expects the decoder's input to hold the start of the point's hash.
func (d *decoder) addPoint(m *metric, message []byte) {
	p := &d.point
	var err error
	if d.input, err = p.parse(m.kind.layout(), message, d.input); err != nil {
		d.Fail(err)
		return
	}
	d.points++
	p.origin = origin{metric: m, point: message, number: d.points}
	p.key, p.labelBytes = d.Batch.Hash(d.input), m.labelBytes+len(d.input)
	if err := d.addParsed(m, p); err != nil {
		d.rejected++
		d.refuse(err)
	} else if n := len(d.times); n == 0 || d.times[n-1] != p.t {
		d.times = append(d.times, p.t)
	}
}

// addParsed adds either all of the point or, with an error, none of it.
func (d *decoder) addParsed(m *metric, p *point) error {
	switch {
	case m.undated:
		return errUndated
	case p.t == 0:
		return errNoTime
	case p.stale && m.delta:
		return nil // It adds nothing to the total.
	}
	switch m.kind {
	case explicit:
		return d.addExplicit(p)
	case exponential:
		return d.addExponential(p)
	case summary:
		return d.addSummary(p)
	default:
		return d.addNumber(p)
	}
}

func (d *decoder) addNumber(p *point) error {
	if !p.has(doubleField) && !p.has(intField) && !p.stale {
		return errNoValue
	}
	d.Start(p.key, p.labelBytes, p.origin)
	d.addValue(p, p.value)
	if p.has(exemplarsField) {
		d.addExemplars(d.parseExemplars(p))
	}
	return nil
}

// addPart adds one of the series that a histogram or summary is spread over.
func (d *decoder) addPart(p *point, role series.Role, bound uint64, v float64) {
	o := p.origin
	o.role, o.bound = role, bound
	d.Start(translate.PartKey(d.Batch, p.key, role, bound), p.labelBytes, o)
	d.addValue(p, v)
}

func (d *decoder) addValue(p *point, v float64) {
	if p.stale {
		v = math.Float64frombits(value.StaleNaN)
	}
	d.Batch.AddFloat(p.t, p.st, v)
}

// refuse reports what is wrong with the current point.
func (d *decoder) refuse(reason error) {
	if errors.Is(reason, wire.ErrMalformed) {
		d.Fail(reason)
		return
	}
	d.Refuse(func() error {
		var description series.Description
		_ = d.describe(&d.point.origin, &description) // Whatever parses helps to name the series.
		return fmt.Errorf("metric %.200q, series %s: %w", d.point.origin.metric.name, ingest.NameSeries(description.Labels), reason)
	})
}
