package ingest

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
)

// NameSeries prints labels for a message, shortened however many and long they are.
func NameSeries(set []labels.Label) string {
	const shown = 16
	var pairs []string
	for _, label := range set[:min(len(set), shown)] {
		pairs = append(pairs, fmt.Sprintf("%.100q=%.100q", label.Name, label.Value))
	}
	if len(set) > shown {
		pairs = append(pairs, "…")
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

// ExemplarLabels builds an exemplar's labels, unless they are over OpenMetrics's limit. It looks
// at no more of them than the limit allows, however long they are.
func ExemplarLabels(builder *labels.ScratchBuilder, set []labels.Label) (labels.Labels, bool) {
	builder.Reset()
	room := exemplar.ExemplarMaxLabelSetLength
	for _, label := range set {
		if label.Value == "" {
			continue
		}
		if len(label.Name)+len(label.Value) > room*utf8.UTFMax {
			return labels.EmptyLabels(), false
		}
		if room -= utf8.RuneCountInString(label.Name) + utf8.RuneCountInString(label.Value); room < 0 {
			return labels.EmptyLabels(), false
		}
		builder.Add(label.Name, label.Value)
	}
	builder.Sort()
	return builder.Labels(), true
}

// AddExemplar adds an exemplar to the batch's current entry.
func (q *Request) AddExemplar(e exemplar.Exemplar) {
	const weight = 48
	q.Weigh(weight + int(e.Labels.ByteSize()))
	q.Batch.AddExemplar(e)
}
