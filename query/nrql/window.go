package nrql

import (
	"cmp"
	"context"

	"github.com/salar/salar/query/scan"
)

// window is a run of a group's panes, from first up to end, over which columns are computed. Each
// worker moves one of its own.
type window struct {
	*group
	timeline   timeline
	first, end int

	messages
	err error
}

func (w *window) length() float64 { return float64(w.timeline.at(w.end) - w.timeline.at(w.first)) }

// checked keeps the fault of a computation, which ends the query after the present group.
func (w *window) checked(v value, err error) value {
	w.err = cmp.Or(w.err, err)
	return v
}

// eachGroup shares the groups out among workers, since percentiles do much of their work here.
func (a *aggregation) eachGroup(ctx context.Context, e *evaluation, t timeline, groups []*group, visit func(w *window, i int) error) ([]*window, error) {
	const fewestGroups, fewestPanes = 16, 8192 // are worth waking another worker for
	perPart := max(fewestGroups, fewestPanes/t.panes)
	newWindow := func() *window { return &window{timeline: t} }
	return scan.Run(ctx, e.job, (len(groups)+perPart-1)/perPart, newWindow, func(_ context.Context, w *window, part int) error {
		for i := part * perPart; i < min(len(groups), (part+1)*perPart); i++ {
			w.group = groups[i]
			if err := cmp.Or(ctx.Err(), visit(w, i)); err != nil {
				return err
			}
			if w.err != nil {
				return a.statement.columns[0].expr.at.errorf("%s", w.err)
			}
		}
		return nil
	})
}

// fill computes every column in every window of the groups.
func (a *aggregation) fill(ctx context.Context, e *evaluation, t timeline, groups []*group) (block, error) {
	perGroup := t.windows() * len(a.columns)
	if err := e.job.Reserve(int64(len(groups)) * int64(perGroup) * valueBytes); err != nil {
		return block{}, err
	}
	b := block{timeline: t, facets: make([][]string, len(groups)), cells: make([]value, len(groups)*perGroup)}
	windows, err := a.eachGroup(ctx, e, t, groups, func(w *window, i int) error {
		b.facets[i] = w.facet
		cells := b.cells[i*perGroup:]
		for w.first = range t.windows() {
			w.end = w.first + t.perWindow
			for k, column := range a.columns {
				v := column(w)
				if cells[w.first*len(a.columns)+k] = v; v.kind == listValue {
					if err := e.job.Reserve(int64(len(v.text))); err != nil {
						return err
					}
				}
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		return nil
	})
	for _, w := range windows {
		for _, message := range w.messages {
			e.note(message)
		}
	}
	return b, err
}
