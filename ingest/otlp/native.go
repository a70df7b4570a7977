package otlp

import (
	"errors"
	"fmt"
	"math"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/slab"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/codec"
)

const (
	tagOffset         = 1<<3 | wire.Varint
	fieldBucketCounts = 2

	// defaultZeroThreshold is Prometheus's, for a point that states none.
	defaultZeroThreshold = 1e-128
	histogramWeight      = 200
)

var (
	errScale       = fmt.Errorf("an exponential histogram's scale is below %d", histogram.ExponentialSchemaMin)
	errBucketIndex = errors.New("an exponential histogram has a bucket whose index is out of range")
)

// addExponential adds a native histogram.
func (d *decoder) addExponential(p *point) error {
	h, err := d.native.build(p)
	if err != nil {
		return err
	}
	d.Start(p.key, p.labelBytes, p.origin)
	d.Weigh(histogramWeight + 16*(len(h.PositiveBuckets)+len(h.NegativeBuckets)))
	d.Batch.AddHistogram(p.t, p.st, codec.Histogram{Int: h})
	if p.has(exemplarsField) {
		d.addExemplars(d.parseExemplars(p))
	}
	d.addExtremes(p)
	return nil
}

// nativeBuilder builds histograms that are valid until it is reset.
type nativeBuilder struct {
	counts []uint64
	spans  []histogram.Span
	deltas []int64

	histograms slab.Slab[histogram.Histogram]
	spanSlab   slab.Slab[histogram.Span]
	deltaSlab  slab.Slab[int64]
}

func (b *nativeBuilder) reset() {
	b.histograms.Reset()
	b.spanSlab.Reset()
	b.deltaSlab.Reset()
}

func (b *nativeBuilder) build(p *point) (h *histogram.Histogram, err error) {
	h = b.histograms.New()
	if p.stale {
		h.Sum = math.Float64frombits(value.StaleNaN)
		return h, nil
	}
	if p.scale < histogram.ExponentialSchemaMin {
		return nil, errScale
	}
	h.Schema = min(p.scale, histogram.ExponentialSchemaMax)
	h.Count, h.Sum, h.ZeroCount, h.ZeroThreshold = p.count, p.value, p.zeroCount, defaultZeroThreshold
	if p.threshold > 0 {
		h.ZeroThreshold = p.threshold
	}
	if p.has(positiveField) {
		h.PositiveSpans, h.PositiveBuckets, err = b.side(p.positive, p.scale-h.Schema)
	}
	if p.has(negativeField) && err == nil {
		h.NegativeSpans, h.NegativeBuckets, err = b.side(p.negative, p.scale-h.Schema)
	}
	return h, err
}

// side turns dense counts into sparse deltas, merging 2^shift neighbours into each bucket. OTLP
// numbers a bucket by its lower bound and Prometheus by its upper, which is one more.
func (b *nativeBuilder) side(message []byte, shift int32) ([]histogram.Span, []int64, error) {
	offset, err := b.parseCounts(message)
	if err != nil {
		return nil, nil, err
	}
	b.spans, b.deltas = b.spans[:0], b.deltas[:0]
	var next, previous int64 // the index after the last bucket, and that bucket's count
	for i, count := range b.counts {
		if count == 0 {
			continue
		}
		index := (offset+int64(i))>>shift + 1
		if index > math.MaxInt32 {
			return nil, nil, errBucketIndex
		}
		if len(b.spans) > 0 && index < next {
			b.deltas[len(b.deltas)-1] += int64(count)
			previous += int64(count)
			continue
		}
		if len(b.spans) == 0 || index > next {
			b.spans = append(b.spans, histogram.Span{Offset: int32(index - next)})
		}
		b.spans[len(b.spans)-1].Length++
		b.deltas = append(b.deltas, int64(count)-previous)
		next, previous = index+1, int64(count)
	}
	return b.spanSlab.Copy(b.spans), b.deltaSlab.Copy(b.deltas), nil
}

func (b *nativeBuilder) parseCounts(message []byte) (offset int64, err error) {
	b.counts = b.counts[:0]
	r := wire.NewReader(message)
	for r.Next() {
		if r.Tag == tagOffset {
			offset = int64(r.Sint32())
		} else if r.Tag>>3 == fieldBucketCounts {
			b.counts = r.Varints(b.counts, ingest.MaxBuckets)
		}
	}
	if len(b.counts) > ingest.MaxBuckets {
		return 0, errTooManyBuckets
	}
	return offset, r.Err()
}
