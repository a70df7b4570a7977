package datasource

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/data"
	"github.com/prometheus/common/model"
)

// heatmapCells is the frame type that Grafana's heat map draws. The SDK has no name for it.
const heatmapCells data.FrameType = "heatmap-cells"

type promQLAnswer struct {
	ResultType model.ValueType
	Result     json.RawMessage
}

func (s *source) promQL(ctx context.Context, q *query) (r result, err error) {
	if r.executed, err = q.expand(promQL); err != nil {
		return r, err
	}
	path, params, step := "query", url.Values{"query": {r.executed}, "time": {apiTime(q.to)}}, time.Duration(0)
	if q.kind == rangeKind {
		// On multiples of the step, a chart keeps its shape as it moves, and the server's cache serves it.
		aligned := func(t time.Time) []string {
			return []string{apiTime(time.UnixMilli(t.UnixMilli() - t.UnixMilli()%q.step.Milliseconds()))}
		}
		path, step = "query_range", q.step
		params = url.Values{"query": {r.executed}, "start": aligned(q.from), "end": aligned(q.to), "step": {promQL.duration(step)}}
	}
	var answer promQLAnswer
	if r.notices, err = s.client.post(ctx, path, params, &answer); err != nil {
		return r, err
	}
	if answer.ResultType == model.ValString {
		var text model.String
		err = json.Unmarshal(answer.Result, &text)
		r.frames = data.Frames{newFrame(data.FrameTypeUnknown, data.NewField(data.TimeSeriesValueFieldName, nil, []string{text.Value}))}
		return r, err
	}
	matrix, err := answer.matrix()
	if err == nil {
		r.frames = q.promQLFrames(matrix, answer.ResultType != model.ValMatrix, step)
	}
	return r, err
}

// matrix reads a vector or a scalar as series of one sample.
func (a promQLAnswer) matrix() (matrix model.Matrix, err error) {
	switch a.ResultType {
	case model.ValScalar:
		matrix = model.Matrix{{Values: make([]model.SamplePair, 1)}}
		err = json.Unmarshal(a.Result, &matrix[0].Values[0])
	case model.ValVector:
		var vector model.Vector
		err = json.Unmarshal(a.Result, &vector)
		for _, sample := range vector {
			series := &model.SampleStream{Metric: sample.Metric}
			if sample.Histogram != nil {
				series.Histograms = []model.SampleHistogramPair{{Timestamp: sample.Timestamp, Histogram: sample.Histogram}}
			} else {
				series.Values = []model.SamplePair{{Timestamp: sample.Timestamp, Value: sample.Value}}
			}
			matrix = append(matrix, series)
		}
	default:
		err = json.Unmarshal(a.Result, &matrix)
	}
	return matrix, err
}

func (q *query) promQLFrames(matrix model.Matrix, instant bool, step time.Duration) (frames data.Frames) {
	if q.Table {
		return data.Frames{sampleTable(matrix)}
	}
	for _, series := range matrix {
		labels := data.Labels{}
		for name, value := range series.Metric {
			labels[string(name)] = string(value)
		}
		samples := series.Values
		if q.forExpression || instant {
			samples = asNumbers(series)
		} else if len(series.Histograms) > 0 {
			frames = append(frames, heatmapFrame(labels, series.Histograms, step))
		}
		if len(samples) == 0 {
			continue
		}
		times, values := make([]time.Time, len(samples)), make([]float64, len(samples))
		for i, sample := range samples {
			times[i], values[i] = sample.Timestamp.Time(), float64(sample.Value)
		}
		if field := q.valueField(labels, series.Metric.String(), values); instant {
			frames = append(frames, newFrame(data.FrameTypeNumericMulti, field))
		} else {
			frames = append(frames, seriesFrame(times, step, field))
		}
	}
	return frames
}

// asNumbers reads each native histogram as its count of observations.
func asNumbers(series *model.SampleStream) []model.SamplePair {
	samples := slices.Clip(series.Values)
	for _, h := range series.Histograms {
		samples = append(samples, model.SamplePair{Timestamp: h.Timestamp, Value: model.SampleValue(h.Histogram.Count)})
	}
	slices.SortFunc(samples, func(a, b model.SamplePair) int { return cmp.Compare(a.Timestamp, b.Timestamp) })
	return samples
}

// heatmapFrame has a row for each bucket of each histogram.
func heatmapFrame(labels data.Labels, histograms []model.SampleHistogramPair, step time.Duration) *data.Frame {
	frame := newFrame(heatmapCells,
		timeField("xMax", nil, step),
		data.NewField("yMin", labels, []float64{}),
		data.NewField("yMax", nil, []float64{}),
		data.NewField("count", nil, []float64{}))
	for _, h := range histograms {
		for _, bucket := range h.Histogram.Buckets {
			frame.AppendRow(h.Timestamp.Time(), float64(bucket.Lower), float64(bucket.Upper), float64(bucket.Count))
		}
	}
	return frame
}

// sampleTable has a row for each sample and a column for each label.
func sampleTable(matrix model.Matrix) *data.Frame {
	all := model.Metric{}
	for _, series := range matrix {
		maps.Copy(all, series.Metric)
	}
	names := slices.Sorted(maps.Keys(all))
	isLabel := func(name string) bool { return all[model.LabelName(name)] != "" }

	fields := []*data.Field{timeField(unusedName(data.TimeSeriesTimeFieldName, isLabel), nil, 0)}
	for _, name := range names {
		fields = append(fields, data.NewField(string(name), nil, []string{}))
	}
	fields = append(fields, data.NewField(unusedName(data.TimeSeriesValueFieldName, isLabel), nil, []float64{}))
	frame := tableFrame(fields)

	row := make([]any, len(fields))
	for _, series := range matrix {
		for i, name := range names {
			row[1+i] = string(series.Metric[name])
		}
		for _, sample := range asNumbers(series) {
			row[0], row[len(row)-1] = sample.Timestamp.Time(), float64(sample.Value)
			frame.AppendRow(row...)
		}
	}
	return frame
}
