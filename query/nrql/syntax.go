package nrql

// statement is a query as it was written.
type statement struct {
	// columns is empty for SELECT *.
	columns []column
	where   *node
	facets  []facet
	order   *ordering
	limit   *count
	offset  *count

	since, until *instant
	timeseries   *step
	slide        *step
	compare      *node
	zone         *node
}

type column struct {
	expr  *node
	alias string
}

// facet groups by the first case that holds or, failing that, by an attribute. Either may be absent.
type facet struct {
	cases     []column
	attribute *node
}

type ordering struct {
	expr                  *node
	ascending, descending bool
}

// count is the argument of LIMIT or OFFSET.
type count struct {
	at  position
	n   int
	max bool
}

// step is the argument of TIMESERIES or SLIDE BY. Without a length or max, it is AUTO.
type step struct {
	at     position
	length int64
	max    bool
}

// instant is the argument of SINCE or UNTIL: a number, string or duration, or else words.
type instant struct {
	at      position
	literal *node
	// modifier is "this", "last" or empty.
	modifier, word string
}

type nodeKind uint8

const (
	numberNode nodeKind = iota
	stringNode
	booleanNode
	durationNode
	starNode
	nameNode
	// fieldNode is a field of the metric in args[0].
	fieldNode
	callNode
	// whereNode is a condition passed to a function.
	whereNode
	// arithmeticNode and comparisonNode have two args.
	arithmeticNode
	comparisonNode
	andNode
	orNode
	notNode
	// The remaining kinds test args[0].
	inNode
	likeNode
	regexpNode
	nullNode
)

// node is an expression or a condition; the grammar does not tell them apart.
type node struct {
	kind nodeKind
	at   position
	// source is the text that the node was read from.
	source string
	// text is a string, name, field, operator or lower-case function name.
	text string
	// number is a number, a duration in milliseconds, or 1 for TRUE.
	number float64
	args   []*node
	// parameter is the name of a named argument.
	parameter string
}

// find returns the first node under n, or n itself, that meets the test.
func (n *node) find(test func(*node) bool) *node {
	if n == nil || test(n) {
		return n
	}
	for _, arg := range n.args {
		if found := arg.find(test); found != nil {
			return found
		}
	}
	return nil
}

func (n *node) isCondition() bool { return n.kind >= comparisonNode }

// isReference reports whether the node names a metric, a field or an attribute.
func (n *node) isReference() bool { return n.kind == nameNode || n.kind == fieldNode }

// constant returns the value of arithmetic on numbers alone.
func (n *node) constant() (float64, bool) {
	if n.kind != arithmeticNode {
		return n.number, n.kind == numberNode
	}
	left, ok := n.args[0].constant()
	if !ok {
		return 0, false
	}
	right, ok := n.args[1].constant()
	return calculate(n.text[0], left, right), ok
}

func calculate(operator byte, left, right float64) float64 {
	switch operator {
	case '+':
		return left + right
	case '-':
		return left - right
	case '*':
		return left * right
	}
	return left / right
}
