package server

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/rowkey"
)

const (
	floatKind     = "float"
	histogramKind = "histogram"
	// A delta lasts a minute and ends on a whole one.
	deltaKind = "delta"
)

// modelSeries is a series as its sender knows it. Values are whole numbers, so sums are exact.
type modelSeries struct {
	id, name, pod, kind string
	// short says that the retention rule for keep="short" applies, if there is one.
	short  bool
	points map[int64]float64
	// expired is the sum of the points that retention took.
	expired float64
}

func (f *fleet) model(wanted modelSeries) *modelSeries {
	if i := slices.IndexFunc(f.series, func(m *modelSeries) bool { return m.id == wanted.id }); i >= 0 {
		return f.series[i]
	}
	wanted.points = map[int64]float64{}
	f.series = append(f.series, &wanted)
	return &wanted
}

func keepLabel(short bool) string {
	if short {
		return "short"
	}
	return "long"
}

func (m *modelSeries) labels() []string {
	return []string{"id", m.id, "keep", keepLabel(m.short), "kind", m.kind, "pod", m.pod}
}

// times returns, in order, those of the points from one time to another.
func (m *modelSeries) times(from, to int64) (times []int64) {
	for t := range m.points {
		if from <= t && t <= to {
			times = append(times, t)
		}
	}
	slices.Sort(times)
	return times
}

// within returns the values in a window of PromQL, which leaves out its start and stale markers.
func (m *modelSeries) within(from, to int64) (values []float64) {
	for t, v := range m.points {
		if from < t && t <= to && !math.IsNaN(v) {
			values = append(values, v)
		}
	}
	return values
}

func (m *modelSeries) remove(from, to int64) {
	maps.DeleteFunc(m.points, func(t int64, _ float64) bool { return from <= t && t <= to })
}

// samples returns what a range selector reads from a time on.
func (m *modelSeries) samples(from int64) map[int64]float64 {
	samples, running := map[int64]float64{}, m.expired
	for _, t := range m.times(0, math.MaxInt64) {
		if v := m.points[t]; m.kind == deltaKind {
			samples[t-minuteMillis], samples[t], running = running, running+v, running+v
		} else {
			samples[t] = v
		}
	}
	maps.DeleteFunc(samples, func(t int64, v float64) bool { return t < from || math.IsNaN(v) })
	return samples
}

func total(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum
}

func (s *soak) daysAgo(days int) int64 { return (rowkey.DayOf(s.now()) - rowkey.Day(days)).Start() }

// firstRaw returns the time from which samples are kept, and firstKept that from which anything is.
func (s *soak) firstRaw(short bool) int64 {
	if short {
		return s.daysAgo(s.short)
	}
	return s.daysAgo(s.long)
}

func (s *soak) firstKept(short bool) int64 { return min(s.firstRaw(short), s.daysAgo(s.rollups)) }

// expireModel also forgets what has nothing left, so that the model's own memory levels off.
func (s *soak) expireModel() {
	for _, f := range s.fleets {
		f.series = slices.DeleteFunc(f.series, func(m *modelSeries) bool {
			last := s.firstKept(m.short) - 1
			m.expired += total(m.within(0, last))
			m.remove(0, last)
			return len(m.points) == 0 && (m.pod != fmt.Sprint(f.pods[0]) || strings.HasPrefix(f.tenant, "visitor"))
		})
	}
	if kept := 2 + 2 + max(s.long, s.rollups); len(s.fleets) > kept {
		s.fleets = slices.Delete(s.fleets, 2, len(s.fleets)-kept+2)
	}
}

// check compares what the server answers for some tenants with the model.
func (s *soak) check(fleets ...*fleet) {
	for _, f := range fleets {
		s.checkSamples(f, false)
		s.checkSamples(f, true)
		s.checkWindows(f)
		s.checkDeltaSum(f)
		s.checkLookUps(f)
	}
}

func (s *soak) ask(f *fleet, path string, form url.Values, into any) {
	s.t.Helper()
	s.data(s.get("/api/v1/"+path+"?"+form.Encode(), tenant.Header, f.tenant), into)
}

// matrix holds values by series id and time.
type matrix map[string]map[int64]float64

func (s *soak) requireMatrix(f *fleet, path string, form url.Values, want matrix) {
	s.t.Helper()
	var data struct{ Result model.Matrix }
	s.ask(f, path, form, &data)
	got := matrix{}
	for _, stream := range data.Result {
		values := map[int64]float64{}
		for _, pair := range stream.Values {
			values[int64(pair.Timestamp)] = float64(pair.Value)
		}
		for _, pair := range stream.Histograms {
			values[int64(pair.Timestamp)] = float64(pair.Histogram.Count)
		}
		got[string(stream.Metric["id"])] = values
	}
	maps.DeleteFunc(want, func(_ string, values map[int64]float64) bool { return len(values) == 0 })
	if !maps.EqualFunc(want, got, maps.Equal) {
		s.t.Fatalf("%s at %s, %v (-model +server):\n%s", f.tenant, timeText(s.now()), form, cmp.Diff(want, got))
	}
}

func (s *soak) checkSamples(f *fleet, short bool) {
	from, want := s.firstRaw(short), matrix{}
	for _, m := range f.series {
		if m.short == short {
			want[m.id] = m.samples(from)
		}
	}
	query := fmt.Sprintf(`{job="app",keep=%q}[%dms]`, keepLabel(short), s.now()-from+1)
	s.requireMatrix(f, "query", url.Values{"query": {query}, "time": {timeText(s.now())}}, want)
}

// checkWindows asks what rollups and the result cache serve, from before the oldest data.
func (s *soak) checkWindows(f *fleet) {
	step := pick(s.random, 6*hourMillis, 6*hourMillis+5*minuteMillis)
	start := (s.firstKept(false) - rowkey.DayMillis) / step * step
	function := pick(s.random, "sum", "max", "count")
	kinds, reduce := floatKind, total
	switch function {
	case "max":
		reduce = slices.Max
	case "count":
		kinds, reduce = floatKind+"|"+histogramKind, func(values []float64) float64 { return float64(len(values)) }
	}
	want := matrix{}
	for _, m := range f.series {
		want[m.id] = map[int64]float64{}
		for t := start; t <= s.now() && strings.Contains(kinds, m.kind); t += step {
			if values := m.within(t-step, t); len(values) > 0 {
				want[m.id][t] = reduce(values)
			}
		}
	}
	s.requireMatrix(f, "query_range", url.Values{
		"query": {fmt.Sprintf(`%s_over_time({job="app",kind=~%q}[%dms])`, function, kinds, step)},
		"start": {timeText(start)}, "end": {timeText(s.now())}, "step": {fmt.Sprint(step, "ms")},
	}, want)
}

func (s *soak) checkDeltaSum(f *fleet) {
	from, want := s.firstKept(false), 0.0
	for _, m := range f.series {
		if m.name == "orders_total" {
			want += total(m.within(from, s.now()))
		}
	}
	var data struct{ Results []struct{ Total float64 } }
	query := fmt.Sprintf("SELECT sum(orders) AS total FROM Metric SINCE %d UNTIL %d", from, s.now()+hourMillis)
	s.ask(f, "nrql", url.Values{"query": {query}}, &data)
	require.Equal(s.t, []struct{ Total float64 }{{want}}, data.Results, "%s at %s", f.tenant, timeText(s.now()))
}

func (s *soak) checkLookUps(f *fleet) {
	var want, got []string
	var metadata map[string]any
	s.ask(f, "label/id/values", nil, &got)
	s.ask(f, "metadata", nil, &metadata)
	for _, m := range f.series {
		if len(m.points) == 0 {
			continue
		}
		if want = append(want, m.id); m.id != "rule" {
			require.Contains(s.t, metadata, m.name, "the metadata of %s at %s", f.tenant, timeText(s.now()))
		}
	}
	slices.Sort(want)
	require.Empty(s.t, cmp.Diff(want, got, cmpopts.EquateEmpty()), "the series of %s at %s", f.tenant, timeText(s.now()))
}
