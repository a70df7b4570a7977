package remotewrite

import (
	"fmt"
	"math"

	"github.com/prometheus/prometheus/model/histogram"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/slab"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/codec"
)

// The fields of a histogram, which are the same in both versions.
const (
	tagCountInt       = 1<<3 | wire.Varint
	tagCountFloat     = 2<<3 | wire.Fixed64
	tagSum            = 3<<3 | wire.Fixed64
	tagSchema         = 4<<3 | wire.Varint
	tagZeroThreshold  = 5<<3 | wire.Fixed64
	tagZeroCountInt   = 6<<3 | wire.Varint
	tagZeroCountFloat = 7<<3 | wire.Fixed64
	tagNegativeSpans  = 8<<3 | wire.Bytes
	tagPositiveSpans  = 11<<3 | wire.Bytes
	tagResetHint      = 14<<3 | wire.Varint
	tagHistogramTime  = 15<<3 | wire.Varint
	tagHistogramStart = 17<<3 | wire.Varint

	// These may come packed or not, so their numbers stand for them.
	fieldNegativeDeltas = 9
	fieldNegativeCounts = 10
	fieldPositiveDeltas = 12
	fieldPositiveCounts = 13
	fieldCustomValues   = 16

	tagSpanOffset = 1<<3 | wire.Varint
	tagSpanLength = 2<<3 | wire.Varint
)

const histogramWeight = 200

var errTooManyBuckets = fmt.Errorf("a histogram has more than the limit of %d buckets", ingest.MaxBuckets)

// side is the positive or the negative buckets as they came off the wire.
type side struct {
	spans          []histogram.Span
	deltas, counts []uint64
}

func (s *side) reset() { s.spans, s.deltas, s.counts = s.spans[:0], s.deltas[:0], s.counts[:0] }

func (s *side) size() int { return max(len(s.spans), len(s.deltas), len(s.counts)) }

func (s *side) addSpan(message []byte) error {
	var span histogram.Span
	r := wire.NewReader(message)
	for r.Next() {
		switch r.Tag {
		case tagSpanOffset:
			span.Offset = r.Sint32()
		case tagSpanLength:
			span.Length = uint32(r.Uint)
		}
	}
	if len(s.spans) <= ingest.MaxBuckets {
		s.spans = append(s.spans, span)
	}
	return r.Err()
}

// scalars is the fields of a histogram that are not lists.
type scalars struct {
	t, st                                          int64
	isFloat                                        bool
	count, zeroCount                               uint64
	floatCount, floatZeroCount, sum, zeroThreshold float64
	schema                                         int32
	hint                                           histogram.CounterResetHint
}

// histogramParser builds histograms that are valid until it is reset.
type histogramParser struct {
	scalars
	positive, negative side
	custom             []uint64

	ints    slab.Slab[histogram.Histogram]
	floats  slab.Slab[histogram.FloatHistogram]
	spans   slab.Slab[histogram.Span]
	deltas  slab.Slab[int64]
	numbers slab.Slab[float64]
}

func (p *histogramParser) reset() {
	p.ints.Reset()
	p.floats.Reset()
	p.spans.Reset()
	p.deltas.Reset()
	p.numbers.Reset()
}

func (p *histogramParser) parse(message []byte) (codec.Sample, error) {
	p.scalars, p.custom = scalars{}, p.custom[:0]
	p.positive.reset()
	p.negative.reset()
	r := wire.NewReader(message)
	for r.Next() {
		if p.readScalar(&r) {
			continue
		}
		if err := p.readList(&r); err != nil {
			return codec.Sample{}, err
		}
	}
	if err := r.Err(); err != nil {
		return codec.Sample{}, err
	}
	if max(p.positive.size(), p.negative.size(), len(p.custom)) > ingest.MaxBuckets {
		return codec.Sample{}, errTooManyBuckets
	}
	h, err := p.build()
	return codec.Sample{T: p.t, ST: p.st, H: h}, err
}

func (s *scalars) readScalar(r *wire.Reader) bool {
	switch r.Tag {
	case tagCountInt:
		s.count, s.isFloat = r.Uint, false
	case tagCountFloat:
		s.floatCount, s.isFloat = r.Float(), true
	case tagSum:
		s.sum = r.Float()
	case tagSchema:
		s.schema = r.Sint32()
	case tagZeroThreshold:
		s.zeroThreshold = r.Float()
	case tagZeroCountInt:
		s.zeroCount = r.Uint
	case tagZeroCountFloat:
		s.floatZeroCount = r.Float()
	case tagResetHint:
		if r.Uint <= uint64(histogram.GaugeType) {
			s.hint = histogram.CounterResetHint(r.Uint)
		}
	case tagHistogramTime:
		s.t = r.Int()
	case tagHistogramStart:
		s.st = r.Int()
	default:
		return false
	}
	return true
}

func (p *histogramParser) readList(r *wire.Reader) error {
	switch field := r.Tag >> 3; {
	case r.Tag == tagNegativeSpans:
		return p.negative.addSpan(r.Bytes())
	case r.Tag == tagPositiveSpans:
		return p.positive.addSpan(r.Bytes())
	case field == fieldNegativeDeltas:
		p.negative.deltas = r.Varints(p.negative.deltas, ingest.MaxBuckets)
	case field == fieldPositiveDeltas:
		p.positive.deltas = r.Varints(p.positive.deltas, ingest.MaxBuckets)
	case field == fieldNegativeCounts:
		p.negative.counts = r.Fixed64s(p.negative.counts, ingest.MaxBuckets)
	case field == fieldPositiveCounts:
		p.positive.counts = r.Fixed64s(p.positive.counts, ingest.MaxBuckets)
	case field == fieldCustomValues:
		p.custom = r.Fixed64s(p.custom, ingest.MaxBuckets)
	}
	return nil
}

func (p *histogramParser) build() (h codec.Histogram, err error) {
	tooFine := p.schema > histogram.ExponentialSchemaMax && p.schema <= histogram.ExponentialSchemaMaxReserved
	if p.isFloat {
		if h.Float = p.buildFloat(); tooFine {
			err = h.Float.ReduceResolution(histogram.ExponentialSchemaMax)
		}
	} else if h.Int = p.buildInt(); tooFine {
		err = h.Int.ReduceResolution(histogram.ExponentialSchemaMax)
	}
	return h, err
}

func (p *histogramParser) buildInt() *histogram.Histogram {
	h := p.ints.New()
	*h = histogram.Histogram{
		CounterResetHint: p.hint,
		Schema:           p.schema,
		ZeroThreshold:    p.zeroThreshold,
		ZeroCount:        p.zeroCount,
		Count:            p.count,
		Sum:              p.sum,
		PositiveSpans:    p.spans.Copy(p.positive.spans),
		NegativeSpans:    p.spans.Copy(p.negative.spans),
		PositiveBuckets:  convert(&p.deltas, p.positive.deltas, wire.Unzigzag),
		NegativeBuckets:  convert(&p.deltas, p.negative.deltas, wire.Unzigzag),
		CustomValues:     convert(&p.numbers, p.custom, math.Float64frombits),
	}
	return h
}

func (p *histogramParser) buildFloat() *histogram.FloatHistogram {
	h := p.floats.New()
	*h = histogram.FloatHistogram{
		CounterResetHint: p.hint,
		Schema:           p.schema,
		ZeroThreshold:    p.zeroThreshold,
		ZeroCount:        p.floatZeroCount,
		Count:            p.floatCount,
		Sum:              p.sum,
		PositiveSpans:    p.spans.Copy(p.positive.spans),
		NegativeSpans:    p.spans.Copy(p.negative.spans),
		PositiveBuckets:  convert(&p.numbers, p.positive.counts, math.Float64frombits),
		NegativeBuckets:  convert(&p.numbers, p.negative.counts, math.Float64frombits),
		CustomValues:     convert(&p.numbers, p.custom, math.Float64frombits),
	}
	return h
}

func convert[T any](s *slab.Slab[T], raw []uint64, decode func(uint64) T) []T {
	values := s.Make(len(raw))
	for i, bits := range raw {
		values[i] = decode(bits)
	}
	return values
}
