package promql

import (
	"context"
	"slices"
	"sync"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// forerunners returns the last sample shortly before a range, for each series where that is a
// histogram, keyed by the bytes of its labels.
type forerunners func() (map[string]*histogram.FloatHistogram, error)

// newForerunners returns a function that reads the store when it is first called, so a query that
// meets no histograms pays nothing.
func newForerunners(ctx context.Context, job *scan.Job, store scan.Source, query series.Query) forerunners {
	return sync.OnceValues(func() (map[string]*histogram.FloatHistogram, error) {
		if query.Min <= 0 {
			return nil, nil
		}
		query.Min, query.Max = query.Min-defaultLookback.Milliseconds(), query.Min-1
		selection, err := store.Select(ctx, query)
		if err != nil {
			return nil, storageError(err)
		}
		defer selection.Close()
		found := map[string]*histogram.FloatHistogram{}
		for part := 0; part < selection.Parts() && err == nil; part++ {
			err = selection.Read(ctx, part, nil, func(i int, samples *codec.Samples) error {
				h := samples.At(samples.Len() - 1).H.ToFloat()
				if h == nil {
					return nil
				}
				found[string(selection.Labels(i).Bytes(nil))] = h
				return job.Reserve(seriesBytes + int64(h.Size()))
			})
		}
		return found, storageError(err)
	})
}

// derive gives a series' histograms their hints. Without forerunners the first has none.
func (f forerunners) derive(selection scan.Selection, i int, column []codec.Histogram) error {
	var previous *histogram.FloatHistogram
	if f != nil && len(column) > 0 && !column[0].IsZero() {
		found, err := f()
		if err != nil {
			return err
		}
		previous = found[string(selection.Labels(i).Bytes(nil))]
	}
	deriveResetHints(previous, column)
	return nil
}

// prepare gives a series' histograms the form in which Prometheus's engine sees them: floats, with
// hints, and without buckets if the query needs only their counts and sums.
func (f forerunners) prepare(selection scan.Selection, i int, column []codec.Histogram, skipBuckets bool) error {
	for j, h := range column {
		column[j] = codec.Histogram{Float: h.ToFloat()}
	}
	err := f.derive(selection, i, column)
	if skipBuckets {
		dropBuckets(column)
	}
	return err
}

// needsFirstHint reports whether a function's result or annotations can depend on the hint of the
// first histogram that is read.
func needsFirstHint(function string) bool {
	return function != "rate" && function != "increase" && function != "irate"
}

// deriveResetHints marks the histograms that continue the one before, as reading a Prometheus chunk
// does. The store cannot keep this hint: a late write or a deletion changes which one is before.
func deriveResetHints(previous *histogram.FloatHistogram, column []codec.Histogram) {
	var scratch [2]histogram.FloatHistogram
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
