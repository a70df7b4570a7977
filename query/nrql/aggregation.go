package nrql

import (
	"cmp"
	"slices"

	"github.com/prometheus/common/model"
)

// The bounds of LIMIT.
const (
	defaultFacets = 10
	defaultRows   = 100
	maxLimit      = 5000
	maxFacets     = 5
)

// aggregation is the plan of a query that selects aggregates.
type aggregation struct {
	*planner
	where   *condition
	facets  facets
	limit   int
	names   []string
	columns []expression[*window]
	// chooser picks the facets that survive, if not the first column.
	chooser expression[*window]

	// Each source takes one scan, for all the aggregates of one metric or attribute.
	sources    []*source
	sourceOf   map[operand]*source
	aggregates map[aggregateKey]*aggregate
}

// operand is what an aggregate reads.
type operand struct {
	// name is empty for every series.
	name, field string
	// presence and attributeFirst choose among the ways to read a name.
	presence, attributeFirst bool
}

type source struct {
	name string
	// readings are the things that the name may mean, the likeliest first.
	readings   []*reading
	aggregates []*aggregate
}

// aggregate is one fold over the points of a source.
type aggregate struct {
	function function
	at       position
	operand  operand
	// argument is the operand as it was written, with its arithmetic, which steps carries out.
	argument string
	steps    []arithmeticStep
	// filter is nil unless the aggregate is inside filter or percentage.
	filter *condition

	// index is the place of its fold in a group.
	index   int
	newFold func() fold
	// takesRunning says that the fold can read running totals.
	takesRunning bool
	// paneBytes is memory that a new fold may need at once for each pane.
	paneBytes int64
}

type aggregateKey struct {
	variant, argument string
	operand           operand
	filter            *condition
}

// arithmeticStep is an operation between each value and a constant.
type arithmeticStep struct {
	operator byte
	constant float64
	// reversed puts the constant on the left.
	reversed bool
}

func (s arithmeticStep) apply(values []float64) {
	for i, v := range values {
		if s.reversed {
			values[i] = calculate(s.operator, s.constant, v)
		} else {
			values[i] = calculate(s.operator, v, s.constant)
		}
	}
}

// scope is what surrounds a part of a column.
type scope struct {
	filter       *condition
	inPercentage bool
}

func (p *planner) aggregation() (a *aggregation, err error) {
	s := p.statement
	a = &aggregation{planner: p, sourceOf: map[operand]*source{}, aggregates: map[aggregateKey]*aggregate{}}
	if s.offset != nil {
		return nil, s.offset.at.errorf("OFFSET applies to rows, not to aggregates")
	}
	if a.limit, err = s.limit.within(defaultFacets); err != nil {
		return nil, err
	}
	if a.where, err = p.condition(s.where); err != nil {
		return nil, err
	}
	if a.facets, err = p.facets(s.facets); err != nil {
		return nil, err
	}
	columns := splitPercentiles(s.columns)
	if a.names, err = columnNames(columns, facetKey, beginKey, endKey, comparisonKey); err != nil {
		return nil, err
	}
	a.columns = make([]expression[*window], len(columns))
	for i, c := range columns {
		if a.columns[i], err = a.expression(c.expr, scope{}); err != nil {
			return nil, err
		}
	}
	return a, a.planOrder(s.order)
}

func (c *count) within(fallback int) (int, error) {
	switch {
	case c == nil:
		return fallback, nil
	case c.max:
		return maxLimit, nil
	case c.n < 1 || c.n > maxLimit:
		return 0, c.at.errorf("LIMIT must be from 1 to %d", maxLimit)
	}
	return c.n, nil
}

func (a *aggregation) planOrder(order *ordering) (err error) {
	if order == nil {
		return nil
	}
	i := slices.Index(a.names, order.expr.text)
	switch {
	case len(a.facets) == 0:
		return order.expr.at.errorf("ORDER BY applies to rows, or to an aggregate after FACET")
	case order.expr.kind == nameNode && i >= 0:
		a.chooser = a.columns[i]
		return nil
	case order.expr.find(isAggregate) == nil:
		return order.expr.at.errorf("ORDER BY after FACET takes an aggregate or the name of a column")
	}
	a.chooser, err = a.expression(order.expr, scope{})
	return cmp.Or(checkNumeric(order.expr), err)
}

func (a *aggregation) expression(n *node, in scope) (expression[*window], error) {
	return compileExpression(n, func(n *node) (expression[*window], error) {
		switch {
		case n.kind != callNode:
			return nil, n.at.errorf("%s needs an aggregate, such as latest(%[2]s), or belongs in FACET", quote(n.source), n.source[:min(len(n.source), 80)])
		case n.text == "rate":
			return a.rate(n, in)
		case n.text == "filter" || n.text == "percentage":
			return a.filtered(n, in)
		}
		return a.call(n, in)
	})
}

// inner compiles the aggregate that a function takes as its first argument.
func (a *aggregation) inner(n *node, in scope) (expression[*window], error) {
	if n.args[0].find(isAggregate) == nil {
		return nil, n.args[0].at.errorf("%s takes an aggregate, such as sum(m), not %s", n.text, quote(n.args[0].source))
	}
	if err := checkNumeric(n.args[0]); err != nil && n.text != "filter" {
		return nil, err
	}
	return a.expression(n.args[0], in)
}

func (a *aggregation) rate(n *node, in scope) (expression[*window], error) {
	if err := checkArguments(n, 2, 2); err != nil {
		return nil, err
	}
	amount, amountErr := a.inner(n, in)
	interval, err := intervalArgument(n, 1)
	return func(w *window) value {
		if number, ok := amount(w).asNumber(); ok {
			return numberOf(number * interval(w) / w.length())
		}
		return value{}
	}, cmp.Or(amountErr, err)
}

func (a *aggregation) filtered(n *node, in scope) (expression[*window], error) {
	if err := checkArguments(n, 2, 2); err != nil {
		return nil, err
	}
	if n.args[1].kind != whereNode {
		return nil, n.args[1].at.errorf("expected WHERE and a condition, found %s", quote(n.args[1].source))
	}
	filter, err := a.condition(n.args[1].args[0])
	if err != nil {
		return nil, err
	}
	if in.filter != nil {
		filter = allOf(in.filter, filter)
	}
	if n.text == "filter" {
		return a.inner(n, scope{filter, in.inPercentage})
	}
	if in.inPercentage { // Each level would double the work.
		return nil, n.at.errorf("percentage cannot be inside another")
	}
	part, partErr := a.inner(n, scope{filter, true})
	whole, err := a.inner(n, scope{in.filter, true})
	return combine(part, whole, func(part, whole float64) float64 { return 100 * part / whole }), cmp.Or(partErr, err)
}

func (a *aggregation) call(n *node, in scope) (expression[*window], error) {
	f, known := functionNamed(n.text)
	if !known {
		return nil, n.at.errorf("the function %s is not supported", quote(n.text))
	}
	if err := cmp.Or(checkArguments(n, f.least, f.most), a.ctx.Err()); err != nil {
		return nil, err
	}
	agg := &aggregate{function: f, at: n.at, filter: in.filter, operand: operand{presence: true}}
	if len(n.args) > 0 {
		if err := agg.setArgument(n.args[0]); err != nil {
			return nil, err
		}
	}
	return f.compile(&call{node: n, plan: a, aggregate: agg})
}

func (agg *aggregate) setArgument(n *node) error {
	name := agg.function.name
	agg.argument, agg.at = n.source, n.at
	switch {
	case n.kind == starNode && name == "count":
		return nil
	case name == "cardinality" && (n.kind == nameNode || n.kind == stringNode && n.text != ""):
		agg.operand.name = n.text
		return nil
	}
	for n.kind == arithmeticNode {
		step := arithmeticStep{operator: n.text[0]}
		var ok bool
		if step.constant, ok = n.args[1].constant(); ok {
			n = n.args[0]
		} else if step.constant, step.reversed = n.args[0].constant(); step.reversed {
			n = n.args[1]
		} else {
			return n.at.errorf("arithmetic inside %s takes one metric and numbers: combine metrics outside it, as in sum(a) / sum(b)", name)
		}
		agg.steps = slices.Insert(agg.steps, 0, step)
	}
	switch {
	case !n.isReference() || n.parameter != "" || name == "cardinality":
		return n.at.errorf("%s takes the name of a metric or an attribute, not %s", name, quote(n.source))
	case n.kind == fieldNode:
		agg.operand = operand{name: n.args[0].text, field: n.text}
	default:
		agg.operand = operand{name: n.text, attributeFirst: name == "uniques" || name == "uniqueCount"}
	}
	if (agg.operand.field == fieldType || n.text == metricNameAttribute) && (!agg.function.anyValue || agg.steps != nil) {
		return n.at.errorf("%s is not a number", quote(n.source))
	}
	return nil
}

// register adds an aggregate to the plan, unless an equal one is there, and returns its index.
func (a *aggregation) register(agg *aggregate, variant string) int {
	key := aggregateKey{variant, agg.argument, agg.operand, agg.filter}
	if known := a.aggregates[key]; known != nil {
		return known.index
	}
	agg.index, a.aggregates[key] = len(a.aggregates), agg
	src := a.sourceOf[agg.operand]
	if src == nil {
		src = &source{name: agg.operand.name, readings: a.readings(agg.operand, agg.at)}
		a.sourceOf[agg.operand], a.sources = src, append(a.sources, src)
	}
	src.aggregates = append(src.aggregates, agg)
	for _, r := range src.readings {
		if r.field == "" {
			r.roles, r.kinds = r.roles|agg.function.roles, r.kinds&agg.function.kinds
		}
	}
	return agg.index
}

// readings returns what an operand may mean. Whether a name is a metric's or an attribute's may
// show only in the series that it finds.
func (p *planner) readings(o operand, at position) []*reading {
	asAttribute := &reading{at: at, presence: true}
	switch {
	case o.name == "":
		return []*reading{asAttribute}
	case o == operand{name: timestampAttribute, attributeFirst: o.attributeFirst}:
		asAttribute.timestamp = true
		return []*reading{asAttribute}
	case o == operand{name: metricNameAttribute, attributeFirst: o.attributeFirst}:
		asAttribute.attribute = &attribute{}
		return []*reading{asAttribute}
	}
	m := p.lookup(o.name)
	asMetric := p.metricReading([]*metric{m}, o.field, at)
	asAttribute.attribute = &attribute{labels: labelsFor(o.name)}
	switch {
	case o.presence:
		return []*reading{{at: at, presence: true, metrics: asMetric.metrics}}
	case o.field == fieldType:
		return []*reading{{at: at, presence: true, metrics: asMetric.metrics, attribute: &attribute{typeOf: m}}}
	case m.certain || o.field != "":
		return []*reading{asMetric}
	case o.attributeFirst:
		return []*reading{asAttribute, asMetric}
	}
	return []*reading{asMetric, asAttribute}
}

func (p *planner) metricReading(metrics []*metric, field string, at position) *reading {
	return &reading{
		at: at, metrics: metrics, field: field, roles: fieldRoles(field), kinds: fieldKinds(field),
		quantiles: p.mentionsQuantile(),
	}
}

// mentionsQuantile reports whether any clause names the label of a summary's quantiles.
func (p *planner) mentionsQuantile() bool {
	if p.quantile == nil {
		nodes := []*node{p.statement.where}
		columns := slices.Clone(p.statement.columns)
		for _, f := range p.statement.facets {
			nodes, columns = append(nodes, f.attribute), append(columns, f.cases...)
		}
		for _, c := range columns {
			nodes = append(nodes, c.expr)
		}
		isQuantile := func(n *node) bool { return n.kind == nameNode && n.text == model.QuantileLabel }
		p.quantile = new(slices.ContainsFunc(nodes, func(n *node) bool { return n.find(isQuantile) != nil }))
	}
	return *p.quantile
}
