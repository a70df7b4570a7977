package server

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/prompb"
	writev2 "github.com/prometheus/prometheus/prompb/io/prometheus/write/v2"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"

	"github.com/salar/salar/internal/tenant"
)

// These are inputs that metrics stores are known to get wrong, sent through the real endpoints.

// reading is an instant query and the values that it must give.
type reading struct {
	query string
	at    time.Time
	want  string
}

func at(i int) time.Time { return minute(past(), i) }

// inEveryState runs check on the head, on a head replayed from the log, on tables, and on reopened tables.
func (f *fixture) inEveryState(check func(state string), headers ...string) {
	check("from the head")
	f.restart()
	check("after replaying the log")
	f.flush(headers...)
	check("after a flush")
	f.restart()
	check("after a flush and a restart")
}

func (f *fixture) alwaysReads(readings ...reading) {
	f.inEveryState(func(state string) { f.reads(state, readings...) })
}

func (f *fixture) reads(state string, readings ...reading) {
	for _, r := range readings {
		require.Equal(f.t, r.want, f.values(r.query, r.at), "%s at %s, %s", r.query, r.at, state)
	}
}

func TestOutlierCostsItsNeighboursNothing(t *testing.T) {
	f := start(t, "")
	f.write(timeSeries("m", past(), 3, 7, -4, 1<<64, 5))
	f.alwaysReads(reading{"m[1h]", at(5), "3 7 -4 18446744073709552000 5"})
}

func TestNaNIsAValue(t *testing.T) {
	f := start(t, "")
	f.write(timeSeries("m", past(), 4, math.NaN(), 6))
	f.alwaysReads(reading{"m[1h]", at(5), "4 NaN 6"}, reading{"count_over_time(m[1h])", at(5), "3"})
}

func TestStaleMarkerIsAGap(t *testing.T) {
	f := start(t, "")
	f.write(timeSeries("m", past(), 8, math.Float64frombits(value.StaleNaN), 9))
	f.alwaysReads(reading{"m", at(0), "8"}, reading{"m", at(1).Add(30 * time.Second), ""}, reading{"m", at(2), "9"},
		reading{"count_over_time(m[1h])", at(5), "2"})
}

func TestRetryCountsOnce(t *testing.T) {
	f := start(t, "")
	f.write(timeSeries("m", past(), 1))
	f.write(timeSeries("m", past(), 1))
	f.alwaysReads(reading{"count_over_time(m[1h])", at(5), "1"})
}

func TestCorrectionWinsOverAFlushedSample(t *testing.T) {
	f := start(t, "")
	f.write(timeSeries("m", past(), 9))
	f.flush()
	f.write(timeSeries("m", past(), 2))
	f.alwaysReads(reading{"m[1h]", at(5), "2"})
}

func TestBadSeriesDoesNotSinkGoodOnes(t *testing.T) {
	f := start(t, "")
	var request prompb.WriteRequest
	for i := range 100 {
		request.Timeseries = append(request.Timeseries, timeSeries(fmt.Sprint("m i=", i), past(), 1))
	}
	request.Timeseries[40] = timeSeries("culprit twice=a twice=b", past(), 1)
	refusal := f.sendSnappy(&request)
	f.expect(refusal, http.StatusBadRequest, "culprit")
	f.expect(refusal, http.StatusBadRequest, "twice")
	f.alwaysReads(reading{`count({__name__=~".+"})`, at(0), "99"})
}

func TestOnlyTheFarFutureIsRefused(t *testing.T) {
	f, now := start(t, ""), time.Now().Truncate(time.Second)
	soon, far := now.Add(12*time.Hour), now.AddDate(1, 0, 0)
	f.write(timeSeries("m", soon, 3))
	f.expect(f.send(timeSeries("m", far, 4)), http.StatusBadRequest, "")
	f.write(timeSeries("m", now.Add(-time.Minute), 1, 2))
	f.alwaysReads(reading{"m[2y]", far, "1 2 3"})
}

func TestQueriesSpanMidnight(t *testing.T) {
	f, midnight := start(t, ""), past().Add(12*time.Hour)
	f.write(timeSeries("m", midnight.Add(-3*time.Second), 100, 160))
	f.alwaysReads(reading{"m", midnight.Add(time.Second), "100"}, reading{"rate(m[2m])", midnight.Add(87 * time.Second), "1"})
}

func TestEmptyLabelsAndLabelOrderDoNotMakeASeries(t *testing.T) {
	f := start(t, "")
	f.write(timeSeries("m z=", at(0), 1))
	f.write(timeSeries("m", at(1), 2))
	f.write(timeSeries("n a=1 b=2", at(0), 1))
	f.write(timeSeries("n b=2 a=1", at(1), 2))
	f.alwaysReads(reading{"count_over_time(m[1h])", at(5), "2"}, reading{"count_over_time(n[1h])", at(5), "2"})
}

// sumPoint is one point of a monotonic OTLP sum, over a range of minutes.
type sumPoint struct {
	from, to   int
	value      float64
	delta      bool
	unrecorded bool
	resource   map[string]any
}

func (p sumPoint) request(t testing.TB) pmetricotlp.ExportRequest {
	request := pmetricotlp.NewExportRequest()
	resource := request.Metrics().ResourceMetrics().AppendEmpty()
	require.NoError(t, resource.Resource().Attributes().FromRaw(p.resource))
	metric := resource.ScopeMetrics().AppendEmpty().Metrics().AppendEmpty()
	metric.SetName("orders")
	sum := metric.SetEmptySum()
	sum.SetIsMonotonic(true)
	sum.SetAggregationTemporality(pmetric.AggregationTemporalityCumulative)
	if p.delta {
		sum.SetAggregationTemporality(pmetric.AggregationTemporalityDelta)
	}
	point := sum.DataPoints().AppendEmpty()
	point.SetStartTimestamp(pcommon.NewTimestampFromTime(at(p.from)))
	point.SetTimestamp(pcommon.NewTimestampFromTime(at(p.to)))
	point.SetDoubleValue(p.value)
	point.SetFlags(pmetric.DefaultDataPointFlags.WithNoRecordedValue(p.unrecorded))
	return request
}

func (f *fixture) export(points ...sumPoint) {
	f.t.Helper()
	for _, p := range points {
		body, err := p.request(f.t).MarshalProto()
		require.NoError(f.t, err)
		reply := f.do(http.MethodPost, "/v1/metrics", body, "Content-Type", "application/x-protobuf")
		f.expect(reply, http.StatusOK, "")
		response := pmetricotlp.NewExportResponse()
		require.NoError(f.t, response.UnmarshalProto([]byte(reply.body)))
		require.Empty(f.t, response.PartialSuccess().ErrorMessage())
	}
}

func delta(from, to int, value float64) sumPoint {
	return sumPoint{from: from, to: to, value: value, delta: true}
}

func TestDeltasAddUpInAnyOrder(t *testing.T) {
	f := start(t, "")
	f.export(delta(2, 3, 4), delta(1, 2, 3), delta(0, 1, 5), delta(1, 2, 3))
	nrql := fmt.Sprintf("SELECT sum(orders) AS total FROM Metric SINCE %d UNTIL %d", at(-10).UnixMilli(), at(10).UnixMilli())
	f.inEveryState(func(state string) {
		f.reads(state, reading{"orders_total[1h]", at(5), "0 5 8 12"}, reading{"resets(orders_total[1h])", at(5), "0"})
		var data struct{ Results []struct{ Total float64 } }
		f.data(f.get("/api/v1/nrql?query="+url.QueryEscape(nrql)), &data)
		require.Equal(t, []struct{ Total float64 }{{12}}, data.Results, state)
	})
}

func TestDeltasWithOneEndAddUp(t *testing.T) {
	f := start(t, "")
	f.export(delta(0, 1, 5), delta(0, 1, 7))
	f.alwaysReads(reading{"orders_total", at(1), "12"})
}

func TestEqualReferencesAreNotEqualSeries(t *testing.T) {
	f := start(t, "")
	for i, name := range []string{"first", "second"} {
		f.expect(f.sendSnappy(&writev2.Request{
			Symbols: []string{"", "__name__", name},
			Timeseries: []writev2.TimeSeries{{
				LabelsRefs: []uint32{1, 2}, Samples: []writev2.Sample{{Timestamp: past().UnixMilli(), Value: float64(i + 1)}},
			}},
		}, "Content-Type", "application/x-protobuf;proto=io.prometheus.write.v2.Request"), http.StatusNoContent, "")
	}
	f.alwaysReads(reading{"first[1h]", at(5), "1"}, reading{"second[1h]", at(5), "2"})
}

func TestEqualLabelsOfTwoTenantsAreTwoSeries(t *testing.T) {
	f := start(t, "")
	f.write(timeSeries("m", past(), 1), tenant.Header, "a")
	f.write(timeSeries("m", past(), 2), tenant.Header, "b")
	f.inEveryState(func(state string) {
		for name, want := range map[string]string{"a": "1", "b": "2", tenant.Default: ""} {
			require.Equal(t, want, f.values("m[1h]", at(5), tenant.Header, name), state)
		}
	})
}

func TestCorrectionWinsAfterTheClockWasSetBack(t *testing.T) {
	f := prepare(t, "")
	var years atomic.Int64
	f.options.now = func() time.Time { return time.Now().AddDate(int(years.Load()), 0, 0) }
	old := time.Now().AddDate(-2, 0, 0).Truncate(time.Second)
	f.start().write(timeSeries("m", old, 9))
	f.flush()
	years.Store(-1)
	f.restart()
	f.write(timeSeries("m", old, 2))
	f.alwaysReads(reading{"m[1h]", old, "2"})
}

func TestUnrecordedPointIsAGapAndNoReset(t *testing.T) {
	f := start(t, "")
	f.export(sumPoint{from: -100, to: 0, value: 50}, sumPoint{from: -100, to: 1, unrecorded: true}, sumPoint{from: -100, to: 2, value: 60})
	f.alwaysReads(reading{"orders_total", at(1), ""}, reading{"orders_total[1h]", at(5), "50 60"}, reading{"resets(orders_total[1h])", at(5), "0"})
}

func TestResourceAttributesKeepPodsApart(t *testing.T) {
	f := start(t, "")
	for i, pod := range []string{"a", "b"} {
		f.export(sumPoint{to: 1, value: float64(i + 1), resource: map[string]any{"service.name": "shop", "k8s.pod.name": pod}})
	}
	f.alwaysReads(reading{"sort(orders_total)", at(1), "1 2"})
}

func TestAMillionBracketsAreRefused(t *testing.T) {
	f := start(t, "")
	brackets := strings.Repeat("(", 1_000_000)
	for path, query := range map[string]string{"/api/v1/query": brackets, "/api/v1/nrql": "SELECT " + brackets} {
		form := url.Values{"query": {query}}.Encode()
		f.expect(f.do(http.MethodPost, path, []byte(form), "Content-Type", "application/x-www-form-urlencoded"), http.StatusBadRequest, "limit")
	}
}

func TestBombsAreRefusedWithoutUnpacking(t *testing.T) {
	f := start(t, "")
	var member bytes.Buffer
	zip := gzip.NewWriter(&member)
	_, err := zip.Write(make([]byte, 8<<20))
	require.NoError(t, err)
	require.NoError(t, zip.Close())
	twoGiB := bytes.Repeat(member.Bytes(), 256)
	claims4GB := append(binary.AppendUvarint(nil, 4e9), 0, 0)

	for _, c := range []struct {
		path, encoding string
		body           []byte
	}{{"/v1/metrics", "gzip", twoGiB}, {"/api/v1/write", "snappy", claims4GB}} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		refusal := f.do(http.MethodPost, c.path, c.body, "Content-Type", "application/x-protobuf", "Content-Encoding", c.encoding)
		runtime.ReadMemStats(&after)
		f.expect(refusal, http.StatusRequestEntityTooLarge, "64 MiB")
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(256<<20))
	}
}
