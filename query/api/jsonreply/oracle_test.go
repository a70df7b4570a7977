package jsonreply_test

import (
	"slices"

	jsoniter "github.com/json-iterator/go"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/util/jsonutil"
)

// oracle lays out values plainly, with the functions that Prometheus uses for their text.
type oracle struct{ *jsoniter.Stream }

func prometheusText(data any) string {
	o := oracle{jsoniter.NewStream(jsoniter.ConfigCompatibleWithStandardLibrary, nil, 0)}
	switch v := data.(type) {
	case promql.Matrix:
		list(o, "[", v, "]", o.series)
	case promql.Vector:
		list(o, "[", v, "]", o.sample)
	case exemplar.QueryResult:
		o.labels(`{"seriesLabels":`, v.SeriesLabels)
		list(o, `,"exemplars":[`, v.Exemplars, "]}", o.exemplar)
	default:
		o.WriteVal(v)
	}
	return string(o.Buffer())
}

func list[T any](o oracle, before string, items []T, after string, write func(T)) {
	o.WriteRaw(before)
	for i, item := range items {
		if i > 0 {
			o.WriteMore()
		}
		write(item)
	}
	o.WriteRaw(after)
}

func (o oracle) labels(before string, set labels.Labels) {
	list(o, before+"{", slices.Collect(func(yield func(labels.Label) bool) { set.Range(func(l labels.Label) { yield(l) }) }), "}", func(l labels.Label) {
		o.WriteString(l.Name)
		o.WriteRaw(":")
		o.WriteString(l.Value)
	})
}

func (o oracle) point(t int64, f float64, h *histogram.FloatHistogram) {
	o.WriteRaw("[")
	jsonutil.MarshalTimestamp(t, o.Stream)
	o.WriteMore()
	if h != nil {
		jsonutil.MarshalHistogram(h, o.Stream)
	} else {
		jsonutil.MarshalFloat(f, o.Stream)
	}
	o.WriteRaw("]")
}

func (o oracle) series(s promql.Series) {
	o.labels(`{"metric":`, s.Metric)
	if len(s.Floats) > 0 {
		list(o, `,"values":[`, s.Floats, "]", func(p promql.FPoint) { o.point(p.T, p.F, nil) })
	}
	if len(s.Histograms) > 0 {
		list(o, `,"histograms":[`, s.Histograms, "]", func(p promql.HPoint) { o.point(p.T, 0, p.H) })
	}
	o.WriteRaw("}")
}

func (o oracle) sample(s promql.Sample) {
	o.labels(`{"metric":`, s.Metric)
	if s.H != nil {
		o.WriteRaw(`,"histogram":`)
	} else {
		o.WriteRaw(`,"value":`)
	}
	o.point(s.T, s.F, s.H)
	o.WriteRaw("}")
}

func (o oracle) exemplar(e exemplar.Exemplar) {
	o.labels(`{"labels":`, e.Labels)
	o.WriteRaw(`,"value":`)
	jsonutil.MarshalFloat(e.Value, o.Stream)
	o.WriteRaw(`,"timestamp":`)
	jsonutil.MarshalTimestamp(e.Ts, o.Stream)
	o.WriteRaw("}")
}
