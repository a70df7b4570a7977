package metricapi

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/valyala/fastjson"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/jsoncut"
	"github.com/salar/salar/ingest/internal/translate"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/series"
)

// block is what the points of one element of the body have in common.
type block struct {
	timed               bool
	timestamp, interval setting
	text                string
	key                 series.WireKey
	labelBytes          int
	err                 error
}

// origin is where an entry came from.
type origin struct {
	position
	// common and point are JSON, in the body.
	common, point string
	kind          series.Type
	role          series.Role
}

// decoder stores one request at a time.
type decoder struct {
	ingest.Writer[origin]
	// Describe has a parser of its own, as it can be called in the middle of a point.
	parser, slowParser fastjson.Parser
	// largest is the most that the parsers have been charged for.
	largest int
	names   translate.Names
	now     int64
	point   point
	// Scratch space: a number's text, what is being hashed, and a point's attributes.
	digits, input []byte
	set           translate.Set
	// inherited are the attributes of the block that Describe last saw.
	inherited     translate.Set
	inheritedFrom int

	report      report
	lastRefused position
}

func newDecoder() *decoder { return &decoder{names: translate.Names{NoSuffixes: true}} }

func (d *decoder) decode(q *ingest.Request, body []byte, now time.Time) (report, error) {
	outlines, err := outline(q, wire.Borrow(body))
	if err != nil {
		return report{}, err
	}
	d.Attach(q, d)
	d.now, d.report, d.lastRefused = now.UnixMilli(), report{}, position{Block: -1}
	d.largest, d.inheritedFrom = 0, -1
	for i, o := range outlines {
		common, at := d.parseCommon(o.common), position{Block: i}
		rest, err := jsoncut.Elements(o.metrics, func(text string) (rest string, err error) {
			if text, rest, err = jsoncut.Value(text); err != nil {
				return "", err
			}
			if err := d.addPoint(at, text, &common); err != nil {
				d.refuse(at, err)
			}
			at.Index++
			return rest, d.Err()
		})
		if err == nil && rest != "" {
			err = fmt.Errorf("malformed JSON in block %d: text follows its metrics", i)
		}
		if d.Fail(err); err != nil {
			break
		}
	}
	err = d.Finish()
	return d.report, err
}

func (d *decoder) parseCommon(text string) block {
	v, err := d.parse(text)
	if err != nil {
		return block{err: fmt.Errorf("its common block: %w", err)}
	}
	b, attributes := block{text: text}, member(v, "attributes")
	if timestamp := member(v, "timestamp"); timestamp != nil {
		b.timed = true
		b.timestamp.value, b.timestamp.err = d.parseTimestamp(timestamp)
	}
	b.interval.value, b.interval.err = d.parseInterval(member(v, "interval.ms"))
	d.input = append(d.input[:0], translate.MetricAPICommon)
	b.err = d.hashAttributes(attributes)
	b.key, b.labelBytes = d.Batch.Hash(d.input), len(d.input)
	if object := attributes.GetObject(); object != nil {
		b.labelBytes += object.Len() * translate.AttributeWeight
	}
	return b
}

func (d *decoder) addPoint(at position, text string, common *block) error {
	d.point.name = ""
	v, err := d.parse(text)
	if err == nil {
		err = d.parsePoint(v, common)
	}
	if err = cmp.Or(common.err, err); err != nil {
		return err
	}
	p := &d.point
	o := origin{position: at, common: common.text, point: text, kind: p.kind}
	d.input = translate.AppendKey(append(d.input[:0], translate.MetricAPIPoint, byte(p.kind)), common.key)
	d.input = translate.AppendText(d.input, p.name)
	if err := d.hashAttributes(member(v, "attributes")); err != nil {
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
		d.report.add(o.position, text(member(d.reparse(o.point), "name")), explain(refusal.Reason))
	}
}
