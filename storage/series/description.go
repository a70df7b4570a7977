package series

import (
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
)

// Description is a series as a sender described it.
type Description struct {
	// Labels are in any order and include the metric's name. The store sorts and validates them,
	// drops the empty ones, and takes out the label of a high-availability replica.
	Labels []labels.Label
	Traits Traits
	// Metadata is recorded if it names a family.
	Metadata Metadata
	// MayLackName accepts a series without a metric name, which PromQL can read but no sender may write.
	MayLackName bool
}

// Metadata describes a metric family.
type Metadata struct {
	Family     string
	Type       model.MetricType
	Help, Unit string
}

// Traits are what a series' labels do not say about it. They are no part of its identity.
type Traits struct {
	Type Type
	Role Role
	// Delta marks points that each cover their own interval, from start timestamp to timestamp.
	Delta bool
	// OriginalName is the metric's name before translation, without the suffix of its role. It is
	// empty if the name arrived in Prometheus's form.
	OriginalName string
	// Attributes lists the labels that had another name or type before translation.
	Attributes []Attribute
}

// Type is the kind of instrument behind a series. Its values are stored.
type Type uint8

// The types of series.
const (
	Unknown Type = iota
	Gauge
	Counter
	// UpDownCounter is a sum that may fall.
	UpDownCounter
	Histogram
	GaugeHistogram
	Summary
)

// Role is a series' part in a histogram or summary that is spread over several. Its values are stored.
type Role uint8

// The roles of series.
const (
	// Whole is a series that stands alone, as a gauge or a native histogram does.
	Whole Role = iota
	Bucket
	Sum
	Count
	Quantile
	Min
	Max
)

// Attribute is what a label was before translation.
type Attribute struct {
	Label    string
	Original string
	Kind     AttributeKind
}

// AttributeKind is the type of an attribute's value. Its values are stored.
type AttributeKind uint8

// The kinds of attribute.
const (
	Text AttributeKind = iota
	Number
	Boolean
)

// No sender can use this byte, which is not UTF-8.
const hiddenMark = "\xff"

// HiddenName returns the metric name under which the Min or Max series of a family are stored.
// A sender describes them under the family's own name, with that role. They have no counterpart
// in Prometheus, so only a query that asks for hidden series finds them.
func HiddenName(family string, role Role) string {
	if role == Min {
		return family + hiddenMark + "min"
	}
	return family + hiddenMark + "max"
}

// SplitHiddenName returns the family of a name that HiddenName made, and whether it is one.
func SplitHiddenName(name string) (family string, hidden bool) {
	family, _, hidden = strings.Cut(name, hiddenMark)
	return family, hidden
}

// visibleName returns the metric that a hidden one lives and dies with: its family's count.
func visibleName(name string) string {
	if family, hidden := SplitHiddenName(name); hidden {
		return family + "_count"
	}
	return name
}
