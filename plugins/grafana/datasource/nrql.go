package datasource

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/grafana/grafana-plugin-sdk-go/data"
)

// The keys that a row has beside the query's own columns.
const (
	facetKey      = "facet"
	beginKey      = "beginTimeSeconds"
	endKey        = "endTimeSeconds"
	comparisonKey = "comparison"
	timestampKey  = "timestamp"
)

type row map[string]any

type nrqlAnswer struct {
	Results  []row
	Metadata struct {
		Columns, Facets, Messages []string
		EndTimeMillis             int64
	}
	// timeseries and compared say that the query has TIMESERIES and COMPARE WITH.
	timeseries, compared bool
}

func (s *source) nrql(ctx context.Context, q *query) (result, error) {
	answer, r, err := s.askNRQL(ctx, q)
	if err != nil {
		return r, err
	}
	switch fault := answer.whyNotNumbers(); {
	case fault == nil && !q.Table:
		r.frames = answer.numberFrames(q)
	case !q.forExpression:
		r.frames = data.Frames{answer.table()}
	case len(answer.Results) > 0:
		return r, fmt.Errorf("alerts and expressions need aggregates that are numbers, but %w", fault)
	}
	return r, nil
}

func (s *source) askNRQL(ctx context.Context, q *query) (answer *nrqlAnswer, r result, err error) {
	if r.executed, err = q.expand(nrql); err != nil {
		return nil, r, err
	}
	tokens := nrql.tokens(r.executed)
	has := func(keywords ...string) bool {
		return slices.ContainsFunc(tokens, func(t token) bool { return t.is(keywords...) })
	}
	answer = &nrqlAnswer{timeseries: has("TIMESERIES"), compared: has("COMPARE")}
	if len(tokens) > 0 && !has("SINCE", "UNTIL") {
		if last := tokens[len(tokens)-1]; last.is(";") {
			r.executed = r.executed[:last.offset]
		}
		// On a line of its own, the range cannot join a comment.
		r.executed += fmt.Sprintf("\nSINCE %d UNTIL %d", q.from.UnixMilli(), q.to.UnixMilli())
	}
	r.notices, err = s.client.post(ctx, "nrql", url.Values{"query": {r.executed}, "time": {apiTime(q.to)}}, answer)
	r.notices = append(r.notices, notices(data.NoticeSeverityWarning, answer.Metadata.Messages)...)
	return answer, r, err
}

// selected returns the query's own columns, which follow those that its clauses add.
func (a *nrqlAnswer) selected() []string {
	added := 0
	if a.compared {
		added++
	}
	if len(a.Metadata.Facets) > 0 {
		added++
	}
	if a.compared || a.timeseries {
		added += 2
	}
	return a.Metadata.Columns[min(added, len(a.Metadata.Columns)):]
}

func (a *nrqlAnswer) column(name string) []any {
	cells := make([]any, len(a.Results))
	for i, r := range a.Results {
		cells[i] = r[name]
	}
	return cells
}

// listsPoints reports whether the query has no aggregates.
func (a *nrqlAnswer) listsPoints() bool {
	return len(a.selected()) == len(a.Metadata.Columns) && slices.Contains(a.Metadata.Columns, timestampKey)
}

func (a *nrqlAnswer) whyNotNumbers() error {
	if a.listsPoints() {
		return errors.New("the query lists points")
	}
	for _, name := range a.selected() {
		if _, ok := allOf[float64](a.column(name)); !ok {
			return fmt.Errorf("the column %q is not a number", name)
		}
	}
	return nil
}

// facetNames returns a distinct name for each facet, and for what tells compared ranges apart.
func (a *nrqlAnswer) facetNames() (facets []string, comparison string) {
	taken := func(name string) bool { return slices.Contains(facets, name) }
	for _, name := range a.Metadata.Facets {
		facets = append(facets, unusedName(name, taken))
	}
	return facets, unusedName(comparisonKey, taken)
}

// facet returns the value of one of the row's facets, or "" if the series lack the attribute.
func (r row) facet(index int) string {
	if list, ok := r[facetKey].([]any); ok {
		return cellText(list[index])
	}
	return cellText(r[facetKey])
}
