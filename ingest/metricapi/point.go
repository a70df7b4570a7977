package metricapi

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/valyala/fastjson"

	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/series"
)

// point is a data point with its common block applied.
type point struct {
	name string
	kind series.Type
	// A count or a summary covers the time from st to t.
	t, st int64
	// parts holds a gauge's or a count's one value, or what a summary has of its four.
	parts []part
}

type part struct {
	role  series.Role
	value float64
}

// member returns an object's member, or nil if it is absent or null.
func member(object *fastjson.Value, name string) *fastjson.Value {
	if v := object.Get(name); v != nil && v.Type() != fastjson.TypeNull {
		return v
	}
	return nil
}

func text(v *fastjson.Value) string { return wire.Borrow(v.GetStringBytes()) }

// numberText returns a number as it was written, which is valid until the next call. The parser's
// own conversions do not always give the nearest float.
func (d *decoder) numberText(v *fastjson.Value) string {
	d.digits = d.digits[:0]
	if v != nil && v.Type() == fastjson.TypeNumber {
		d.digits = v.MarshalTo(d.digits)
	}
	return wire.Borrow(d.digits)
}

func (d *decoder) number(v *fastjson.Value, what string) (float64, error) {
	f, err := strconv.ParseFloat(d.numberText(v), 64)
	if err != nil {
		return 0, fmt.Errorf("%s is missing, not a number or out of range", what)
	}
	return f, nil
}

func (d *decoder) parsePoint(v *fastjson.Value, common *block) (err error) {
	p := &d.point
	*p = point{name: text(member(v, "name")), parts: p.parts[:0]}
	if p.name == "" {
		return errors.New("it has no name")
	}
	switch kind := member(v, "type"); {
	case kind == nil || text(kind) == "gauge":
		p.kind, err = series.Gauge, d.parsePart(member(v, "value"), series.Whole, "its value")
	case text(kind) == "count":
		p.kind, err = series.Counter, d.parsePart(member(v, "value"), series.Whole, "its value")
	case text(kind) == "summary":
		p.kind, err = series.Summary, d.parseSummary(member(v, "value"))
	default:
		err = errors.New(`its type is not "gauge", "count" or "summary"`)
	}
	if err != nil {
		return err
	}
	if p.kind != series.Gauge && p.parts[0].value < 0 {
		return errors.New("its count is negative")
	}
	return d.parseTimes(v, common)
}

func (d *decoder) parsePart(v *fastjson.Value, role series.Role, what string) error {
	value, err := d.number(v, what)
	d.point.parts = append(d.point.parts, part{role, value})
	return err
}

func (d *decoder) parseSummary(v *fastjson.Value) error {
	err := d.parsePart(member(v, "count"), series.Count, "its value's count")
	if err == nil {
		err = d.parsePart(member(v, "sum"), series.Sum, "its value's sum")
	}
	if extreme := member(v, "min"); extreme != nil && err == nil {
		err = d.parsePart(extreme, series.Min, "its value's min")
	}
	if extreme := member(v, "max"); extreme != nil && err == nil {
		err = d.parsePart(extreme, series.Max, "its value's max")
	}
	return err
}

// parseTimes takes a timestamp as the start of the point's interval. Without one, the interval
// ends now, so that the next query sees the point.
func (d *decoder) parseTimes(v *fastjson.Value, common *block) (err error) {
	p := &d.point
	var interval int64
	if p.kind != series.Gauge {
		if interval, err = common.interval.or(member(v, "interval.ms"), d.parseInterval); err != nil {
			return err
		}
	}
	if own := member(v, "timestamp"); own == nil && !common.timed {
		p.t = d.now
	} else {
		p.t, err = common.timestamp.or(own, d.parseTimestamp)
		p.t += interval
	}
	if p.kind != series.Gauge {
		p.st = p.t - interval
	}
	return err
}

// setting is a time in a common block, or what is wrong with it.
type setting struct {
	value int64
	err   error
}

// or lets a point override the setting.
func (s setting) or(own *fastjson.Value, parse func(*fastjson.Value) (int64, error)) (int64, error) {
	if own != nil {
		return parse(own)
	}
	return s.value, s.err
}

var (
	errInterval  = errors.New("its interval.ms is missing, not a number or out of range")
	errTimestamp = errors.New("its timestamp is not a number since 1970")
)

// A timestamp's unit is the largest that keeps it before the year 5138.
const (
	maxSeconds      = 1e11
	maxMilliseconds = 1e14
	maxMicroseconds = 1e17
)

func (d *decoder) parseInterval(v *fastjson.Value) (int64, error) {
	if v == nil {
		return 0, errInterval
	}
	interval, err := strconv.ParseFloat(d.numberText(v), 64)
	if valid := err == nil && interval >= 0 && interval < maxMilliseconds; !valid {
		return 0, errInterval
	}
	return int64(math.Round(interval)), nil
}

func (d *decoder) parseTimestamp(v *fastjson.Value) (int64, error) {
	digits := d.numberText(v)
	t, err := strconv.ParseFloat(digits, 64)
	switch valid := err == nil && t >= 0 && t < math.MaxInt64; {
	case !valid:
		return 0, errTimestamp
	case t < maxSeconds:
		return int64(math.Round(t * 1e3)), nil
	case t < maxMilliseconds:
		return int64(t), nil
	}
	// From here on, a float may be too coarse.
	whole, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		whole = int64(t)
	}
	if t < maxMicroseconds {
		return whole / 1e3, nil
	}
	return whole / 1e6, nil
}
