package export

import (
	"encoding/json"

	"github.com/prometheus/prometheus/model/histogram"

	"github.com/salar/salar/storage/codec"
)

// histogramJSON is a native histogram in either form: the counts are uint64 or Float.
type histogramJSON[Count any] struct {
	Float         bool        `json:"float,omitempty"`
	Hint          string      `json:"hint,omitempty"`
	Schema        int32       `json:"schema"`
	Count         Count       `json:"count"`
	Sum           Float       `json:"sum"`
	ZeroThreshold Float       `json:"zeroThreshold"`
	ZeroCount     Count       `json:"zeroCount"`
	Positive      side[Count] `json:"positive,omitzero"`
	Negative      side[Count] `json:"negative,omitzero"`
	Bounds        []Float     `json:"bounds,omitempty"`
}

// side holds each bucket's own count, not its difference from the one before.
type side[Count any] struct {
	Spans  []span  `json:"spans,omitempty"`
	Counts []Count `json:"counts,omitempty"`
}

type span struct {
	Offset int32  `json:"offset"`
	Length uint32 `json:"length"`
}

func convert[From, To any](from []From, f func(From) To) (to []To) {
	for _, v := range from {
		to = append(to, f(v))
	}
	return to
}

func toFloats(values []float64) []Float {
	return convert(values, func(v float64) Float { return Float(v) })
}

func fromFloats(values []Float) []float64 {
	return convert(values, func(v Float) float64 { return float64(v) })
}

func newSide[Count any](spans []histogram.Span, counts []Count) side[Count] {
	return side[Count]{convert(spans, func(s histogram.Span) span { return span(s) }), counts}
}

func (s side[Count]) spans() []histogram.Span {
	return convert(s.Spans, func(s span) histogram.Span { return histogram.Span(s) })
}

func toCounts(steps []int64) []uint64 {
	var count int64
	return convert(steps, func(step int64) uint64 {
		count += step
		return uint64(count)
	})
}

func toSteps(counts []uint64) []int64 {
	var previous uint64
	return convert(counts, func(count uint64) int64 {
		step := int64(count - previous)
		previous = count
		return step
	})
}

func histogramToJSON(h codec.Histogram) any {
	if i := h.Int; i != nil {
		return histogramJSON[uint64]{
			Hint: nameOf(hintNames, i.CounterResetHint), Schema: i.Schema, Count: i.Count, Sum: Float(i.Sum),
			ZeroThreshold: Float(i.ZeroThreshold), ZeroCount: i.ZeroCount, Bounds: toFloats(i.CustomValues),
			Positive: newSide(i.PositiveSpans, toCounts(i.PositiveBuckets)),
			Negative: newSide(i.NegativeSpans, toCounts(i.NegativeBuckets)),
		}
	}
	f := h.Float
	return histogramJSON[Float]{
		Float: true, Hint: nameOf(hintNames, f.CounterResetHint), Schema: f.Schema, Count: Float(f.Count), Sum: Float(f.Sum),
		ZeroThreshold: Float(f.ZeroThreshold), ZeroCount: Float(f.ZeroCount), Bounds: toFloats(f.CustomValues),
		Positive: newSide(f.PositiveSpans, toFloats(f.PositiveBuckets)),
		Negative: newSide(f.NegativeSpans, toFloats(f.NegativeBuckets)),
	}
}

// ParseHistogram reads the JSON of a native histogram. It does not validate it.
func ParseHistogram(text []byte) (codec.Histogram, error) {
	var i histogramJSON[uint64]
	if err := json.Unmarshal(text, &i); !i.Float {
		hint := valueOf[histogram.CounterResetHint](hintNames, i.Hint, &err)
		return codec.Histogram{Int: &histogram.Histogram{
			CounterResetHint: hint, Schema: i.Schema, Count: i.Count, Sum: float64(i.Sum),
			ZeroThreshold: float64(i.ZeroThreshold), ZeroCount: i.ZeroCount, CustomValues: fromFloats(i.Bounds),
			PositiveSpans: i.Positive.spans(), PositiveBuckets: toSteps(i.Positive.Counts),
			NegativeSpans: i.Negative.spans(), NegativeBuckets: toSteps(i.Negative.Counts),
		}}, err
	}
	var f histogramJSON[Float]
	err := json.Unmarshal(text, &f)
	hint := valueOf[histogram.CounterResetHint](hintNames, f.Hint, &err)
	return codec.Histogram{Float: &histogram.FloatHistogram{
		CounterResetHint: hint, Schema: f.Schema, Count: float64(f.Count), Sum: float64(f.Sum),
		ZeroThreshold: float64(f.ZeroThreshold), ZeroCount: float64(f.ZeroCount), CustomValues: fromFloats(f.Bounds),
		PositiveSpans: f.Positive.spans(), PositiveBuckets: fromFloats(f.Positive.Counts),
		NegativeSpans: f.Negative.spans(), NegativeBuckets: fromFloats(f.Negative.Counts),
	}}, err
}
