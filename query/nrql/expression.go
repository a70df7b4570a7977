package nrql

import (
	"cmp"
	"context"
	"math"

	"github.com/salar/salar/query/regexpsize"
)

// planner compiles a statement against the names of the metrics in its ranges.
type planner struct {
	ctx context.Context
	*directory
	statement *statement
	patterns  regexpsize.Budget
	// quantile remembers the answer of mentionsQuantile.
	quantile    *bool
	maxUnranked int
}

// expression computes a cell of the answer from a window of aggregates or from a row.
type expression[E any] func(E) value

// scalar is a function of numbers. Its second argument may have a default.
type scalar struct {
	least, most int
	second      float64
	apply       func(a, b float64) float64
}

func scalarNamed(name string) (scalar, bool) {
	unary := func(f func(float64) float64) (scalar, bool) {
		return scalar{least: 1, most: 1, apply: func(a, _ float64) float64 { return f(a) }}, true
	}
	switch name {
	case "abs":
		return unary(math.Abs)
	case "ceil":
		return unary(math.Ceil)
	case "floor":
		return unary(math.Floor)
	case "sqrt":
		return unary(math.Sqrt)
	case "round":
		return scalar{least: 1, most: 2, second: 1, apply: roundTo}, true
	case "pow":
		return scalar{least: 2, most: 2, apply: math.Pow}, true
	case "clamp_max":
		return scalar{least: 2, most: 2, apply: math.Min}, true
	case "clamp_min":
		return scalar{least: 2, most: 2, apply: math.Max}, true
	}
	return scalar{}, false
}

// roundTo divides by the step's inverse, which makes three steps of 0.1 come to 0.3.
func roundTo(v, step float64) float64 { return math.Round(v/step) / (1 / step) }

// compileExpression compiles constants, arithmetic and scalar functions, and leaves the rest to leaf.
func compileExpression[E any](n *node, leaf func(*node) (expression[E], error)) (expression[E], error) {
	f, isScalar := scalarNamed(n.text)
	switch {
	case n.kind == numberNode:
		return func(E) value { return numberOf(n.number) }, nil
	case n.kind == stringNode:
		return func(E) value { return textOf(n.text) }, nil
	case n.kind == arithmeticNode:
		f = scalar{apply: func(a, b float64) float64 { return calculate(n.text[0], a, b) }}
	case n.kind == callNode && isScalar:
		if err := checkArguments(n, f.least, f.most); err != nil {
			return nil, err
		}
	case n.kind == callNode || n.isReference():
		return leaf(n)
	default:
		return nil, n.at.errorf("%s cannot be selected", quote(n.source))
	}
	operands := []expression[E]{nil, func(E) value { return numberOf(f.second) }}
	for i, arg := range n.args {
		err := checkNumeric(arg)
		if err == nil {
			operands[i], err = compileExpression(arg, leaf)
		}
		if err != nil {
			return nil, err
		}
	}
	return combine(operands[0], operands[1], f.apply), nil
}

// combine applies a function to two numbers. Anything else makes the result null.
func combine[E any](left, right expression[E], apply func(a, b float64) float64) expression[E] {
	return func(e E) value {
		a, aIsNumber := left(e).asNumber()
		b, bIsNumber := right(e).asNumber()
		if !aIsNumber || !bIsNumber {
			return value{}
		}
		return numberOf(apply(a, b))
	}
}

// checkNumeric refuses an operand that can never be a number.
func checkNumeric(n *node) error {
	if n.kind == callNode && n.text == "filter" && len(n.args) > 0 {
		return checkNumeric(n.args[0])
	}
	if n.kind == stringNode || n.kind == callNode && (n.text == "uniques" || n.text == "keyset" || n.text == "histogram") {
		return n.at.errorf("%s is not a number", quote(n.source))
	}
	return nil
}

func checkArguments(call *node, least, most int) error {
	for _, arg := range call.args {
		if arg.parameter != "" && call.text != "histogram" {
			return arg.at.errorf("%s takes no named arguments", call.text)
		}
	}
	switch n := len(call.args); {
	case n >= least && n <= most:
		return nil
	case least == most:
		return call.at.errorf("%s takes %d argument(s), not %d", call.text, least, n)
	default:
		return call.at.errorf("%s takes %d to %d arguments, not %d", call.text, least, most, n)
	}
}

// numberArgument returns argument i, which must be a constant within bounds, or the default.
func numberArgument(call *node, i int, fallback, least, most float64) (float64, error) {
	if i >= len(call.args) || call.args[i] == nil {
		return fallback, nil
	}
	number, ok := call.args[i].constant()
	if !ok || !(number >= least && number <= most) {
		return 0, call.args[i].at.errorf("expected a number from %g to %g, found %s", least, most, quote(call.args[i].source))
	}
	return number, nil
}

// intervalArgument returns argument i in milliseconds, for a window. It defaults to the window's length.
func intervalArgument(call *node, i int) (func(*window) float64, error) {
	if i >= len(call.args) {
		return (*window).length, nil
	}
	arg := call.args[i]
	if arg.kind != durationNode {
		return nil, arg.at.errorf("expected an interval such as 1 minute, found %s", quote(arg.source))
	}
	return func(*window) float64 { return arg.number }, nil
}

// columnNames names each column by its alias or else after its expression.
func columnNames(columns []column, reserved ...string) ([]string, error) {
	uses := map[string]int{}
	for _, name := range reserved {
		uses[name] = -1
	}
	short := map[string]int{}
	for _, c := range columns {
		short[cmp.Or(c.alias, shortName(c.expr))]++
	}
	names := make([]string, len(columns))
	for i, c := range columns {
		if names[i] = cmp.Or(c.alias, shortName(c.expr)); c.alias == "" && short[names[i]] > 1 {
			names[i] = c.expr.source
		}
		if uses[names[i]] != 0 {
			return nil, c.expr.at.errorf("the answer already has a column %s: choose another name with AS", quote(names[i]))
		}
		uses[names[i]] = 1
	}
	return names, nil
}

// shortName follows New Relic for a function of a name, as in average.cpu, and is otherwise the
// expression as it was written.
func shortName(n *node) string {
	switch {
	case n.kind == nameNode:
		return n.text
	case n.kind != callNode || !isAggregate(n):
		return n.source
	case len(n.args) == 0 || n.args[0].kind == starNode:
		return functionName(n)
	case n.args[0].kind == nameNode:
		return functionName(n) + "." + n.args[0].text
	}
	return n.source
}
