package promql

import (
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"

	"github.com/salar/salar/storage/codec"
)

// deriveResetHints marks the histograms that continue the one before, as reading a Prometheus chunk
// does. The store cannot keep this hint: a late write or a deletion changes which one is before.
func deriveResetHints(column []codec.Histogram) {
	var (
		scratch  [2]histogram.FloatHistogram
		previous *histogram.FloatHistogram
	)
	for i, h := range column {
		current := h.Float
		if h.Int != nil {
			current = h.Int.ToFloat(&scratch[i%2])
		}
		if continues(previous, current) {
			if current.CounterResetHint = histogram.NotCounterReset; h.Int != nil {
				h.Int.CounterResetHint = histogram.NotCounterReset
			}
		}
		previous = current
	}
}

func continues(previous, current *histogram.FloatHistogram) bool {
	return previous != nil && current != nil &&
		current.CounterResetHint == histogram.UnknownCounterReset && previous.CounterResetHint != histogram.GaugeType &&
		!value.IsStaleNaN(previous.Sum) && !value.IsStaleNaN(current.Sum) &&
		current.Schema == previous.Schema && current.ZeroThreshold == previous.ZeroThreshold &&
		slices.Equal(current.CustomValues, previous.CustomValues) && !current.DetectReset(previous)
}

// dropBuckets leaves only the counts and sums of float histograms, having first settled from the
// buckets which of them are resets.
func dropBuckets(column []codec.Histogram) {
	var previous *histogram.FloatHistogram
	for i, h := range column {
		current := h.Float
		if current == nil || value.IsStaleNaN(current.Sum) {
			continue
		}
		hint := current.CounterResetHint
		if hint == histogram.UnknownCounterReset && previous != nil {
			if hint = histogram.NotCounterReset; current.DetectReset(previous) {
				hint = histogram.CounterReset
			}
		}
		column[i].Float = &histogram.FloatHistogram{CounterResetHint: hint, Schema: current.Schema, Count: current.Count, Sum: current.Sum}
		previous = current
	}
}

// withoutResetHint is for the histograms of a subquery, whose steps may skip or repeat a reset.
func withoutResetHint(h *histogram.FloatHistogram) *histogram.FloatHistogram {
	if h == nil || h.CounterResetHint == histogram.UnknownCounterReset || h.CounterResetHint == histogram.GaugeType {
		return h
	}
	unhinted := *h
	unhinted.CounterResetHint = histogram.UnknownCounterReset
	return &unhinted
}
