package otlp

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/config"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/storage/remote/otlptranslator/prometheusremotewrite"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"pgregory.net/rapid"

	"github.com/salar/salar/ingest/internal/ingesttest"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// reference collects what Prometheus's translator makes of a request.
type reference struct {
	storage.AppenderV2
	stored   ingesttest.Stored
	metadata map[string]series.Metadata
}

func (r *reference) Append(_ storage.SeriesRef, set labels.Labels, st, t int64, v float64, h *histogram.Histogram,
	_ *histogram.FloatHistogram, opts storage.AOptions,
) (storage.SeriesRef, error) {
	name := ingesttest.Name(set)
	if r.stored[name] == nil {
		r.stored[name] = new(ingesttest.Series)
	}
	s := r.stored[name]
	s.Samples = append(s.Samples, codec.Sample{T: t, ST: st, V: v, H: codec.Histogram{Int: h}})
	s.Exemplars = append(s.Exemplars, opts.Exemplars...)
	m := opts.Metadata
	r.metadata[opts.MetricFamilyName] = series.Metadata{Family: opts.MetricFamilyName, Type: m.Type, Help: m.Help, Unit: m.Unit}
	return 0, nil
}

// The generator stays where the rules agree: cumulative points within two minutes, and no clash
// between the attributes of a point and those of its resource.
func TestTranslationAgreesWithPrometheus(t *testing.T) {
	s := newSender(t)
	var round int
	rapid.Check(t, func(rt *rapid.T) {
		r := drawRequest(rt)
		want := reference{stored: ingesttest.Stored{}, metadata: map[string]series.Metadata{}}
		_, err := prometheusremotewrite.NewPrometheusConverter(&want).FromMetrics(t.Context(), r.Metrics, prometheusremotewrite.Settings{
			AddMetricSuffixes:                    true,
			PromoteScopeMetadata:                 true,
			PromoteResourceAttributes:            prometheusremotewrite.NewPromoteResourceAttributes(config.OTLPConfig{PromoteAllResourceAttributes: true}),
			LabelNameUnderscoreSanitization:      config.DefaultOTLPConfig.LabelNameUnderscoreSanitization,
			LabelNamePreserveMultipleUnderscores: config.DefaultOTLPConfig.LabelNamePreserveMultipleUnderscores,
		})
		require.NoError(rt, err)

		round++
		s.Tenant = strconv.Itoa(round)
		contentType, body := protobufType, r.protobuf()
		if rapid.Bool().Draw(rt, "json") {
			contentType, body = jsonType, must(new(pmetric.JSONMarshaler).MarshalMetrics(r.Metrics))
		}
		for range 2 { // as new series, then as known ones
			require.Empty(rt, strings.Trim(s.Post(contentType, "", body).Body.String(), "{}"))
		}
		got := s.Read()
		for name, one := range got {
			if one.Traits.Role == series.Min || one.Traits.Role == series.Max {
				delete(got, name)
			}
		}
		require.Equal(rt, want.stored.Values(), got.Values())
		for name, one := range want.stored {
			requireSameSeries(rt, one, got[name])
		}
		require.Len(rt, s.Families(), len(want.metadata))
		for _, m := range s.Families() {
			require.Equal(rt, want.metadata[m.Family], m)
		}
	})
}

func requireSameSeries(t *rapid.T, want, got *ingesttest.Series) {
	require.True(t, slices.EqualFunc(want.Exemplars, got.Exemplars, exemplar.Exemplar.Equals), "%v and %v", want.Exemplars, got.Exemplars)
	for i, sample := range want.Samples {
		require.Equal(t, []int64{sample.T, sample.ST}, []int64{got.Samples[i].T, got.Samples[i].ST})
		a, b := sample.H.ToFloat(), got.Samples[i].H.ToFloat()
		switch {
		case a == nil:
			require.Nil(t, b)
		case value.IsStaleNaN(a.Sum):
			require.True(t, value.IsStaleNaN(b.Sum))
		default:
			require.True(t, a.Compact(0).Equals(b.Compact(0)), "%v and %v", a, b)
		}
	}
}

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

func drawAttributes(t *rapid.T, m pcommon.Map, keys ...string) {
	for _, key := range rapid.Permutation(keys).Draw(t, "keys")[:rapid.IntRange(0, len(keys)).Draw(t, "count")] {
		require.NoError(t, m.PutEmpty(key).FromRaw(pick[any](t,
			"text", "é <b>", strings.Repeat("long", 50), true, false, 0, -12, 0.25, 1e21, 1e-7, math.Inf(1), []byte{1, 2},
			[]any{"<a>", 1, 2.5, nil, []byte{3}, []any{}}, attributes{"z": true, "a": attributes{"b": "c"}},
		)))
	}
}

func drawRequest(t *rapid.T) *request {
	r := &request{Metrics: pmetric.NewMetrics()}
	for i := range rapid.IntRange(1, 2).Draw(t, "resources") {
		r.resource(nil)
		resource := r.ResourceMetrics().At(i).Resource().Attributes()
		drawAttributes(t, resource, serviceNameKey, serviceNamespaceKey, serviceInstanceKey, "k8s.pod.name", "7zone")
		if i > 0 {
			resource.PutInt("second", 1)
		}
		if rapid.Bool().Draw(t, "scoped") {
			r.scope.Scope().SetName("lib")
			r.scope.Scope().SetVersion(pick(t, "", "1.2"))
			drawAttributes(t, r.scope.Scope().Attributes(), "pool.name")
		}
		for j := range rapid.IntRange(1, 4).Draw(t, "metrics") {
			drawMetric(t, r, pick(t, "http.server", "9 lives", "a__b-c", "size.bytes", "total", "x:y")+"."+strconv.Itoa(10*i+j))
		}
	}
	return r
}

type dataPoint interface {
	Attributes() pcommon.Map
	SetFlags(pmetric.DataPointFlags)
}

func drawMetric(t *rapid.T, r *request, name string) {
	var p dataPoint
	end := rapid.IntRange(0, 2).Draw(t, "end")
	switch pick(t, gauge, sum, explicit, exponential, summary) {
	case gauge:
		p = r.gauge(name, rapid.Float64().Draw(t, "value"), nil)
	case sum:
		number := r.counter(name, cumulative, -1, end, rapid.Int64().Draw(t, "value"))
		r.scope.Metrics().At(r.scope.Metrics().Len() - 1).Sum().SetIsMonotonic(rapid.Bool().Draw(t, "monotonic"))
		p = number
		drawExemplar(t, number.Exemplars())
	case explicit:
		p = drawExplicit(t, r.histogram(name, cumulative, end))
	case exponential:
		p = drawExponential(t, r.exponential(name, cumulative, end))
	case summary:
		p = drawSummary(t, r.metric(name).SetEmptySummary().DataPoints().AppendEmpty())
	}
	drawAttributes(t, p.Attributes(), "http.method", "http_method", "http-method", "1st", "_private", "a..b", "größe")
	p.SetFlags(pmetric.DefaultDataPointFlags.WithNoRecordedValue(rapid.IntRange(0, 9).Draw(t, "stale") == 9))
	m := r.scope.Metrics().At(r.scope.Metrics().Len() - 1)
	m.SetUnit(pick(t, "", "s", "By", "By/s", "1", "{request}", "%", "furlongs"))
	m.SetDescription(pick(t, "", "Help."))
}

func drawExemplar(t *rapid.T, exemplars pmetric.ExemplarSlice) {
	if rapid.Bool().Draw(t, "exemplar") {
		e := exemplars.AppendEmpty()
		e.SetTimestamp(minutes(0))
		e.SetIntValue(pick[int64](t, -5, 1, 100))
		e.SetTraceID(pick(t, pcommon.TraceID{}, pcommon.TraceID{1, 2}))
		e.SetSpanID(pick(t, pcommon.SpanID{}, pcommon.SpanID{3}))
		drawAttributes(t, e.FilteredAttributes(), "user.id", "trace_id")
	}
}

func drawCounts(t *rapid.T, size int) (counts []uint64, total uint64) {
	for range size {
		counts = append(counts, pick[uint64](t, 0, 0, 1, 300))
		total += counts[len(counts)-1]
	}
	return counts, total
}

func drawExplicit(t *rapid.T, p pmetric.HistogramDataPoint) dataPoint {
	bounds := pick(t, nil, []float64{1}, []float64{-1, 0, 0.005, 1e9}, []float64{2.5, math.Inf(1)})
	counts, total := drawCounts(t, len(bounds)+1)
	p.ExplicitBounds().FromRaw(bounds)
	p.BucketCounts().FromRaw(counts)
	p.SetCount(total)
	p.SetMin(1)
	if rapid.Bool().Draw(t, "no sum") {
		p.RemoveSum()
	}
	drawExemplar(t, p.Exemplars())
	return p
}

func drawExponential(t *rapid.T, p pmetric.ExponentialHistogramDataPoint) dataPoint {
	p.SetScale(rapid.Int32Range(-4, 20).Draw(t, "scale"))
	p.SetZeroCount(pick[uint64](t, 0, 3))
	p.SetCount(p.ZeroCount())
	for _, side := range []pmetric.ExponentialHistogramDataPointBuckets{p.Positive(), p.Negative()} {
		counts, total := drawCounts(t, rapid.IntRange(0, 20).Draw(t, "buckets"))
		side.SetOffset(rapid.Int32Range(-30, 30).Draw(t, "offset"))
		side.BucketCounts().FromRaw(counts)
		p.SetCount(p.Count() + total)
	}
	drawExemplar(t, p.Exemplars())
	return p
}

func drawSummary(t *rapid.T, p pmetric.SummaryDataPoint) dataPoint {
	p.SetTimestamp(minutes(1))
	p.SetCount(pick[uint64](t, 0, 7))
	p.SetSum(pick(t, 0, 1.5))
	for _, quantile := range pick(t, nil, []float64{0, 0.5, 0.999, 1}) {
		q := p.QuantileValues().AppendEmpty()
		q.SetQuantile(quantile)
		q.SetValue(quantile * 10)
	}
	return p
}
