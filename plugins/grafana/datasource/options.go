package datasource

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/grafana/grafana-plugin-sdk-go/data"
	"github.com/prometheus/common/model"
)

// labelOptions lists label names, or one label's values, among the series that a selector finds.
func (s *source) labelOptions(ctx context.Context, q *query) (r result, err error) {
	if r.executed, err = q.expand(promQL); err != nil {
		return r, err
	}
	params := url.Values{"start": {apiTime(q.from)}, "end": {apiTime(q.to)}}
	if strings.TrimSpace(r.executed) != "" {
		params.Set("match[]", r.executed)
	}
	var options []string
	switch {
	case q.kind == labelNamesKind:
		r.notices, err = s.client.post(ctx, "labels", params, &options)
	case q.Label == "":
		err = errors.New("name the label whose values to list")
	default:
		r.notices, err = s.client.get(ctx, "label/"+model.EscapeName(q.Label, model.ValueEncodingEscaping)+"/values", params, &options)
	}
	r.frames = optionFrames(options)
	return r, err
}

// nrqlOptions lists the first facet or, without one, the first column, whose lists it flattens.
func (s *source) nrqlOptions(ctx context.Context, q *query) (result, error) {
	answer, r, err := s.askNRQL(ctx, q)
	if err != nil {
		return r, err
	}
	var options []string
	seen := map[string]bool{"": true}
	for _, row := range answer.Results {
		for _, cell := range answer.optionCells(row) {
			if text := cellText(cell); !seen[text] {
				options, seen[text] = append(options, text), true
			}
		}
	}
	r.frames = optionFrames(options)
	return r, nil
}

func (a *nrqlAnswer) optionCells(r row) []any {
	if len(a.Metadata.Facets) > 0 {
		return []any{r.facet(0)}
	}
	for _, name := range a.selected() {
		if list, ok := r[name].([]any); ok {
			return list
		} else if name != timestampKey {
			return []any{r[name]}
		}
	}
	return nil
}

// optionFrames names its field as Grafana's variables expect.
func optionFrames(options []string) data.Frames {
	return data.Frames{newFrame(data.FrameTypeUnknown, data.NewField("text", nil, options))}
}
