package promql

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
)

// stepWorth is about how much time's worth of compressed samples weighs as much as one step's value.
const stepWorth = 30 * time.Second

// pusher sends the parts of a query that treat each series on its own to the nodes that hold the series.
type pusher struct {
	cluster scan.Cluster
	request request
	// numbers names the nodes of the tree to the holders, who parse the same text.
	numbers map[parser.Expr]int
	// withheld are the selectors whose samples have turned out to be needed here.
	withheld map[*parser.VectorSelector]bool
}

// adopt prepares for evaluating a tree, before Prometheus's engine has had a chance to change it.
func (ev *evaluator) adopt(r request, root parser.Expr) {
	cluster, ok := ev.engine.store.(scan.Cluster)
	if !ok {
		return
	}
	ev.pusher = &pusher{cluster: cluster, request: r, numbers: map[parser.Expr]int{}, withheld: map[*parser.VectorSelector]bool{}}
	for number, node := range listNodes(nil, root) {
		ev.pusher.numbers[node] = number
	}
}

func listNodes(nodes []parser.Expr, root parser.Expr) []parser.Expr {
	nodes = append(nodes, root)
	for child := range parser.ChildrenIter(root) {
		nodes = listNodes(nodes, child.(parser.Expr))
	}
	return nodes
}

// chain is an expression that treats each series of one selector on its own.
type chain struct {
	selector *parser.VectorSelector
	// reach is how far back from a step its windows go, all told.
	reach time.Duration
	// patterns are the regular expressions of its label_replace calls.
	patterns []string
}

// follow reports whether an expression is a chain, and describes it.
func (c *chain) follow(expr parser.Expr, g grid) bool {
	switch e := expr.(type) {
	case *parser.VectorSelector:
		c.selector = e
		return isPlainSelector(e, g)
	case *parser.MatrixSelector:
		c.reach += e.Range
		return c.follow(e.VectorSelector, g)
	case *parser.SubqueryExpr:
		c.reach += e.Range
		return (e.Timestamp == nil || g.Steps == 1) && c.follow(e.Expr, subqueryGrid(e, g))
	case *parser.StepInvariantExpr:
		return c.follow(e.Expr, instantGrid(g.Start))
	case *parser.ParenExpr:
		return c.follow(e.Expr, g)
	case *parser.UnaryExpr:
		return c.follow(e.Expr, g)
	case *parser.BinaryExpr:
		return e.Op != parser.TRIM_LOWER && e.Op != parser.TRIM_UPPER && c.followOnly(g, e.LHS, e.RHS)
	case *parser.Call:
		if e.Func.Name == "label_replace" {
			c.patterns = append(c.patterns, unwrap(e.Args[4]).(*parser.StringLiteral).Val)
		}
		return isPerSeries(e) && c.followOnly(g, e.Args...)
	}
	return false
}

// followOnly follows the one operand that has series. The others must read none: scalar(x) is the
// same for every series, but no holder could work it out alone.
func (c *chain) followOnly(g grid, operands ...parser.Expr) bool {
	var input parser.Expr
	for _, operand := range operands {
		switch kind := operand.Type(); {
		case input == nil && (kind == parser.ValueTypeVector || kind == parser.ValueTypeMatrix):
			input = operand
		case kind == parser.ValueTypeVector || len(parser.ExtractSelectors(operand)) > 0:
			return false
		}
	}
	return input != nil && c.follow(input, g)
}

func isPerSeries(e *parser.Call) bool {
	switch e.Func.Name {
	case "label_replace", "label_join":
		return true
	case "timestamp":
		vs, ok := e.Args[0].(*parser.VectorSelector)
		return ok && vs.Timestamp == nil
	case "absent_over_time":
		return false
	}
	return !e.Func.Experimental && (rangeArgument(e) >= 0 || pointwise(e) != nil)
}

// stepsAreSmaller guesses whether the chain's values weigh less than the samples behind them.
func (c *chain) stepsAreSmaller(g grid) bool {
	return int64(g.Steps-1)*stepWorth.Milliseconds() <= g.End()-g.Start+c.reach.Milliseconds()
}

// chainOf returns the chain that gives a node its input, or nil if the holders cannot evaluate it.
func (ev *evaluator) chainOf(node, input parser.Expr, g grid) *chain {
	if ev.pusher == nil {
		return nil
	}
	c := new(chain)
	if _, parsed := ev.pusher.numbers[node]; !parsed || !c.follow(input, g) || ev.pusher.withheld[c.selector] {
		return nil
	}
	return c
}

// pushSteps has the holders evaluate a chain. It returns errDeclined if that is left to the caller.
func (ev *evaluator) pushSteps(expr parser.Expr, g grid) (t table, err error) {
	c := ev.chainOf(expr, expr, g)
	if c == nil || !c.stepsAreSmaller(g) {
		return nil, errDeclined
	}
	var charged tab
	err = ev.push(expr, c, g, func(rows *wire.Codec) error {
		for rows.More() {
			var r row
			if r.travel(rows, g.Steps); rows.Err() == nil {
				if err := charged.add(ev.job, r.bytes()); err != nil {
					return err
				}
				t = append(t, r)
			}
		}
		return nil
	}, nil)
	if err == nil {
		t.sortByLabels()
		return t, nil
	}
	charged.settle(ev.job)
	// Samples can be streamed through what follows, whereas steps have to be held.
	if limit, ok := errors.AsType[*scan.LimitError](err); ok && (limit.Limit == scan.LimitMemory || limit.Limit == scan.LimitServerMemory) {
		ev.pusher.withheld[c.selector], err = true, errDeclined
	}
	return nil, err
}

// push has the holders fold a chain, and mixes their groups as it would those of workers.
// Node is what stands for the aggregation in the query. It returns errDeclined if that is left to the caller.
func (a *aggregation) push(node parser.Expr, g grid) (t table, err error) {
	ev := a.ev
	c := ev.chainOf(node, a.expr.Expr, g)
	if c == nil {
		return nil, errDeclined
	}
	defer a.charged.settle(ev.job)
	var mixed scan.Groups[group]
	err = ev.push(node, c, g, func(groups *wire.Codec) error { return a.mixIn(&mixed, groups) }, func() (err error) {
		t, err = a.rows(mixed.Values)
		return err
	})
	return t, err
}

// mixIn reads a holder's groups.
func (a *aggregation) mixIn(mixed *scan.Groups[group], groups *wire.Codec) error {
	var key []byte
	for groups.More() {
		before := groups.Allocated()
		from := group{aggregator: a.newAggregator(a)}
		if from.travel(groups); groups.Err() != nil {
			return groups.Err()
		}
		key = from.labels.Bytes(key)
		into, found := mixed.Find(key)
		if !found {
			*into = from
		} else if err := into.merge(from.aggregator); err != nil {
			return err
		} else if !from.grows() {
			continue
		}
		if err := a.reserve(seriesBytes + groups.Allocated() - before); err != nil {
			return err
		}
	}
	return nil
}

// grows reports whether merging the group into another may leave that one larger.
func (g group) grows() bool {
	switch a := g.aggregator.(type) {
	case *counter, *extreme, *spread:
		return false
	case *summer:
		return a.histograms != nil
	}
	return true
}

// push sends a node to the holders of its chain's series, hands their results to read, and then
// calls finish, if there is one. Unless all that succeeds, it leaves no trace in the answer.
func (ev *evaluator) push(node parser.Expr, c *chain, g grid, read func(*wire.Codec) error, finish func() error) error {
	p := ev.pusher
	t := task{request: p.request, lookback: ev.lookback, node: p.numbers[node], grid: g, explain: ev.explainer != nil, manyMetrics: !namesOneMetric(c.selector)}
	replies, err := p.cluster.Scatter(ev.ctx, ev.job, ev.query(c.selector.LabelMatchers, math.MinInt64, math.MaxInt64), taskKind, wire.Encode(t.travel))
	if err != nil {
		return storageError(err)
	}
	defer func() {
		for _, reply := range replies {
			ev.job.Release(int64(len(reply)))
		}
	}()
	reports, results := make([]report, len(replies)), make([]*wire.Codec, len(replies))
	for i, reply := range replies {
		results[i] = wire.Reader(reply)
		reports[i].travel(results[i])
	}
	if slices.ContainsFunc(reports, func(r report) bool { return r.outcome == chainDeclined }) || !areAllDistinct(reports) {
		p.withheld[c.selector] = true
		return errDeclined
	}
	if slices.ContainsFunc(reports, func(r report) bool { return r.outcome == foldDeclined }) {
		return errDeclined
	}
	for _, result := range results {
		if err := ev.job.Work(ev.ctx, func() error { return read(result) }); err != nil || result.Err() != nil {
			return cmp.Or(err, storageError(result.Err()))
		}
	}
	if finish != nil {
		if err := finish(); err != nil {
			return err
		}
	}
	return ev.absorb(node, c, reports)
}

// absorb takes over what evaluating a chain here would have left in the evaluator.
func (ev *evaluator) absorb(node parser.Expr, c *chain, reports []report) error {
	ev.engine.metrics.distributed.Inc()
	for _, r := range reports {
		ev.samplesRead.Add(r.samplesRead)
		if r.rangeDependent {
			ev.rangeDependent.Store(true)
		}
		for _, n := range r.notes {
			ev.notes.Add(&n)
		}
	}
	if x := ev.explainer; x != nil {
		x.addShares(node, c.selector, reports)
	}
	for _, pattern := range c.patterns {
		if err := ev.patterns.Charge(pattern); err != nil {
			return err
		}
	}
	return nil
}
