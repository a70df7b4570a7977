package metricapi

import (
	"errors"
	"fmt"
	"time"

	"github.com/valyala/fastjson"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/translate"
	"github.com/salar/salar/ingest/internal/wire"
	"github.com/salar/salar/storage/series"
)

// block is what the points of one element of the body have in common.
type block struct {
	timed               bool
	timestamp, interval setting
	attributes          *fastjson.Value
	key                 series.WireKey
	labelBytes          int
	err                 error
}

// origin is where an entry came from.
type origin struct {
	position
	name        string
	common, own *fastjson.Value // attributes
	kind        series.Type
	role        series.Role
}

// decoder stores one request at a time.
type decoder struct {
	ingest.Writer[origin]
	parser fastjson.Parser
	names  translate.Names
	now    int64
	point  point
	// Scratch space: a number's text, what is being hashed, and a point's attributes.
	digits, input []byte
	set           translate.Set

	report      report
	lastRefused position
}

func newDecoder() *decoder { return &decoder{names: translate.Names{NoSuffixes: true}} }

func (d *decoder) decode(q *ingest.Request, body []byte, now time.Time) (report, error) {
	blocks, err := d.parse(q, body)
	if err != nil {
		return report{}, err
	}
	d.Attach(q, d)
	d.now, d.report, d.lastRefused = now.UnixMilli(), report{}, position{Block: -1}
	for i, element := range blocks {
		common := d.parseCommon(member(element, "common"))
		for j, v := range element.GetArray("metrics") {
			if d.Err() != nil {
				break
			}
			if err := d.addPoint(position{i, j}, v, &common); err != nil {
				d.refuse(position{i, j}, err)
			}
		}
	}
	err = d.Finish()
	return d.report, err
}

// parse checks the whole body's structure before any of it is stored.
func (d *decoder) parse(q *ingest.Request, body []byte) ([]*fastjson.Value, error) {
	if err := reserveTree(q, body); err != nil {
		return nil, err
	}
	root, err := d.parser.ParseBytes(body)
	if err != nil {
		return nil, fmt.Errorf("malformed JSON: %.500s", err.Error())
	}
	blocks, err := root.Array()
	if err != nil {
		return nil, errors.New(`the body must be an array of objects, such as [{"metrics": […]}]`)
	}
	for i, element := range blocks {
		if metrics := member(element, "metrics"); metrics == nil || metrics.Type() != fastjson.TypeArray {
			return nil, fmt.Errorf(`block %d has no "metrics" array`, i)
		}
		if common := member(element, "common"); common != nil && common.Type() != fastjson.TypeObject {
			return nil, fmt.Errorf(`block %d has a "common" that is not an object`, i)
		}
	}
	return blocks, nil
}

func (d *decoder) parseCommon(v *fastjson.Value) block {
	b := block{attributes: member(v, "attributes")}
	if timestamp := member(v, "timestamp"); timestamp != nil {
		b.timed = true
		b.timestamp.value, b.timestamp.err = d.parseTimestamp(timestamp)
	}
	b.interval.value, b.interval.err = d.parseInterval(member(v, "interval.ms"))
	d.input = append(d.input[:0], translate.MetricAPICommon)
	b.err = d.hashAttributes(b.attributes)
	b.key, b.labelBytes = d.Batch.Hash(d.input), len(d.input)
	if object := b.attributes.GetObject(); object != nil {
		b.labelBytes += object.Len() * translate.AttributeWeight
	}
	return b
}

func (d *decoder) addPoint(at position, v *fastjson.Value, common *block) error {
	if err := d.parsePoint(v, common); err != nil {
		return err
	}
	if common.err != nil {
		return common.err
	}
	p := &d.point
	o := origin{position: at, name: p.name, common: common.attributes, own: member(v, "attributes"), kind: p.kind}
	d.input = translate.AppendKey(append(d.input[:0], translate.MetricAPIPoint, byte(p.kind)), common.key)
	d.input = translate.AppendText(d.input, p.name)
	if err := d.hashAttributes(o.own); err != nil {
		return err
	}
	key, labelBytes := d.Batch.Hash(d.input), common.labelBytes+len(d.input)
	for _, part := range p.parts {
		o.role = part.role
		d.Start(translate.PartKey(d.Batch, key, part.role, 0), labelBytes, o)
		d.Batch.AddFloat(p.t, p.st, part.value)
	}
	return nil
}

// hashAttributes checks the attributes and appends them to the input of a hash.
func (d *decoder) hashAttributes(attributes *fastjson.Value) (err error) {
	if attributes == nil {
		return nil
	}
	object := attributes.GetObject()
	if object == nil {
		return errors.New("its attributes are not an object")
	}
	if object.Len() > ingest.MaxLabels {
		return translate.ErrTooMany
	}
	object.Visit(func(key []byte, v *fastjson.Value) {
		d.input = append(translate.AppendText(d.input, wire.Borrow(key)), byte(v.Type()))
		switch v.Type() {
		case fastjson.TypeString:
			d.input = translate.AppendText(d.input, text(v))
		case fastjson.TypeNumber:
			d.input = translate.AppendText(d.input, d.numberText(v))
		case fastjson.TypeObject, fastjson.TypeArray:
			err = fmt.Errorf("its attribute %.200q is not a string, a number or a boolean", key)
		default:
		}
	})
	return err
}

func (d *decoder) refuse(at position, reason error) {
	d.report.add(at, d.point.name, reason.Error())
	d.Refuse(func() error {
		return fmt.Errorf("block %d, point %d, metric %.200q: %w", at.Block, at.Index, d.point.name, reason)
	})
}

// Refused lists a point once, however many entries it became.
func (d *decoder) Refused(o *origin, refusal series.Refusal) {
	if o.position != d.lastRefused {
		d.lastRefused = o.position
		d.report.add(o.position, o.name, explain(refusal.Reason))
	}
}
