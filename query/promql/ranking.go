package promql

import (
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/query/scan"
)

// ranking is topk and bottomk. It holds only the k best at each step; among equal values, those
// whose labels sort first.
type ranking struct {
	*aggregation
	sign float64
	// layers[j][step] is place j of that step's heap, which has its worst entry first. Until there
	// are k layers they are in no order.
	layers [][]entry

	// Series that tie tend to do so at every step, so the last comparison of labels is kept.
	tied      [2]*labels.Labels
	tiedOrder int
}

type entry struct {
	value  float64
	series *labels.Labels
}

func newRanking(a *aggregation) aggregator {
	return &ranking{aggregation: a, sign: direction(a.expr.Op)}
}

func (r *ranking) isFull() bool { return len(r.layers) == int(r.param) }

func (r *ranking) add(i int, c column) error {
	if !r.isFull() {
		series, layer := new(r.input.labels(i)), make([]entry, r.steps)
		for step, v := range c.values {
			layer[step] = entry{v, series}
		}
		r.addLayer(layer)
		return r.reserve(seriesBytes + pointBytes*int64(r.steps))
	}
	var series *labels.Labels
	worst, sign := r.layers[0][:len(c.values)], r.sign
	for step, v := range c.values {
		if sign*v < sign*worst[step].value || scan.IsGap(v) {
			continue
		}
		if series == nil {
			series = new(r.input.labels(i))
		}
		r.offer(step, entry{v, series})
	}
	return nil
}

func (r *ranking) merge(other aggregator) error {
	for _, layer := range other.(*ranking).layers {
		if !r.isFull() {
			r.addLayer(layer)
			continue
		}
		for step, e := range layer {
			r.offer(step, e)
		}
	}
	return nil
}

func (r *ranking) addLayer(layer []entry) {
	if r.layers = append(r.layers, layer); !r.isFull() {
		return
	}
	for step := range layer {
		for place := len(r.layers)/2 - 1; place >= 0; place-- {
			r.sink(step, place, r.layers[place][step])
		}
	}
}

func (r *ranking) offer(step int, e entry) {
	if r.compare(e, r.layers[0][step]) < 0 {
		r.sink(step, 0, e)
	}
}

// sink puts e at a place in a heap, or below it if something there is worse.
func (r *ranking) sink(step, place int, e entry) {
	for child := 2*place + 1; child < len(r.layers); place, child = child, 2*child+1 {
		if child+1 < len(r.layers) && r.compare(r.layers[child][step], r.layers[child+1][step]) < 0 {
			child++
		}
		if r.compare(e, r.layers[child][step]) >= 0 {
			break
		}
		r.layers[place][step] = r.layers[child][step]
	}
	r.layers[place][step] = e
}

// compare orders entries from best to worst: numbers, then NaN, then gaps.
func (r *ranking) compare(a, b entry) int {
	switch x, y := r.sign*a.value, r.sign*b.value; {
	case x > y:
		return -1
	case x < y:
		return 1
	}
	if order := unfitness(a.value) - unfitness(b.value); order != 0 || scan.IsGap(a.value) {
		return order
	}
	if pair := [2]*labels.Labels{a.series, b.series}; pair != r.tied {
		r.tied, r.tiedOrder = pair, labels.Compare(*a.series, *b.series)
	}
	return r.tiedOrder
}

func unfitness(v float64) int {
	switch {
	case scan.IsGap(v):
		return 2
	case math.IsNaN(v):
		return 1
	default:
		return 0
	}
}

// appendRows appends a row for each series that is among the best at some step. For a single step
// they come best first.
func (r *ranking) appendRows(t table, _ labels.Labels) (table, error) {
	if r.steps == 1 {
		slices.SortFunc(r.layers, func(a, b []entry) int { return r.compare(a[0], b[0]) })
	}
	first, rows := len(t), map[*labels.Labels][]float64{}
	for _, layer := range r.layers {
		for step, e := range layer {
			values := rows[e.series]
			if values == nil {
				if err := r.reserve(rowBytes(r.steps)); err != nil {
					return nil, err
				}
				values = gaps(r.steps)
				rows[e.series], t = values, append(t, row{*e.series, column{values: values}})
			}
			values[step] = e.value
		}
	}
	if r.steps > 1 {
		t[first:].sortByLabels()
	}
	return t, nil
}
