package promql

import (
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/tsdb/chunkenc"

	"github.com/salar/salar/storage/codec"
)

// iterator walks columns as a chunkenc.Iterator.
type iterator struct {
	samples *codec.Samples
	i       int
	err     error
}

func newIterator(reuse chunkenc.Iterator, samples *codec.Samples, err error) *iterator {
	it, ok := reuse.(*iterator)
	if !ok {
		it = new(iterator)
	}
	*it = iterator{samples: samples, i: -1, err: err}
	return it
}

func (it *iterator) Next() chunkenc.ValueType {
	it.i = min(it.i+1, len(it.samples.T))
	return it.valueType()
}

func (it *iterator) Seek(t int64) chunkenc.ValueType { //nolint:govet // The interface is not io.Seeker.
	it.i = max(it.i, 0)
	if rest := it.samples.T[it.i:]; len(rest) > 0 && rest[0] < t {
		skipped, _ := slices.BinarySearch(rest, t)
		it.i += skipped
	}
	return it.valueType()
}

func (it *iterator) valueType() chunkenc.ValueType {
	switch s := it.samples; {
	case it.i == len(s.T):
		return chunkenc.ValNone
	case len(s.H) == 0 || s.H[it.i].IsZero():
		return chunkenc.ValFloat
	case s.H[it.i].Int != nil:
		return chunkenc.ValHistogram
	default:
		return chunkenc.ValFloatHistogram
	}
}

func (it *iterator) At() (int64, float64) { return it.AtT(), it.samples.V[it.i] }
func (it *iterator) AtT() int64           { return it.samples.T[it.i] }
func (it *iterator) Err() error           { return it.err }

func (it *iterator) AtST() int64 {
	if len(it.samples.ST) == 0 {
		return 0
	}
	return it.samples.ST[it.i]
}

func (it *iterator) AtHistogram(into *histogram.Histogram) (int64, *histogram.Histogram) {
	if into == nil {
		into = new(histogram.Histogram)
	}
	it.samples.H[it.i].Int.CopyTo(into)
	return it.AtT(), into
}

func (it *iterator) AtFloatHistogram(into *histogram.FloatHistogram) (int64, *histogram.FloatHistogram) {
	h := it.samples.H[it.i]
	if h.Int != nil {
		return it.AtT(), h.Int.ToFloat(into)
	}
	if into == nil {
		into = new(histogram.FloatHistogram)
	}
	h.Float.CopyTo(into)
	return it.AtT(), into
}
