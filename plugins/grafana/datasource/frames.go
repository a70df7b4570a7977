package datasource

import (
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/data"
)

// newFrame states the version of a frame's type, without which expressions ignore the type.
func newFrame(kind data.FrameType, fields ...*data.Field) *data.Frame {
	meta := &data.FrameMeta{Type: kind}
	if kind != data.FrameTypeUnknown {
		meta.TypeVersion = data.FrameTypeVersion{0, 1}
	}
	return data.NewFrame("", fields...).SetMeta(meta)
}

// seriesFrame is one line of a chart.
func seriesFrame(times []time.Time, step time.Duration, values *data.Field) *data.Frame {
	return newFrame(data.FrameTypeTimeSeriesMulti, timeField(data.TimeSeriesTimeFieldName, times, step), values)
}

// timeField tells Grafana the step, if there is one, so that it draws a missing point as a gap.
func timeField(name string, times []time.Time, step time.Duration) *data.Field {
	return data.NewField(name, nil, times).SetConfig(&data.FieldConfig{Interval: float64(step.Milliseconds())})
}

var legendLabel = regexp.MustCompile(`\{\{\s*(.+?)\s*\}\}`)

// valueField holds the numbers of one series, named by the query's legend if it has one.
func (q *query) valueField(labels data.Labels, name string, values any) *data.Field {
	if q.LegendFormat != "" {
		name = legendLabel.ReplaceAllStringFunc(q.LegendFormat, func(match string) string {
			return labels[legendLabel.FindStringSubmatch(match)[1]]
		})
	}
	return data.NewField(data.TimeSeriesValueFieldName, labels, values).SetConfig(&data.FieldConfig{DisplayNameFromDS: name})
}

// unusedName adds underscores to a name until it is not taken.
func unusedName(name string, taken func(string) bool) string {
	for taken(name) {
		name += "_"
	}
	return name
}

// columnField types a column of decoded JSON: by its values if they agree, and otherwise as text.
func columnField(name string, cells []any) *data.Field {
	if numbers, ok := allOf[float64](cells); ok {
		return data.NewField(name, nil, numbers)
	}
	if booleans, ok := allOf[bool](cells); ok {
		return data.NewField(name, nil, booleans)
	}
	texts := make([]*string, len(cells))
	for i, cell := range cells {
		if cell != nil {
			texts[i] = new(cellText(cell))
		}
	}
	return data.NewField(name, nil, texts)
}

// allOf returns the cells if each is a T or null.
func allOf[T any](cells []any) ([]*T, bool) {
	values := make([]*T, len(cells))
	for i, cell := range cells {
		if value, ok := cell.(T); ok {
			values[i] = &value
		} else if cell != nil {
			return nil, false
		}
	}
	return values, true
}

func cellText(cell any) string {
	switch cell := cell.(type) {
	case nil:
		return ""
	case string:
		return cell
	}
	text, err := json.Marshal(cell)
	if err != nil {
		return fmt.Sprint(cell)
	}
	return string(text)
}

func tableFrame(fields []*data.Field) *data.Frame {
	frame := newFrame(data.FrameTypeUnknown, fields...)
	frame.Meta.PreferredVisualization = data.VisTypeTable
	return frame
}
