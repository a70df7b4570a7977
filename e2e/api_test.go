package e2e

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/tsdb/tsdbutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

// awkwardHistory returns a remote-write message with half an hour of floats that are hard to print
// and of native histograms.
func awkwardHistory(t *testing.T, start time.Time) []byte {
	r := rand.New(rand.NewPCG(5, 6))
	odd := []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), 1e21, 1e-7, 1 << 64, 0.1 + 0.2, math.Float64frombits(value.StaleNaN)}
	var request prompb.WriteRequest
	for i := range 40 {
		floats := prompb.TimeSeries{Labels: prompb.FromLabels(labels.FromStrings(
			"__name__", "reading", "instance", fmt.Sprintf("%02d", i), "job", "<\"é\\\n>", "zone.name", strconv.Itoa(i%3)), nil)}
		histograms := prompb.TimeSeries{Labels: prompb.FromLabels(labels.FromStrings("__name__", "latency", "instance", fmt.Sprintf("%02d", i)), nil)}
		for step := range int64(120) {
			at, v := start.UnixMilli()+step*15_000+int64(i)*10, r.NormFloat64()*math.Pow10(i-12)
			if i == 0 {
				v = odd[step%int64(len(odd))]
			}
			floats.Samples = append(floats.Samples, prompb.Sample{Timestamp: at, Value: v})
			histograms.Histograms = append(histograms.Histograms, prompb.FromIntHistogram(at, tsdbutil.GenerateTestHistogram(step%50)))
		}
		request.Timeseries = append(request.Timeseries, floats, histograms)
	}
	message, err := request.Marshal()
	require.NoError(t, err)
	return message
}

func TestTheAPIRepliesAsPrometheusDoes(t *testing.T) {
	salar, prometheus := harness.Salar(t, ""), harness.Prometheus(t, "")
	start := time.Now().Add(-40 * time.Minute).Truncate(time.Second)
	for _, s := range []*harness.Server{salar, prometheus} {
		require.NoError(t, s.Send(t.Context(), rig.RemoteWrite1, awkwardHistory(t, start)))
	}
	at := func(offset time.Duration) string { return start.Add(offset).Format(time.RFC3339Nano) }
	ask := func(s *harness.Server, path, query string) string {
		params := url.Values{
			"query": {query}, "match[]": {query}, "time": {at(20*time.Minute + 50*time.Millisecond)},
			"start": {at(-time.Minute)}, "end": {at(39 * time.Minute)}, "step": {"2.5"},
		}
		body, err := s.Do(t.Context(), http.MethodGet, "/api/v1/"+path+"?"+params.Encode(), nil, nil)
		if refusal, ok := errors.AsType[*rig.StatusError](err); ok {
			return refusal.Error()
		}
		require.NoError(t, err)
		return string(body)
	}
	for path, queries := range map[string][]string{
		"query": {
			"reading[30m]", "latency[2m]", `reading{instance="07"}`, `latency{instance="07"}`, "sort(reading > 0)", "1/3", "1e30", `"<é>"`, "none",
			`quantile(2, reading)`, `rate(reading{instance="20"}[5m])`, "sum(", "reading @ x",
		},
		"query_range":                  {"reading", `latency{instance="01"}`, "time() / 7", "none", `count by ("zone.name") (reading)`, "reading[1m]"},
		"labels":                       {"reading", "none"},
		"label/job/values":             {"reading"},
		"label/U__zone_2e_name/values": {"reading", "latency"},
		"series":                       {`reading{instance="03"}`, "none", `{job=~".*"}`, "("},
		"format_query":                 {"sum(rate(a[5m]))by(b)>1", "1 +"},
		"parse_query": {
			`topk without (a) (3, -rate(m{a!~"b"}[5m] offset 1m)) / on (a) group_left (b) (n @ 5 > bool 1.5)`,
			`label_replace(max_over_time(m[1h:1m] @ end()), "a", "b", "c", "d") or vector(time())`, "m[5m * 2] offset (step() + 1)",
		},
	} {
		for _, query := range queries {
			// A limit on what is shown keeps a failure readable.
			want, got := ask(prometheus, path, query), ask(salar, path, query)
			assert.True(t, want == got, "%s of %s:\nPrometheus: %.1000s\nSalar:      %.1000s", path, query, want, got)
		}
	}
}

func TestPrometheusReadsSalarThroughRemoteRead(t *testing.T) {
	salar := harness.Salar(t, "")
	start := time.Now().Add(-72 * time.Hour).Truncate(time.Second)
	require.NoError(t, salar.Send(t.Context(), rig.RemoteWrite1, awkwardHistory(t, start)))
	prometheus := harness.Prometheus(t, fmt.Sprintf("remote_read: [{url: %s/api/v1/read, read_recent: true}]", salar.URL))
	end := start.Add(30 * time.Minute)
	for range 2 {
		for _, raw := range []string{"reading[1h]", `latency{instance=~"0."}[1h]`} {
			got := prometheus.Query(raw, end)
			require.NotEmpty(t, rig.AsMatrix(got), raw)
			require.NoError(t, rig.Compare(salar.Query(raw, end), got, 0), raw)
		}
		for _, query := range []string{"reading", `max by ("zone.name") (reading offset 5m)`, "histogram_quantile(0.9, sum(rate(latency[2m])))"} {
			got := prometheus.QueryRange(query, start, end, 20*time.Second)
			require.NotEmpty(t, got, query)
			require.NoError(t, rig.Compare(salar.QueryRange(query, start, end, 20*time.Second), got, rig.Tolerance), query)
		}
		salar.Flush()
	}
}
