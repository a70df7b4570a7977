package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/data"
	"github.com/stretchr/testify/require"
)

// awkward is a label value made of what means something in a query or a regular expression.
const awkward = `a"} or 'b' \ .*|($__to) -- é`

// minute returns a time on the fixture's clock. Queries cover minutes 3 to 6.
func minute(n int) time.Time { return time.Unix(1_700_000_280+int64(n)*60, 0) }

// fill writes, for minutes 0 to 6, a gauge that is the minute plus each host's own offset, and a
// native histogram that gains three observations a minute.
func (s salar) fill(t *testing.T, header http.Header) {
	var gauges, histograms []object
	for n := range 7 {
		for _, host := range []struct {
			offset     int
			attributes object
		}{
			{10, object{"host": "web.1", "zone": "eu"}},
			{20, object{"host": "webx1"}},
			{30, object{"host": awkward, "zone": "us"}},
		} {
			gauges = append(gauges, object{"name": "cpu", "value": host.offset + n, "timestamp": minute(n).Unix(), "attributes": host.attributes})
		}
		histograms = append(histograms, object{
			"timeUnixNano": strconv.FormatInt(minute(n).UnixNano(), 10), "count": 3 * (n + 1), "sum": 8 * (n + 1),
			"positive": object{"bucketCounts": []int{n + 1, 2 * (n + 1)}},
		})
	}
	s.write(t, "/metric/v1", header, []object{{"metrics": gauges}})
	s.write(t, "/v1/metrics", header, object{"resourceMetrics": []object{{"scopeMetrics": []object{{"metrics": []object{
		{"name": "latency", "exponentialHistogram": object{"aggregationTemporality": 2, "dataPoints": histograms}},
	}}}}}})
}

// startFilled returns the plugin, set up for a server that holds the fixture.
func startFilled(t *testing.T) grafana {
	server := startSalar(t, "http", http.DefaultClient, "")
	server.fill(t, http.Header{})
	return startPlugin(t).configured(t, server, object{}, nil)
}

// describe writes each frame on a line: its type, then each field's name, labels and values.
func describe(frames data.Frames) []string {
	var lines []string
	for _, frame := range frames {
		line := string(frame.Meta.Type)
		for _, field := range frame.Fields {
			line += " " + field.Name
			if len(field.Labels) > 0 {
				line += "{" + field.Labels.String() + "}"
			}
			line += "[" + strings.Join(cells(field), " ") + "]"
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// cells writes a field's values, with times as the fixture's minutes.
func cells(field *data.Field) []string {
	texts := make([]string, field.Len())
	for i := range texts {
		value, present := field.ConcreteAt(i)
		if at, ok := value.(time.Time); ok {
			value = at.Sub(minute(0)).Minutes()
		}
		if texts[i] = "null"; present {
			texts[i] = fmt.Sprint(value)
		}
	}
	return texts
}

// requireAlertable checks Grafana's data plane contract, by which alerting reads frames.
func requireAlertable(t *testing.T, frames data.Frames) {
	t.Helper()
	seen := map[string]bool{}
	for _, frame := range frames {
		require.Equal(t, frames[0].Meta.Type, frame.Meta.Type)
		require.Equal(t, data.FrameTypeVersion{0, 1}, frame.Meta.TypeVersion)
		if frame.Meta.Type == data.FrameTypeNumericMulti {
			require.Len(t, frame.Fields, 1)
			require.Equal(t, 1, frame.Rows())
		} else {
			require.Equal(t, data.FrameTypeTimeSeriesMulti, frame.Meta.Type)
			require.Len(t, frame.Fields, 2)
			require.Equal(t, data.FieldTypeTime, frame.Fields[0].Type())
			require.IsIncreasing(t, cells(frame.Fields[0]))
		}
		values := frame.Fields[len(frame.Fields)-1]
		require.Equal(t, data.FieldTypeFloat64, values.Type().NonNullableType())
		require.False(t, seen[values.Labels.String()], "two series have the labels %s", values.Labels)
		seen[values.Labels.String()] = true
	}
}
