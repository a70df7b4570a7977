package demo

import (
	"math"
	"slices"
	"strconv"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// latencies is a cumulative histogram of seconds.
type latencies interface {
	observe(seconds float64)
	// record adds the histogram's present state, with an exemplar if there is a trace.
	record(out *recorder, m metric, pairs []string, traced *trace)
}

type trace struct {
	id      string
	seconds float64
}

// attach adds the trace to the series that was recorded last.
func (t *trace) attach(out *recorder) {
	out.batch.AddExemplar(exemplar.Exemplar{Labels: labels.FromStrings("trace_id", t.id), Value: t.seconds, Ts: out.now, HasTs: true})
}

type classic struct {
	bounds, counts []float64
	sum            float64
}

func newClassic() latencies {
	bounds := []float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, math.Inf(1)}
	return &classic{bounds: bounds, counts: make([]float64, len(bounds))}
}

func (h *classic) bucket(seconds float64) int {
	i, _ := slices.BinarySearch(h.bounds, seconds)
	return i
}

func (h *classic) observe(seconds float64) {
	h.counts[h.bucket(seconds)]++
	h.sum += seconds
}

func (h *classic) record(out *recorder, m metric, pairs []string, traced *trace) {
	var count float64
	for i, bound := range h.bounds {
		count += h.counts[i]
		out.float(m.part(series.Bucket, "_bucket"), count, pairs, labels.BucketLabel, strconv.FormatFloat(bound, 'g', -1, 64))
		if traced != nil && h.bucket(traced.seconds) == i {
			traced.attach(out)
		}
	}
	out.float(m.part(series.Sum, "_sum"), h.sum, pairs)
	out.float(m.part(series.Count, "_count"), count, pairs)
}

// A native histogram has four buckets for each doubling, from a millisecond to 16 seconds.
const (
	nativeSchema          = 2
	firstIndex, lastIndex = -40, 16
)

type native struct {
	counts     [lastIndex - firstIndex + 1]float64
	count, sum float64
}

func newNative() latencies { return &native{} }

func (h *native) observe(seconds float64) {
	index := int(math.Ceil(math.Log2(seconds) * (1 << nativeSchema)))
	h.counts[min(max(index, firstIndex), lastIndex)-firstIndex]++
	h.count++
	h.sum += seconds
}

func (h *native) record(out *recorder, m metric, pairs []string, traced *trace) {
	state := &histogram.FloatHistogram{
		Schema: nativeSchema, Count: h.count, Sum: h.sum,
		PositiveSpans: []histogram.Span{{Offset: firstIndex, Length: uint32(len(h.counts))}}, PositiveBuckets: slices.Clone(h.counts[:]),
	}
	out.begin(m, pairs)
	out.batch.AddHistogram(out.now, out.started, codec.Histogram{Float: state.Compact(0)})
	if traced != nil {
		traced.attach(out)
	}
}
