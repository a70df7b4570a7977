package main

import (
	"bytes"
	"context"
	"net/http"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// counters holds a server's own counters and gauges: the sum under each name, and the part with a
// label's value under name/value.
type counters map[string]float64

func readCounters(ctx context.Context, s *store) (counters, error) {
	page, err := s.Do(ctx, http.MethodGet, "/metrics", nil, nil)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(page))
	all := counters{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			value := m.GetCounter().GetValue() + m.GetGauge().GetValue()
			all[name] += value
			for _, label := range m.GetLabel() {
				all[name+"/"+label.GetValue()] += value
			}
		}
	}
	return all, err
}

func (c counters) since(before counters, name string) float64 { return c[name] - before[name] }
