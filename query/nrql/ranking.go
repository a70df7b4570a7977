package nrql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/salar/salar/query/scan"
)

// maxUnranked is how many cells a worker fills for facets that may not survive. Past it the query
// ranks its facets in one scan and fills the survivors' windows in another.
const maxUnranked = 1 << 20

// bytesPerUnranked lowers that number where a query's memory is small.
const bytesPerUnranked = 512

// run answers the query over its range and, if there is one, the range to compare with.
func (a *aggregation) run(ctx context.Context, e *evaluation, timelines []timeline) (*table, error) {
	groups, err := a.survivors(ctx, e, timelines[0])
	if err != nil {
		return nil, err
	}
	answer := &table{columns: a.names, facets: a.facets.names(), timed: a.statement.timeseries != nil || len(timelines) > 1}
	for i, t := range timelines {
		if i > 0 {
			if groups, err = a.regather(ctx, e, t, groups); err != nil {
				return nil, err
			}
		}
		block, err := a.fill(ctx, e, t, groups)
		if err != nil {
			return nil, err
		}
		answer.blocks = append(answer.blocks, block)
	}
	return answer, nil
}

// survivors returns the groups of the answer, in its order.
func (a *aggregation) survivors(ctx context.Context, e *evaluation, t timeline) ([]*group, error) {
	g := gathering{timeline: t}
	if t.panes > 1 {
		g.most = max(a.limit, a.maxUnranked/(t.panes*max(1, len(a.aggregates))))
	}
	before := e.job.Reserved()
	groups, err := a.gather(ctx, e, g)
	if !errors.Is(err, errTooManyGroups) {
		if err != nil {
			return nil, err
		}
		return a.rank(ctx, e, t, groups)
	}
	e.job.Release(e.job.Reserved() - before)
	chosen, err := a.survivors(ctx, e, t.undivided())
	if err != nil {
		return nil, err
	}
	for i, g := range chosen { // Copies let the other groups go.
		chosen[i] = &group{key: g.key, facet: g.facet}
	}
	e.job.Release(e.job.Reserved() - before)
	return a.regather(ctx, e, t, slices.Clone(chosen))
}

// regather fills the same groups, in the same order, over another timeline.
func (a *aggregation) regather(ctx context.Context, e *evaluation, t timeline, wanted []*group) ([]*group, error) {
	only := map[string]bool{}
	for _, g := range wanted {
		only[g.key] = true
	}
	found, err := a.gather(ctx, e, gathering{timeline: t, only: only})
	if err != nil {
		return nil, err
	}
	groups := make([]*group, len(wanted))
	for i, g := range wanted {
		if groups[i], _ = found.Find([]byte(g.key)); groups[i].folds == nil {
			groups[i] = &group{key: g.key, facet: g.facet, folds: make([]fold, len(a.aggregates))}
		} else {
			groups[i] = new(*groups[i]) // The next Find may move it.
		}
	}
	return groups, nil
}

// gather scans every source and mixes what the workers found.
func (a *aggregation) gather(ctx context.Context, e *evaluation, g gathering) (*scan.Groups[group], error) {
	mixed := &scan.Groups[group]{}
	for number, src := range a.sources {
		partials, err := a.gatherSource(ctx, e, g, number)
		if err != nil {
			return nil, err
		}
		if mixed, err = src.mix(mixed, partials); err != nil {
			return nil, err
		}
		if partials == nil && g.only == nil && src.name != "" && !a.lookup(src.name).certain {
			e.note(fmt.Sprintf("nothing in the range that meets the conditions has a metric or an attribute %s", quote(src.name)))
		}
	}
	return mixed, nil
}

// mix adds the source's partial groups to those that are mixed already, and returns the result.
func (src *source) mix(mixed *scan.Groups[group], partials []*scan.Groups[group]) (_ *scan.Groups[group], err error) {
	for _, partial := range partials {
		if len(mixed.Values) == 0 {
			mixed = partial
			continue
		}
		mixed.Mix(partial, func(into, from *group) {
			if mergeErr := into.merge(from); mergeErr != nil {
				err = src.aggregates[0].at.errorf("%s", mergeErr)
			}
		})
	}
	return mixed, err
}

// whereFor narrows WHERE to the series that some aggregate of the source takes. With facets it
// does not, for a facet is listed even where the filters leave nothing of it.
func (a *aggregation) whereFor(src *source) *condition {
	filters := make([]*condition, len(src.aggregates))
	for i, agg := range src.aggregates {
		if filters[i] = agg.filter; agg.filter == nil || agg.filter.onPoints || len(a.facets) > 0 {
			return a.where
		}
	}
	return allOf(a.where, anyOf(filters...))
}

// ranked is a group with the value that orders it.
type ranked struct {
	*group
	score value
}

// rank returns the groups that survive LIMIT, with the greatest first column first.
func (a *aggregation) rank(ctx context.Context, e *evaluation, t timeline, all *scan.Groups[group]) ([]*group, error) {
	if len(a.facets) == 0 && len(all.Values) == 0 {
		return []*group{{folds: make([]fold, len(a.aggregates))}}, nil
	}
	groups := make([]*group, len(all.Values))
	for i := range groups {
		groups[i] = &all.Values[i]
	}
	var err error
	if a.chooser != nil {
		groups, err = a.top(ctx, e, t, groups, a.chooser, a.statement.order.ascending)
	}
	if err != nil || len(groups) < 2 {
		return groups, err
	}
	return a.top(ctx, e, t, groups, a.columns[0], false)
}

// top orders groups by an expression over the whole range, nulls last, and applies LIMIT. Where the
// expression is no number it uses the number of series. Ties go by the facets' own order.
func (a *aggregation) top(ctx context.Context, e *evaluation, t timeline, groups []*group, by expression[*window], ascending bool) ([]*group, error) {
	scored := make([]ranked, len(groups))
	_, err := a.eachGroup(ctx, e, t, groups, func(w *window, i int) error {
		w.first, w.end = 0, t.panes
		if scored[i] = (ranked{w.group, by(w)}); scored[i].score.kind != numberValue && scored[i].score.kind != nullValue {
			scored[i].score = numberOf(float64(w.series))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(scored, func(x, y ranked) int {
		order := cmp.Compare(y.score.number, x.score.number)
		if ascending {
			order = -order
		}
		if order = cmp.Or(cmp.Compare(y.score.kind, x.score.kind), order); order != 0 {
			return order
		}
		return slices.CompareFunc(x.facet, y.facet, strings.Compare)
	})
	groups = groups[:min(len(groups), a.limit)]
	for i := range groups {
		groups[i] = scored[i].group
	}
	return groups, nil
}
