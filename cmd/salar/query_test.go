package main

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/client"
	"github.com/salar/salar/server"
	"github.com/salar/salar/server/config"
)

const (
	queriedAt   = "2025-03-01T12:01:00Z"
	hostileText = "\x1b[2J\u009b\u202e\t\n"
)

// queriedServer starts a server that holds a few samples, and returns its URL.
func queriedServer(t *testing.T) string {
	settings := config.Default()
	settings.Data, settings.Listen, settings.GRPCListen = t.TempDir(), "127.0.0.1:0", "127.0.0.1:0"
	s, err := server.Listen(server.Options{Load: func() (*config.Config, error) { return settings, nil }, Log: io.Discard})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	require.NoError(t, s.Open(t.Context()))

	const noon = 1740830400_000
	var request prompb.WriteRequest
	add := func(first, second float64, pairs ...string) {
		request.Timeseries = append(request.Timeseries, prompb.TimeSeries{
			Labels:  prompb.FromLabels(labels.FromStrings(pairs...), nil),
			Samples: []prompb.Sample{{Timestamp: noon, Value: first}, {Timestamp: noon + 59_500, Value: second}},
		})
	}
	add(1, -2.5, "__name__", "m", "job", "api")
	add(3, 4, "__name__", "m", "job", "db", "value", "x,y")
	add(0, math.Inf(1), "__name__", "odd", "=a", "=1+1", "b", "+1", "c", "-1", "d", " @SUM(A1)", "e", hostileText)
	add(1, 3, "__name__", "mixed")
	request.Timeseries[3].Histograms = []prompb.Histogram{prompb.FromIntHistogram(noon+1000, &histogram.Histogram{
		Count: 2, Sum: 1.5, PositiveSpans: []histogram.Span{{Length: 1}}, PositiveBuckets: []int64{2},
	})}
	message, err := request.Marshal()
	require.NoError(t, err)
	flags := client.Flags{Server: "http://" + s.HTTPAddr()}
	c, err := flags.Client()
	require.NoError(t, err)
	_, err = c.Call(t.Context(), client.Request{
		Method: http.MethodPost, Path: "/api/v1/write", Body: snappy.Encode(nil, message),
		Header: http.Header{"Content-Type": {"application/x-protobuf"}, "Content-Encoding": {"snappy"}},
	}, nil)
	require.NoError(t, err)
	return flags.Server
}

// runQuery runs `salar query` with "1+1" on its standard input. An error is added to stderr.
func runQuery(t *testing.T, url string, args ...string) (stdout, stderr string, code int) {
	var out, diagnostics strings.Builder
	err := run(newParser(t.Context(), streams{strings.NewReader("1+1"), &out, &diagnostics}), append([]string{"query", "--server", url}, args...))
	if err == nil {
		return out.String(), diagnostics.String(), 0
	}
	code = 1
	if coder := kong.ExitCoder(nil); errors.As(err, &coder) {
		code = coder.ExitCode()
	}
	return out.String(), diagnostics.String() + err.Error(), code
}

func TestQueryOutput(t *testing.T) {
	url := queriedServer(t)
	for _, tc := range []struct {
		args []string
		want string
	}{
		{[]string{"sort(m)", "--time", queriedAt}, `
__name__  job  label_value  timestamp             value
m         api               2025-03-01T12:01:00Z  -2.5
m         db   x,y          2025-03-01T12:01:00Z  4
`},
		{[]string{"m", "-o", "csv", "--start", "1740830400", "--end", queriedAt, "--step", "1m"}, `
__name__,job,label_value,timestamp,value
m,api,,2025-03-01T12:00:00Z,1
m,api,,2025-03-01T12:01:00Z,-2.5
m,db,"x,y",2025-03-01T12:00:00Z,3
m,db,"x,y",2025-03-01T12:01:00Z,4
`},
		{[]string{"mixed[5m]", "--time", queriedAt}, `
__name__  timestamp               value
mixed     2025-03-01T12:00:00Z    1
mixed     2025-03-01T12:00:01Z    {count:2 sum:1.5 (0.5,1]:2}
mixed     2025-03-01T12:00:59.5Z  3
`},
		{[]string{"odd", "-o", "csv", "--time", queriedAt}, `
'=a,__name__,b,c,d,e,timestamp,value
'=1+1,odd,'+1,'-1,' @SUM(A1),\x1b[2J\u009b\u202e\t\n,2025-03-01T12:01:00Z,'+Inf
`},
		{[]string{"count by (e) (odd)", "--time", queriedAt}, `
e                        timestamp             value
\x1b[2J\u009b\u202e\t\n  2025-03-01T12:01:00Z  1
`},
		{[]string{"count by (e) (odd)", "-o", "json", "--time", queriedAt}, `
{"resultType":"vector","result":[{"metric":{"e":"\u001b[2J\u009b\u202e\t\n"},"value":[1740830460,"1"]}]}
`},
		{[]string{"-", "-o", "csv", "--time", "2025-03-01"}, "\ntimestamp,value\n2025-03-01T00:00:00Z,2\n"},
		{[]string{`"=x"`, "-o", "csv", "--time", "0.5"}, "\ntimestamp,value\n1970-01-01T00:00:00.5Z,'=x\n"},
		{[]string{"SELECT min(m) AS low, max(m) AS high FROM Metric SINCE 1 hour ago", "-o", "csv", "--time", queriedAt}, "\nlow,high\n-2.5,4\n"},
		{[]string{"SELECT max(m) AS high FROM Metric FACET job", "-o", "csv", "--time", queriedAt}, "\njob,high\ndb,4\napi,1\n"},
		{[]string{"SELECT min(odd) AS low FROM Metric FACET b, c", "-o", "csv", "--time", queriedAt}, "\nb,c,low\n'+1,'-1,0\n"},
	} {
		stdout, stderr, code := runQuery(t, url, tc.args...)
		require.Equal(t, []any{tc.want[1:], "", 0}, []any{stdout, stderr, code}, tc.args)
	}

	stdout, _, _ := runQuery(t, url, "1", "-o", "csv", "--start", "250m")
	require.Equal(t, 1+251, strings.Count(stdout, "\n"))

	stdout, _, _ = runQuery(t, url, "sum(m)", "--explain", "--time", queriedAt)
	var explanation struct{ PushedDown []string }
	require.NoError(t, json.Unmarshal([]byte(stdout), &explanation))
	require.Equal(t, []string{"sum(m)"}, explanation.PushedDown)
}

func TestQueryExitCodes(t *testing.T) {
	url := queriedServer(t)
	guarded := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer guarded.Close()
	down := httptest.NewServer(http.NotFoundHandler())
	down.Close()
	for _, tc := range []struct {
		url    string
		args   []string
		code   int
		stderr string
	}{
		{url, []string{"none"}, 0, "no results"},
		{url, []string{"m", "--time", queriedAt, "--tenant", "other"}, 0, "no results"},
		{url, []string{"m", "--time", queriedAt, "--fail-on-empty"}, 0, ""},
		{url, []string{"quantile(2, m)", "--time", queriedAt}, 0, "warning: PromQL warning"},
		{url, []string{"none", "--fail-on-empty", "-o", "json"}, exitEmpty, "no results"},
		{url, []string{"sum("}, exitBadQuery, "parse error"},
		{url, []string{"SELECT FROM Metric"}, exitBadQuery, "line 1, column 8"},
		{url, []string{"m + on() m", "--time", queriedAt}, exitBadQuery, "many-to-many"},
		{url, []string{"m", "--time", "noon"}, exitBadQuery, `--time "noon" is not a time`},
		{url, []string{"m", "--step", "1m"}, exitBadQuery, "needs --start"},
		{url, []string{"SELECT max(m) FROM Metric", "--start", "1h"}, exitBadQuery, "SINCE"},
		{url, []string{"m", "--time", "1h", "--start", "2h"}, 80, "can't be used together"},
		{down.URL, []string{"m"}, exitUnavailable, "salar serve"},
		{guarded.URL, []string{"m"}, exitDenied, "--token"},
	} {
		_, stderr, code := runQuery(t, tc.url, tc.args...)
		require.Equal(t, tc.code, code, "%s: %s", tc.args, stderr)
		require.Contains(t, stderr, tc.stderr)
	}
}

func TestParseMoment(t *testing.T) {
	now := time.Unix(10_000, 0)
	for text, want := range map[string]int64{"now": 10_000_000, "90m": 4_600_000, "-1h": 6_400_000, "1.001": 1001, "1970-01-01T01:00:01+01:00": 1000} {
		got, ok := parseMoment(text, now)
		require.True(t, ok, text)
		require.Equal(t, want, got.UnixMilli(), text)
	}
	for _, text := range []string{"NaN", "1e300", "03/04/2024"} {
		_, ok := parseMoment(text, now)
		require.False(t, ok, text)
	}
}
