package promql

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
)

// Explanation says how a query was evaluated and what it read.
type Explanation struct {
	// PushedDown lists the largest subexpressions that were evaluated on columns.
	PushedDown []string `json:"pushedDown"`
	// Engine says whether Prometheus's engine had to evaluate the rest.
	Engine bool `json:"engine"`
	// Delegated lists the subexpressions whose outermost operator the engine evaluated.
	Delegated []string `json:"delegated"`
	// Distributed lists the subexpressions that the nodes of a cluster evaluated on their own series.
	Distributed []string `json:"distributed,omitempty"`
	Scans       []Scan   `json:"scans"`

	RowsRead    int64 `json:"rowsRead"`
	BytesRead   int64 `json:"bytesRead"`
	SamplesRead int64 `json:"samplesRead"`
}

// Scan is the reading of one selector.
type Scan struct {
	Selector string `json:"selector"`
	// MinTime and MaxTime bound the samples read, in milliseconds.
	MinTime    int64 `json:"minTime"`
	MaxTime    int64 `json:"maxTime"`
	Series     int   `json:"series"`
	HeadSeries int   `json:"headSeries"`
	Buckets    []int `json:"buckets"`
	// Ranges holds the first row ranges of RangeCount.
	Ranges     []RowRange `json:"ranges"`
	RangeCount int        `json:"rangeCount"`
	Tablets    int        `json:"tablets"`

	RowsRead    int64 `json:"rowsRead"`
	BytesRead   int64 `json:"bytesRead"`
	SamplesRead int64 `json:"samplesRead"`
}

// RowRange is a range of row keys, with the bytes that are not printable ASCII escaped.
type RowRange struct {
	Start string `json:"start"`
	End   string `json:"end"`
}

// Explain evaluates a query without the cache and says how. A step of zero means an instant
// query at end.
func (e *Engine) Explain(ctx context.Context, query string, start, end time.Time, step time.Duration, opts QueryOptions) (*Explanation, error) {
	if step == 0 {
		start = end
	}
	opts.NoCache = true
	x := newExplainer()
	result, err := e.run(ctx, request{query: query, start: start, end: end, step: step, QueryOptions: opts, explainer: x})
	if err != nil {
		return nil, err
	}
	result.Close()
	return &x.Explanation, storageError(x.err)
}

// explainer gathers an explanation while a query runs.
type explainer struct {
	Explanation
	// delegated is true for the nodes that went to the engine along with all below them.
	delegated map[parser.Expr]bool
	err       error
}

func newExplainer() *explainer {
	return &explainer{
		Explanation: Explanation{PushedDown: []string{}, Delegated: []string{}, Scans: []Scan{}},
		delegated:   map[parser.Expr]bool{},
	}
}

func (ev *evaluator) noteDelegated(expr parser.Expr, withOperands bool) {
	ev.engine.metrics.delegated.Inc()
	if x := ev.explainer; x != nil {
		x.Engine, x.Delegated, x.delegated[expr] = true, append(x.Delegated, expr.String()), withOperands
	}
}

// listPushedDown adds the largest subexpressions that read samples and never needed the engine.
func (x *explainer) listPushedDown(node parser.Node) {
	if expr, _ := node.(parser.Expr); x.delegated[expr] {
		return
	}
	if !anyNode(node, func(n parser.Node) bool { _, ok := x.delegated[n.(parser.Expr)]; return ok }) {
		if len(parser.ExtractSelectors(node.(parser.Expr))) > 0 {
			x.PushedDown = append(x.PushedDown, node.String())
		}
		return
	}
	for child := range parser.ChildrenIter(node) {
		x.listPushedDown(child)
	}
}

// anyNode reports whether some node of a tree meets a condition.
func anyNode(node parser.Node, condition func(parser.Node) bool) bool {
	return condition(node) || slices.ContainsFunc(slices.Collect(parser.ChildrenIter(node)), func(child parser.Node) bool {
		return anyNode(child, condition)
	})
}

// explainScan records a selection that has been read.
func (ev *evaluator) explainScan(query series.Query, selection scan.Selection) {
	if s := ev.share; s != nil && s.explain {
		s.mint, s.maxt = query.Min, query.Max
		s.scan, s.explainErr = selection.Explain(ev.ctx)
	}
	if x := ev.explainer; x != nil {
		read, err := selection.Explain(ev.ctx)
		x.err = errors.Join(x.err, err)
		x.AddScan(selectorText(query.Selectors[0]), query, read)
	}
}

func selectorText(matchers []*labels.Matcher) string {
	return (&parser.VectorSelector{LabelMatchers: matchers}).String()
}

// addShares records a node that the holders of a selector's series evaluated.
func (x *explainer) addShares(node parser.Expr, vs *parser.VectorSelector, reports []report) {
	var query series.Query
	shares := make([]series.Explanation, len(reports))
	for i, r := range reports {
		shares[i], query.Min, query.Max = r.scan, r.mint, r.maxt
	}
	x.Distributed = append(x.Distributed, node.String())
	x.AddScan(selectorText(vs.LabelMatchers), query, scan.JoinExplanations(shares))
}

// AddScan adds the account of a selection that has been read.
func (x *Explanation) AddScan(selector string, query series.Query, read series.Explanation) {
	added := Scan{
		Selector: selector, MinTime: query.Min, MaxTime: query.Max,
		Series: read.Series, HeadSeries: read.HeadSeries,
		Buckets: append([]int{}, read.Buckets...), Ranges: []RowRange{}, RangeCount: read.RangeCount, Tablets: read.Tablets,
		RowsRead: read.RowsRead, BytesRead: read.BytesRead, SamplesRead: read.SamplesRead,
	}
	for _, r := range read.Ranges {
		added.Ranges = append(added.Ranges, RowRange{Start: printable(r.Start), End: printable(r.End)})
	}
	x.Scans = append(x.Scans, added)
	x.RowsRead, x.BytesRead, x.SamplesRead = x.RowsRead+read.RowsRead, x.BytesRead+read.BytesRead, x.SamplesRead+read.SamplesRead
}

func printable(key []byte) string {
	quoted := strconv.QuoteToASCII(string(key))
	return quoted[1 : len(quoted)-1]
}
