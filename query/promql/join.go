package promql

import (
	"errors"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/query/scan"
)

// joiner evaluates an operator between two vectors. It matches series once, not at every step.
// It holds one side, and streams the other past it where it can.
type joiner struct {
	ev   *evaluator
	expr *parser.BinaryExpr
	grid grid
	by   grouping
	// swapped says that the held side is the left one, as under group_right.
	swapped bool
	held    table
	index   matchIndex

	key     []byte
	builder *labels.Builder
}

func (ev *evaluator) join(e *parser.BinaryExpr, g grid) (operand, error) {
	j := &joiner{
		ev: ev, expr: e, grid: g,
		by:      newGrouping(e.VectorMatching.MatchingLabels, !e.VectorMatching.On),
		swapped: e.VectorMatching.Card == parser.CardOneToMany,
		index:   matchIndex{},
		builder: labels.NewBuilder(labels.EmptyLabels()),
	}
	streamedExpr, heldExpr := e.LHS, e.RHS
	if j.swapped || e.Op == parser.LOR {
		streamedExpr, heldExpr = heldExpr, streamedExpr
	}
	s, err := ev.stream(streamedExpr, g)
	if err != nil {
		return operand{}, err
	}
	if j.held, err = ev.table(heldExpr, g); err != nil {
		return operand{}, err
	}
	overlaps := false
	for i := range j.held {
		overlaps = j.index.add(j.keyOf(j.held[i].labels), &j.held[i]) || overlaps
	}
	if e.Op.IsSetOperator() {
		return j.setOperation(s)
	}
	fill := e.VectorMatching.FillValues
	if overlaps || fill.LHS != nil || fill.RHS != nil || j.held.hasHistograms() {
		return whole(j.delegate(s, streamedExpr, heldExpr))
	}
	if joined, err := j.streamPairs(s); !errors.Is(err, errDeclined) {
		return lazy(joined, err)
	}
	many, err := ev.collect(s)
	if err != nil {
		return operand{}, err
	}
	t, err := ev.recharge(func() (table, error) { return j.takeTurns(many) }, many, j.held)
	if errors.Is(err, errDeclined) {
		return whole(ev.delegate(e, g, known{streamedExpr, many}, known{heldExpr, j.held}))
	}
	return whole(t, err)
}

func (j *joiner) delegate(s stream, streamedExpr, heldExpr parser.Expr) (table, error) {
	t, err := j.ev.collect(s)
	if err != nil {
		return nil, err
	}
	return j.ev.delegate(j.expr, j.grid, known{streamedExpr, t}, known{heldExpr, j.held})
}

func (j *joiner) keyOf(ls labels.Labels) []byte {
	j.key = j.by.key(j.key, ls)
	return j.key
}

// matchIndex groups rows by a key.
type matchIndex map[string]*match

type match struct {
	rows []*row
	// occupied has a value wherever one of the rows does. With one row, it is that row's column.
	occupied column
}

// add reports whether the row meets an earlier one of its key at some step.
func (x matchIndex) add(key []byte, r *row) (overlaps bool) {
	m := x[string(key)]
	if m == nil {
		x[string(key)] = &match{rows: []*row{r}, occupied: r.column}
		return false
	}
	if m.rows = append(m.rows, r); len(m.rows) == 2 {
		m.occupied = m.occupied.clone()
	}
	for k := range r.values {
		if r.has(k) {
			overlaps = overlaps || m.occupied.has(k)
			m.occupied.values[k] = 1
		}
	}
	return overlaps
}

// setOperation masks the stream by the held side. "a or b" is a with "b unless a".
func (j *joiner) setOperation(s stream) (operand, error) {
	masked := s.then(func(*annotations.Annotations) stage {
		var key []byte
		return func(i int, c column) column {
			key = j.by.key(key, s.labels(i))
			m := j.index[string(key)]
			for k := range c.values {
				if matched := m != nil && m.occupied.has(k); matched != (j.expr.Op == parser.LAND) {
					c.set(k, scan.Gap(), nil)
				}
			}
			return c
		}
	})
	if j.expr.Op != parser.LOR {
		return lazy(masked.alsoClosing(func() { j.ev.free(j.held) }), nil)
	}
	rest, err := j.ev.collect(masked)
	if err != nil {
		return operand{}, err
	}
	return whole(j.ev.merge(append(j.held, rest...)))
}

// streamPairs covers the usual case, in which the labels alone show that every match is unique.
func (j *joiner) streamPairs(s stream) (stream, error) {
	bytes := seriesBytes * int64(s.origin.Len())
	if err := j.ev.job.Reserve(bytes); err != nil {
		return s, err
	}
	results, partners, unique := j.pairUp(s)
	if !unique {
		j.ev.job.Release(bytes)
		return s, errDeclined
	}
	s = s.then(func(notes *annotations.Annotations) stage {
		return func(i int, c column) column {
			if partners[i] == nil {
				return column{values: fillGaps(c.values)}
			}
			return operate(j.expr, c, partners[i].values, j.swapped, notes)
		}
	})
	s.origin, s.nameless = results, false
	return s.alsoClosing(func() { j.ev.job.Release(j.held.bytes() + bytes) }), nil
}

// pairUp returns each series' partner, if it has one, and the labels of their result.
func (j *joiner) pairUp(s stream) (results labelList, partners []*row, unique bool) {
	results, partners = make(labelList, s.origin.Len()), make([]*row, s.origin.Len())
	var resultHashes, partnerHashes []uint64
	for i := range results {
		many := s.labels(i)
		m := j.index[string(j.keyOf(many))]
		if m == nil {
			results[i] = withoutName(many)
			continue
		}
		if len(m.rows) > 1 {
			return nil, nil, false
		}
		results[i], partners[i] = j.resultLabels(many, m.rows[0].labels), m.rows[0]
		resultHashes = append(resultHashes, results[i].Hash())
		if j.expr.VectorMatching.Card == parser.CardOneToOne {
			partnerHashes = append(partnerHashes, partners[i].labels.Hash())
		}
	}
	return results, partners, areDistinct(resultHashes) && areDistinct(partnerHashes)
}

// takeTurns covers rows that share a match at different steps, as when one pod replaces another.
// If they might do so at the same step it declines, and the engine decides whether that is an error.
func (j *joiner) takeTurns(many table) (table, error) {
	if many.hasHistograms() {
		return nil, errDeclined
	}
	var (
		t       table
		charged tab
	)
	defer charged.settle(j.ev.job)
	users := matchIndex{}
	for i := range many {
		key := j.keyOf(many[i].labels)
		m := j.index[string(key)]
		if m == nil {
			continue
		}
		if j.expr.VectorMatching.Card == parser.CardOneToOne && users.add(key, &many[i]) {
			return nil, errDeclined
		}
		for _, one := range m.rows {
			if !many[i].overlaps(one.column) {
				continue
			}
			if err := errors.Join(charged.add(j.ev.job, many[i].bytes()), j.ev.ctx.Err()); err != nil {
				return nil, err
			}
			result := row{j.resultLabels(many[i].labels, one.labels), column{values: slices.Clone(many[i].values)}}
			// A comparison's matches must be unique even at the steps that it drops.
			if j.expr.VectorMatching.Card != parser.CardOneToOne && users.add(result.labels.Bytes(nil), matchedSteps(&many[i], one)) {
				return nil, errDeclined
			}
			result.column = operate(j.expr, result.column, one.values, j.swapped, nil)
			t = append(t, result)
		}
	}
	return t.withoutEmptyRows().merged()
}

// matchedSteps returns a row that has a value where both rows do.
func matchedSteps(a, b *row) *row {
	both := &row{column: column{values: make([]float64, len(a.values))}}
	eachPair(both.values, a.values, b.values, func(float64, float64) float64 { return 1 })
	return both
}

func (j *joiner) resultLabels(many, one labels.Labels) labels.Labels {
	b, matching := j.builder, j.expr.VectorMatching
	if !isFilter(j.expr) {
		many = withoutName(many)
	}
	b.Reset(many)
	if matching.Card == parser.CardOneToOne {
		if matching.On {
			b.Keep(matching.MatchingLabels...)
		} else {
			b.Del(matching.MatchingLabels...)
		}
	}
	for _, name := range matching.Include {
		b.Set(name, one.Get(name))
	}
	return b.Labels()
}
