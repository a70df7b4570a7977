package translate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/labels"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/storage/series"
)

// AttributeWeight is what an inherited attribute costs each of its series, besides its bytes.
const AttributeWeight = 32

// ErrTooMany refuses a list of attributes before it costs much.
var ErrTooMany = fmt.Errorf("it has more than the limit of %d attributes", ingest.MaxLabels)

// Attribute is an attribute on its way to becoming a label.
type Attribute struct {
	// Key is its name as sent, and Label its name once translated.
	Key, Label string
	Value      string
	Kind       series.AttributeKind
}

// Set is a list of attributes.
type Set []Attribute

// Translate names the set's labels, in place, and leaves it sorted by them. Attributes without a
// value are dropped. Those that get the same label are joined with semicolons, in key order.
func (n *Names) Translate(set Set) (Set, error) {
	set = slices.DeleteFunc(set, func(a Attribute) bool { return a.Value == "" })
	sorted := true
	for i := range set {
		var err error
		if set[i].Label, err = n.Label(set[i].Key); err != nil {
			return set[:0], err
		}
		sorted = sorted && (i == 0 || set[i-1].Label < set[i].Label)
	}
	if sorted {
		return set, nil
	}
	slices.SortStableFunc(set, func(a, b Attribute) int {
		if order := strings.Compare(a.Label, b.Label); order != 0 {
			return order
		}
		return cmp.Compare(a.Key, b.Key)
	})
	kept := set[:0]
	for len(set) > 0 {
		run := 1
		for run < len(set) && set[run].Label == set[0].Label {
			run++
		}
		kept, set = append(kept, join(set[:run])), set[run:]
	}
	return kept, nil
}

func join(run Set) Attribute {
	joined := run[0]
	if len(run) > 1 {
		values := make([]string, len(run))
		for i, a := range run {
			values[i] = a.Value
		}
		joined.Value, joined.Kind = strings.Join(values, ";"), series.Text
	}
	return joined
}

// Find returns the attribute with the given label in a translated set, or nil.
func (s Set) Find(label string) *Attribute {
	low, high := 0, len(s)
	for low < high {
		if middle := (low + high) / 2; s[middle].Label < label {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if low < len(s) && s[low].Label == label {
		return &s[low]
	}
	return nil
}

// Rename moves the attribute to a label that is not taken, by putting a word before its name.
func (a *Attribute) Rename(word string, taken func(label string) bool) {
	for again := true; again; again = taken(a.Label) {
		a.Label, a.Key = word+"_"+a.Label, word+"."+a.Key
	}
}

// AddTo adds the attribute's label to a description, with what the label does not say.
func (a *Attribute) AddTo(d *series.Description) {
	d.Labels = append(d.Labels, labels.Label{Name: a.Label, Value: a.Value})
	if a.Key != a.Label || a.Kind != series.Text {
		d.Traits.Attributes = append(d.Traits.Attributes, series.Attribute{Label: a.Label, Original: a.Key, Kind: a.Kind})
	}
}

// FormatNumber returns an attribute's value as OpenTelemetry prints it.
func FormatNumber(v float64) (string, series.AttributeKind) {
	text := pcommon.NewValueDouble(v).AsString()
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return text, series.Text
	}
	return text, series.Number
}
