package promql

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/VictoriaMetrics/fastcache"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/zeebo/xxh3"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
)

const defaultCacheBytes = 64 << 20

// resultCache keeps the answers of range queries, so that a refreshed dashboard computes only the
// steps that are new or that a write has touched since.
type resultCache struct {
	entries       *fastcache.Cache
	maxEntryBytes int64
}

func newResultCache(bytes int) *resultCache {
	if bytes < 0 {
		return nil
	}
	bytes = cmp.Or(bytes, defaultCacheBytes)
	return &resultCache{entries: fastcache.New(bytes), maxEntryBytes: int64(bytes / 8)}
}

// isCacheable reports whether each step's answer is independent of the query's start and end.
func isCacheable(expr parser.Expr) bool {
	return !anyNode(expr, func(node parser.Node) bool {
		switch n := node.(type) {
		case *parser.VectorSelector:
			return n.Timestamp != nil || n.OriginalOffsetExpr != nil
		case *parser.MatrixSelector:
			return n.RangeExpr != nil
		case *parser.SubqueryExpr:
			return n.Timestamp != nil || n.OriginalOffsetExpr != nil || n.RangeExpr != nil || n.StepExpr != nil
		case *parser.AggregateExpr:
			// A parameter is checked over the whole range, and frozen if the operand is constant.
			_, isConstant := constant(n.Param)
			return n.Param != nil && n.Param.Type() == parser.ValueTypeScalar && !isConstant
		case *parser.Call:
			return n.Func.Experimental || strings.HasPrefix(n.Func.Name, "sort")
		default:
			return false
		}
	})
}

// evaluate answers a range query from the cache as far as it can, and stores the answer.
func (c *resultCache) evaluate(ev *evaluator, r request, expr parser.Expr, g grid) (table, error) {
	name := tenant.FromContext(ev.ctx)
	identity := fmt.Appendf(nil, "%q %d %d %d %s", name, g.Step, floorMod(g.Start, g.Step), ev.lookback, r.query)
	key := xxh3.Hash128(identity).Bytes()
	old, found := decodeEntry(c.entries.GetBig(nil, key[:]), identity)
	stamp, changed, err := ev.engine.store.Changes(ev.ctx, series.Query{Tenant: name, Min: math.MinInt64, Max: math.MaxInt64, Selectors: parser.ExtractSelectors(expr)}, old.stamp)
	if err != nil {
		return nil, storageError(err)
	}

	var (
		t      table
		reused bool
	)
	if found {
		if t, reused, err = ev.extend(old, changed, r, expr, g); err != nil {
			return nil, err
		}
		if !reused { // The engine changes the trees that it evaluates.
			if expr, _, err = ev.engine.prepare(r); err != nil {
				return nil, err
			}
			ev.adopt(r, expr)
		}
	}
	if !reused {
		if t, err = ev.table(expr, g); err != nil {
			return nil, err
		}
	}
	if !ev.rangeDependent.Load() && !t.hasHistograms() && t.bytes() <= c.maxEntryBytes {
		c.entries.SetBig(key[:], encodeEntry(identity, stamp, g, ev.remarks(r.query), t))
	}
	return t, nil
}

// extend evaluates the steps that an entry lacks, and joins the two. It reports false if the
// entry is of no use.
func (ev *evaluator) extend(old cacheEntry, changed int64, r request, expr parser.Expr, g grid) (_ table, reused bool, _ error) {
	count := reusableSteps(old, changed, r, expr, g)
	if count <= 0 {
		return nil, false, nil
	}
	fresh, err := ev.table(expr, newGrid(g.At(count), g.until, g.Step))
	if err != nil {
		return nil, false, err
	}
	// An entry does not know which steps gave rise to its annotations. That does not matter if the
	// new steps give rise to them all.
	remarks := ev.remarks(r.query)
	lacking := slices.ContainsFunc(old.remarks, func(remark string) bool { return !slices.Contains(remarks, remark) })
	if lacking || ev.rangeDependent.Load() || fresh.hasHistograms() {
		ev.free(fresh)
		ev.notes = nil
		return nil, false, nil
	}
	ev.engine.metrics.cachedSteps.Add(float64(count))
	t, err := ev.recharge(func() (table, error) { return ev.splice(old, count, fresh, g) }, fresh)
	return t, true, err
}

// reusableSteps returns how many of the grid's first steps the entry still holds good for, given
// the earliest time that has changed since. The last step is always evaluated anew.
func reusableSteps(old cacheEntry, changed int64, r request, expr parser.Expr, g grid) int {
	if g.Start < old.start {
		return 0
	}
	_, latest := prom.FindMinMaxTime(&parser.EvalStmt{Expr: expr, Start: r.start, End: r.start})
	readsAhead := max(0, latest-g.Start)
	count := min(int64(g.Steps-1), int64(old.steps)-(g.Start-old.start)/g.Step)
	if first := g.Start + readsAhead; changed <= first {
		return 0
	} else if unchanged := (uint64(changed-first)-1)/uint64(g.Step) + 1; count > 0 && unchanged < uint64(count) {
		count = int64(unchanged)
	}
	return int(count)
}

// splice joins count steps of the entry and the fresh steps that follow them.
func (ev *evaluator) splice(old cacheEntry, count int, fresh table, g grid) (table, error) {
	var charged tab
	defer charged.settle(ev.job)
	if err := charged.add(ev.job, int64(max(len(old.rows), len(fresh)))*rowBytes(g.Steps)); err != nil {
		return nil, err
	}
	var (
		rows scan.Groups[row]
		key  []byte
	)
	valuesOf := func(r row) []float64 {
		key = r.labels.Bytes(key)
		joined, found := rows.Find(key)
		if !found {
			*joined = row{r.labels, column{values: gaps(g.Steps)}}
		}
		return joined.values
	}
	skipped := int((g.Start - old.start) / g.Step)
	for _, r := range old.rows {
		r.read(valuesOf(row{labels: r.labels})[:count], skipped)
	}
	for _, r := range fresh {
		copy(valuesOf(r)[count:], r.values)
	}
	return table(rows.Values).withoutEmptyRows(), nil
}

// remarks returns the annotations so far, as a client would read them.
func (ev *evaluator) remarks(query string) []string {
	warnings, infos := ev.notes.AsStrings(query, 0, 0)
	ev.notes.AsStrings("", 0, 0) // The call above has stored the query in each annotation.
	return append(warnings, infos...)
}
