package promql

import (
	"errors"
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	prom "github.com/prometheus/prometheus/promql"

	"github.com/salar/salar/query/scan"
)

var errSameLabels = errors.New("vector cannot contain metrics with the same labelset")

// grid is the steps at which an expression is evaluated.
type grid struct {
	scan.Grid
	// until is the end that was asked for, which may lie after the last step.
	until int64
}

func newGrid(start, until, step int64) grid {
	g := grid{Grid: scan.Grid{Start: start, Step: step}, until: until}
	if until >= start {
		g.Steps = int((until-start)/step) + 1
	}
	return g
}

func instantGrid(t int64) grid { return newGrid(t, t, 1) }

func (g grid) isInstant() bool { return g.Start == g.until }

func (g grid) times() []int64 {
	times := make([]int64, g.Steps)
	for k := range times {
		times[k] = g.At(k)
	}
	return times
}

// column is a series' value at each step: a float, a histogram or neither.
type column struct {
	// values has a gap wherever there is no float.
	values []float64
	// histograms may be nil if there are none. They are shared, and never changed.
	histograms []*histogram.FloatHistogram
}

func gaps(steps int) []float64 { return fillGaps(make([]float64, steps)) }

func fillGaps(values []float64) []float64 {
	for k := range values {
		values[k] = scan.Gap()
	}
	return values
}

func isValue(v float64) bool { return !scan.IsGap(v) }

func (c column) has(k int) bool {
	return isValue(c.values[k]) || c.histograms != nil && c.histograms[k] != nil
}

func (c column) hasFloats() bool { return slices.ContainsFunc(c.values, isValue) }

func (c column) hasHistograms() bool {
	return slices.ContainsFunc(c.histograms, func(h *histogram.FloatHistogram) bool { return h != nil })
}

func (c column) isEmpty() bool { return !c.hasFloats() && !c.hasHistograms() }

func (c column) overlaps(other column) bool {
	for k := range c.values {
		if c.has(k) && other.has(k) {
			return true
		}
	}
	return false
}

// set puts a histogram at step k, or the float if h is nil.
func (c *column) set(k int, v float64, h *histogram.FloatHistogram) {
	if h != nil {
		if v = scan.Gap(); c.histograms == nil {
			c.histograms = make([]*histogram.FloatHistogram, len(c.values))
		}
	}
	if c.values[k] = v; c.histograms != nil {
		c.histograms[k] = h
	}
}

func (c column) histogram(k int) *histogram.FloatHistogram {
	if c.histograms == nil {
		return nil
	}
	return c.histograms[k]
}

func (c column) clone() column {
	if !c.hasHistograms() {
		return column{values: slices.Clone(c.values)}
	}
	return column{slices.Clone(c.values), slices.Clone(c.histograms)}
}

// bytes is what a row is charged.
func (r row) bytes() int64 {
	bytes := rowBytes(len(r.values)) + int64(r.labels.ByteSize()) + 8*int64(len(r.histograms))
	for _, h := range r.histograms {
		if h != nil {
			bytes += int64(h.Size())
		}
	}
	return bytes
}

func rowBytes(steps int) int64 { return seriesBytes + 8*int64(steps) }

type row struct {
	labels labels.Labels
	column
}

// table is the value of a vector expression: no row is empty, and no two have the same labels.
// The value of a scalar expression is one row with neither labels nor gaps.
type table []row

func (t table) Len() int                        { return len(t) }
func (t table) Labels(i int) labels.Labels      { return t[i].labels }
func (t table) Label(i int, name string) string { return t[i].labels.Get(name) }

func (t table) hasHistograms() bool {
	return slices.ContainsFunc(t, func(r row) bool { return r.hasHistograms() })
}

func (t table) withoutEmptyRows() table {
	return slices.DeleteFunc(t, func(r row) bool { return r.isEmpty() })
}

func (t table) sortByLabels() {
	slices.SortFunc(t, func(a, b row) int { return labels.Compare(a.labels, b.labels) })
}

func (t table) bytes() (bytes int64) {
	for _, r := range t {
		bytes += r.bytes()
	}
	return bytes
}

// merged joins the rows whose labels have become equal, unless they meet at some step.
func (t table) merged() (table, error) {
	var (
		byLabels scan.Groups[row]
		key      []byte
	)
	for _, r := range t {
		key = r.labels.Bytes(key)
		first, found := byLabels.Find(key)
		if !found {
			*first = r
			continue
		}
		if first.overlaps(r.column) {
			return nil, errSameLabels
		}
		for k, v := range r.values {
			if r.has(k) {
				first.set(k, v, r.histogram(k))
			}
		}
	}
	return byLabels.Values, nil
}

func (t table) vector(at int64) prom.Vector {
	vector := make(prom.Vector, len(t))
	for i, r := range t {
		if vector[i] = (prom.Sample{Metric: r.labels, T: at, H: r.histogram(0)}); vector[i].H == nil {
			vector[i].F = r.values[0]
		}
	}
	return vector
}

func (r row) countFloats() (count int) {
	for _, v := range r.values {
		if isValue(v) {
			count++
		}
	}
	return count
}

func (r row) series(g grid, floats int) prom.Series {
	series := prom.Series{Metric: r.labels}
	if floats > 0 {
		points, t := make([]prom.FPoint, 0, floats), g.Start
		for _, v := range r.values {
			if isValue(v) {
				points = append(points, prom.FPoint{T: t, F: v})
			}
			t += g.Step
		}
		series.Floats = points
	}
	for k, h := range r.histograms {
		if h != nil {
			series.Histograms = append(series.Histograms, prom.HPoint{T: g.At(k), H: h})
		}
	}
	return series
}

func rowOf(series prom.Series, g grid) row {
	r := row{labels: series.Metric, column: column{values: gaps(g.Steps)}}
	for _, p := range series.Floats {
		r.values[(p.T-g.Start)/g.Step] = p.F
	}
	for _, p := range series.Histograms {
		r.set(int((p.T-g.Start)/g.Step), 0, p.H)
	}
	return r
}
