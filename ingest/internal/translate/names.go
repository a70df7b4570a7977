// Package translate turns the names and attributes of OTLP and the Metric API into Prometheus's
// names and labels, and builds the wire keys of series that are described in several steps.
package translate

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/common/model"
	"github.com/prometheus/otlptranslator"

	"github.com/salar/salar/storage/series"
)

const (
	maxCachedNames = 4096
	maxCachedBytes = 256
	// maxNameBytes bounds an original name, which can be far longer than its translation.
	maxNameBytes = 16 << 10
)

// Family is a metric's translated name and unit.
type Family struct {
	Name, Unit         string
	bucket, sum, count string
}

// SeriesName returns the name of the family's series that have the given role.
func (f *Family) SeriesName(role series.Role) string {
	switch role {
	case series.Bucket:
		return f.bucket
	case series.Sum:
		return f.sum
	case series.Count:
		return f.count
	default:
		return f.Name
	}
}

// Names translates as Prometheus does by default, and remembers the results. What it is given may
// borrow memory; what it returns does not. The zero value is ready, for one goroutine at a time.
type Names struct {
	// NoSuffixes leaves units and types out of metric names.
	NoSuffixes bool

	labels   map[string]string
	families map[otlptranslator.Metric]*Family
}

// Label returns the label name for an attribute's key.
func (n *Names) Label(key string) (string, error) {
	if name, ok := n.labels[key]; ok {
		return name, nil
	}
	if err := checkName(key, len(key)); err != nil {
		return "", err
	}
	key = strings.Clone(key)
	namer := otlptranslator.LabelNamer{UnderscoreLabelSanitization: true, PreserveMultipleUnderscores: true} //nolint:staticcheck // Prometheus's default.
	name, err := namer.Build(key)
	if err != nil {
		return "", fmt.Errorf("the attribute %.200q cannot become a label: its name has no letter or digit", key)
	}
	if len(key) <= maxCachedBytes {
		n.labels = remember(n.labels, key, name)
	}
	return name, nil
}

// Family returns the names for a metric.
func (n *Names) Family(metric otlptranslator.Metric) (*Family, error) {
	if family, ok := n.families[metric]; ok {
		return family, nil
	}
	size := len(metric.Name) + len(metric.Unit)
	if err := checkName(metric.Name, size); err != nil {
		return nil, err
	}
	metric.Name, metric.Unit = strings.Clone(metric.Name), strings.Clone(metric.Unit)
	namer := otlptranslator.MetricNamer{WithMetricSuffixes: !n.NoSuffixes}
	name, err := namer.Build(metric)
	if err != nil || metric.Name == "" {
		return nil, fmt.Errorf("the metric name %.200q has no letter or digit", metric.Name)
	}
	family := &Family{
		Name:   name,
		Unit:   new(otlptranslator.UnitNamer).Build(metric.Unit),
		bucket: name + "_bucket",
		sum:    name + "_sum",
		count:  name + "_count",
	}
	if size <= maxCachedBytes {
		n.families = remember(n.families, metric, family)
	}
	return family, nil
}

// checkName guards the original name, which is stored beside the translation.
func checkName(name string, size int) error {
	if size > maxNameBytes {
		return fmt.Errorf("the name %.200q is over the limit of %d bytes", name, maxNameBytes)
	}
	if !utf8.ValidString(name) {
		return fmt.Errorf("the name %.200q is not valid UTF-8", name)
	}
	return nil
}

func remember[K comparable, V any](cache map[K]V, key K, value V) map[K]V {
	if cache == nil || len(cache) >= maxCachedNames {
		cache = make(map[K]V)
	}
	cache[key] = value
	return cache
}

// MetadataType returns what Prometheus calls a type of series.
func MetadataType(t series.Type) model.MetricType {
	switch t {
	case series.Gauge, series.UpDownCounter:
		return model.MetricTypeGauge
	case series.Counter:
		return model.MetricTypeCounter
	case series.Histogram:
		return model.MetricTypeHistogram
	case series.GaugeHistogram:
		return model.MetricTypeGaugeHistogram
	case series.Summary:
		return model.MetricTypeSummary
	default:
		return model.MetricTypeUnknown
	}
}
