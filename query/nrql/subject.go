package nrql

import (
	"strconv"

	"github.com/prometheus/common/model"
	"github.com/prometheus/otlptranslator"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
)

// The attributes that every point has.
const (
	metricNameAttribute = "metricName"
	timestampAttribute  = "timestamp"
)

// subject is the series that a worker is looking at.
type subject struct {
	// A subject that has outlived its selection has labels instead.
	selection scan.Selection
	index     int
	labels    labels.Labels

	traits *series.Traits
	*view
	// native says that the series turned out to hold native histograms.
	native bool
}

func (s *subject) label(name string) string {
	if s.selection == nil {
		return s.labels.Get(name)
	}
	return s.selection.Label(s.index, name)
}

// detached returns a copy that outlives the selection.
func (s *subject) detached() *subject {
	return &subject{labels: s.selection.Labels(s.index), traits: s.traits, view: s.view, native: s.native}
}

// typed gives a label's text the type that its sender gave it.
func (s *subject) typed(label, text string) value {
	for _, a := range s.traits.Attributes {
		if a.Label != label {
			continue
		}
		switch a.Kind {
		case series.Number:
			if number, err := strconv.ParseFloat(text, 64); err == nil && numberOf(number).kind == numberValue {
				return value{kind: numberValue, number: number, text: text}
			}
		case series.Boolean:
			return booleanOf(text)
		}
		return textOf(text)
	}
	if s.original != "" && label != model.BucketLabel && label != model.QuantileLabel {
		return textOf(text)
	}
	return value{kind: labelValue, text: text}
}

func booleanOf(text string) value {
	v := value{kind: booleanValue, text: text}
	if text == "true" {
		v.number = 1
	}
	return v
}

// eachAttribute visits the labels under the names that their sender gave them, where those lead back to them.
func (s *subject) eachAttribute(all labels.Labels, visit func(name string, v value)) {
	all.Range(func(l labels.Label) {
		if l.Name == model.MetricNameLabel {
			return
		}
		name := l.Name
		for _, a := range s.traits.Attributes {
			if a.Label == l.Name && a.Original != "" && labelsFor(a.Original)[0] == l.Name {
				name = a.Original
			}
		}
		visit(name, s.typed(l.Name, l.Value))
	})
}

// typeName returns New Relic's name for the series' type.
func (s *subject) typeName() string {
	switch {
	case s.native:
		return distribution.String()
	case s.kind == counter && s.cumulative:
		return "cumulativeCount"
	}
	return s.kind.String()
}

// attribute is something that all the points of a series share.
type attribute struct {
	// labels may hold the attribute; the first that a series has does.
	labels []string
	// typeOf is set for the type field of a metric. With neither, the attribute is metricName.
	typeOf *metric
}

// labelsFor returns the label that translation makes of a name and, if that differs, the name itself.
func labelsFor(name string) []string {
	namer := otlptranslator.LabelNamer{UnderscoreLabelSanitization: true, PreserveMultipleUnderscores: true} //nolint:staticcheck // As on ingestion.
	if escaped, err := namer.Build(name); err == nil && escaped != name {
		return []string{escaped, name}
	}
	return []string{name}
}

func (d *directory) attribute(n *node) (*attribute, error) {
	switch {
	case n.kind == fieldNode && n.text == fieldType:
		return &attribute{typeOf: d.lookup(n.args[0].text)}, nil
	case n.kind != nameNode:
		return nil, n.at.errorf("expected an attribute, found %s", quote(n.source))
	case n.text == metricNameAttribute:
		return &attribute{}, nil
	case n.text == timestampAttribute:
		return nil, n.at.errorf("timestamp is not supported here: use SINCE, UNTIL or TIMESERIES")
	}
	return &attribute{labels: labelsFor(n.text)}, nil
}

func (a *attribute) isMetricName() bool { return a.labels == nil && a.typeOf == nil }

// text returns the attribute's text, which is empty if the series lacks it, and its label.
func (a *attribute) text(s *subject) (text, label string) {
	for _, label := range a.labels {
		if text := s.label(label); text != "" {
			return text, label
		}
	}
	switch {
	case a.isMetricName():
		return s.metricName, ""
	case a.typeOf != nil && a.typeOf.names(&s.form):
		return s.typeName(), ""
	}
	return "", ""
}

// of returns the attribute's value, whose text may be borrowed from the selection.
func (a *attribute) of(s *subject) value {
	text, label := a.text(s)
	if label == "" {
		return textOf(text)
	}
	return s.typed(label, text)
}
