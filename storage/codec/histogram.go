package codec

import (
	"encoding/binary"
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
)

// shape is the part of a histogram that seldom changes from one sample to the next.
type shape struct {
	float         bool
	schema        int32
	zeroThreshold float64
	// spans and buckets describe the positive side, then the negative.
	spans   [2][]histogram.Span
	buckets [2]int
	bounds  []float64
}

// The flags that start a shape.
const (
	floatShape = 1 << iota
	withZeroThreshold
	withPositive
	withNegative
	withBounds
	withSameBounds
	unknownShape
)

func shapeOf(h Histogram) shape {
	if i := h.Int; i != nil {
		return shape{
			schema: i.Schema, zeroThreshold: i.ZeroThreshold, bounds: i.CustomValues,
			spans:   [2][]histogram.Span{i.PositiveSpans, i.NegativeSpans},
			buckets: [2]int{len(i.PositiveBuckets), len(i.NegativeBuckets)},
		}
	}
	f := h.Float
	return shape{
		float: true, schema: f.Schema, zeroThreshold: f.ZeroThreshold, bounds: f.CustomValues,
		spans:   [2][]histogram.Span{f.PositiveSpans, f.NegativeSpans},
		buckets: [2]int{len(f.PositiveBuckets), len(f.NegativeBuckets)},
	}
}

func (h Histogram) hint() histogram.CounterResetHint {
	if h.Int != nil {
		return h.Int.CounterResetHint
	}
	return h.Float.CounterResetHint
}

func (s *shape) equal(other *shape) bool {
	return s.float == other.float && s.schema == other.schema && s.buckets == other.buckets &&
		toBits(s.zeroThreshold) == toBits(other.zeroThreshold) &&
		slices.Equal(s.spans[0], other.spans[0]) && slices.Equal(s.spans[1], other.spans[1]) &&
		equalInts(bitsOf(s.bounds), bitsOf(other.bounds))
}

// appendTo writes the shape, leaving out custom bounds that the reader already knows.
func (s *shape) appendTo(dst []byte, knownBounds []float64) []byte {
	head := len(dst)
	dst = binary.AppendVarint(append(dst, byte(oneIf(s.float)*floatShape)), int64(s.schema))
	if toBits(s.zeroThreshold) != 0 {
		dst[head] |= withZeroThreshold
		dst = appendScalar(dst, s.zeroThreshold)
	}
	for side, spans := range s.spans {
		if len(spans) == 0 && s.buckets[side] == 0 {
			continue
		}
		dst[head] |= withPositive << side
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(s.buckets[side])), uint64(len(spans)))
		for _, span := range spans {
			dst = binary.AppendUvarint(binary.AppendVarint(dst, int64(span.Offset)), uint64(span.Length))
		}
	}
	switch {
	case len(s.bounds) == 0:
	case equalInts(bitsOf(s.bounds), bitsOf(knownBounds)):
		dst[head] |= withSameBounds
	default:
		dst[head] |= withBounds
		dst = appendScalars(binary.AppendUvarint(dst, uint64(len(s.bounds))), s.bounds)
	}
	return dst
}

// readShape relies on each bucket taking at least one of the bytes that follow.
func readShape(r *reader, knownBounds []float64) shape {
	flags := r.count(unknownShape - 1)
	s := shape{float: flags&floatShape != 0, schema: int32(r.varint())}
	if flags&withZeroThreshold != 0 {
		s.zeroThreshold = r.scalar()
	}
	for side := range s.spans {
		if flags&(withPositive<<side) == 0 {
			continue
		}
		s.buckets[side] = r.count(len(r.rest))
		s.spans[side] = makeOrNil[histogram.Span](r.count(len(r.rest) / 2))
		for i := range s.spans[side] {
			s.spans[side][i] = histogram.Span{Offset: int32(r.varint()), Length: uint32(r.uvarint())}
		}
	}
	if flags&withBounds != 0 {
		s.bounds = r.scalars(makeOrNil[float64](r.count(len(r.rest))))
	} else if flags&withSameBounds != 0 {
		s.bounds = knownBounds
	}
	return s
}

func makeOrNil[T any](n int) []T {
	if n == 0 {
		return nil
	}
	return make([]T, n)
}

// carve takes n elements off a slab. Appending to them cannot reach their neighbours.
func carve[T any](slab *[]T, n int) []T {
	if n == 0 {
		return nil
	}
	part := (*slab)[:n:n]
	*slab = (*slab)[n:]
	return part
}

// emptyInt returns an integer histogram of this shape, with its buckets carved from a slab.
func (s *shape) emptyInt(hint histogram.CounterResetHint, slab *[]int64) histogram.Histogram {
	return histogram.Histogram{
		CounterResetHint: hint, Schema: s.schema, ZeroThreshold: s.zeroThreshold, CustomValues: s.bounds,
		PositiveSpans: s.spans[0], PositiveBuckets: carve(slab, s.buckets[0]),
		NegativeSpans: s.spans[1], NegativeBuckets: carve(slab, s.buckets[1]),
	}
}

// emptyFloat is emptyInt for the float form.
func (s *shape) emptyFloat(hint histogram.CounterResetHint, slab *[]float64) histogram.FloatHistogram {
	return histogram.FloatHistogram{
		CounterResetHint: hint, Schema: s.schema, ZeroThreshold: s.zeroThreshold, CustomValues: s.bounds,
		PositiveSpans: s.spans[0], PositiveBuckets: carve(slab, s.buckets[0]),
		NegativeSpans: s.spans[1], NegativeBuckets: carve(slab, s.buckets[1]),
	}
}

// AppendHistogram appends a histogram, which is not zero, in a form that stands alone.
func AppendHistogram(dst []byte, h Histogram) []byte {
	s := shapeOf(h)
	dst = append(s.appendTo(dst, nil), byte(h.hint()))
	if i := h.Int; i != nil {
		dst = appendScalar(binary.AppendUvarint(binary.AppendUvarint(dst, i.Count), i.ZeroCount), i.Sum)
		return appendVarints(appendVarints(dst, i.PositiveBuckets), i.NegativeBuckets)
	}
	f := h.Float
	dst = appendScalar(appendScalar(appendScalar(dst, f.Count), f.ZeroCount), f.Sum)
	return appendScalars(appendScalars(dst, f.PositiveBuckets), f.NegativeBuckets)
}

// ReadHistogram reads the histogram at the start of src. It shares no memory with src.
func ReadHistogram(src []byte) (h Histogram, rest []byte, err error) {
	r := reader{rest: src}
	s := readShape(&r, nil)
	hint, buckets := histogram.CounterResetHint(r.byte()), s.buckets[0]+s.buckets[1]
	if s.float {
		count, zeroCount, sum := r.scalar(), r.scalar(), r.scalar()
		slab := r.scalars(make([]float64, buckets))
		h.Float = new(s.emptyFloat(hint, &slab))
		h.Float.Count, h.Float.ZeroCount, h.Float.Sum = count, zeroCount, sum
	} else {
		count, zeroCount, sum := r.uvarint(), r.uvarint(), r.scalar()
		slab := make([]int64, buckets)
		r.varints(slab)
		h.Int = new(s.emptyInt(hint, &slab))
		h.Int.Count, h.Int.ZeroCount, h.Int.Sum = count, zeroCount, sum
	}
	if r.failed {
		return Histogram{}, nil, ErrCorrupt
	}
	return h, r.rest, nil
}
