package promql

import (
	"errors"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/salar/salar/query/scan"
)

// join evaluates an operator between two vectors. It matches series once, not at every step.
func (ev *evaluator) join(e *parser.BinaryExpr, g grid) (table, error) {
	left, err := ev.table(e.LHS, g)
	if err != nil {
		return nil, err
	}
	right, err := ev.table(e.RHS, g)
	if err != nil {
		return nil, err
	}
	j := &joiner{ev: ev, expr: e, steps: g.Steps, by: newGrouping(e.VectorMatching.MatchingLabels, !e.VectorMatching.On)}
	t, err := ev.recharge(func() (table, error) {
		defer j.charged.settle(ev.job)
		if e.Op.IsSetOperator() {
			return j.setOperation(left, right)
		}
		return j.arithmetic(left, right)
	}, left, right)
	if errors.Is(err, errDeclined) {
		return ev.delegate(e, g, known{e.LHS, left}, known{e.RHS, right})
	}
	return t, err
}

type joiner struct {
	ev      *evaluator
	expr    *parser.BinaryExpr
	steps   int
	by      grouping
	key     []byte
	charged tab
}

// side is the rows on one side of an operator that have the same matching labels.
type side struct {
	rows []*row
	// occupied has a value wherever one of the rows does. With one row, it is that row's column.
	occupied column
}

// add reports whether the row meets an earlier one at some step.
func (s *side) add(r *row) (overlaps bool) {
	if s.rows = append(s.rows, r); len(s.rows) == 1 {
		s.occupied = r.column
		return false
	}
	if len(s.rows) == 2 {
		s.occupied = s.occupied.clone()
	}
	for k := range r.values {
		if r.has(k) {
			overlaps = overlaps || s.occupied.has(k)
			s.occupied.values[k] = 1
		}
	}
	return overlaps
}

func (j *joiner) find(sides *scan.Groups[side], ls labels.Labels) *side {
	j.key = j.by.key(j.key, ls)
	s, _ := sides.Find(j.key)
	return s
}

// index groups a table by its matching labels, and reports whether two rows of a group overlap.
func (j *joiner) index(t table) (sides *scan.Groups[side], overlaps bool) {
	sides = new(scan.Groups[side])
	for i := range t {
		overlaps = j.find(sides, t[i].labels).add(&t[i]) || overlaps
	}
	return sides, overlaps
}

func (j *joiner) setOperation(left, right table) (table, error) {
	if j.expr.Op == parser.LOR {
		return append(left, j.mask(right, left, false)...).merged()
	}
	return j.mask(left, right, j.expr.Op == parser.LAND), nil
}

// mask keeps the samples of t that have a match in other, or those that have none.
func (j *joiner) mask(t, other table, matched bool) table {
	sides, _ := j.index(other)
	for _, r := range t {
		s := j.find(sides, r.labels)
		for k := range r.values {
			if (len(s.rows) > 0 && s.occupied.has(k)) != matched {
				r.set(k, scan.Gap(), nil)
			}
		}
	}
	return t.withoutEmptyRows()
}

// pair is two rows that match at some step.
type pair struct {
	many, one *row
	result    row
}

func (j *joiner) arithmetic(left, right table) (table, error) {
	matching := j.expr.VectorMatching
	if matching.FillValues.LHS != nil || matching.FillValues.RHS != nil || left.hasHistograms() || right.hasHistograms() {
		return nil, errDeclined
	}
	swapped := matching.Card == parser.CardOneToMany
	if swapped {
		left, right = right, left
	}
	pairs, repeats, err := j.match(left, right)
	if err != nil {
		return nil, err
	}
	t := make(table, len(pairs))
	_, err = inParallel(j.ev, len(pairs), j.steps, func(_ *struct{}, i int) {
		a, b := pairs[i].many.values, pairs[i].one.values
		if swapped {
			a, b = b, a
		}
		t[i] = pairs[i].result
		combine(j.expr, t[i].values, a, b, a)
	})
	if err != nil {
		return nil, err
	}
	if t = t.withoutEmptyRows(); repeats {
		return t.merged()
	}
	return t, nil
}

// match pairs up the rows, and reports whether two pairs have the same labels. Rows may share a
// match by taking turns, as when a pod replaces another. Where they might do so at the same step,
// it declines before anything is changed, and the engine decides whether that is an error.
func (j *joiner) match(many, one table) (pairs []pair, repeats bool, err error) {
	ones, overlaps := j.index(one)
	if overlaps {
		return nil, false, errDeclined
	}
	var manys, results scan.Groups[side]
	builder := labels.NewBuilder(labels.EmptyLabels())
	for i := range many {
		m := &many[i]
		partners := j.find(ones, m.labels).rows
		if len(partners) > 0 && j.expr.VectorMatching.Card == parser.CardOneToOne && j.find(&manys, m.labels).add(m) {
			return nil, false, errDeclined
		}
		for _, o := range partners {
			p := pair{many: m, one: o, result: row{j.resultLabels(builder, m.labels, o.labels), m.column}}
			if len(partners) > 1 {
				if !m.overlaps(o.column) {
					continue
				}
				if err := errors.Join(j.charged.add(j.ev.job, rowBytes(j.steps)), j.ev.ctx.Err()); err != nil {
					return nil, false, err
				}
				p.result.values = make([]float64, j.steps)
			}
			j.key = p.result.labels.Bytes(j.key)
			same, found := results.Find(j.key)
			if isNew := !found || same.rows[len(same.rows)-1] != m; isNew && same.add(m) {
				return nil, false, errDeclined
			}
			pairs, repeats = append(pairs, p), repeats || found
		}
	}
	return pairs, repeats, j.ev.ctx.Err()
}

func (j *joiner) resultLabels(b *labels.Builder, many, one labels.Labels) labels.Labels {
	matching := j.expr.VectorMatching
	if !isFilter(j.expr) {
		many = withoutName(many)
	}
	if matching.Card == parser.CardOneToOne && (matching.On || len(matching.MatchingLabels) > 0) {
		if b.Reset(many); matching.On {
			return b.Keep(matching.MatchingLabels...).Labels()
		}
		return b.Del(matching.MatchingLabels...).Labels()
	}
	if len(matching.Include) == 0 {
		return many
	}
	b.Reset(many)
	for _, name := range matching.Include {
		b.Set(name, one.Get(name))
	}
	return b.Labels()
}
