package nrql

import (
	"cmp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/prometheus/model/labels"
)

// condition is a compiled WHERE. Its logic has two values: a test of an attribute that is absent
// fails, and so its negation holds.
type condition struct {
	test func(*subject) verdict
	// holds and fails select the series for which the condition may do so.
	holds, fails selector
	// onPoints says that some verdicts may depend on the points' values.
	onPoints bool
}

// verdict is a condition's answer for a series: the same for all its points, unless point is set.
type verdict struct {
	holds bool
	point func(v float64) bool
}

func (v verdict) never() bool { return !v.holds && v.point == nil }

func (v verdict) negated() verdict {
	if point := v.point; point != nil {
		return verdict{point: func(v float64) bool { return !point(v) }}
	}
	return verdict{holds: !v.holds}
}

func (v verdict) and(other verdict) verdict {
	switch {
	case v.holds || other.never():
		return other
	case other.holds || v.never():
		return v
	}
	first, second := v.point, other.point
	return verdict{point: func(v float64) bool { return first(v) && second(v) }}
}

func always() *condition {
	return &condition{test: func(*subject) verdict { return verdict{holds: true} }, holds: everything()}
}

func not(c *condition) *condition {
	return &condition{test: func(s *subject) verdict { return c.test(s).negated() }, holds: c.fails, fails: c.holds, onPoints: c.onPoints}
}

func allOf(conditions ...*condition) *condition {
	all := &condition{holds: everything()}
	for _, c := range conditions {
		all.holds, all.fails, all.onPoints = all.holds.and(c.holds), all.fails.or(c.fails), all.onPoints || c.onPoints
	}
	all.test = func(s *subject) verdict {
		v := verdict{holds: true}
		for _, c := range conditions {
			if v = v.and(c.test(s)); v.never() {
				break
			}
		}
		return v
	}
	return all
}

func anyOf(conditions ...*condition) *condition {
	negations := make([]*condition, len(conditions))
	for i, c := range conditions {
		negations[i] = not(c)
	}
	return not(allOf(negations...))
}

// condition compiles a condition; nil always holds.
func (p *planner) condition(n *node) (*condition, error) {
	switch {
	case n == nil:
		return always(), nil
	case !n.isCondition():
		return nil, n.at.errorf("expected a condition such as host = 'a', found %s", quote(n.source))
	case n.kind != andNode && n.kind != orNode && n.kind != notNode:
		return p.test(n)
	}
	operands := make([]*condition, len(n.args))
	for i, arg := range n.args {
		var err error
		if operands[i], err = p.condition(arg); err != nil {
			return nil, err
		}
	}
	switch n.kind {
	case andNode:
		return allOf(operands...), nil
	case orNode:
		return anyOf(operands...), nil
	}
	return not(operands[0]), nil
}

// test compiles a condition on one attribute, or on the value of a metric.
func (p *planner) test(n *node) (*condition, error) {
	if err := p.ctx.Err(); err != nil {
		return nil, err
	}
	left, operator, right := n.args[0], cmp.Or(n.text, "="), n.args[1:]
	if n.kind == comparisonNode && !left.isReference() && right[0].isReference() {
		left, operator, right = right[0], strings.NewReplacer("<", ">", ">", "<").Replace(operator), n.args[:1]
	}
	a, err := p.attribute(left)
	if err != nil {
		return nil, err
	}
	switch n.kind {
	case nullNode:
		return not(p.orMetric(a.present(), left, nil)), nil
	case likeNode, regexpNode:
		return p.patternTest(a, n.kind, right[0])
	}
	set, err := newLiterals(right)
	switch {
	case err != nil:
		return nil, err
	case operator != "=":
		return p.orderTest(a, left, operator, set)
	case a.isMetricName():
		return p.metricNameTest(set.texts)
	case set.numbers != nil:
		return p.orMetric(a.equalTo(set), left, set.hasNumber), nil
	}
	return a.equalTo(set), nil
}

// literals are the constants on the right of a test, each kind sorted.
type literals struct {
	texts, booleans []string
	numbers         []float64
}

func newLiterals(nodes []*node) (*literals, error) {
	set := &literals{}
	for _, n := range nodes {
		switch number, isNumber := n.constant(); {
		case isNumber:
			set.numbers = append(set.numbers, number)
		case n.kind == stringNode:
			set.texts = append(set.texts, n.text)
		case n.kind == booleanNode:
			set.booleans = append(set.booleans, strconv.FormatBool(n.number != 0))
		default:
			return nil, n.at.errorf("expected a number, TRUE, FALSE or a string in single quotes, found %s", quote(n.source))
		}
	}
	slices.Sort(set.texts)
	slices.Sort(set.numbers)
	return set, nil
}

func (l *literals) hasNumber(number float64) bool {
	_, found := slices.BinarySearch(l.numbers, number)
	return found
}

// has does not convert between types. An absent attribute equals the empty string.
func (l *literals) has(v value) bool {
	if _, found := slices.BinarySearch(l.texts, v.text); found && (v.isText() || v.kind == nullValue) {
		return true
	}
	if (v.kind == booleanValue || v.kind == labelValue) && slices.Contains(l.booleans, v.text) {
		return true
	}
	if l.numbers == nil {
		return false
	}
	number, ok := v.asNumber()
	return ok && l.hasNumber(number)
}

// satisfying returns the condition that the attribute is there and passes a test.
func (a *attribute) satisfying(test func(value) bool) *condition {
	c := &condition{holds: everything(), fails: everything(), test: func(s *subject) verdict {
		v := a.of(s)
		return verdict{holds: v.kind != nullValue && test(v)}
	}}
	if a.labels != nil {
		c.holds = among(a.labels, []string{""}, true)
	}
	return c
}

func (a *attribute) present() *condition {
	c := a.satisfying(func(value) bool { return true })
	if a.labels != nil {
		c.fails = among(a.labels[:1], []string{""}, false)
	}
	return c
}

func (a *attribute) equalTo(set *literals) *condition {
	c := &condition{holds: everything(), fails: everything(), test: func(s *subject) verdict { return verdict{holds: set.has(a.of(s))} }}
	if a.labels == nil {
		return c
	}
	if c.holds = nil; set.numbers != nil { // A number has many spellings.
		c.holds = a.present().holds
	}
	if texts := slices.Concat(set.texts, set.booleans); texts != nil {
		c.holds = c.holds.or(among(a.labels, texts, false))
	}
	// A label that reads '5' differs from that string if it was sent as a number.
	plain := slices.DeleteFunc(slices.Clone(set.texts), func(text string) bool {
		_, isNumber := value{kind: labelValue, text: text}.asNumber()
		return isNumber || text == "" || text == "true" || text == "false"
	})
	if len(plain) > 0 {
		c.fails = among(a.labels[:1], plain, true)
	}
	return c
}

func (p *planner) orderTest(a *attribute, left *node, operator string, set *literals) (*condition, error) {
	sign, orEqual := 1, len(operator) == 2
	if operator[0] == '<' {
		sign = -1
	}
	accepts := func(order int) bool { return order == sign || order == 0 && orEqual }
	switch {
	case set.booleans != nil:
		return nil, left.at.errorf("TRUE and FALSE have no order: use IS TRUE or IS FALSE")
	case set.texts != nil:
		return a.satisfying(func(v value) bool { return v.isText() && accepts(strings.Compare(v.text, set.texts[0])) }), nil
	}
	point := func(v float64) bool { return accepts(cmp.Compare(v, set.numbers[0])) }
	return p.orMetric(a.satisfying(func(v value) bool {
		number, ok := v.asNumber()
		return ok && point(number)
	}), left, point), nil
}

// orMetric extends a test of an attribute to the points of a metric of the same name. A nil
// point test accepts them all.
func (p *planner) orMetric(c *condition, name *node, point func(float64) bool) *condition {
	if name.kind != nameNode {
		return c
	}
	m := p.lookup(name.text)
	if len(m.candidates) == 0 {
		return c
	}
	a := &attribute{labels: labelsFor(name.text)}
	return &condition{holds: c.holds.or(named(withHidden(m.candidates))), fails: c.fails, onPoints: point != nil, test: func(s *subject) verdict {
		if text, _ := a.text(s); text != "" || !s.isNamedBy(m) {
			return c.test(s)
		}
		return verdict{holds: point == nil, point: point}
	}}
}

// metricNameTest holds for the series that one of the names would find in SELECT.
func (p *planner) metricNameTest(names []string) (*condition, error) {
	var (
		metrics    []*metric
		candidates []string
	)
	for _, name := range names {
		if err := p.ctx.Err(); err != nil {
			return nil, err
		}
		if m := p.lookup(name); m.wildcard == nil && len(m.candidates) > 0 {
			metrics, candidates = append(metrics, m), append(candidates, m.candidates...)
		}
	}
	return &condition{holds: named(withHidden(candidates)), fails: everything(), test: func(s *subject) verdict {
		return verdict{holds: slices.ContainsFunc(metrics, s.isNamedBy)}
	}}, nil
}

func (p *planner) patternTest(a *attribute, kind nodeKind, written *node) (*condition, error) {
	pattern := written.text
	if kind == likeNode {
		pattern = "(?i)" + likePattern(pattern)
	}
	if err := p.patterns.Charge(pattern); err != nil {
		return nil, err
	}
	_, err := syntax.Parse(pattern, syntax.Perl)
	var matcher *labels.FastRegexMatcher
	if err == nil {
		matcher, err = labels.NewFastRegexMatcher(pattern)
	}
	if err != nil {
		return nil, written.at.errorf("%.200s", err)
	}
	c := a.satisfying(func(v value) bool { return matcher.MatchString(v.text) })
	switch {
	case a.labels != nil:
		c.holds = matching(a.labels, labels.MatchRegexp, pattern)
	case a.isMetricName():
		c.test = func(s *subject) verdict {
			return verdict{holds: s.remember(matcher, func() bool {
				return slices.ContainsFunc([]string{s.name(), s.partName(), s.family, s.family + suffixOf(s.role)}, matcher.MatchString)
			})}
		}
		if kind == likeNode {
			c.holds = named(withHidden(p.resembling(written.text)))
		}
	}
	return c, nil
}
