package otlp

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"

	"github.com/salar/salar/ingest/internal/ingesttest"
)

const (
	base       = ingesttest.Base
	delta      = pmetric.AggregationTemporalityDelta
	cumulative = pmetric.AggregationTemporalityCumulative
)

type attributes = map[string]any

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// minutes returns a time so many minutes after the base.
func minutes(n int) pcommon.Timestamp {
	return pcommon.Timestamp((base + int64(n)*ingesttest.Minute) * 1e6)
}

// request builds an export; metrics go into the scope that was added last.
type request struct {
	pmetric.Metrics
	scope pmetric.ScopeMetrics
}

func newRequest(resource attributes) *request {
	return (&request{Metrics: pmetric.NewMetrics()}).resource(resource)
}

func fill(m pcommon.Map, values attributes) {
	if err := m.FromRaw(values); err != nil {
		panic(err)
	}
}

func (r *request) resource(values attributes) *request {
	resource := r.ResourceMetrics().AppendEmpty()
	fill(resource.Resource().Attributes(), values)
	r.scope = resource.ScopeMetrics().AppendEmpty()
	return r
}

func (r *request) metric(name string) pmetric.Metric {
	m := r.scope.Metrics().AppendEmpty()
	m.SetName(name)
	return m
}

func (r *request) gauge(name string, v float64, values attributes) pmetric.NumberDataPoint {
	p := r.metric(name).SetEmptyGauge().DataPoints().AppendEmpty()
	p.SetTimestamp(minutes(0))
	p.SetDoubleValue(v)
	fill(p.Attributes(), values)
	return p
}

func (r *request) counter(name string, temporality pmetric.AggregationTemporality, start, end int, v int64) pmetric.NumberDataPoint {
	data := r.metric(name).SetEmptySum()
	data.SetIsMonotonic(true)
	data.SetAggregationTemporality(temporality)
	p := data.DataPoints().AppendEmpty()
	p.SetStartTimestamp(minutes(start))
	p.SetTimestamp(minutes(end))
	p.SetIntValue(v)
	return p
}

// histogram adds a point for the minute before end, with one observation in each of two buckets.
func (r *request) histogram(name string, temporality pmetric.AggregationTemporality, end int) pmetric.HistogramDataPoint {
	data := r.metric(name).SetEmptyHistogram()
	data.SetAggregationTemporality(temporality)
	p := data.DataPoints().AppendEmpty()
	p.SetStartTimestamp(minutes(end - 1))
	p.SetTimestamp(minutes(end))
	p.SetCount(2)
	p.SetSum(3.25)
	p.ExplicitBounds().FromRaw([]float64{0.5})
	p.BucketCounts().FromRaw([]uint64{1, 1})
	return p
}

func (r *request) exponential(name string, temporality pmetric.AggregationTemporality, end int) pmetric.ExponentialHistogramDataPoint {
	data := r.metric(name).SetEmptyExponentialHistogram()
	data.SetAggregationTemporality(temporality)
	p := data.DataPoints().AppendEmpty()
	p.SetStartTimestamp(minutes(end - 1))
	p.SetTimestamp(minutes(end))
	p.SetCount(2)
	p.SetSum(4.5)
	p.Positive().BucketCounts().FromRaw([]uint64{1, 1})
	return p
}

func (r *request) protobuf() []byte {
	return must(new(pmetric.ProtoMarshaler).MarshalMetrics(r.Metrics))
}

type sender struct {
	*ingesttest.Fixture
	t testing.TB
}

func newSender(t testing.TB) sender { return sender{ingesttest.New(t, NewHandler), t} }

func (s sender) write(r *request) {
	s.t.Helper()
	w := s.Post(protobufType, "", r.protobuf())
	require.Equal(s.t, http.StatusOK, w.Code)
	require.Empty(s.t, w.Body.String())
}

// expectPartial requires so many rejected points, and a message that has all the given words.
func (s sender) expectPartial(message []byte, rejected int, words ...string) {
	s.t.Helper()
	w := s.Post(protobufType, "", message)
	require.Equal(s.t, http.StatusOK, w.Code, w.Body.String())
	response := pmetricotlp.NewExportResponse()
	require.NoError(s.t, response.UnmarshalProto(w.Body.Bytes()))
	require.EqualValues(s.t, rejected, response.PartialSuccess().RejectedDataPoints(), response.PartialSuccess().ErrorMessage())
	for _, word := range words {
		require.Contains(s.t, response.PartialSuccess().ErrorMessage(), word)
	}
}

func (s sender) requireValues(want map[string]string) {
	s.t.Helper()
	s.InEveryState(func() { require.Equal(s.t, want, s.Read().Values()) })
}
