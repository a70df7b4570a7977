package promql

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/schema"
)

// valueLabel returns the label that count_values sets, and whether that label is valid and takes
// no other part in the grouping.
func valueLabel(e *parser.AggregateExpr) (name string, plain bool) {
	name = unwrap(e.Param).(*parser.StringLiteral).Val
	return name, model.UTF8Validation.IsValidLabelName(name) && !schema.IsMetadataLabel(name) && !slices.Contains(e.Grouping, name)
}

// valueCounter is count_values.
type valueCounter struct {
	*aggregation
	// counts has a count at each step for the bits of each value.
	counts map[uint64][]float64
}

func newValueCounter(a *aggregation) aggregator { return &valueCounter{a, map[uint64][]float64{}} }

func (n *valueCounter) add(_ int, c column) error {
	if c.hasHistograms() {
		return errDeclined
	}
	var (
		last   uint64
		counts []float64
	)
	for k, v := range c.values {
		if !isValue(v) {
			continue
		}
		if math.IsNaN(v) {
			v = math.NaN()
		}
		if bits := math.Float64bits(v); counts == nil || bits != last {
			if last, counts = bits, n.counts[bits]; counts == nil {
				if err := n.reserve(rowBytes(n.steps)); err != nil {
					return err
				}
				counts = make([]float64, n.steps)
				n.counts[bits] = counts
			}
		}
		counts[k]++
	}
	return nil
}

func (n *valueCounter) merge(other aggregator) error {
	for bits, counts := range other.(*valueCounter).counts {
		for k, count := range n.counts[bits] {
			counts[k] += count
		}
		n.counts[bits] = counts
	}
	return nil
}

func (n *valueCounter) appendRows(t table, group labels.Labels) (table, error) {
	name, _ := valueLabel(n.expr)
	builder := labels.NewBuilder(group)
	for _, bits := range slices.Sorted(maps.Keys(n.counts)) {
		builder.Set(name, strconv.FormatFloat(math.Float64frombits(bits), 'f', -1, 64))
		t = append(t, row{builder.Labels(), column{values: zerosToGaps(n.counts[bits])}})
	}
	return t, nil
}
