package metricapi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/otlptranslator"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/valyala/fastjson"

	"github.com/salar/salar/ingest/internal/translate"
	"github.com/salar/salar/storage/series"
)

// Describe translates a series.
func (d *decoder) Describe(o *origin, description *series.Description) error {
	if o.Block != d.inheritedFrom {
		d.inherited, d.inheritedFrom = d.appendAttributes(d.inherited[:0], d.reparse(o.common)), o.Block
	}
	point := d.reparse(o.point)
	name := strings.Clone(text(member(point, "name")))
	family, err := d.names.Family(otlptranslator.Metric{Name: name})
	if err != nil {
		return err
	}
	description.Labels = append(description.Labels, labels.Label{Name: model.MetricNameLabel, Value: family.SeriesName(o.role)})
	if d.set, err = d.names.Translate(d.attributes(point)); err != nil {
		return fmt.Errorf("metric %.200q: %w", name, err)
	}
	for _, a := range d.set {
		if a.Label == model.MetricNameLabel {
			a.Rename("exported", func(label string) bool { return d.set.Find(label) != nil })
		}
		a.AddTo(description)
	}
	traits := &description.Traits
	traits.Type, traits.Role, traits.Delta, traits.OriginalName = o.kind, o.role, o.kind != series.Gauge, name
	description.Metadata = series.Metadata{Family: family.Name, Type: translate.MetadataType(o.kind)}
	return nil
}

// attributes returns the point's attributes, and the common ones that it does not override.
func (d *decoder) attributes(point *fastjson.Value) translate.Set {
	set := append(d.appendAttributes(d.set[:0], point), d.inherited...)
	slices.SortStableFunc(set, func(a, b translate.Attribute) int { return strings.Compare(a.Key, b.Key) })
	return slices.CompactFunc(set, func(a, b translate.Attribute) bool { return a.Key == b.Key })
}

// appendAttributes copies the attributes of a point or a common block out of the parser.
func (d *decoder) appendAttributes(set translate.Set, owner *fastjson.Value) translate.Set {
	owner.GetObject("attributes").Visit(func(key []byte, v *fastjson.Value) {
		value, kind := d.printValue(v)
		set = append(set, translate.Attribute{Key: string(key), Value: value, Kind: kind})
	})
	return set
}

// printValue writes numbers as OTLP does, so that 200 and 200.0 are one value.
func (d *decoder) printValue(v *fastjson.Value) (string, series.AttributeKind) {
	switch v.Type() {
	case fastjson.TypeTrue, fastjson.TypeFalse:
		return strconv.FormatBool(v.GetBool()), series.Boolean
	case fastjson.TypeNumber:
		digits := d.numberText(v)
		// A whole number may be an id, of which a float would lose the last digits.
		if strings.Trim(strings.TrimPrefix(digits, "-"), "0123456789") == "" {
			return strings.Clone(digits), series.Number
		}
		if f, err := strconv.ParseFloat(digits, 64); err == nil {
			return translate.FormatNumber(f)
		}
		return strings.Clone(digits), series.Text
	default:
		return string(v.GetStringBytes()), series.Text
	}
}
