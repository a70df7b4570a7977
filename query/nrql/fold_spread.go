package nrql

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser/posrange"

	"github.com/salar/salar/query/scan"
)

var errMixedSpreads = errors.New("a percentile cannot combine gauges, classic histograms and native histograms: separate them with WHERE or FACET")

// spread is the fold of percentile and histogram. It keeps apart the three forms that a
// distribution can take.
type spread struct {
	// bars is set for histogram, whose plain values go to heights instead of to sketches.
	bars     *bars
	heights  []float64
	sketches panes[sketch, *sketch]
	// classic is sorted by bound.
	classic []classicBucket
	native  []*histogram.FloatHistogram
}

// classicBucket counts, for each pane, the observations up to a bound.
type classicBucket struct {
	bound  float64
	counts []float64
}

// bars are the buckets of the histogram function.
type bars struct {
	start, width float64
	count        int
}

// edge returns where bar i begins. Outliers join the bars at the ends.
func (b *bars) edge(i int) float64 {
	switch i {
	case 0:
		return math.Inf(-1)
	case b.count:
		return math.Inf(1)
	}
	return b.start + b.width*float64(i)/float64(b.count)
}

func (b *bars) of(v float64) int {
	return int(min(max((v-b.start)*float64(b.count)/b.width, 0), float64(b.count-1)))
}

func (f *spread) add(p *points) error {
	switch {
	case p.rises != nil:
		return f.addNative(p)
	case p.kind != gauge:
		return f.addClassic(p)
	case f.bars != nil:
		f.addHeights(p)
		return nil
	}
	cells := f.sketches.prepare(p)
	for k, span := range p.spans {
		before := cells[k].bytes()
		cells[k].add(p.V[span.Lo:span.Hi])
		p.grown += max(0, cells[k].bytes()-before)
	}
	return nil
}

func (f *spread) addHeights(p *points) {
	if f.heights == nil {
		f.heights = make([]float64, len(p.spans)*f.bars.count)
	}
	for k, span := range p.spans {
		heights := f.heights[k*f.bars.count:]
		for _, v := range p.V[span.Lo:span.Hi] {
			heights[f.bars.of(v)]++
		}
	}
}

func (f *spread) addClassic(p *points) error {
	bound, err := strconv.ParseFloat(p.subject.label(model.BucketLabel), 64)
	if err != nil || math.IsNaN(bound) {
		return errors.New(quote(p.subject.metricName) + " has no buckets with a number in le: percentiles need a gauge or a histogram")
	}
	before := len(f.classic)
	counts := f.bucket(bound, len(p.spans))
	p.grown += int64(len(f.classic)-before) * 8 * int64(len(counts)+4)
	for k, span := range p.spans {
		counts[k] += p.sum(span)
	}
	return nil
}

func (f *spread) bucket(bound float64, panes int) []float64 {
	i, found := slices.BinarySearchFunc(f.classic, bound, func(b classicBucket, bound float64) int { return cmp.Compare(b.bound, bound) })
	if !found {
		f.classic = slices.Insert(f.classic, i, classicBucket{bound, make([]float64, panes)})
	}
	return f.classic[i].counts
}

func (f *spread) addNative(p *points) (err error) {
	if f.native == nil {
		f.native = make([]*histogram.FloatHistogram, len(p.spans))
		p.grown += 8 * int64(len(p.spans))
	}
	for k, span := range p.spans {
		if span.Len() == 0 {
			continue
		}
		before := 0
		if f.native[k] != nil {
			before = f.native[k].Size()
		}
		if f.native[k], err = addRises(f.native[k], p.rises[span.Lo:span.Hi]); err != nil {
			return err
		}
		p.grown += int64(max(0, f.native[k].Size()-before))
	}
	return nil
}

func (f *spread) merge(other fold) (err error) {
	from := other.(*spread)
	f.sketches.mergePanes(&from.sketches)
	f.heights = addColumn(f.heights, from.heights)
	for _, b := range from.classic {
		addColumn(f.bucket(b.bound, len(b.counts)), b.counts)
	}
	if f.native == nil {
		f.native = from.native
		return nil
	}
	for k, h := range from.native {
		if f.native[k], err = addHistogram(f.native[k], h); err != nil {
			return err
		}
	}
	return nil
}

func addColumn(total, column []float64) []float64 {
	if total == nil {
		return column
	}
	for i, v := range column {
		total[i] += v
	}
	return total
}

// classicOver returns a window's buckets, or nil if they are empty.
func (f *spread) classicOver(w *window) prom.Buckets {
	buckets, empty := make(prom.Buckets, len(f.classic)), true
	for i, b := range f.classic {
		buckets[i] = prom.Bucket{UpperBound: b.bound, Count: scan.SumOf(b.counts[w.first:w.end]).Value()}
		empty = empty && buckets[i].Count == 0
	}
	if empty {
		return nil
	}
	return buckets
}

// nativeOver returns a window's histogram, or nil if it is empty.
func (f *spread) nativeOver(w *window) (total *histogram.FloatHistogram, err error) {
	for k := w.first; k < w.end && f.native != nil; k++ {
		if total, err = addHistogram(total, f.native[k]); err != nil {
			return nil, err
		}
	}
	if total == nil || total.Count == 0 {
		return nil, nil
	}
	return total, nil
}

func (f *spread) quantile(w *window, q float64) (value, error) {
	var answers []float64
	if f.sketches.cells != nil {
		if s := f.sketches.over(w); s.count > 0 {
			answers = append(answers, s.quantile(q))
		}
	}
	if buckets := f.classicOver(w); buckets != nil {
		answer, _, _, _, _, _ := prom.BucketQuantile(q, buckets) // The rest feeds PromQL's annotations.
		answers = append(answers, answer)
	}
	native, err := f.nativeOver(w)
	if native != nil {
		answer, _ := prom.HistogramQuantile(q, native, "", posrange.PositionRange{})
		answers = append(answers, answer)
	}
	switch {
	case len(answers) > 1:
		return value{}, errMixedSpreads
	case len(answers) == 0:
		return value{}, err
	}
	return numberOf(answers[0]), err
}

// histogram counts the observations in each bar. Those in a stored bucket are shared out as
// PromQL's histogram_fraction does.
func (f *spread) histogram(w *window) (value, error) {
	classic := f.classicOver(w)
	native, err := f.nativeOver(w)
	heights := make([]value, f.bars.count)
	for i := range heights {
		var height float64
		for k := w.first; k < w.end && f.heights != nil; k++ {
			height += f.heights[k*f.bars.count+i]
		}
		lower, upper := f.bars.edge(i), f.bars.edge(i+1)
		if classic != nil {
			height += prom.BucketFraction(lower, upper, classic) * classic[len(classic)-1].Count
		}
		if native != nil {
			share, _ := prom.HistogramFraction(lower, upper, native, "", posrange.PositionRange{})
			height += share * native.Count
		}
		heights[i] = numberOf(height)
	}
	return listOf(heights), err
}
