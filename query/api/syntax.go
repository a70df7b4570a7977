package api

import (
	"context"
	"strconv"

	"github.com/prometheus/prometheus/promql/parser"
)

func (a *API) formatQuery(_ context.Context, c *call) error {
	expr, err := a.opts.PromQL.ParseExpr(c.form.Get("query"))
	if err != nil {
		return err
	}
	return c.replyValue(expr.Pretty(0))
}

func (a *API) parseQuery(_ context.Context, c *call) error {
	expr, err := a.opts.PromQL.ParseExpr(c.form.Get("query"))
	if err != nil {
		return err
	}
	return c.replyValue(syntaxTree(expr))
}

type object = map[string]any

// syntaxTree describes an expression with the field names that Prometheus's web page reads.
func syntaxTree(expr parser.Expr) object {
	switch e := expr.(type) {
	case *parser.NumberLiteral:
		return object{"type": "numberLiteral", "val": strconv.FormatFloat(e.Val, 'f', -1, 64)}
	case *parser.StringLiteral:
		return object{"type": "stringLiteral", "val": e.Val}
	case *parser.ParenExpr:
		return object{"type": "parenExpr", "expr": syntaxTree(e.Expr)}
	case *parser.UnaryExpr:
		return object{"type": "unaryExpr", "op": e.Op.String(), "expr": syntaxTree(e.Expr)}
	case *parser.BinaryExpr:
		return object{
			"type": "binaryExpr", "op": e.Op.String(), "bool": e.ReturnBool,
			"lhs": syntaxTree(e.LHS), "rhs": syntaxTree(e.RHS), "matching": matchingTree(e.VectorMatching),
		}
	case *parser.AggregateExpr:
		return object{
			"type": "aggregation", "op": e.Op.String(), "without": e.Without, "grouping": orEmpty(e.Grouping),
			"param": syntaxTree(e.Param), "expr": syntaxTree(e.Expr),
		}
	case *parser.Call:
		f := e.Func
		signature := object{"name": f.Name, "argTypes": f.ArgTypes, "variadic": f.Variadic, "returnType": f.ReturnType}
		return object{"type": "call", "func": signature, "args": mapped(e.Args, syntaxTree)}
	case *parser.VectorSelector:
		return selectorTree(e)
	case *parser.MatrixSelector:
		tree := syntaxTree(e.VectorSelector)
		tree["type"], tree["range"], tree["rangeExpr"] = "matrixSelector", e.Range.Milliseconds(), durationTree(e.RangeExpr)
		return tree
	case *parser.SubqueryExpr:
		return object{
			"type": "subquery", "expr": syntaxTree(e.Expr), "timestamp": e.Timestamp, "startOrEnd": anchor(e.StartOrEnd),
			"range": e.Range.Milliseconds(), "rangeExpr": durationTree(e.RangeExpr),
			"step": e.Step.Milliseconds(), "stepExpr": durationTree(e.StepExpr),
			"offset": e.OriginalOffset.Milliseconds(), "offsetExpr": durationTree(e.OriginalOffsetExpr),
		}
	case *parser.DurationExpr:
		return durationTree(e)
	}
	return nil
}

func selectorTree(s *parser.VectorSelector) object {
	matchers := make([]object, len(s.LabelMatchers))
	for i, m := range s.LabelMatchers {
		matchers[i] = object{"type": m.Type.String(), "name": m.Name, "value": m.Value}
	}
	return object{
		"type": "vectorSelector", "name": s.Name, "matchers": matchers, "anchored": s.Anchored, "smoothed": s.Smoothed,
		"timestamp": s.Timestamp, "startOrEnd": anchor(s.StartOrEnd),
		"offset": s.OriginalOffset.Milliseconds(), "offsetExpr": durationTree(s.OriginalOffsetExpr),
	}
}

func matchingTree(m *parser.VectorMatching) object {
	if m == nil {
		return nil
	}
	return object{
		"card": m.Card.String(), "on": m.On, "labels": orEmpty(m.MatchingLabels), "include": orEmpty(m.Include),
		"fillValues": object{"lhs": m.FillValues.LHS, "rhs": m.FillValues.RHS},
	}
}

func durationTree(d *parser.DurationExpr) object {
	if d == nil {
		return nil
	}
	operand := func(expr parser.Expr) object {
		tree := syntaxTree(expr)
		if number, ok := expr.(*parser.NumberLiteral); ok {
			tree["duration"] = number.Duration
		}
		return tree
	}
	return object{"type": "durationExpr", "op": d.Op.String(), "wrapped": d.Wrapped, "lhs": operand(d.LHS), "rhs": operand(d.RHS)}
}

// anchor names the start() or end() of an @ modifier.
func anchor(item parser.ItemType) any {
	if item == 0 {
		return nil
	}
	return item.String()
}

// orEmpty keeps a nil list from becoming null.
func orEmpty(list []string) []string { return append([]string{}, list...) }

// mapped converts a list. The result is never nil.
func mapped[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
