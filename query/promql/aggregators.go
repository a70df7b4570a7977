package promql

import (
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/salar/salar/query/scan"
)

// summer is sum and avg.
type summer struct {
	*aggregation
	sums       []scan.Sum
	counts     []uint32
	histograms []histogramSum
}

func newSummer(a *aggregation) aggregator {
	return &summer{aggregation: a, sums: make([]scan.Sum, a.steps), counts: make([]uint32, a.steps)}
}

func (s *summer) add(_ int, c column) error {
	// Beyond this a sum may overflow, and then its value depends on the order of the series.
	const huge = 1e290
	sums, counts := s.sums[:len(c.values)], s.counts[:len(c.values)]
	for k, v := range c.values {
		if math.Float64bits(v)<<1 > math.Float64bits(huge)<<1 {
			if scan.IsGap(v) {
				continue
			}
			if math.Abs(v) <= math.MaxFloat64 {
				return errDeclined
			}
		}
		sums[k] = sums[k].Plus(v)
		counts[k]++
	}
	for k, h := range c.histograms {
		if err := s.addHistogram(k, h); err != nil {
			return err
		}
	}
	return nil
}

func (s *summer) merge(other aggregator) error {
	o := other.(*summer)
	for k := range s.sums {
		s.sums[k], s.counts[k] = s.sums[k].Merge(o.sums[k]), s.counts[k]+o.counts[k]
	}
	for k, h := range o.histograms {
		if h.lost != nil {
			h.lost.CounterResetHint = h.total.CounterResetHint
		}
		for _, half := range []*histogram.FloatHistogram{h.total, h.lost} {
			if err := s.addHistogram(k, half); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *summer) appendRows(t table, group labels.Labels) (table, error) {
	c := column{values: make([]float64, s.steps)}
	for k, count := range s.counts {
		switch {
		case count == 0:
			c.values[k] = scan.Gap()
		case s.expr.Op == parser.AVG:
			c.values[k] = s.sums[k].Rounded().Mean(float64(count))
		default:
			c.values[k] = s.sums[k].Value()
		}
	}
	for k, h := range s.histograms {
		if h.total == nil {
			continue
		}
		if s.counts[k] > 0 {
			return nil, errDeclined
		}
		if h.lost != nil {
			if _, _, _, err := h.total.Add(h.lost); err != nil {
				return nil, errDeclined
			}
		}
		c.set(k, 0, h.total.Compact(0))
	}
	return append(t, row{group, c}), nil
}

// histogramSum is a compensated sum of histograms.
type histogramSum struct{ total, lost *histogram.FloatHistogram }

// addHistogram declines whatever might call for an annotation.
func (s *summer) addHistogram(k int, h *histogram.FloatHistogram) error {
	if h == nil {
		return nil
	}
	if s.expr.Op == parser.AVG || h.CounterResetHint == histogram.CounterReset {
		return errDeclined
	}
	if s.histograms == nil {
		s.histograms = make([]histogramSum, s.steps)
	}
	sum := &s.histograms[k]
	if sum.total == nil {
		sum.total = h.Copy()
		return s.reserve(2 * int64(h.Size()))
	}
	lost, _, reconciled, err := sum.total.KahanAdd(h, sum.lost)
	if sum.lost = lost; err != nil || reconciled {
		return errDeclined
	}
	return nil
}

// counter is count and group.
type counter struct {
	*aggregation
	counts []float64
}

func newCounter(a *aggregation) aggregator { return &counter{a, make([]float64, a.steps)} }

func (n *counter) add(_ int, c column) error {
	for k := range n.counts {
		if c.has(k) {
			n.counts[k]++
		}
	}
	return nil
}

func (n *counter) merge(other aggregator) error {
	for k, count := range other.(*counter).counts {
		n.counts[k] += count
	}
	return nil
}

func (n *counter) appendRows(t table, group labels.Labels) (table, error) {
	values := zerosToGaps(n.counts)
	if n.expr.Op == parser.GROUP {
		mapFloats(values, func(float64) float64 { return 1 })
	}
	return append(t, row{group, column{values: values}}), nil
}

func zerosToGaps(counts []float64) []float64 {
	for k, count := range counts {
		if count == 0 {
			counts[k] = scan.Gap()
		}
	}
	return counts
}

// direction is 1 for the operators that look for large values, and -1 for the others.
func direction(op parser.ItemType) float64 {
	if op == parser.MAX || op == parser.TOPK {
		return 1
	}
	return -1
}

// extreme is min and max.
type extreme struct {
	sign float64
	best []float64
}

func newExtreme(a *aggregation) aggregator { return &extreme{direction(a.expr.Op), gaps(a.steps)} }

func (e *extreme) add(_ int, c column) error {
	best, sign := e.best[:len(c.values)], e.sign
	for k, v := range c.values {
		if sign*v <= sign*best[k] {
			continue
		}
		if !math.IsNaN(v) || scan.IsGap(best[k]) {
			best[k] = v
		}
	}
	return nil
}

func (e *extreme) merge(other aggregator) error {
	return e.add(0, column{values: other.(*extreme).best})
}

func (e *extreme) appendRows(t table, group labels.Labels) (table, error) {
	return append(t, row{group, column{values: e.best}}), nil
}

// spread is stddev and stdvar, by Welford's method.
type spread struct {
	*aggregation
	moments []moments
}

type moments struct{ count, mean, squares float64 }

func newSpread(a *aggregation) aggregator {
	a.ev.rangeDependent.Store(true) // The last bits depend on the order of the series.
	return &spread{a, make([]moments, a.steps)}
}

func (s *spread) add(_ int, c column) error {
	for k, v := range c.values {
		if m := &s.moments[k]; isValue(v) {
			m.count++
			distance := v - m.mean
			m.mean += distance / m.count
			m.squares += distance * (v - m.mean)
		}
	}
	return nil
}

func (s *spread) merge(other aggregator) error {
	for k, o := range other.(*spread).moments {
		switch m := &s.moments[k]; {
		case m.count == 0:
			*m = o
		case o.count > 0:
			distance, share := o.mean-m.mean, o.count/(m.count+o.count)
			*m = moments{m.count + o.count, m.mean + distance*share, m.squares + o.squares + distance*distance*m.count*share}
		}
	}
	return nil
}

func (s *spread) appendRows(t table, group labels.Labels) (table, error) {
	values := gaps(s.steps)
	for k, m := range s.moments {
		if m.count == 0 {
			continue
		}
		if values[k] = m.squares / m.count; s.expr.Op == parser.STDDEV {
			values[k] = math.Sqrt(values[k])
		}
	}
	return append(t, row{group, column{values: values}}), nil
}

// quantiler is quantile, the one aggregation that must hold all its input.
type quantiler struct {
	*aggregation
	columns [][]float64
}

func newQuantiler(a *aggregation) aggregator { return &quantiler{aggregation: a} }

func (q *quantiler) add(_ int, c column) error {
	q.columns = append(q.columns, slices.Clone(c.values))
	return q.reserve(rowBytes(q.steps))
}

func (q *quantiler) merge(other aggregator) error {
	q.columns = append(q.columns, other.(*quantiler).columns...)
	return nil
}

func (q *quantiler) appendRows(t table, group labels.Labels) (table, error) {
	type scratch struct {
		values    []float64
		quantiles scan.Quantiles
	}
	result := gaps(q.steps)
	_, err := inParallel(q.ev, q.steps, len(q.columns), func(s *scratch, k int) error {
		s.values = s.values[:0]
		for _, values := range q.columns {
			if isValue(values[k]) {
				s.values = append(s.values, values[k])
			}
		}
		if len(s.values) > 0 {
			result[k] = s.quantiles.Of(q.param, s.values)
		}
		return nil
	})
	return append(t, row{group, column{values: result}}), err
}
