package nrql

import "cmp"

// facets tell a query's groups apart.
type facets []dimension

type dimension struct {
	name   string
	cases  []*condition
	labels []string
	// attribute is nil if what meets no case is left out.
	attribute *attribute
}

func (p *planner) facets(written []facet) (facets, error) {
	compiled := make(facets, len(written))
	for i, f := range written {
		d, last := &compiled[i], f.attribute
		for _, c := range f.cases {
			condition, err := p.condition(c.expr)
			if err != nil {
				return nil, err
			}
			d.name, d.cases, d.labels = "cases", append(d.cases, condition), append(d.labels, cmp.Or(c.alias, c.expr.source))
			last = cmp.Or(last, c.expr)
		}
		if i == maxFacets {
			return nil, last.at.errorf("FACET takes at most %d attributes", maxFacets)
		}
		if f.attribute != nil {
			var err error
			if d.attribute, err = p.attribute(f.attribute); err != nil {
				return nil, err
			}
			d.name = cmp.Or(d.name, shortName(f.attribute))
		}
	}
	return compiled, nil
}

func (f facets) names() []string {
	names := make([]string, len(f))
	for i, d := range f {
		names[i] = d.name
	}
	return names
}

// placement is the facet of a series in one dimension: the label of the first open case that
// holds for a point, or else the fallback. An empty facet is null.
type placement struct {
	open     []func(float64) bool
	labels   []string
	fallback string
}

func (d *dimension) place(s *subject, p *placement) {
	p.open, p.labels, p.fallback = p.open[:0], p.labels[:0], ""
	for i, c := range d.cases {
		switch v := c.test(s); {
		case v.holds:
			p.fallback = d.labels[i]
			return
		case v.point != nil:
			p.open, p.labels = append(p.open, v.point), append(p.labels, d.labels[i])
		}
	}
	if d.attribute != nil {
		p.fallback, _ = d.attribute.text(s)
	}
}

func (p *placement) of(point float64) string {
	for i, holds := range p.open {
		if holds(point) {
			return p.labels[i]
		}
	}
	return p.fallback
}
