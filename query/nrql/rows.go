package nrql

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
)

const (
	maxOffset = 1_000_000
	valueKey  = "value"
)

// listing is the plan of a query that selects points instead of aggregates.
type listing struct {
	*planner
	where *condition
	// columns is empty for SELECT *.
	columns       []expression[*row]
	names         []string
	offset, limit int
	// order is nil for the newest first.
	order      expression[*row]
	descending bool

	// metrics are the names in the columns that may be those of metrics, and field what it reads of them.
	metrics []*metric
	field   *string
}

// row is one point.
type row struct {
	subject *subject
	// role tells apart the rows that one native histogram makes.
	role  series.Role
	time  int64
	value float64
	key   value
}

// metricName names the part of its metric that the row is of.
func (r *row) metricName() string {
	if r.subject.native {
		return r.subject.name() + suffixOf(r.role)
	}
	return r.subject.partName()
}

func (p *planner) listing() (l *listing, err error) {
	s := p.statement
	l = &listing{planner: p}
	if err := s.checkListing(); err != nil {
		return nil, err
	}
	if s.offset != nil {
		l.offset = s.offset.n
	}
	if l.limit, err = s.limit.within(defaultRows); err != nil {
		return nil, err
	}
	if l.where, err = p.condition(s.where); err != nil {
		return nil, err
	}
	columns := s.columns
	if len(columns) > 0 && !slices.ContainsFunc(columns, func(c column) bool { return cmp.Or(c.alias, shortName(c.expr)) == timestampAttribute }) {
		columns = slices.Insert(slices.Clone(columns), 0, column{expr: &node{kind: nameNode, text: timestampAttribute}})
	}
	if l.names, err = columnNames(columns); err != nil {
		return nil, err
	}
	l.columns = make([]expression[*row], len(columns))
	for i, c := range columns {
		if l.columns[i], err = compileExpression(c.expr, l.reference); err != nil {
			return nil, err
		}
	}
	return l, l.planOrder(s.order)
}

func (s *statement) checkListing() error {
	const advice = "needs an aggregate in SELECT, such as average(m)"
	switch {
	case len(s.facets) > 0 && s.facets[0].attribute != nil:
		return s.facets[0].attribute.at.errorf("FACET %s", advice)
	case len(s.facets) > 0:
		return s.facets[0].cases[0].expr.at.errorf("FACET %s", advice)
	case s.timeseries != nil:
		return s.timeseries.at.errorf("TIMESERIES %s", advice)
	case s.compare != nil:
		return s.compare.at.errorf("COMPARE WITH %s", advice)
	case s.offset != nil && s.offset.n > maxOffset:
		return s.offset.at.errorf("OFFSET must be at most %d", maxOffset)
	}
	return nil
}

func (l *listing) planOrder(order *ordering) (err error) {
	if order == nil {
		return nil
	}
	l.descending = order.descending
	switch i := slices.Index(l.names, order.expr.text); {
	case order.expr.kind == nameNode && i >= 0:
		l.order = l.columns[i]
	case order.expr.kind == nameNode && order.expr.text == valueKey && len(l.columns) == 0:
		l.order = func(r *row) value { return numberOf(r.value) }
	case order.expr.find((*node).isReference) == nil:
		return order.expr.at.errorf("ORDER BY takes an attribute, a metric or the name of a column")
	default:
		selected := l.metrics
		l.order, err = compileExpression(order.expr, l.reference)
		l.metrics = selected
	}
	return err
}

// reference compiles a name: for each row, the value of the metric or else of the attribute so named.
func (l *listing) reference(n *node) (expression[*row], error) {
	switch {
	case l.ctx.Err() != nil:
		return nil, l.ctx.Err()
	case n.kind == callNode:
		return nil, n.at.errorf("rows cannot be ordered by %s", quote(n.source))
	case n.kind == nameNode && n.text == timestampAttribute:
		return func(r *row) value { return numberOf(float64(r.time)) }, nil
	case n.kind == nameNode && n.text == metricNameAttribute:
		return func(r *row) value { return textOf(r.metricName()) }, nil
	}
	name, field := n, ""
	if n.kind == fieldNode {
		name, field = n.args[0], n.text
	}
	m := l.lookup(name.text)
	if len(m.candidates) > 0 || field != "" {
		l.metrics = append(l.metrics, m)
	}
	if field == fieldType {
		return func(r *row) value { return (&attribute{typeOf: m}).of(r.subject) }, nil
	}
	if m.certain || field != "" {
		if l.field != nil && *l.field != field {
			return nil, n.at.errorf("the rows of one query must all be of the same field")
		}
		l.field = &field
	}
	a := &attribute{labels: labelsFor(name.text)}
	return func(r *row) value {
		if len(m.candidates) > 0 && r.subject.isNamedBy(m) {
			return numberOf(r.value)
		}
		return a.of(r.subject)
	}, nil
}

func (l *listing) readings() []*reading {
	at, parts := position{1, 1}, rolesOf(series.Sum, series.Count, series.Bucket, series.Quantile)
	all := &reading{at: at, roles: parts, kinds: anyKind}
	if len(l.metrics) == 0 {
		return []*reading{all}
	}
	selected := &reading{at: at, metrics: l.metrics, roles: parts, kinds: anyKind}
	switch {
	case l.field == nil:
		return []*reading{selected, all}
	case *l.field != "":
		selected = l.metricReading(l.metrics, *l.field, at)
	}
	return []*reading{selected}
}

// compareKeys orders rows by ORDER BY, with nulls last, and then the newest first.
func (l *listing) compareKeys(a, b *row) int {
	order := 0
	if l.order != nil {
		if order = compareValues(a.key, b.key); l.descending || a.key.kind == nullValue || b.key.kind == nullValue {
			order = -order
		}
	}
	return cmp.Or(order, cmp.Compare(b.time, a.time))
}

// trim sorts rows, in an order that leaves no ties so that pages agree, and keeps those that may be shown.
func (l *listing) trim(rows []row) []row {
	slices.SortFunc(rows, func(a, b row) int {
		if order := l.compareKeys(&a, &b); order != 0 {
			return order
		}
		return cmp.Or(labels.Compare(a.subject.labels, b.subject.labels), cmp.Compare(a.role, b.role), cmp.Compare(a.value, b.value))
	})
	kept := min(len(rows), l.offset+l.limit)
	clear(rows[kept:])
	return rows[:kept]
}

// lister is the sink that keeps a worker's first rows.
type lister struct {
	*listing
	job      *scan.Job
	timeline timeline
	rows     []row
	// worst is the last row that may be shown, once there are enough.
	worst    *row
	reserved int64
}

func (w *lister) needs(*subject) bool { return true }

func (w *lister) add(p *points) error {
	if p.rises != nil {
		return nil
	}
	p.settle()
	var detached *subject
	candidate := &row{subject: p.subject, role: p.role}
	for i, t := range slices.Backward(p.T) {
		if t < w.timeline.begin || t >= w.timeline.end() {
			continue
		}
		if candidate.time, candidate.value = t, p.V[i]; w.order != nil {
			candidate.key = w.order(candidate)
		}
		if w.worst != nil && w.compareKeys(candidate, w.worst) > 0 {
			if w.order == nil {
				break
			}
			continue
		}
		if detached == nil {
			detached = p.subject.detached()
			if candidate.subject = detached; w.order != nil {
				candidate.key = w.order(candidate) // Its text must not be borrowed from the selection.
			}
		}
		if err := w.keep(candidate); err != nil {
			return err
		}
	}
	return nil
}

func (w *lister) keep(r *row) error {
	const rowBytes = 256
	if w.rows = append(w.rows, *r); len(w.rows) >= 2*(w.offset+w.limit) {
		w.rows = w.trim(w.rows)
		w.worst = new(w.rows[len(w.rows)-1])
	}
	need := int64(len(w.rows)) * (rowBytes + int64(r.subject.labels.ByteSize()))
	if need <= w.reserved {
		return nil
	}
	need, w.reserved = 2*need-w.reserved, 2*need
	return w.job.Reserve(need)
}

func (l *listing) run(ctx context.Context, e *evaluation, t timeline) (*table, error) {
	workers, err := runPass(ctx, e, l.readings(), l.where, t, func(*reading) *lister {
		return &lister{listing: l, job: e.job, timeline: t}
	})
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, w := range workers {
		rows = append(rows, w.rows...)
	}
	rows = l.trim(rows)
	rows = rows[min(len(rows), l.offset):]

	answer, columns := &table{columns: l.names}, l.columns
	if len(columns) == 0 {
		answer.sparse = true
		answer.columns, columns = everyColumn(rows)
	}
	if err := e.job.Reserve(int64(len(rows)) * int64(len(columns)) * valueBytes); err != nil {
		return nil, err
	}
	b := block{timeline: t, facets: make([][]string, len(rows))}
	for i := range rows {
		for _, column := range columns {
			b.cells = append(b.cells, column(&rows[i]))
		}
	}
	answer.blocks = []block{b}
	return answer, nil
}

// everyColumn returns the columns of SELECT *: a point's own, and then every attribute of the rows.
func everyColumn(rows []row) ([]string, []expression[*row]) {
	names := []string{timestampAttribute, metricNameAttribute, valueKey}
	columns := []expression[*row]{
		func(r *row) value { return numberOf(float64(r.time)) },
		func(r *row) value { return textOf(r.metricName()) },
		func(r *row) value { return numberOf(r.value) },
	}
	attributes := map[string]map[*subject]value{}
	for _, r := range rows {
		r.subject.eachAttribute(r.subject.labels, func(name string, v value) {
			if slices.Contains(names, name) {
				name = "attribute." + name
			}
			if attributes[name] == nil {
				attributes[name] = map[*subject]value{}
			}
			attributes[name][r.subject] = v
		})
	}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		names, columns = append(names, name), append(columns, func(r *row) value { return attributes[name][r.subject] })
	}
	return names, columns
}
