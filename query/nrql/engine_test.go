package nrql

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/regexpsize"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series/seriestest"
)

func TestSyntaxErrorPointsAtThePlace(t *testing.T) {
	_, err := parse("SELECT sum(é)\n  FROM Metric -- why\n  WHERE é IN 'a'", 256)
	require.Equal(t, &SyntaxError{Line: 3, Column: 14, Expected: `"("`, Found: `"'a'"`}, err)
}

func TestDetect(t *testing.T) {
	for _, query := range []string{
		"SELECT count(*) FROM Metric", " from Metric select *", "select * from Metric", "/* why */ SELECT -sum(m) FROM Metric",
		"SELECT average(cpu", "SELECT (1 + sum(m)) FROM Metric", "FROM `Metric`",
	} {
		require.True(t, Detect(query), query)
	}
	for _, query := range []string{
		"", "up", "select", "select_total", `select{from="x"}`, "select * 2", "select * from", "from[5m]", "from offset 5m", "select or from", "select % 2",
	} {
		require.False(t, Detect(query), query)
	}
}

func TestLimits(t *testing.T) {
	store := seriestest.New(t)
	fleet(t, store, 20, 240)
	executor := scan.NewExecutor(scan.Options{QueryMemory: 1 << 20})
	e := NewEngine(scan.Local(store), executor, Options{})
	for query, limit := range map[string]scan.Limit{
		"SELECT " + strings.Repeat("(", 1_000_000):                                        scan.LimitText,
		"SELECT " + strings.Repeat("(", 257):                                              scan.LimitNesting,
		"SELECT " + strings.Repeat("abs(", 257):                                           scan.LimitNesting,
		"SELECT " + strings.Repeat("- ", 257):                                             scan.LimitNesting,
		"SELECT " + strings.Repeat("1+", 257):                                             scan.LimitNesting,
		"SELECT * FROM Metric WHERE " + strings.Repeat("NOT ", 257):                       scan.LimitNesting,
		"SELECT sum(load) FROM Metric TIMESERIES 1 hour SLIDE BY 0.1 seconds":             scan.LimitSteps,
		"SELECT sum(load) FROM Metric FACET instance LIMIT MAX TIMESERIES 1 second":       scan.LimitMemory,
		"SELECT histogram(load, 100, 1000) FROM Metric TIMESERIES 1 second":               scan.LimitMemory,
		"SELECT uniqueCount(requests_total[cumulative]) FROM Metric FACET instance, mode": scan.LimitMemory,
		"SELECT * FROM Metric WHERE a RLIKE r'" + strings.Repeat(`\d{1000}`, 600) + "'":   regexpsize.Limit,
		"SELECT * FROM Metric OFFSET 100000":                                              scan.LimitMemory,
	} {
		_, err := ask(t.Context(), t, e, query)
		exceeded, _ := errors.AsType[*scan.LimitError](err)
		require.NotNil(t, exceeded, "%.80s: %v", query, err)
		require.Equal(t, limit, exceeded.Limit, "%.80s", query)
		require.Zero(t, executor.Reserved())
	}

	_, err := e.Query(t.Context(), "SELECT sum(load) FROM Metric", QueryOptions{Now: noon, Timeout: time.Nanosecond})
	require.Equal(t, &scan.LimitError{Limit: scan.LimitTime, Max: "1ns"}, err)
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = ask(canceled, t, e, "SELECT sum(load) FROM Metric")
	require.ErrorIs(t, err, context.Canceled)
}

func TestLongQueriesWithinTheLimits(t *testing.T) {
	store := seriestest.New(t)
	fleet(t, store, 2, 4)
	for _, query := range []string{
		"SELECT " + strings.Repeat("(", 255) + "count(load)" + strings.Repeat(")", 255) + " AS n FROM Metric",
		"SELECT count(load) AS n FROM Metric WHERE " + strings.Repeat("(a.b = 'x' OR job = 'node') AND ", 2000) + "mode < 9",
		"SELECT count(load) AS n FROM Metric WHERE " + strings.Repeat("job = 'x' OR ", 5000) + "job = 'node'",
		"SELECT count(load) AS n FROM Metric " + strings.Repeat("WHERE job = 'node' ", 5000),
	} {
		a, err := ask(t.Context(), t, newEngine(store), query)
		require.NoError(t, err)
		require.Equal(t, []map[string]any{{"n": 32.0}}, a.Results)
	}
}

// The windows of all 80 facets would take 7 MB; those of the survivor take 200 KB.
func TestMemoryFollowsTheAnswer(t *testing.T) {
	store := seriestest.New(t)
	fleet(t, store, 20, 240)
	e := NewEngine(scan.Local(store), scan.NewExecutor(scan.Options{QueryMemory: 1 << 20}), Options{})
	a, err := ask(t.Context(), t, e, "SELECT sum(load) FROM Metric FACET instance, mode LIMIT 1 TIMESERIES 1 second")
	require.NoError(t, err)
	require.Len(t, a.Results, 3600)
}

func TestOneTargetReadsOneTargetsRows(t *testing.T) {
	store := seriestest.New(t)
	fleet(t, store, 20, 240)
	require.NoError(t, store.Flush(t.Context()))
	for where, want := range map[string]struct{ selected, read int }{
		"job = 'node' AND instance = 'host-3'":                         {4, 4},
		"instance IN ('host-3', 'host-4') AND mode != 'x'":             {8, 8},
		"instance LIKE 'HOST-1_' OR instance RLIKE 'host-[12]'":        {8, 8},
		"instance = 'host-3' OR NOT (instance != 'host-4' OR a = 'b')": {8, 8},
		"instance = 'host-3' AND mode >= 3":                            {4, 1},
	} {
		explanation, err := newEngine(store).Explain(t.Context(), "SELECT max(load), min(load) FROM Metric WHERE "+where, QueryOptions{Now: noon})
		require.NoError(t, err)
		require.Len(t, explanation.Scans, 1, where)
		require.Equal(t, want.selected, explanation.Scans[0].Series, where)
		require.EqualValues(t, 240*want.read, explanation.SamplesRead, where)
	}
}

func TestTenantsAreApart(t *testing.T) {
	store := seriestest.New(t)
	for owner, v := range map[string]float64{"a": 1, "b": 2} {
		write(t, store, owner, given{labels: labels.FromStrings("__name__", "m"), samples: []codec.Sample{{T: noon.UnixMilli() - 1, V: v}}})
	}
	for owner, want := range map[string]float64{"a": 1, "b": 2, "c": 0} {
		a, err := ask(tenant.NewContext(t.Context(), owner), t, newEngine(store), "SELECT sum(m) AS s FROM Metric")
		require.NoError(t, err)
		require.Equal(t, want, a.Results[0]["s"])
	}
}

func TestTheDefaultRangeIncludesThisMoment(t *testing.T) {
	store, now := seriestest.New(t), noon.Add(250*time.Millisecond)
	write(t, store, tenant.Default, given{labels: labels.FromStrings("__name__", "m"), samples: []codec.Sample{{T: now.UnixMilli(), V: 7}}})
	result, err := newEngine(store).Query(t.Context(), "SELECT sum(m) AS '<\"s\">' FROM Metric", QueryOptions{Now: now})
	require.NoError(t, err)
	defer result.Close()
	var text strings.Builder
	_, err = result.WriteTo(&text)
	require.NoError(t, err)
	require.JSONEq(t, `{"results":[{"<\"s\">":7}],"metadata":{"columns":["<\"s\">"],"facets":[],
		"beginTimeMillis":1715770801000,"endTimeMillis":1715774401000,"messages":[]}}`, text.String())
}

func TestADayWithoutMidnight(t *testing.T) {
	c, err := newCalendar(time.Date(2018, time.November, 4, 15, 0, 0, 0, time.UTC), &node{text: "America/Sao_Paulo"})
	require.NoError(t, err)
	require.Equal(t, "2018-11-04T01:00:00-02:00", c.named("", "today").Format(time.RFC3339))
}
