package otlp

import (
	"bytes"
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric"
	rpcstatus "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/ingesttest"
)

func TestABadPointIsRejectedAloneAndOnce(t *testing.T) {
	deep := any("x")
	for range 40 {
		deep = []any{deep}
	}
	many := attributes{}
	for i := range ingest.MaxLabels + 1 {
		many[strconv.Itoa(i)] = "x"
	}
	const century = 100 * 365 * 24 * 60
	for want, addBad := range map[string]func(*request){
		"temporality":       func(r *request) { r.counter("bad", pmetric.AggregationTemporalityUnspecified, 0, 1, 1) },
		"no timestamp":      func(r *request) { r.gauge("bad", 1, nil).SetTimestamp(0) },
		"no value":          func(r *request) { r.metric("bad").SetEmptyGauge().DataPoints().AppendEmpty().SetTimestamp(minutes(0)) },
		"24 hours":          func(r *request) { r.histogram("bad", cumulative, century) },
		"one bucket more":   func(r *request) { r.histogram("bad", cumulative, 1).BucketCounts().Append(1) },
		"do not increase":   func(r *request) { r.histogram("bad", cumulative, 1).ExplicitBounds().SetAt(0, math.NaN()) },
		"scale is below -4": func(r *request) { r.exponential("bad", cumulative, 1).SetScale(-5) },
		"out of range":      func(r *request) { r.exponential("bad", cumulative, 1).Positive().SetOffset(math.MaxInt32) },
		"invalid histogram": func(r *request) { r.exponential("bad", cumulative, 1).SetCount(1) },
		"65536 buckets": func(r *request) {
			r.exponential("bad", cumulative, 1).Negative().BucketCounts().FromRaw(make([]uint64, 1<<20))
		},
		"no letter or digit":  func(r *request) { r.gauge("bad", 1, attributes{"..": "x"}) },
		"32 levels":           func(r *request) { r.gauge("bad", 1, attributes{"a": deep}) },
		"4096 attributes":     func(r *request) { r.gauge("bad", 1, many) },
		"not valid UTF-8":     func(r *request) { r.gauge("bad", 1, attributes{"a": "\xff"}) },
		"limit of 16384 byte": func(r *request) { r.histogram("bad", delta, 1).Attributes().PutStr("a", strings.Repeat("x", 20_000)) },
	} {
		t.Run(want, func(t *testing.T) {
			s, r := newSender(t), newRequest(nil)
			r.gauge("before", 1, nil)
			addBad(r)
			r.gauge("after", 2, nil)
			s.expectPartial(r.protobuf(), 1, "bad", want)
			require.Equal(t, map[string]string{"before": "1", "after": "2"}, s.Read().Values())
		})
	}
}

func TestABadExemplarRejectsNoPoint(t *testing.T) {
	s, r := newSender(t), newRequest(nil)
	r.gauge("m", 1, nil).Exemplars().AppendEmpty().SetTimestamp(math.MaxInt64)
	s.expectPartial(r.protobuf(), 0, "24 hours")
	require.Equal(t, map[string]string{"m": "1"}, s.Read().Values())
}

func TestJSON(t *testing.T) {
	s := newSender(t)
	body := func(points string) []byte {
		return []byte(`{"future": 1, "resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "m", "gauge": {"dataPoints": [` + points + `]}}]}]}]}`)
	}
	w := s.Post("application/json; charset=utf-8", "gzip", ingesttest.Gzip(body(
		`{"timeUnixNano": "1700000000000000000", "asInt": "4"}, {"timeUnixNano": 1700000001000000000, "asDouble": "NaN"}`)))
	require.Equal(t, []any{http.StatusOK, jsonType, "{}"}, []any{w.Code, w.Header().Get("Content-Type"), w.Body.String()})
	require.Equal(t, map[string]string{"m": "4 NaN"}, s.Read().Values())

	require.Contains(t, s.Post(jsonType, "", body(`{"asInt": 1}`)).Body.String(), `"rejectedDataPoints":"1"`)

	s.Receiver.SetOptions(ingest.Options{MaxBodyBytes: 4 << 20})
	for want, bad := range map[string][]byte{
		"malformed OTLP JSON": body(`{`),
		"text follows":        append(body(``), "x"...),
		`field \"asInt\"`:     body(`{"asInt": 1.5}`),
		"128 objects":         body(`{"attributes": [{"value": ` + strings.Repeat(`{"arrayValue": {"values": [`, 100_000)),
		"but found ,":         body(`{"attributes": [{"value": {` + strings.Repeat(`"arrayValue":,"values":,,`, 100_000)),
		"limit of 4.0 MiB": []byte(`{"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"histogram": {"dataPoints": [{"bucketCounts": [` +
			strings.Repeat("1,", 1<<20)),
	} {
		w := s.Post(jsonType, "", bad)
		require.Equal(t, 4, w.Code/100)
		require.Equal(t, jsonType, w.Header().Get("Content-Type"))
		require.Contains(t, w.Body.String(), want)
	}
}

func TestJSONSpellings(t *testing.T) {
	s := newSender(t)
	for _, empty := range []string{"", "{}", " {\"resourceMetrics\": null} \n"} {
		require.Equal(t, "{}", s.Post(jsonType, "", []byte(empty)).Body.String())
	}
	w := s.Post(jsonType, "", []byte(`{"resource_metrics": [{"resource": null, "scope_metrics": [{"metrics": [{
		"exponentialHistogram": {"aggregation_temporality": "AGGREGATION_TEMPORALITY_CUMULATIVE", "dataPoints": [{
			"timeUnixNano": "1700000000000000000", "count": 1, "zeroCount": "1", "zeroThreshold": 5e-1, "min": "-Infinity", "max": 0,
			"future": {"a": [1, {"b": "]"}]}, "attributes": [{"value": {"stringValue": "\u00e9"}, "key": "a"}]}]},
		"name": "e"}]}]}]}`))
	require.Equal(t, "{}", w.Body.String())
	stored := s.Read()
	require.Equal(t, map[string]string{`e{a="é"}`: "0", `e:min{a="é"}`: "-Inf", `e:max{a="é"}`: "0"}, stored.Values())
	require.Equal(t, 0.5, stored[`e{a="é"}`].Samples[0].H.ToFloat().ZeroThreshold)
}

func TestFailuresComeAsStatusMessages(t *testing.T) {
	s, r := newSender(t), newRequest(nil)
	r.gauge("m", 1, nil)
	message := r.protobuf()
	expect := func(contentType string, body []byte, code int, want string) http.Header {
		w := s.Post(contentType, "", body)
		require.Equal(t, code, w.Code)
		var status rpcstatus.Status
		require.NoError(t, proto.Unmarshal(w.Body.Bytes(), &status))
		require.Contains(t, status.GetMessage(), want)
		return w.Header()
	}
	expect(protobufType, nil, http.StatusOK, "")
	expect(protobufType, message[:len(message)-1], http.StatusBadRequest, "malformed")
	expect("text/plain", message, http.StatusUnsupportedMediaType, "text/plain")
	s.Receiver.SetOptions(ingest.Options{Admit: func() error { return errors.New("the disk is full") }})
	require.Equal(t, "2", expect(protobufType, message, http.StatusServiceUnavailable, "disk").Get("Retry-After"))
	require.Empty(t, s.Read())
}

func TestALargeResourceWithManyPoints(t *testing.T) {
	s := newSender(t)
	r := newRequest(attributes{"process.command_line": strings.Repeat("x", 1<<20), "zone": strings.Repeat("z", 10_000)})
	for i := range 1000 {
		r.histogram("h", cumulative, 1).Attributes().PutInt("i", int64(i))
	}
	s.write(r)
	require.Len(t, s.Read(), 4000)

	fill(r.ResourceMetrics().At(0).Resource().Attributes(), attributes{"zone": strings.Repeat("z", 1<<20)})
	message := r.protobuf()
	allocated := ingesttest.Allocated(func() {
		require.Equal(t, http.StatusRequestEntityTooLarge, s.Post(protobufType, "", message).Code)
	})
	require.Less(t, allocated, 32<<20)
}

// fleet returns a request of counters, ten to a metric and 250 to a resource.
func fleet(first, count int) *request {
	r := &request{Metrics: pmetric.NewMetrics()}
	var points pmetric.NumberDataPointSlice
	for i := first; i < first+count; i++ {
		if i%250 == 0 {
			r.resource(attributes{
				"service.name": "checkout", "service.instance.id": "host-" + strconv.Itoa(i/250) + ".example.com:9100",
				"cloud.region": "eu-west-1", "deployment.environment": "production", "k8s.cluster.name": "production-eu-1",
			})
			r.scope.Scope().SetName("example.com/instrumentation")
		}
		if i%10 == 0 {
			m := r.metric("system.cpu.time." + strconv.Itoa(i%250/10))
			m.SetUnit("s")
			m.SetDescription("Seconds that each CPU spent in each mode.")
			m.SetEmptySum().SetAggregationTemporality(cumulative)
			points = m.Sum().DataPoints()
		}
		p := points.AppendEmpty()
		p.SetStartTimestamp(minutes(0))
		p.SetTimestamp(minutes(1))
		p.SetDoubleValue(float64(i) * 1.01)
		p.Attributes().PutInt("cpu.number", int64(i%10/2))
		p.Attributes().PutStr("cpu.mode", []string{"user", "system"}[i%2])
	}
	return r
}

func TestKnownSeriesCostNoAllocation(t *testing.T) {
	s, message := newSender(t), fleet(0, 2000).protobuf()
	perRequest := testing.AllocsPerRun(10, func() { require.Empty(t, s.Post(protobufType, "", message).Body.Bytes()) })
	require.Less(t, perRequest, 500.0)
}

func fuzzFormat(f *testing.F, contentType string, marshaler pmetric.Marshaler) {
	s := newSender(f)
	s.Receiver.SetOptions(ingest.Options{MaxBodyBytes: 1 << 16})
	for _, add := range []func(*request){
		func(r *request) { r.gauge("g", 1, attributes{"a": []any{1, attributes{"b": 0.5}}, "job": true}) },
		func(r *request) { r.counter("c", delta, 0, 1, 1).Exemplars().AppendEmpty().SetSpanID([8]byte{1}) },
		func(r *request) { r.histogram("h", cumulative, 1).Exemplars().AppendEmpty().SetDoubleValue(1) },
		func(r *request) { r.exponential("e", delta, 1).SetScale(12) },
		func(r *request) {
			p := r.metric("s").SetEmptySummary().DataPoints().AppendEmpty()
			p.SetTimestamp(minutes(0))
			p.QuantileValues().AppendEmpty().SetQuantile(1)
		},
	} {
		r := newRequest(attributes{"service.name": "s", "a": "b"})
		r.scope.Scope().Attributes().PutStr("k", "v")
		add(r)
		f.Add(must(marshaler.MarshalMetrics(r.Metrics)))
	}
	f.Add(bytes.Repeat([]byte{0x0a, 0x7f}, 64))
	f.Fuzz(func(t *testing.T, body []byte) {
		w := s.Post(contentType, "", body)
		require.Less(t, w.Code, http.StatusInternalServerError, w.Body.String())
		require.True(t, w.Code == http.StatusOK || w.Body.Len() > 0, "a failure is explained")
	})
}

func FuzzProtobuf(f *testing.F) { fuzzFormat(f, protobufType, new(pmetric.ProtoMarshaler)) }
func FuzzJSON(f *testing.F)     { fuzzFormat(f, jsonType, new(pmetric.JSONMarshaler)) }
