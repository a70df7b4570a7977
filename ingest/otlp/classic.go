package otlp

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/exemplar"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/series"
)

const (
	tagQuantile      = 1<<3 | wire.Fixed64
	tagQuantileValue = 2<<3 | wire.Fixed64
)

var (
	errTooManyBuckets = fmt.Errorf("a point has more than the limit of %d buckets or quantiles", ingest.MaxBuckets)
	errBoundsOrder    = errors.New("a histogram's bounds do not increase")
	errBucketCount    = errors.New("a histogram does not have one bucket more than it has bounds")
)

// addExplicit spreads a histogram over _bucket, _sum and _count series.
func (d *decoder) addExplicit(p *point) error {
	if err := p.checkBuckets(); err != nil {
		return err
	}
	var exemplars []exemplar.Exemplar
	if p.has(exemplarsField) {
		exemplars = d.parseExemplars(p)
		slices.SortStableFunc(exemplars, func(a, b exemplar.Exemplar) int { return cmp.Compare(a.Value, b.Value) })
	}
	var total uint64
	for i, bits := range p.bounds {
		bound := math.Float64frombits(bits)
		if math.IsInf(bound, 1) {
			break
		}
		if !p.stale {
			total += p.counts[i]
		}
		d.addPart(p, series.Bucket, bits, float64(total))
		within := 0
		for within < len(exemplars) && cmp.Compare(exemplars[within].Value, bound) <= 0 {
			within++
		}
		d.addExemplars(exemplars[:within])
		exemplars = exemplars[within:]
	}
	d.addPart(p, series.Bucket, math.Float64bits(math.Inf(1)), float64(p.count))
	d.addExemplars(exemplars)
	d.addPart(p, series.Count, 0, float64(p.count))
	if p.has(doubleField) {
		d.addPart(p, series.Sum, 0, p.value)
	}
	d.addExtremes(p)
	return nil
}

func (p *point) checkBuckets() error {
	if max(len(p.counts), len(p.bounds)) > ingest.MaxBuckets {
		return errTooManyBuckets
	}
	if len(p.counts) != len(p.bounds)+1 && len(p.counts)+len(p.bounds) > 0 && !p.stale {
		return errBucketCount
	}
	var previous float64
	for i, bits := range p.bounds {
		bound := math.Float64frombits(bits)
		if math.IsNaN(bound) || i > 0 && bound <= previous {
			return errBoundsOrder
		}
		previous = bound
	}
	return nil
}

func (d *decoder) addExtremes(p *point) {
	if p.has(minField) {
		d.addPart(p, series.Min, 0, p.min)
	}
	if p.has(maxField) {
		d.addPart(p, series.Max, 0, p.max)
	}
}

// addSummary spreads a summary over quantile, _sum and _count series. By OTLP's convention, the
// quantiles 0 and 1 are its minimum and maximum.
func (d *decoder) addSummary(p *point) error {
	if err := summaryLayout.each(p.origin.point, quantilesField, p.parseQuantile); err != nil {
		return err
	}
	for i, bits := range p.bounds {
		v := math.Float64frombits(p.counts[i])
		d.addPart(p, series.Quantile, bits, v)
		switch math.Float64frombits(bits) {
		case 0:
			d.addPart(p, series.Min, 0, v)
		case 1:
			d.addPart(p, series.Max, 0, v)
		}
	}
	d.addPart(p, series.Count, 0, float64(p.count))
	d.addPart(p, series.Sum, 0, p.value)
	return nil
}

// parseQuantile keeps the bits of a quantile among the bounds, and of its value among the counts.
func (p *point) parseQuantile(message []byte) error {
	if len(p.bounds) == ingest.MaxBuckets {
		return errTooManyBuckets
	}
	var quantile, v uint64
	r := wire.NewReader(message)
	for r.Next() {
		switch r.Tag {
		case tagQuantile:
			quantile = r.Uint
		case tagQuantileValue:
			v = r.Uint
		}
	}
	p.bounds, p.counts = append(p.bounds, quantile), append(p.counts, v)
	return r.Err()
}
