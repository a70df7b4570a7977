package nrql

import (
	"cmp"
	"math"
	"strings"
	"unsafe"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
	"github.com/salar/salar/storage/series"
)

// fold is the state of one aggregate for one facet, in every pane. It takes a whole series at a time.
type fold interface {
	add(p *points) error
	// merge takes in another worker's fold of the same aggregate.
	merge(other fold) error
	// travel carries the state to another node, where it can be merged.
	travel(c *wire.Codec)
}

// cell is the state of an aggregate in one pane. Its zero value is empty, and merge leaves its
// argument as it was and shares no memory with it.
type cell[C any] interface {
	*C
	merge(other *C)
	travel(c *wire.Codec)
}

// panes is the part that most folds share.
type panes[C any, P cell[C]] struct{ cells []C }

// prepare allocates the cells when the first points come.
func (f *panes[C, P]) prepare(p *points) []C {
	if f.cells == nil {
		f.cells = make([]C, len(p.spans))
		p.grown += int64(len(f.cells)) * int64(unsafe.Sizeof(f.cells[0]))
	}
	return f.cells
}

func (f *panes[C, P]) self() *panes[C, P] { return f }

func (f *panes[C, P]) merge(other fold) error {
	f.mergePanes(other.(interface{ self() *panes[C, P] }).self())
	return nil
}

func (f *panes[C, P]) mergePanes(other *panes[C, P]) {
	if f.cells == nil {
		f.cells = other.cells
		return
	}
	for k := range other.cells {
		P(&f.cells[k]).merge(&other.cells[k])
	}
}

// over returns the state of a window, which the caller must not change in substance.
func (f *panes[C, P]) over(w *window) *C {
	if f.cells != nil && w.end-w.first == 1 {
		return &f.cells[w.first]
	}
	merged := new(C)
	for k := w.first; k < w.end && f.cells != nil; k++ {
		P(merged).merge(&f.cells[k])
	}
	return merged
}

// totals is the fold of sum, count and average.
type totals struct {
	panes[tally, *tally]
	// countOnly spares the adding up of values that nothing will ask for.
	countOnly bool
}

type tally struct {
	total scan.Sum
	count float64
}

func (c *tally) merge(other *tally) {
	c.total, c.count = c.total.Merge(other.total), c.count+other.count
}

func (f *totals) add(p *points) error {
	f.addTo(f.prepare(p)[:len(p.spans)], p)
	return nil
}

func (f *totals) addTo(cells []tally, p *points) {
	// What a counter counts is its increase; what a gauge counts is its points.
	counts := p.role == series.Count || p.kind == counter && f.countOnly
	switch {
	case counts:
		for k, span := range p.spans {
			cells[k].count += p.sum(span)
		}
	case f.countOnly:
		for k, span := range p.spans {
			cells[k].count += float64(span.Len())
		}
	case p.running:
		for k, span := range p.spans {
			cells[k].total = cells[k].total.Plus(p.V[span.Hi] - p.V[span.Lo])
		}
	default:
		for k, span := range p.spans {
			total := cells[k].total
			for _, v := range p.V[span.Lo:span.Hi] {
				total = total.Plus(v)
			}
			if cells[k].total = total; p.role == series.Whole {
				cells[k].count += float64(span.Len())
			}
		}
	}
}

// extremes is the fold of max and, with its values negated, of min.
type extremes struct {
	panes[peak, *peak]
	sign float64
}

type peak struct {
	value float64
	found bool
}

func (c *peak) merge(other *peak) {
	if other.found && (!c.found || other.value > c.value) {
		*c = *other
	}
}

func (f *extremes) add(p *points) error {
	cells, sign := f.prepare(p), f.sign
	for k, span := range p.spans {
		if span.Len() == 0 {
			continue
		}
		highest := math.Inf(-1)
		if cells[k].found {
			highest = cells[k].value
		}
		for _, v := range p.V[span.Lo:span.Hi] {
			if v *= sign; v > highest {
				highest = v
			}
		}
		cells[k] = peak{highest, true}
	}
	return nil
}

// ends is the fold of latest and, with its times negated, of earliest.
type ends struct {
	panes[end, *end]
	earliest bool
}

type end struct {
	time  int64
	value value
}

// beats settles a tie by the greater value, so that the order of series does not matter.
func (c *end) beats(other *end) bool {
	if c.time != other.time && c.value.kind != nullValue && other.value.kind != nullValue {
		return c.time > other.time
	}
	return compareValues(c.value, other.value) > 0
}

func (c *end) merge(other *end) {
	if other.beats(c) {
		*c = *other
	}
}

func (f *ends) add(p *points) error {
	cells, shared := f.prepare(p), p.shared
	if shared.text != "" {
		shared.text = strings.Clone(shared.text)
	}
	for k, span := range p.spans {
		if span.Len() == 0 {
			continue
		}
		i, sign := span.Hi-1, int64(1)
		if f.earliest {
			i, sign = span.Lo, -1
		}
		candidate := end{time: sign * p.T[i], value: shared}
		if shared.kind == nullValue {
			candidate.value = value{kind: numberValue, number: p.V[i]}
		}
		cells[k].merge(&candidate)
	}
	return nil
}

// lastSteps is the fold of latestrate.
type lastSteps struct{ panes[lastStep, *lastStep] }

// lastStep is a series' change up to its last point in a pane. It may begin in an earlier pane.
type lastStep struct {
	from, to int64
	// slope is per millisecond.
	slope float64
	found bool
}

func (c *lastStep) merge(other *lastStep) {
	order := cmp.Or(cmp.Compare(other.to, c.to), cmp.Compare(other.from, c.from), cmp.Compare(other.slope, c.slope))
	if other.found && (!c.found || order > 0) {
		*c = *other
	}
}

func (f *lastSteps) add(p *points) error {
	cells := f.prepare(p)
	for k, span := range p.spans {
		if span.Len() == 0 {
			continue
		}
		i := span.Hi - 1
		step := lastStep{from: math.MinInt64, to: p.T[i], found: true}
		switch {
		case p.kind == counter && len(p.End) > 0:
			step.from, step.slope = p.T[i], p.V[i]/float64(p.End[i]-p.T[i])
		case p.kind != counter && i > 0:
			step.from, step.slope = p.T[i-1], (p.V[i]-p.V[i-1])/float64(p.T[i]-p.T[i-1])
		}
		cells[k].merge(&step)
	}
	return nil
}

// regressions is the fold of derivative and predictLinear.
type regressions struct{ panes[regression, *regression] }

// regression holds moments about the means, which keep their precision when times are large.
type regression struct {
	n, meanT, meanV float64
	tt, tv          float64
}

func (c *regression) merge(other *regression) {
	if other.n == 0 {
		return
	}
	share := other.n / (c.n + other.n)
	dt, dv := other.meanT-c.meanT, other.meanV-c.meanV
	c.tt += other.tt + dt*dt*c.n*share
	c.tv += other.tv + dt*dv*c.n*share
	c.n, c.meanT, c.meanV = c.n+other.n, c.meanT+dt*share, c.meanV+dv*share
}

// slope is per millisecond, and NaN if all points share one time.
func (c *regression) slope() float64 { return c.tv / c.tt }

func (f *regressions) add(p *points) error {
	cells := f.prepare(p)
	for k, span := range p.spans {
		if span.Len() == 0 {
			continue
		}
		times, values := p.T[span.Lo:span.Hi], p.V[span.Lo:span.Hi]
		var sumT, sumV, tt, tv float64
		for i, v := range values {
			t := float64(times[i] - times[0])
			v -= values[0]
			sumT, sumV, tt, tv = sumT+t, sumV+v, tt+t*t, tv+t*v
		}
		n := float64(len(values))
		cells[k].merge(&regression{
			n: n, meanT: float64(times[0]) + sumT/n, meanV: values[0] + sumV/n,
			tt: tt - sumT*sumT/n, tv: tv - sumT*sumV/n,
		})
	}
	return nil
}
