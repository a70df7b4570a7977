package rig

import (
	"fmt"
	"math"

	"github.com/prometheus/common/model"
)

// Tolerance is the relative difference between two right answers that add in different orders.
const Tolerance = 1e-9

// Compare returns the first difference between two PromQL results, or nil. Series may come in any
// order. Values may differ by the relative tolerance; at zero, even the sign of a zero counts.
func Compare(want, got model.Value, tolerance float64) error {
	if want.Type() != got.Type() {
		return fmt.Errorf("got a %s, want a %s", got.Type(), want.Type())
	}
	wantSeries, gotSeries := AsMatrix(want), AsMatrix(got)
	byLabels := make(map[model.Fingerprint]*model.SampleStream, len(gotSeries))
	for _, s := range gotSeries {
		byLabels[s.Metric.Fingerprint()] = s
	}
	for _, w := range wantSeries {
		g, ok := byLabels[w.Metric.Fingerprint()]
		if !ok {
			return fmt.Errorf("%s is missing: got %d series, want %d", w.Metric, len(gotSeries), len(wantSeries))
		}
		if err := compareSeries(w, g, tolerance); err != nil {
			return fmt.Errorf("%s: %w", w.Metric, err)
		}
	}
	if len(wantSeries) != len(gotSeries) {
		return fmt.Errorf("got %d series, want %d", len(gotSeries), len(wantSeries))
	}
	return nil
}

// AsMatrix gives every kind of result the same shape. A string becomes a label.
func AsMatrix(value model.Value) model.Matrix {
	var matrix model.Matrix
	switch v := value.(type) {
	case model.Matrix:
		matrix = v
	case model.Vector:
		for _, s := range v {
			series := &model.SampleStream{Metric: s.Metric}
			if s.Histogram != nil {
				series.Histograms = []model.SampleHistogramPair{{Timestamp: s.Timestamp, Histogram: s.Histogram}}
			} else {
				series.Values = []model.SamplePair{{Timestamp: s.Timestamp, Value: s.Value}}
			}
			matrix = append(matrix, series)
		}
	case *model.Scalar:
		matrix = model.Matrix{{Values: []model.SamplePair{{Timestamp: v.Timestamp, Value: v.Value}}}}
	case *model.String:
		matrix = model.Matrix{{Metric: model.Metric{"string": model.LabelValue(v.Value)}}}
	}
	return matrix
}

func compareSeries(want, got *model.SampleStream, tolerance float64) error {
	if len(want.Values) != len(got.Values) || len(want.Histograms) != len(got.Histograms) {
		return fmt.Errorf("got %d floats and %d histograms, want %d and %d",
			len(got.Values), len(got.Histograms), len(want.Values), len(want.Histograms))
	}
	for i, w := range want.Values {
		if g := got.Values[i]; g.Timestamp != w.Timestamp || !Near(w.Value, g.Value, tolerance) {
			return fmt.Errorf("got %s, want %s", g, w)
		}
	}
	for i, w := range want.Histograms {
		if g := got.Histograms[i]; g.Timestamp != w.Timestamp || !nearHistogram(w.Histogram, g.Histogram, tolerance) {
			return fmt.Errorf("got %s, want %s", g, w)
		}
	}
	return nil
}

func nearHistogram(want, got *model.SampleHistogram, tolerance float64) bool {
	if len(want.Buckets) != len(got.Buckets) {
		return false
	}
	for i, w := range want.Buckets {
		g := got.Buckets[i]
		if g.Boundaries != w.Boundaries || g.Lower != w.Lower || g.Upper != w.Upper || !Near(w.Count, g.Count, tolerance) {
			return false
		}
	}
	return Near(want.Count, got.Count, tolerance) && Near(want.Sum, got.Sum, tolerance)
}

// Near reports whether two values have the same bits or are finite and within a relative
// tolerance. All NaNs are alike, since JSON does not tell them apart.
func Near[F ~float64](want, got F, tolerance float64) bool {
	w, g := float64(want), float64(got)
	if math.Float64bits(w) == math.Float64bits(g) || math.IsNaN(w) && math.IsNaN(g) {
		return true
	}
	scale := max(math.Abs(w), math.Abs(g))
	return tolerance > 0 && !math.IsInf(scale, 0) && math.Abs(w-g) <= tolerance*scale
}
