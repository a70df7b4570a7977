package nrql

import "strings"

// mark remembers where a node begins.
type mark struct {
	at     position
	offset int
}

func (p *parser) mark() mark { return mark{p.next.at, p.next.offset} }

// finish gives a node the text from the mark to the last token taken.
func (p *parser) finish(m mark, n *node) *node {
	n.at, n.source = m.at, p.text[m.offset:max(m.offset, p.end)]
	return n
}

// descend counts a level of nesting, which bounds every recursion over the tree.
func (p *parser) descend() {
	if p.depth++; p.depth > p.maxNesting {
		p.fail(nestingError(p.maxNesting))
	}
}

func (p *parser) expression() *node { return p.junction(orNode, "OR", p.conjunction) }

func (p *parser) conjunction() *node { return p.junction(andNode, "AND", p.negation) }

func (p *parser) junction(kind nodeKind, keyword string, operand func() *node) *node {
	m, first := p.mark(), operand()
	if !p.at(keyword) {
		return first
	}
	n := &node{kind: kind, args: []*node{first}}
	for p.accept(keyword) {
		n.args = append(n.args, operand())
	}
	return p.finish(m, n)
}

func (p *parser) negation() *node {
	m := p.mark()
	if !p.accept("NOT") {
		return p.test()
	}
	p.descend()
	defer func() { p.depth-- }()
	return p.finish(m, &node{kind: notNode, args: []*node{p.negation()}})
}

// test reads a sum and whatever compares it. The negative forms become NOT of the positive ones.
func (p *parser) test() *node {
	m := p.mark()
	left := p.sum()
	n := &node{kind: comparisonNode, text: "=", args: []*node{left}}
	var negated bool
	switch {
	case p.at("=") || p.at("<") || p.at("<=") || p.at(">") || p.at(">="):
		n.text = p.take().text
		n.args = append(n.args, p.sum())
	case p.accept("!=") || p.accept("<>"):
		negated, n.args = true, append(n.args, p.sum())
	case p.accept("IS"):
		negated = p.accept("NOT")
		p.isTest(n)
	case p.at("NOT") || p.at("IN") || p.at("LIKE") || p.at("RLIKE"):
		negated = p.accept("NOT")
		p.membershipTest(n)
	default:
		return left
	}
	if p.finish(m, n); negated {
		return p.finish(m, &node{kind: notNode, args: []*node{n}})
	}
	return n
}

func (p *parser) isTest(n *node) {
	switch {
	case p.accept("NULL"):
		n.kind = nullNode
	case p.at("TRUE") || p.at("FALSE"):
		n.args = append(n.args, p.operand())
	default:
		p.expected("NULL, TRUE or FALSE")
	}
}

func (p *parser) membershipTest(n *node) {
	switch {
	case p.accept("IN"):
		p.expect("(")
		n.kind, n.args = inNode, append(n.args, list(p, p.sum)...)
		p.closeList()
	case p.accept("LIKE"):
		n.kind, n.args = likeNode, append(n.args, p.string("a pattern in single quotes"))
	case p.accept("RLIKE"):
		n.kind, n.args = regexpNode, append(n.args, p.string("a regular expression in single quotes"))
	default:
		p.expected("IN, LIKE or RLIKE")
	}
}

func (p *parser) sum() *node { return p.chain("+", "-", p.product) }

func (p *parser) product() *node { return p.chain("*", "/", p.signed) }

// chain reads operations of equal precedence. Each puts its left side one level deeper.
func (p *parser) chain(operator, inverse string, operand func() *node) *node {
	defer func(depth int) { p.depth = depth }(p.depth)
	m, n := p.mark(), operand()
	for p.at(operator) || p.at(inverse) {
		n = &node{kind: arithmeticNode, text: p.take().text, args: []*node{n}}
		p.descend()
		n.args = append(n.args, operand())
		p.finish(m, n)
	}
	return n
}

func (p *parser) signed() *node {
	m := p.mark()
	if !p.accept("-") {
		return p.operand()
	}
	p.descend()
	defer func() { p.depth-- }()
	minusOne := &node{kind: numberNode, at: m.at, number: -1}
	return p.finish(m, &node{kind: arithmeticNode, text: "*", args: []*node{minusOne, p.signed()}})
}

func (p *parser) operand() *node {
	m, n := p.mark(), &node{}
	switch {
	case p.next.kind == tokenNumber:
		p.quantity(n)
	case p.next.kind == tokenString:
		n.kind, n.text = stringNode, unquote(p.take())
	case p.accept("TRUE"):
		n.kind, n.number = booleanNode, 1
	case p.accept("FALSE"):
		n.kind = booleanNode
	case p.accept("("):
		p.descend()
		n = p.expression()
		p.depth--
		p.expect(")")
	case p.atName():
		p.reference(m, n)
	case p.next.kind == tokenWord:
		p.expected("a name (in backticks, if it is a keyword), function, number or string")
	default:
		p.expected("a name, function, number or string")
	}
	return p.finish(m, n)
}

// reference reads a name, and its arguments or field.
func (p *parser) reference(m mark, n *node) {
	token := p.take()
	n.kind, n.text = nameNode, unquote(token)
	switch {
	case token.kind == tokenWord && p.accept("("):
		n.kind, n.text = callNode, strings.ToLower(n.text)
		if n.text == "getfield" {
			metric := p.metricName()
			p.expect(",")
			p.field(n, metric)
			p.expect(")")
		} else if !p.accept(")") {
			p.descend()
			n.args = list(p, p.argument)
			p.depth--
			p.closeList()
		}
	case p.at("["):
		metric := p.finish(m, &node{kind: nameNode, text: n.text})
		p.take()
		p.field(n, metric)
		p.expect("]")
	}
}

func (p *parser) metricName() *node {
	m, n := p.mark(), &node{kind: nameNode}
	if p.atName() {
		n.text = unquote(p.take())
	} else {
		p.expected("the name of a metric")
	}
	return p.finish(m, n)
}

func (p *parser) field(n, metric *node) {
	n.kind, n.args, n.text = fieldNode, []*node{metric}, ""
	if p.atName() || p.next.kind == tokenString {
		n.text = strings.ToLower(unquote(p.next))
	}
	switch n.text {
	case "sum":
		n.text = fieldTotal
	case fieldCount, fieldTotal, fieldMin, fieldMax, fieldLatest, fieldCumulative, fieldType:
	default:
		p.expected("count, total, min, max, latest, cumulative or type")
		return
	}
	p.take()
}

// The fields of a metric.
const (
	fieldCount      = "count"
	fieldTotal      = "total"
	fieldMin        = "min"
	fieldMax        = "max"
	fieldLatest     = "latest"
	fieldCumulative = "cumulative"
	fieldType       = "type"
)

func (p *parser) argument() *node {
	m := p.mark()
	switch {
	case p.accept("*"):
		return p.finish(m, &node{kind: starNode})
	case p.accept("WHERE"):
		return p.finish(m, &node{kind: whereNode, args: []*node{p.expression()}})
	}
	n := p.sum()
	if n.kind == nameNode && p.accept(":") {
		parameter := strings.ToLower(n.text)
		n = p.sum()
		n.parameter = parameter
	}
	return n
}
