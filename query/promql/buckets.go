package promql

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/query/scan"
)

// histogramQuantile covers a constant quantile of classic histograms, or of native ones.
func (ev *evaluator) histogramQuantile(e *parser.Call, g grid) (operand, error) {
	q, ok := constant(e.Args[0])
	if !ok || !isQuantile(q) {
		return whole(ev.delegate(e, g))
	}
	t, err := ev.table(e.Args[1], g)
	if err != nil {
		return operand{}, err
	}
	if !slices.ContainsFunc(t, func(r row) bool { return r.hasFloats() }) {
		return lazy(ev.nativeQuantile(e, q, ev.streamOf(t, g.Steps)))
	}
	histograms, ok := groupBuckets(t)
	if !ok {
		return whole(ev.delegate(e, g, known{e.Args[1], t}))
	}
	return whole(ev.recharge(func() (table, error) { return ev.classicQuantile(e, q, histograms, g) }, t))
}

func (ev *evaluator) nativeQuantile(e *parser.Call, q float64, s stream) (stream, error) {
	return ev.dropName(s.then(func(notes *annotations.Annotations) stage {
		return func(_ int, c column) column {
			for k, h := range c.histograms {
				if h != nil {
					var remarks annotations.Annotations
					c.values[k], remarks = prom.HistogramQuantile(q, h, "", e.Args[1].PositionRange())
					notes.Merge(remarks)
				}
			}
			return column{values: c.values}
		}
	}))
}

type classicHistogram struct {
	labels  labels.Labels
	buckets []bucket
}

type bucket struct {
	bound  float64
	counts []float64
}

// groupBuckets reports false unless every row is a classic bucket.
func groupBuckets(t table) ([]classicHistogram, bool) {
	var (
		histograms scan.Groups[classicHistogram]
		key        []byte
	)
	builder := labels.NewBuilder(labels.EmptyLabels())
	for _, r := range t {
		bound, err := strconv.ParseFloat(r.labels.Get(model.BucketLabel), 64)
		if err != nil || math.IsNaN(bound) || r.hasHistograms() {
			return nil, false
		}
		key = r.labels.BytesWithoutLabels(key, model.BucketLabel)
		h, found := histograms.Find(key)
		if !found {
			builder.Reset(withoutName(r.labels))
			h.labels = builder.Del(model.BucketLabel).Labels()
		}
		h.buckets = append(h.buckets, bucket{bound, r.values})
	}
	return histograms.Values, true
}

func (ev *evaluator) classicQuantile(e *parser.Call, q float64, histograms []classicHistogram, g grid) (table, error) {
	type worker struct {
		buckets prom.Buckets
		notes   annotations.Annotations
	}
	t := make(table, len(histograms))
	workers, err := inParallel(ev, len(t), 4*len(histograms[0].buckets)*g.Steps, func(w *worker, i int) error {
		h := histograms[i]
		slices.SortStableFunc(h.buckets, func(a, b bucket) int { return cmp.Compare(a.bound, b.bound) })
		// Each step's result replaces a count that has just been read.
		result := h.buckets[0].counts
		for k := range result {
			buckets := w.buckets[:0]
			for _, b := range h.buckets {
				if isValue(b.counts[k]) {
					buckets = append(buckets, prom.Bucket{UpperBound: b.bound, Count: b.counts[k]})
				}
			}
			if w.buckets = buckets; len(buckets) == 0 {
				continue
			}
			value, forced, _, lowest, highest, largestFall := prom.BucketQuantile(q, buckets)
			if result[k] = value; forced {
				w.notes.Add(annotations.NewHistogramQuantileForcedMonotonicityInfo("", e.Args[1].PositionRange(), g.At(k), lowest, highest, largestFall))
			}
		}
		t[i] = row{h.labels, column{values: result}}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, w := range workers {
		ev.notes.Merge(w.notes)
	}
	return t.merged()
}
