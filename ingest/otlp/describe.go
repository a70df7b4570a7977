package otlp

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/prometheus/common/model"
	"github.com/prometheus/otlptranslator"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/ingest/internal/translate"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/series"
)

const (
	tagScopeName       = 1<<3 | wire.Bytes
	tagScopeVersion    = 2<<3 | wire.Bytes
	tagScopeAttributes = 3<<3 | wire.Bytes

	scopePrefix = "otel.scope."
	targetName  = "target_info"
)

// describer is the slow path. Entries come in order, so it keeps the translation of the last
// scope, metric and point that it saw.
type describer struct {
	names   translate.Names
	dropped []string

	scope         *scope
	job, instance string
	// inherited holds the attributes of the resource and the scope.
	inherited translate.Set
	scopeErr  error

	metric    *metric
	family    *translate.Family
	metricErr error

	number  uint32
	own     translate.Set
	renamed map[string]bool
	// shared is what all the series of the point have.
	shared   series.Description
	pointErr error
}

func (d *describer) forget() { *d = describer{names: d.names} }

// Describe translates a series.
func (d *decoder) Describe(o *origin, description *series.Description) error {
	if err := d.describe(o, description); err != nil {
		return fmt.Errorf("metric %.200q: %w", o.metric.name, err)
	}
	return nil
}

func (d *describer) describe(o *origin, description *series.Description) error {
	if o.number == 0 {
		return d.describeTarget(o.metric.scope, description)
	}
	m := o.metric
	kind, namerType := m.types()
	if d.metric != m {
		d.metric = m
		d.family, d.metricErr = d.names.Family(otlptranslator.Metric{Name: m.name, Unit: m.unit, Type: namerType})
	}
	if d.number != o.number {
		d.number, d.pointErr = o.number, d.translatePoint(o)
	}
	if d.metricErr != nil {
		return d.metricErr
	}
	description.Labels = append(description.Labels, labels.Label{Name: model.MetricNameLabel, Value: d.family.SeriesName(o.role)})
	if d.pointErr != nil {
		return d.pointErr
	}
	d.addShared(description)
	if o.role == series.Bucket || o.role == series.Quantile {
		bound := strconv.FormatFloat(math.Float64frombits(o.bound), 'f', -1, 64)
		description.Labels = insert(description.Labels, m.boundLabel(), bound)
	}
	traits := &description.Traits
	traits.Type, traits.Role, traits.Delta, traits.OriginalName = kind, o.role, m.delta, m.name
	description.Metadata = series.Metadata{Family: d.family.Name, Type: translate.MetadataType(kind), Help: m.help, Unit: d.family.Unit}
	return nil
}

// addShared comes after the metric's name, which sorts before nearly every other label.
func (d *describer) addShared(description *series.Description) {
	description.Labels = append(description.Labels, d.shared.Labels...)
	description.Traits.Attributes = append(description.Traits.Attributes, d.shared.Traits.Attributes...)
}

// boundLabel returns the label that tells the metric's buckets or quantiles apart, if it has any.
func (m *metric) boundLabel() string {
	switch m.kind {
	case explicit:
		return model.BucketLabel
	case summary:
		return model.QuantileLabel
	default:
		return ""
	}
}

func (d *describer) describeTarget(resource *scope, description *series.Description) error {
	description.Labels = append(description.Labels, labels.Label{Name: model.MetricNameLabel, Value: targetName})
	if err := d.loadScope(resource); err != nil {
		return err
	}
	d.number, d.own = 0, d.own[:0]
	d.merge("", identifies)
	d.addShared(description)
	description.Traits.Type = series.Gauge
	description.Metadata = series.Metadata{Family: targetName, Type: model.MetricTypeGauge, Help: "Target metadata"}
	return nil
}

func (d *describer) translatePoint(o *origin) error {
	if err := d.loadScope(o.metric.scope); err != nil {
		return err
	}
	d.own = d.own[:0]
	err := o.metric.kind.layout().each(o.point, attributesField, func(message []byte) (err error) {
		d.own, err = appendAttribute(d.own, message, nil)
		return err
	})
	if err != nil {
		return err
	}
	if d.own, err = d.names.Translate(d.own); err != nil {
		return err
	}
	d.merge(o.metric.boundLabel(), nil)
	return nil
}

// merge makes shared hold job, instance, the point's own attributes and the inherited ones that
// are not skipped. None overwrites another, since that could make one series of two. Unless one
// had to be renamed they end up in order, which spares the store a sort.
func (d *describer) merge(boundLabel string, skip func(key string) bool) {
	d.shared.Labels, d.shared.Traits.Attributes = d.shared.Labels[:0], d.shared.Traits.Attributes[:0]
	clear(d.renamed)
	reserved := func(label string) bool {
		return label == model.MetricNameLabel || label == boundLabel || d.identity(label) != ""
	}
	own, inherited := d.own, d.inherited
	for len(own) > 0 || len(inherited) > 0 {
		if len(inherited) == 0 || len(own) > 0 && own[0].Label < inherited[0].Label {
			if a := &own[0]; a.Value != d.identity(a.Label) {
				d.add(a, reserved(a.Label), "exported")
			}
			own = own[1:]
			continue
		}
		if a := &inherited[0]; skip == nil || !skip(a.Key) {
			d.add(a, reserved(a.Label) || len(own) > 0 && own[0].Label == a.Label, "resource")
		}
		inherited = inherited[1:]
	}
	d.shared.Labels = insert(insert(d.shared.Labels, model.JobLabel, d.job), model.InstanceLabel, d.instance)
}

// add puts the word before the name of an attribute that clashes.
func (d *describer) add(a *translate.Attribute, clashes bool, word string) {
	if !clashes {
		a.AddTo(&d.shared)
		return
	}
	moved := *a
	moved.Rename(word, func(label string) bool {
		return d.own.Find(label) != nil || d.inherited.Find(label) != nil || d.renamed[label]
	})
	if d.renamed == nil {
		d.renamed = make(map[string]bool)
	}
	d.renamed[moved.Label] = true
	moved.AddTo(&d.shared)
}

// insert adds a label, unless it is empty, and keeps a sorted list sorted.
func insert(set []labels.Label, name, value string) []labels.Label {
	if value == "" {
		return set
	}
	i := 0
	for i < len(set) && set[i].Name < name {
		i++
	}
	return slices.Insert(set, i, labels.Label{Name: name, Value: value})
}

// identity returns the value of job or instance, if the label is one and the resource gives it one.
func (d *describer) identity(label string) string {
	switch label {
	case model.JobLabel:
		return d.job
	case model.InstanceLabel:
		return d.instance
	}
	return ""
}

func (d *describer) loadScope(s *scope) error {
	if d.scope != s {
		d.scope, d.scopeErr = s, d.translateScope(s)
	}
	return d.scopeErr
}

func (d *describer) translateScope(s *scope) (err error) {
	set := d.inherited[:0]
	r := wire.NewReader(s.resource)
	for err == nil && r.Next() {
		if r.Tag == tagResourceAttributes {
			set, err = appendAttribute(set, r.Bytes(), d.dropped)
		}
	}
	if err != nil {
		return err
	}
	d.job, d.instance = valueOf(set, serviceNameKey), valueOf(set, serviceInstanceKey)
	if namespace := valueOf(set, serviceNamespaceKey); namespace != "" && d.job != "" {
		d.job = namespace + "/" + d.job
	}
	if set, err = appendScope(set, s.message); err != nil {
		return err
	}
	d.inherited, err = d.names.Translate(set)
	return err
}

func appendScope(set translate.Set, message []byte) (_ translate.Set, err error) {
	var name, version string
	r := wire.NewReader(message)
	for err == nil && r.Next() {
		switch r.Tag {
		case tagScopeName:
			name = r.Text()
		case tagScopeVersion:
			version = r.Text()
		case tagScopeAttributes:
			if set, err = appendAttribute(set, r.Bytes(), nil); err == nil {
				set[len(set)-1].Key = scopePrefix + set[len(set)-1].Key
			}
		}
	}
	return append(set,
		translate.Attribute{Key: scopePrefix + "name", Value: name},
		translate.Attribute{Key: scopePrefix + "version", Value: version},
	), cmp.Or(err, r.Err())
}

func valueOf(set translate.Set, key string) string {
	for _, a := range set {
		if a.Key == key {
			return a.Value
		}
	}
	return ""
}
