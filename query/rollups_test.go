// Package query_test holds both languages to one promise: rollups do not change an answer.
package query_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/series"
)

func promQueries() (queries []string) {
	for _, f := range []string{
		"rate", "increase", "delta", "resets", "sum_over_time", "avg_over_time", "count_over_time", "min_over_time",
		"max_over_time", "last_over_time", "present_over_time", "irate", "changes", "stddev_over_time",
	} {
		for _, metric := range []string{"requests_total", "untyped", "load", "mixed", "latency", "queue", "sent_total", "pair_total"} {
			queries = append(queries, f+"("+metric+"[$w])")
		}
	}
	return append(queries, "load", "latency", "sent_total", "timestamp(requests_total)", "load offset 1h", "max_over_time(load[$w:1h])",
		"histogram_quantile(0.9, sum by (le) (rate(size_bucket[$w])))", "histogram_count(increase(latency[$w]))", "absent_over_time(load[$w])")
}

func nrqlQueries() []string {
	return []string{
		"sum(requests_total), count(requests_total) FROM Metric FACET instance",
		"sum(load), count(load), average(load), min(load), max(load) FROM Metric FACET instance",
		"min(untyped), max(untyped), min(mixed), max(mixed), average(mixed) FROM Metric FACET instance",
		"latest(load), earliest(load) FROM Metric FACET instance",
		"sum(sent_total), rate(sum(pair_total), 1 minute) FROM Metric FACET instance",
		"percentile(latency, 90), average(latency), count(latency) FROM Metric FACET instance",
		"percentile(size, 90), average(size) FROM Metric",
		"percentile(wait, 90), sum(wait), count(wait), max(wait) FROM Metric FACET instance",
		"count(*) FROM Metric FACET metricName",
		"uniques(instance), cardinality() FROM Metric",
		"sum(load * 8), max(load + 1) FROM Metric",
		// From here on, an answer needs every sample.
		"sum(queue), percentile(queue, 50) FROM Metric",
		"latestrate(requests_total) FROM Metric",
		"count(load) FROM Metric WHERE load > 40",
		"median(load), derivative(load) FROM Metric",
	}
}

const nrqlQueriesOfRollups = 11

// survivesExpiry reports whether a query on whole slots is to keep its answer when the samples have gone.
func survivesExpiry(query string) bool {
	function, argument, _ := strings.Cut(query, "(")
	metric, _, _ := strings.Cut(argument, "[")
	switch {
	case metric == "sent_total" || query == "sent_total": // Running totals are estimates inside a slot.
		return false
	case slices.Contains([]string{"irate", "changes", "stddev_over_time"}, function):
		return false
	case slices.Contains([]string{"rate", "increase", "resets"}, function):
		return metric != "load" && metric != "mixed" && metric != "queue"
	case slices.Contains([]string{"sum_over_time", "avg_over_time"}, function):
		return metric != "latency" && metric != "queue"
	}
	return true
}

// span is a range query's times.
type span struct{ start, end, step, width int64 }

func randomSpan(r *rand.Rand, aligned bool) span {
	slot := pick(r, 5*minute, hour, hour)
	s := span{start: firstDay + slot*r.Int64N(day/slot), step: slot * pick[int64](r, 1, 1, 3), width: slot * pick[int64](r, 1, 1, 2, 24)}
	if slot == 5*minute {
		s.step *= 7
	}
	if !aligned {
		*pick(r, &s.start, &s.step, &s.width) += pick(r, 1, 17*second, minute)
	}
	s.end = s.start + (firstDay+(days+1)*day-s.start)/s.step*s.step
	return s
}

func TestRollupsChangeNoAnswer(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			plain, rolled := newWorld(t, 0), newWorld(t, 400*24*time.Hour)
			both := func(do func(*world)) { do(plain); do(rolled) }
			early, late := generate(r)
			used := map[string]bool{}
			compare := func(share int) {
				t.Helper()
				compareWorlds(t, r, plain, rolled, share, used)
			}

			both(func(w *world) { w.write(early); w.flush() })
			compare(1)
			both(func(w *world) { w.write(late[:len(late)/2]) })
			compare(6) // Late samples are in the head,
			both(func(w *world) { w.restart(); require.NoError(t, w.store.FlushHead(t.Context())) })
			compare(6) // and now in rows that are not rolled up.
			from := firstDay + r.Int64N(day)
			both(func(w *world) { w.flush(); w.delete(`{instance="1"}`, from, from+day+7*minute) })
			compare(6)
			both(func(w *world) { w.write(late[len(late)/2:]); w.flush(); w.restart() })
			compare(3)

			for _, query := range []string{
				"rate(requests_total[$w])", "increase(untyped[$w])", "rate(latency[$w])", "rate(pair_total[$w])", "avg_over_time(load[$w])",
				"max_over_time(load[$w])", "count_over_time(load[$w])", "load", "histogram_quantile(0.9, sum by (le) (rate(size_bucket[$w])))",
			} {
				require.True(t, used[query], "%s never read rollups", query)
			}
			for _, query := range nrqlQueries()[:nrqlQueriesOfRollups-1] {
				require.True(t, used[query], "%s never read rollups", query)
			}

			rolled.expire(series.Policy{Retention: 24 * time.Hour}, 10*day)
			require.Zero(t, rolled.rawSamples(firstDay, firstDay+(days-1)*day-1))
			compareExpired(t, r, plain, rolled)
			from = firstDay + 5*minute*r.Int64N(288)
			// Among raw samples, a deletion can bring out another replica's beside it.
			both(func(w *world) { w.delete(`{instance="0", __name__!="pair_total"}`, from, from+day+35*minute) })
			rolled.restart()
			compareExpired(t, r, plain, rolled)
		})
	}
}

func near() cmp.Option { return cmp.Options{cmpopts.EquateApprox(1e-11, 1e-9), cmpopts.EquateNaNs()} }

// compareWorlds asks one in share of the queries, and notes those for which rollups saved reading.
func compareWorlds(t *testing.T, r *rand.Rand, plain, rolled *world, share int, used map[string]bool) {
	t.Helper()
	for _, query := range promQueries() {
		if r.IntN(share) > 0 {
			continue
		}
		s := randomSpan(r, share == 1 || r.IntN(4) > 0)
		want, got := plain.promQL(query, s), rolled.promQL(query, s)
		requireSame(t, want.Values, got.Values, query, s)
		require.Equal(t, want.Notes, got.Notes, "%s %+v", query, s)
		used[query] = used[query] || got.read < want.read*9/10
	}
	for _, query := range nrqlQueries() {
		s := randomSpan(r, share == 1 || r.IntN(4) > 0)
		want, got := plain.nrql(query, s), rolled.nrql(query, s)
		requireSame(t, want, got, query, s)
		if share == 1 {
			s.start, s.step = firstDay, hour
			s.end = firstDay + (days-1)*day
			used[query] = rolled.nrqlReads(query, s) < plain.nrqlReads(query, s)*9/10
		}
	}
}

func compareExpired(t *testing.T, r *rand.Rand, plain, rolled *world) {
	t.Helper()
	for _, query := range slices.DeleteFunc(promQueries(), func(query string) bool { return !survivesExpiry(query) }) {
		s := randomSpan(r, true)
		got := rolled.promQL(query, s)
		requireSame(t, plain.promQL(query, s).Values, got.Values, query, s)
		require.Contains(t, strings.Join(got.Notes, " "), "from rollups at a resolution of", query)
	}
	for _, query := range nrqlQueries()[:nrqlQueriesOfRollups] {
		s := randomSpan(r, true)
		got := rolled.nrql(query, s)
		requireSame(t, plain.nrql(query, s).Results, got.Results, query, s)
		require.NotZero(t, got.Metadata.ResolutionSeconds, query)
	}
}

func requireSame(t *testing.T, want, got any, query string, s span) {
	t.Helper()
	var x, y bytes.Buffer
	if json.NewEncoder(&x).Encode(want) == nil && json.NewEncoder(&y).Encode(got) == nil && bytes.Equal(x.Bytes(), y.Bytes()) {
		return // This is far quicker.
	}
	if diff := cmp.Diff(want, got, near()); diff != "" {
		t.Fatalf("%s %+v:\n%.2500s", query, s, diff)
	}
}

// steady stores three days of samples a minute apart, at half past: a counter that gains 60 a
// minute and restarts at 10:20 on the first day, the minute of the hour, and deltas of 3.
func steady(t *testing.T) *world {
	counter, gauge, deltas := newInput("jobs_total", "instance", "a"), newInput("minute", "instance", "a"), newInput("sent_total")
	deltas.traits = series.Traits{Type: series.Counter, Delta: true}
	for i, total := int64(0), 1000.0; i < 3*1440; i++ {
		if total += 60; i == 620 {
			total = 60
		}
		at := firstDay + i*minute + 30*second
		counter.add(0, at, total)
		gauge.add(0, at, float64(i%60))
		deltas.add(at-minute, at, 3)
	}
	w := newWorld(t, 100*24*time.Hour)
	w.write([]*input{counter, gauge, deltas})
	w.flush()
	return w
}

func TestValuesBeyondRawSamples(t *testing.T) {
	w := steady(t)
	w.expire(series.Policy{Retention: 24 * time.Hour}, 10*day)
	require.Zero(t, w.rawSamples(0, math.MaxInt64))

	eleven := firstDay + 11*hour
	for _, c := range []struct {
		query      string
		at         int64
		want       float64
		resolution string
	}{
		{"increase(jobs_total[1h])", eleven, 3600, "1h"},
		{"resets(jobs_total[1d])", firstDay + day, 1, "1h"},
		{"rate(jobs_total[10m])", eleven - 35*minute, 1, "5m"},
		{"rate(jobs_total[3m])", eleven + 77*second, 1, "5m"},
		{"irate(jobs_total[5m])", eleven, 1, "5m"},
		{"avg_over_time(minute[2h])", eleven, 29.5, "1h"},
		{"sum_over_time(minute[5m])", eleven + 10*minute, 5 + 6 + 7 + 8 + 9, "5m"},
		{"count_over_time(minute[1d])", firstDay + 2*day, 1440, "1h"},
		{"max_over_time(minute[1h])", eleven, 59, "1h"},
		{"minute", eleven, 59, "1h"},
		{"minute", eleven + 13*minute, 10, "5m"}, // the first sample of its slot
		{"increase(sent_total[1h])", eleven, 180, "5m"},
		{"sent_total", firstDay + 2*day, 3 * 2 * 1440, "5m"},
	} {
		got := w.promQL(c.query, span{start: c.at, end: c.at, step: hour})
		require.Len(t, got.Values, 1, c.query)
		for _, values := range got.Values {
			require.InDelta(t, c.want, values[1], 1e-9, c.query)
		}
		require.Equal(t, []string{"PromQL info: raw samples have expired in part of the range, which is answered from rollups at a resolution of " + c.resolution}, got.Notes, c.query)
	}

	got := w.nrql("sum(jobs_total) AS jobs, average(minute) AS mean, count(minute) AS n, sum(sent_total) AS sent FROM Metric", span{start: eleven - hour, end: eleven, step: hour})
	require.Len(t, got.Results, 1)
	require.Subset(t, got.Results[0], map[string]any{"jobs": 3600.0, "mean": 29.5, "n": 60.0, "sent": 180.0})
	require.EqualValues(t, 3600, got.Metadata.ResolutionSeconds)

	// The deletion takes the whole of the slots from 10:05 to 10:15, and leaves the rest of the hour.
	w.delete("minute", eleven-53*minute, eleven-48*minute)
	got = w.nrql("count(minute) AS n, sum(minute) AS total FROM Metric", span{start: eleven - hour, end: eleven, step: hour})
	require.Subset(t, got.Results[0], map[string]any{"n": 50.0, "total": 1770.0 - 95})
}
