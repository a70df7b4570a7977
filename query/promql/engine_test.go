package promql

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	prom "github.com/prometheus/prometheus/promql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/regexpsize"
	"github.com/salar/salar/query/scan"
)

func fleet(series, samples int) map[string][]sample {
	data, shared := map[string][]sample{}, ramp(samples)
	for i := range series {
		data[fmt.Sprintf(`m_total{job="j%d",instance="i%d",n="%d"}`, i%3, i%50, i)] = shared
	}
	return data
}

func requireLimit(t *testing.T, want scan.Limit, err error) {
	t.Helper()
	var limit *scan.LimitError
	require.ErrorAs(t, err, &limit)
	require.Equal(t, want, limit.Limit)
}

func TestLimitsOnText(t *testing.T) {
	e := newTestEngine(t, scan.Options{}, Options{})
	for query, want := range map[string]scan.Limit{
		`m{a=~"` + strings.Repeat(`\\d{1000}`, 900) + `"}`:                           regexpsize.Limit,
		`label_replace(m, "a", "", "a", "` + strings.Repeat(`\\d{1000}`, 900) + `")`: regexpsize.Limit,
		strings.Repeat("(", 1_000_000):                                               scan.LimitText,
		strings.Repeat("(", 100_000):                                                 scan.LimitNesting,
		strings.Repeat("abs(", 257) + "m":                                            scan.LimitNesting,
		strings.Repeat("-", 100_000) + "1":                                           scan.LimitNesting,
		"m" + strings.Repeat("+m", 50_000):                                           scan.LimitNesting,
		"m" + strings.Repeat(" or m", 1_000):                                         scan.LimitNesting,
		"m" + strings.Repeat("[1m:]", 10_000):                                        scan.LimitNesting,
		"m[" + strings.Repeat("(", 10_000) + "1]":                                    scan.LimitNesting,
		"m[1" + strings.Repeat("+1", 10_000) + "]":                                   scan.LimitNesting,
		strings.Repeat("(", 100) + strings.Repeat("1+1+1+1)", 99):                    scan.LimitNesting,
	} {
		_, err := e.Instant(t.Context(), query, minute(0), QueryOptions{})
		requireLimit(t, want, err)
	}
	for _, query := range []string{
		strings.Repeat("(", 256) + "m" + strings.Repeat(")", 256),
		`m{a="` + strings.Repeat("(", 1000) + `"}`,
		"m{" + strings.Repeat(`a!="b",`, 1000) + "}",
		"m # " + strings.Repeat("(", 1000),
		"sum(m)" + strings.Repeat(" + sum(rate(m[5m] offset 1m) * 2)", 200),
	} {
		result, err := e.Instant(t.Context(), query, minute(0), QueryOptions{})
		require.NoError(t, err)
		result.Close()
	}
}

func TestBadRanges(t *testing.T) {
	e, ctx := newTestEngine(t, scan.Options{}, Options{}), t.Context()
	_, err := e.Range(ctx, "1", minute(0), minute(30_001), time.Minute, QueryOptions{})
	requireLimit(t, scan.LimitSteps, err)
	_, err = e.Range(ctx, "1", time.Unix(-9e15, 0), time.Unix(9e15, 0), time.Hour, QueryOptions{})
	requireLimit(t, scan.LimitSteps, err)
	for _, r := range []request{
		{query: "1", end: minute(1)},
		{query: "1", end: minute(1), step: time.Microsecond},
		{query: "1", end: minute(-1), step: time.Minute},
		{query: "m[1m]", end: minute(1), step: time.Minute},
		{query: "histogram_fraction(0, 1, m)", end: time.Unix(1e10, 0), step: 1e6 * time.Hour},
		{query: "sum(", end: minute(1), step: time.Minute},
	} {
		_, err = e.Range(ctx, r.query, minute(0), r.end, r.step, QueryOptions{})
		require.ErrorAs(t, err, new(*InvalidError))
	}
}

func TestMemoryFollowsTheAnswer(t *testing.T) {
	const series, steps = 1000, 500 // 4 MB of values
	e := newTestEngine(t, scan.Options{QueryMemory: 1 << 20}, Options{})
	write(t.Context(), t, e, fleet(series, steps))
	run := func(query string) error {
		result, err := e.Range(t.Context(), query, minute(0), minute(steps), time.Minute, QueryOptions{})
		if err == nil {
			assert.NotEmpty(t, result.Value)
			result.Close()
		}
		return err
	}
	for _, query := range []string{
		"sum by (job) (rate(m_total[5m]))", "topk(3, m_total)", "count(m_total > 5)", "absent(m_total < 0)",
		`sum(m_total / on (job) group_left sum by (job) (m_total))`, `sum by (j) (label_replace(m_total, "j", "$1", "job", "j(.)"))`,
		`count(m_total unless on (instance) m_total{n="1"})`,
		"max(max_over_time(abs(rate(m_total[5m]) * 2)[30m:1m]))",
	} {
		require.NoError(t, run(query), query)
	}
	for _, query := range []string{
		"m_total", "sum by (n) (m_total)", "quantile(0.5, m_total)", "topk(900, m_total)", "sum(rate(m_total[5m] anchored))",
		"count_over_time(m_total[10y:1ms])", "count_over_time(vector(1)[200y:1ms])", "histogram_fraction(0, 1, m_total)",
		strings.Repeat("label_join(", 20) + `m_total{n="1"}` + strings.Repeat(`, "n", "", "n", "n", "n", "n")`, 20),
	} {
		requireLimit(t, scan.LimitMemory, run(query))
	}
}

func TestManyHeavyQueriesShareTheBudget(t *testing.T) {
	e := newTestEngine(t, scan.Options{Workers: 2, Memory: 24 << 20}, Options{})
	write(t.Context(), t, e, fleet(5000, 10))
	var clients sync.WaitGroup
	for range 50 { // Together their selections alone would take several times the budget.
		clients.Go(func() {
			result, err := e.Instant(t.Context(), "count(rate(m_total[5m]))", minute(9), QueryOptions{})
			if assert.NoError(t, err) {
				assert.EqualValues(t, 5000, result.Value.(prom.Vector)[0].F)
				result.Close()
			}
		})
	}
	clients.Wait()
}

func TestQueriesStop(t *testing.T) {
	e := newTestEngine(t, scan.Options{}, Options{})
	for _, function := range []string{"stddev_over_time(#)", "deriv(#)", "predict_linear(#, time())"} { // Each would take minutes.
		query := strings.Replace(function, "#", "vector(time())[20d:1s]", 1)
		_, err := e.Range(t.Context(), query, minute(0), minute(20_000), time.Minute, QueryOptions{Timeout: 50 * time.Millisecond})
		requireLimit(t, scan.LimitTime, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := e.Instant(ctx, "m", minute(0), QueryOptions{})
	require.ErrorAs(t, err, new(prom.ErrQueryCanceled))
}

func TestTopkOrdersByValueThenLabels(t *testing.T) {
	e := newTestEngine(t, scan.Options{Workers: 3}, Options{})
	data := fleet(300, 1)
	data[`m_total{n="best"}`] = []sample{{v: 5}}
	write(t.Context(), t, e, data)
	result, err := e.Instant(t.Context(), "topk(3, m_total) * 2", minute(0), QueryOptions{})
	require.NoError(t, err)
	defer result.Close()
	var names []string
	for _, s := range result.Value.(prom.Vector) {
		names = append(names, s.Metric.Get("n"))
	}
	require.Equal(t, []string{"best", "0", "150"}, names)
}

func TestExplain(t *testing.T) {
	e := newTestEngine(t, scan.Options{}, Options{})
	write(t.Context(), t, e, fleet(150, 10))
	require.NoError(t, e.store.(flusher).Flush(t.Context()))
	const pushed = `sum(rate(m_total{instance="i1",job="j1"}[5m]))`
	x, err := e.Explain(t.Context(), `histogram_fraction(0, 1, `+pushed+`) > 0`, minute(0), minute(9), time.Minute, QueryOptions{})
	require.NoError(t, err)
	require.Equal(t, []string{pushed}, x.PushedDown)
	require.Equal(t, []string{`histogram_fraction(0, 1, ` + pushed + `)`}, x.Delegated)
	require.True(t, x.Engine)
	require.Len(t, x.Scans, 1)
	require.Equal(t, 1, x.Scans[0].Series)
	require.Len(t, x.Scans[0].Buckets, 1)
	require.NotEmpty(t, x.Scans[0].Ranges)
	require.EqualValues(t, 10, x.SamplesRead)
	require.Positive(t, x.BytesRead)
}
