package datasource

import (
	"cmp"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/data"
	"github.com/prometheus/common/model"
)

// numberFrames makes a series of each column, for each facet and compared range. Their label
// sets all differ, as alerting demands.
func (a *nrqlAnswer) numberFrames(q *query) (frames data.Frames) {
	columns := a.selected()
	for _, rows := range a.runs() {
		labels, names := a.identify(rows[0])
		for _, column := range columns {
			labels, name := maps.Clone(labels), strings.Join(names, ", ")
			if len(columns) > 1 {
				labels[model.MetricNameLabel] = column
				name = strings.TrimSpace(column + " " + name)
			}
			values := make([]*float64, len(rows))
			for i, r := range rows {
				if value, ok := r[column].(float64); ok {
					values[i] = &value
				}
			}
			if field := q.valueField(labels, cmp.Or(name, column), values); a.timeseries {
				times, step := a.times(rows)
				frames = append(frames, seriesFrame(times, step, field))
			} else {
				frames = append(frames, newFrame(data.FrameTypeNumericMulti, field))
			}
		}
	}
	return frames
}

// runs splits the rows into series. The server lists each one's windows together, in order.
func (a *nrqlAnswer) runs() (runs [][]row) {
	begin := 0
	for i, r := range a.Results {
		if next := i + 1; next == len(a.Results) || !r.sameSeries(a.Results[next]) {
			runs, begin = append(runs, a.Results[begin:next]), next
		}
	}
	return runs
}

func (r row) sameSeries(other row) bool {
	return r[comparisonKey] == other[comparisonKey] && reflect.DeepEqual(r[facetKey], other[facetKey])
}

// identify returns the labels of a row's series, and their values in the query's order.
func (a *nrqlAnswer) identify(r row) (labels data.Labels, values []string) {
	labels = data.Labels{}
	add := func(name, value string) {
		if value != "" {
			labels[name], values = value, append(values, value)
		}
	}
	facets, comparison := a.facetNames()
	for i, name := range facets {
		add(name, r.facet(i))
	}
	if a.compared {
		add(comparison, cellText(r[comparisonKey]))
	}
	return labels, values
}

// times puts each window at its end, as PromQL does, and lays an earlier range over the current one.
func (a *nrqlAnswer) times(rows []row) (times []time.Time, step time.Duration) {
	shift := time.UnixMilli(a.Metadata.EndTimeMillis).Sub(cellTime(rows[len(rows)-1][endKey], time.Second))
	times = make([]time.Time, len(rows))
	for i, r := range rows {
		times[i] = cellTime(r[endKey], time.Second).Add(shift)
	}
	if len(times) > 1 {
		step = times[1].Sub(times[0])
	}
	return times, step
}

// cellTime reads a number of units since 1970.
func cellTime(cell any, unit time.Duration) time.Time {
	number, _ := cell.(float64)
	return time.UnixMilli(int64(math.Round(number * float64(unit.Milliseconds()))))
}

// table keeps the answer's rows, with a column for each facet.
func (a *nrqlAnswer) table() *data.Frame {
	selected := a.selected()
	if len(a.Metadata.Columns) == 1 && len(a.Results) == 1 {
		if list, ok := a.Results[0][selected[0]].([]any); ok {
			return tableFrame([]*data.Field{columnField(selected[0], list)})
		}
	}
	var fields []*data.Field
	for _, name := range a.Metadata.Columns {
		switch own := slices.Contains(selected, name); {
		case name == facetKey && !own:
			fields = append(fields, a.facetFields()...)
		case name == beginKey && !own:
			fields = append(fields, a.timeColumn(name, "begin", time.Second))
		case name == endKey && !own:
			fields = append(fields, a.timeColumn(name, "end", time.Second))
		case name == timestampKey && a.listsPoints():
			fields = append(fields, a.timeColumn(name, name, time.Millisecond))
		default:
			fields = append(fields, columnField(name, a.column(name)))
		}
	}
	return tableFrame(fields)
}

func (a *nrqlAnswer) facetFields() (fields []*data.Field) {
	names, _ := a.facetNames()
	for i, name := range names {
		values := make([]string, len(a.Results))
		for j, r := range a.Results {
			values[j] = r.facet(i)
		}
		fields = append(fields, data.NewField(name, nil, values))
	}
	return fields
}

func (a *nrqlAnswer) timeColumn(key, name string, unit time.Duration) *data.Field {
	times := make([]time.Time, len(a.Results))
	for i, r := range a.Results {
		times[i] = cellTime(r[key], unit)
	}
	return timeField(name, times, 0)
}
