package nrql

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/salar/salar/storage/series"
)

// function describes an aggregate function that has a fold of its own.
type function struct {
	// name is the function's usual spelling.
	name        string
	least, most int
	// kinds are the metrics that it accepts, and roles the parts of them that it folds.
	kinds metricKind
	roles roleSet
	// anyValue says that it takes text as well as numbers.
	anyValue bool
	compile  func(c *call) (expression[*window], error)
}

// call is a use of a function while it is being compiled.
type call struct {
	*node
	plan *aggregation
	// aggregate lacks only its fold.
	aggregate *aggregate
}

func functionNamed(name string) (function, bool) {
	const (
		composite = gauge | summary | distribution
		unlimited = math.MaxInt
	)
	for _, f := range []function{
		{"sum", 1, 1, anyKind, rolesOf(series.Sum), false, compileSum},
		{"count", 1, 1, anyKind, rolesOf(series.Count), true, compileCount},
		{"average", 1, 1, composite, rolesOf(series.Sum, series.Count), false, compileAverage},
		{"min", 1, 1, composite, rolesOf(series.Min), false, compileExtreme},
		{"max", 1, 1, composite, rolesOf(series.Max), false, compileExtreme},
		{"latest", 1, 1, gauge, 0, true, compileEnd},
		{"earliest", 1, 1, gauge, 0, true, compileEnd},
		{"latestrate", 1, 2, gauge | counter, 0, false, compileLatestRate},
		{"derivative", 1, 2, gauge, 0, false, compileRegression},
		{"predictLinear", 1, 2, gauge, 0, false, compileRegression},
		{"percentile", 1, unlimited, gauge | distribution, rolesOf(series.Bucket), false, compilePercentile},
		{"median", 1, 1, gauge | distribution, rolesOf(series.Bucket), false, compilePercentile},
		{"bucketPercentile", 1, unlimited, counter | distribution, rolesOf(series.Bucket), false, compilePercentile},
		{"histogram", 1, 4, gauge | distribution, rolesOf(series.Bucket), false, compileHistogram},
		{"uniqueCount", 1, 1, gauge, 0, true, compileUniqueCount},
		{"uniques", 1, 2, gauge, 0, true, compileUniques},
		{"keyset", 0, 0, anyKind, 0, true, compileKeyset},
		{"cardinality", 0, 1, anyKind, 0, true, compileCardinality},
	} {
		if strings.EqualFold(f.name, name) {
			return f, true
		}
	}
	return function{}, false
}

func functionName(n *node) string {
	f, _ := functionNamed(n.text)
	return cmp.Or(f.name, n.text)
}

// isAggregate reports whether the node calls anything but a function of numbers.
func isAggregate(n *node) bool {
	_, isScalar := scalarNamed(n.text)
	return n.kind == callNode && !isScalar
}

// folding registers the call's aggregate, and returns an expression that reads its fold. Calls
// with equal variants, operands and filters share one.
func folding[F fold](c *call, variant string, newFold func() F, read func(F, *window) value) expression[*window] {
	c.aggregate.newFold = func() fold { return newFold() }
	index, empty := c.plan.register(c.aggregate, variant), newFold()
	return func(w *window) value {
		if f, found := w.folds[index].(F); found {
			return read(f, w)
		}
		return read(empty, w)
	}
}

func compileSum(c *call) (expression[*window], error) {
	c.aggregate.takesRunning = true
	return folding(c, c.text, func() *totals { return &totals{} }, func(f *totals, w *window) value {
		return numberOf(f.over(w).total.Value())
	}), nil
}

func compileCount(c *call) (expression[*window], error) {
	c.aggregate.takesRunning = true
	return folding(c, c.text, func() *totals { return &totals{countOnly: true} }, func(f *totals, w *window) value {
		return numberOf(f.over(w).count)
	}), nil
}

func compileAverage(c *call) (expression[*window], error) {
	c.aggregate.takesRunning = true
	return folding(c, c.text, func() *totals { return &totals{} }, func(f *totals, w *window) value {
		cell := f.over(w)
		return numberOf(cell.total.Mean(cell.count))
	}), nil
}

func compileExtreme(c *call) (expression[*window], error) {
	sign := 1.0
	if c.text == "min" {
		sign = -1
	}
	return folding(c, c.text, func() *extremes { return &extremes{sign: sign} }, func(f *extremes, w *window) value {
		if cell := f.over(w); cell.found {
			return numberOf(sign * cell.value)
		}
		return value{}
	}), nil
}

func compileEnd(c *call) (expression[*window], error) {
	return folding(c, c.text, func() *ends { return &ends{earliest: c.text == "earliest"} }, func(f *ends, w *window) value {
		v := f.over(w).value
		if v.kind == numberValue {
			return numberOf(v.number)
		}
		return v
	}), nil
}

func compileLatestRate(c *call) (expression[*window], error) {
	interval, err := intervalArgument(c.node, 1)
	return folding(c, c.text, func() *lastSteps { return &lastSteps{} }, func(f *lastSteps, w *window) value {
		if step := f.over(w); step.found && step.from >= w.timeline.at(w.first) {
			return numberOf(step.slope * interval(w))
		}
		return value{}
	}), err
}

func compileRegression(c *call) (expression[*window], error) {
	interval, err := intervalArgument(c.node, 1)
	return folding(c, "regression", func() *regressions { return &regressions{} }, func(f *regressions, w *window) value {
		line := f.over(w)
		if c.text == "derivative" {
			return numberOf(line.slope() * interval(w))
		}
		return numberOf(line.meanV + line.slope()*(float64(w.timeline.at(w.end))-line.meanT+interval(w)))
	}), err
}

func compilePercentile(c *call) (expression[*window], error) {
	if len(c.args) > 2 {
		return nil, c.at.errorf("several percentiles make several columns, so they cannot be part of an expression")
	}
	percent, variant := 95.0, "percentile"
	switch c.text {
	case "median":
		percent = 50
	case "bucketpercentile":
		variant = c.text
	}
	percent, err := numberArgument(c.node, 1, percent, 0, 100)
	c.aggregate.takesRunning = true
	return folding(c, variant, func() *spread { return &spread{} }, func(f *spread, w *window) value {
		return w.checked(f.quantile(w, percent/100))
	}), err
}

// splitPercentiles gives each percentile of a column that has several a column of its own.
func splitPercentiles(columns []column) (split []column) {
	for _, c := range columns {
		n := c.expr
		if n.kind != callNode || n.text != "percentile" && n.text != "bucketpercentile" || len(n.args) <= 2 {
			split = append(split, c)
			continue
		}
		for _, percent := range n.args[1:] {
			one := *n
			one.args = []*node{n.args[0], percent}
			prefix := cmp.Or(c.alias, functionName(n)+"."+shortName(n.args[0]))
			split = append(split, column{expr: &one, alias: prefix + "." + percent.source})
		}
	}
	return split
}

func compileHistogram(c *call) (expression[*window], error) {
	const maxBars = 1000
	parameters := []string{"", "width", "buckets", "start"}
	placed := &node{args: make([]*node, len(parameters))}
	for i, arg := range c.args {
		if arg.parameter != "" {
			i = slices.Index(parameters, arg.parameter)
		}
		if i < 0 || placed.args[i] != nil {
			return nil, arg.at.errorf("histogram takes a metric and then width, buckets and start, each once")
		}
		placed.args[i] = arg
	}
	width, widthErr := numberArgument(placed, 1, 10, 1e-300, 1e300)
	count, countErr := numberArgument(placed, 2, 40, 1, maxBars)
	start, startErr := numberArgument(placed, 3, 0, -1e300, 1e300)
	if count != math.Trunc(count) {
		countErr = placed.args[2].at.errorf("the number of buckets must be whole")
	}
	b := &bars{start: start, width: width, count: int(count)}
	c.aggregate.takesRunning, c.aggregate.paneBytes = true, 8*int64(b.count)
	return folding(c, fmt.Sprint(*b), func() *spread { return &spread{bars: b} }, func(f *spread, w *window) value {
		return w.checked(f.histogram(w))
	}), cmp.Or(widthErr, countErr, startErr)
}

func compileUniqueCount(c *call) (expression[*window], error) {
	return folding(c, "uniques", func() *sets { return &sets{} }, func(f *sets, w *window) value {
		return numberOf(float64(len(f.over(w).members)))
	}), nil
}

func compileUniques(c *call) (expression[*window], error) {
	limit, err := numberArgument(c.node, 1, 1000, 1, 10_000)
	return folding(c, "uniques", func() *sets { return &sets{} }, func(f *sets, w *window) value {
		members := f.over(w).sorted()
		if len(members) > int(limit) {
			members = members[:int(limit)]
			w.note(fmt.Sprintf("%s shows only its first %d values", quote(c.source), len(members)))
		}
		return listOf(members)
	}), err
}

func compileKeyset(c *call) (expression[*window], error) {
	return folding(c, c.text, func() *sets { return &sets{keys: true} }, func(f *sets, w *window) value {
		return listOf(f.over(w).sorted())
	}), nil
}

func compileCardinality(c *call) (expression[*window], error) {
	return folding(c, c.text, func() *census { return &census{} }, func(f *census, w *window) value {
		return numberOf(float64(f.over(w)))
	}), nil
}
