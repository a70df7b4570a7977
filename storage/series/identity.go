package series

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/rowkey"
)

// identity is a valid series in its canonical form. Its memory is borrowed and reused.
type identity struct {
	tenant, metric string
	labels         []labels.Label // sorted, with the metric's name
	lane           lane
	signature      []byte
	id             rowkey.ID

	scratch []byte
}

// describe makes the identity that of d, whose labels it reorders, or says what is wrong with d.
func (ident *identity) describe(tenant string, d *Description, limits *Limits) error {
	if err := checkLabels(d.Labels, limits); err != nil {
		return err
	}
	*ident = identity{tenant: tenant, labels: ident.labels[:0], signature: ident.signature, scratch: ident.scratch}
	if d.Traits.Delta {
		ident.lane = deltaLane
	}
	for _, l := range d.Labels {
		switch {
		case l.Value == "":
			continue
		case l.Name == model.MetricNameLabel:
			if d.Traits.Role == Min || d.Traits.Role == Max {
				l.Value = HiddenName(l.Value, d.Traits.Role)
			}
			ident.metric = l.Value
		case ident.lane != deltaLane && (l.Name == "prometheus_replica" || l.Name == "__replica__"):
			// Deltas keep the label: those of two senders add up, and are not copies.
			ident.lane = replicaLane(string(ident.lane) + l.Value)
			continue
		}
		ident.labels = append(ident.labels, l)
	}
	if ident.metric == "" && !d.MayLackName {
		return errors.New("it has no metric name")
	}
	ident.signature = appendSignature(ident.signature[:0], ident.lane.flags(), ident.labels, &d.Traits)
	ident.hash()
	return nil
}

func (ident *identity) hash() {
	ident.scratch = rowkey.AppendCanonical(ident.scratch[:0], ident.labels)
	ident.id = rowkey.IDOf(ident.scratch)
}

func (ident *identity) bucket(layout rowkey.Layout) int {
	ident.scratch = rowkey.AppendMetric(ident.scratch[:0], ident.tenant, ident.metric)
	ident.scratch = layout.AppendPromoted(ident.scratch, ident.labels)
	return layout.Bucket(ident.scratch)
}

// checkLabels sorts the labels and checks them against the rules and the limits.
func checkLabels(set []labels.Label, limits *Limits) error {
	if len(set) > limits.LabelsPerSeries {
		return fmt.Errorf("it has %d labels, over the limit of %d labels for a series", len(set), limits.LabelsPerSeries)
	}
	sorted := true
	for i, l := range set {
		if err := checkLabel(l, limits); err != nil {
			return err
		}
		sorted = sorted && (i == 0 || set[i-1].Name < l.Name)
	}
	if sorted {
		return nil
	}
	slices.SortFunc(set, func(a, b labels.Label) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(set); i++ {
		if set[i-1].Name == set[i].Name {
			return fmt.Errorf("it repeats the label name %q", set[i].Name)
		}
	}
	return nil
}

func checkLabel(l labels.Label, limits *Limits) error {
	switch {
	case l.Name == "":
		return errors.New("it has a label with an empty name")
	case len(l.Name) > limits.LabelNameBytes:
		return fmt.Errorf("a label name of %d bytes is over the limit of %d bytes for a name", len(l.Name), limits.LabelNameBytes)
	case len(l.Value) > limits.LabelValueBytes:
		return fmt.Errorf("label %q has %d bytes, over the limit of %d bytes for a value", l.Name, len(l.Value), limits.LabelValueBytes)
	case !utf8.ValidString(l.Name) || !utf8.ValidString(l.Value):
		return fmt.Errorf("label %q is not valid UTF-8", l.Name)
	}
	return nil
}

// displayName writes labels as a selector, cut to a length fit for a message.
func displayName(set []labels.Label) string {
	const maxLabels, maxRunes = 32, 120
	metric, pairs := "", []string{}
	for _, l := range set[:min(len(set), maxLabels)] {
		name, value := fmt.Sprintf("%.*s", maxRunes, l.Name), fmt.Sprintf("%.*s", maxRunes, l.Value)
		if metric == "" && name == model.MetricNameLabel && model.LegacyValidation.IsValidMetricName(value) {
			metric = value
			continue
		}
		if !model.LegacyValidation.IsValidLabelName(name) {
			name = strconv.Quote(name)
		}
		pairs = append(pairs, name+"="+strconv.Quote(value))
	}
	return metric + "{" + strings.Join(pairs, ", ") + "}"
}
