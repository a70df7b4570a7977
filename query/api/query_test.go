package api_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"math"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/scan"
)

func TestQueriesAnswerInPrometheussWords(t *testing.T) {
	f := newFixture(t)
	f.write(`m{job="a"}`, 1, 0.1, math.NaN())
	f.write(`m{job="b\n\"é"}`, 1e21, math.Inf(-1), 1e-7)
	a, b := `{"metric":{"__name__":"m","job":"a"},`, `{"metric":{"__name__":"m","job":"b\n\"é"},`
	for _, tc := range []struct {
		path   string
		params []string
		want   string
	}{
		{"query", []string{"query", "1+1", "time", "4"}, `{"resultType":"scalar","result":[4,"2"]}`},
		{"query", []string{"query", `"x"`, "time", "1970-01-01T01:00:04.5+01:00"}, `{"resultType":"string","result":[4.5,"x"]}`},
		{"query", []string{"query", "none", "unknown", "ignored"}, `{"resultType":"vector","result":[]}`},
		{"query", []string{"query", `m{job="a"}`, "time", "1700000060.0496"}, `{"resultType":"vector","result":[` + a + `"value":[1700000060.050,"0.1"]}]}`},
		{"query", []string{"query", "m", "time", "1700000200", "lookback_delta", "1m"}, `{"resultType":"vector","result":[]}`},
		{"query", []string{"query", `m{job="a"}[2m]`, "time", "1700000120"}, `{"resultType":"matrix","result":[` + a + `"values":[[1700000060,"0.1"],[1700000120,"NaN"]]}]}`},
		{
			"query", []string{"query", "sort(m)", "time", "1700000000", "limit", "1"},
			`{"resultType":"vector","result":[` + a + `"value":[1700000000,"1"]}]},"warnings":["results truncated due to limit"]`,
		},
		{"query_range", []string{"query", "none", "start", "0", "end", "1", "step", "1"}, `{"resultType":"matrix","result":[]}`},
		{
			"query_range", []string{"query", "m", "start", "1699999940", "end", "1700000121", "step", "1m", "nocache", "1", "limit", "2"},
			`{"resultType":"matrix","result":[` + a + `"values":[[1700000000,"1"],[1700000060,"0.1"],[1700000120,"NaN"]]},` +
				b + `"values":[[1700000000,"1e+21"],[1700000060,"-Inf"],[1700000120,"1e-07"]]}]}`,
		},
		{
			"query_range", []string{"query", "1", "start", "-0.5", "end", "0.1", "step", "0.25"},
			`{"resultType":"matrix","result":[{"metric":{},"values":[[-0.500,"1"],[-0.250,"1"],[0,"1"]]}]}`,
		},
		{"format_query", []string{"query", "sum(m)by(job)/2"}, `"sum by (job) (m) / 2"`},
		{"parse_query", []string{"query", "-(1)"}, `{"expr":{"expr":{"type":"numberLiteral","val":"1"},"type":"parenExpr"},"op":"-","type":"unaryExpr"}`},
	} {
		require.Equal(t, tc.want, f.data(tc.path, tc.params...), tc.params)
	}
	require.Contains(t, f.data("query", "query", "quantile(2, m)", "time", "1700000000"), `"warnings":["PromQL warning: quantile value should be between 0 and 1, got 2 (1:10)"]`)
	require.Contains(t, f.data("query", "query", "m[1h]", "time", "1700000120", "stats", "all"), `},"samples":{"samplesRead":6}}`)
}

func TestPrometheussClientReadsALargeAnswer(t *testing.T) {
	f := newFixture(t)
	f.writeFleet(200, 300)
	value, warnings, _, err := f.client().QueryRange(t.Context(), "fleet", v1.Range{Start: minute(0), End: minute(299), Step: time.Minute})
	require.NoError(t, err)
	require.Empty(t, warnings)
	matrix := value.(model.Matrix)
	require.Len(t, matrix, 200)
	for _, line := range matrix {
		var instance int
		require.NoError(t, json.Unmarshal([]byte(line.Metric["instance"]), &instance))
		want := make([]model.SamplePair, 300)
		for j := range want {
			want[j] = model.SamplePair{Timestamp: model.Time(minute(j).UnixMilli()), Value: model.SampleValue(instance+j) / 7}
		}
		require.Equal(t, want, line.Values)
	}
}

func TestParametersComeFromTheURLAndFromEitherKindOfForm(t *testing.T) {
	f := newFixture(t)
	const want = `{"status":"success","data":{"resultType":"scalar","result":[4,"2"]}}`
	_, body := f.post("query?time=4", "query", "1+1")
	require.Equal(t, want, body)

	var parts bytes.Buffer
	writer := multipart.NewWriter(&parts)
	require.NoError(t, writer.WriteField("query", "1+1"))
	require.NoError(t, writer.Close())
	_, body = f.read(http.Post(f.url("query?time=4"), writer.FormDataContentType(), &parts))
	require.Equal(t, want, body)
}

func requireFailure(t *testing.T, status int, body string, wantStatus int, wantType, wantText string) {
	t.Helper()
	var got struct{ Status, ErrorType, Error string }
	require.NoError(t, json.Unmarshal([]byte(body), &got), body)
	require.Equal(t, []any{wantStatus, "error", wantType}, []any{status, got.Status, got.ErrorType}, body)
	require.Contains(t, got.Error, wantText)
}

func TestBadRequests(t *testing.T) {
	f := newFixture(t)
	span := []string{"query", "m", "start", "0", "end", "100000"}
	brackets := strings.Repeat("(", 1_000_000)
	for _, tc := range []struct {
		path   string
		params []string
		want   string
	}{
		{"query", nil, `invalid parameter "query"`},
		{"query", []string{"query", "sum("}, `invalid parameter "query": 1:5: parse error`},
		{"query", []string{"query", "m", "time", "noon"}, `invalid parameter "time"`},
		{"query", []string{"query", "m", "time", "NaN"}, `invalid parameter "time"`},
		{"query", []string{"query", "m", "timeout", "0"}, "timeout must be positive"},
		{"query", []string{"query", "m", "limit", "-1"}, "limit must be non-negative"},
		{"query", []string{"query", "m", "lookback_delta", "1e300"}, "overflows"},
		{"query", []string{"query", "m", "nocache", "maybe"}, `invalid parameter "nocache"`},
		{"query?x=%zz", []string{"query", "m"}, "error parsing form values"},
		{"query", []string{"query", brackets}, "limit on query text"},
		{"query", []string{"query", brackets[:1000]}, "limit on query nesting"},
		{"format_query", []string{"query", brackets[:1000]}, "limit on query nesting"},
		{"parse_query", []string{"query", brackets[:1000]}, "limit on query nesting"},
		{"query_exemplars", []string{"query", brackets[:1000]}, "limit on query nesting"},
		{"explain", []string{"query", brackets}, "limit on query text"},
		{"explain", []string{"query", "SELECT " + brackets}, "limit on query text"},
		{"nrql", []string{"query", brackets}, "limit on query text"},
		{"nrql", []string{"query", "SELECT FROM"}, "line 1, column 8"},
		{"query_range", span, `invalid parameter "step"`},
		{"query_range", append(span, "step", "0"), "zero or negative"},
		{"query_range", append(span, "step", "0.0001"), "at least a millisecond"},
		{"query_range", append(span, "step", "1"), "limit on query steps"},
		{"query_range", []string{"query", "m", "start", "-1e30", "end", "1e30", "step", "200y"}, "limit on query steps"},
		{"query_range", []string{"query", "m", "start", "2", "end", "1", "step", "1"}, "must not be before start"},
		{"query_range", []string{"query", "m[1m]", "start", "1", "end", "2", "step", "1"}, "invalid expression type"},
		{"series", nil, "no match[] parameter provided"},
		{"series", []string{"match[]", `{job=~".*"}`}, "at least one non-empty matcher"},
		{"labels", []string{"match[]", "sum(m)"}, `invalid parameter "match[]"`},
		{"labels", slices.Repeat([]string{"match[]", `m{a=~"` + strings.Repeat("x{1000}", 300) + `"}`}, 2), "limit on regular expressions"},
		{"labels", []string{"start", "soon"}, `invalid parameter "start"`},
	} {
		t.Run(tc.path, func(t *testing.T) {
			status, body := f.post(tc.path, tc.params...)
			requireFailure(t, status, body, http.StatusBadRequest, "bad_data", tc.want)
		})
	}
	status, body := f.post("query", "query", strings.Repeat("m", 8<<20))
	requireFailure(t, status, body, http.StatusRequestEntityTooLarge, "bad_data", "limit on request body (8.0 MiB)")
}

func TestFailuresHaveTheirTypesAndAreCounted(t *testing.T) {
	f := newLimitedFixture(t, scan.Options{Memory: 3 << 20, QueryMemory: 256 << 10}, 0)
	f.writeFleet(100, 1)
	status, body := f.get("query", "query", "fleet + on() fleet", "time", "1700000000")
	requireFailure(t, status, body, http.StatusUnprocessableEntity, "execution", "many-to-many")
	status, body = f.get("query", "query", "fleet", "timeout", "0.000000001")
	requireFailure(t, status, body, http.StatusServiceUnavailable, "timeout", "limit on query time")
	status, body = f.get("query_range", "query", "fleet", "start", "1700000000", "end", "1700000200", "step", "0.01")
	requireFailure(t, status, body, http.StatusUnprocessableEntity, "execution", "limit on query memory")

	gone, cancel := context.WithCancel(t.Context())
	cancel()
	w := httptest.NewRecorder()
	f.mux.ServeHTTP(w, httptest.NewRequestWithContext(gone, http.MethodGet, f.url("query?query=fleet"), nil))
	requireFailure(t, w.Code, w.Body.String(), 499, "canceled", "canceled")

	for range 4 {
		other := f.executor.Begin()
		defer other.Close()
		require.NoError(t, other.Reserve(256<<10))
	}
	w = httptest.NewRecorder()
	f.mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, f.url("labels"), nil))
	requireFailure(t, w.Code, w.Body.String(), http.StatusServiceUnavailable, "unavailable", "all running queries")
	require.Equal(t, "1", w.Header().Get("Retry-After"))

	require.NoError(t, testutil.GatherAndCompare(f.metrics, strings.NewReader(`
# HELP salar_api_errors_total Requests to the query API that failed, by error type and by the limit that they met, if any.
# TYPE salar_api_errors_total counter
salar_api_errors_total{limit="",type="canceled"} 1
salar_api_errors_total{limit="",type="execution"} 1
salar_api_errors_total{limit="memory for all running queries",type="unavailable"} 1
salar_api_errors_total{limit="query memory",type="execution"} 1
salar_api_errors_total{limit="query time",type="timeout"} 1
`)))
}

func TestOnlyLargeRepliesToOtherMachinesAreCompressed(t *testing.T) {
	f := newFixture(t)
	f.writeFleet(100, 300)
	large := f.url("query_range?" + form("query", "fleet", "start", "1700000000", "end", "1700018000", "step", "60"))
	// The handler is called directly: the peer's address is only a field of the request.
	fetch := func(target, peer, accepts string) *httptest.ResponseRecorder {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil)
		r.RemoteAddr = peer
		r.Header.Set("Accept-Encoding", accepts)
		f.mux.ServeHTTP(w, r)
		require.Equal(t, http.StatusOK, w.Code)
		return w
	}
	plain := fetch(large, "127.0.0.1:1", "gzip")
	for _, w := range []*httptest.ResponseRecorder{
		plain, fetch(large, "[::1]:1", "gzip"), fetch(large, "192.0.2.1:1", ""), fetch(f.url("query?query=1"), "192.0.2.1:1", "gzip"),
	} {
		require.Empty(t, w.Header().Get("Content-Encoding"))
	}
	packed := fetch(large, "192.0.2.1:1", "gzip")
	require.Equal(t, "gzip", packed.Header().Get("Content-Encoding"))
	reader, err := gzip.NewReader(packed.Body)
	require.NoError(t, err)
	unpacked, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.True(t, bytes.Equal(plain.Body.Bytes(), unpacked))
}

func TestAClientThatStopsReadingLosesItsAnswer(t *testing.T) {
	f := newLimitedFixture(t, scan.Options{}, 200*time.Millisecond)
	f.writeFleet(100, 2)
	resp, err := http.Get(f.url("query_range?" + form("query", "fleet", "start", "1700000000", "end", "1700000200", "step", "0.01", "nocache", "1")))
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Equal(t, http.StatusOK, resp.StatusCode)
	require.Eventually(t, func() bool { return f.executor.Reserved() == 0 && testutil.CollectAndCount(f.metrics) == 1 }, time.Minute, 10*time.Millisecond)
	_, err = io.Copy(io.Discard, resp.Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestNRQLAndExplain(t *testing.T) {
	f := newFixture(t)
	f.write(`m{job="a"}`, 1, 2, 6)
	require.NoError(t, f.store.Flush(t.Context()))
	const statement = "SELECT average(m) AS mean FROM Metric SINCE 1 hour ago"
	require.Contains(t, f.data("nrql", "query", statement, "time", "1700000600"), `{"results":[{"mean":3}]`)

	for _, params := range [][]string{
		{"query", statement, "time", "1700000600"},
		{"query", "sum(rate(m[5m]))", "time", "1700000120"},
		{"query", "sum(rate(m[5m]))", "start", "1700000000", "end", "1700000120", "step", "60"},
	} {
		var got promql.Explanation
		require.NoError(t, json.Unmarshal([]byte(f.data("explain", params...)), &got))
		require.NotEmpty(t, got.PushedDown, params)
		require.NotEmpty(t, got.Scans[0].Ranges, params)
		require.EqualValues(t, 3, got.SamplesRead, params)
	}
}

func BenchmarkSmallQuery(b *testing.B) {
	f := newFixture(b)
	f.writeFleet(10, 60)
	target := f.url("query?" + form("query", `fleet{instance="3"}`, "time", "1700003000"))
	request := httptest.NewRequest(http.MethodGet, target, nil)
	request.RemoteAddr = "127.0.0.1:1"
	b.ReportAllocs()
	for b.Loop() {
		f.mux.ServeHTTP(httptest.NewRecorder(), request)
	}
}
