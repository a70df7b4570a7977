package remotewrite

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/golang/snappy"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/prompb"
	writev2 "github.com/prometheus/prometheus/prompb/io/prometheus/write/v2"
	"github.com/prometheus/prometheus/tsdb/tsdbutil"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/ingesttest"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

func TestValuesComeBackExactly(t *testing.T) {
	inBothVersions(t, func(_ *testing.T, s sender) {
		s.write(
			named("outlier").with(3, 7, -4, 1<<64, 5),
			named("nan").with(4, math.NaN(), 6),
			named("stale").with(8, math.Float64frombits(value.StaleNaN), 9),
			named("ends").with(0, math.Inf(1), math.Inf(-1)),
			named("any name", "é.ü", "🌍").with(1),
		)
		s.requireValues(map[string]string{
			"outlier": "3 7 -4 1.8446744073709552e+19 5", "nan": "4 NaN 6", "stale": "8 stale 9",
			"ends": "0 +Inf -Inf", `any name{"é.ü"="🌍"}`: "1",
		})
	})
}

func TestTimesOfEverySizeComeBack(t *testing.T) {
	inBothVersions(t, func(t *testing.T, s sender) {
		var want []codec.Sample
		for _, at := range []int64{0, 1, 1<<35 - 1, 1 << 35, 0x0155_5555_5555, base + 127} {
			s.write(named("m").at(at, 1))
			want = append(want, codec.Sample{T: at, V: 1})
		}
		require.Equal(t, want, s.Read()["m"].Samples)
	})
}

func TestTheLastWriteWins(t *testing.T) {
	inBothVersions(t, func(t *testing.T, s sender) {
		s.write(named("twice").with(1), named("corrected").with(9))
		s.write(named("twice").with(1))
		require.NoError(t, s.Flush(t.Context()))
		s.write(named("corrected").with(2), named("within").with(1), named("within").with(3))
		s.requireValues(map[string]string{"twice": "1", "corrected": "2", "within": "3"})
	})
}

func TestSpellingsOfOneSeries(t *testing.T) {
	inBothVersions(t, func(_ *testing.T, s sender) {
		s.write(named("m", "a", "1", "b", "2", "z", "").at(base, 1))
		s.write(named("m", "b", "2", "a", "1").at(base+minute, 2))
		s.requireValues(map[string]string{`m{a="1", b="2"}`: "1 2"})
	})
}

func TestSeriesThatLookAlikeOnTheWireStayApart(t *testing.T) {
	inBothVersions(t, func(t *testing.T, s sender) {
		// In 2.0 these requests have the same references, and the last two the same symbols.
		s.write(named("m", "a", "b").with(1))
		s.write(named("m", "a", "c").with(2))
		s.write(named("m", "c", "a").with(3))
		s.write(named("m", "ab", "c").with(4), named("m", "a", "bc").with(5))
		mine := s.Tenant
		s.Tenant = "other"
		s.write(named("m", "a", "b").with(6))
		require.Equal(t, map[string]string{`m{a="b"}`: "6"}, s.Read().Values())
		s.Tenant = mine
		s.requireValues(map[string]string{`m{a="b"}`: "1", `m{a="c"}`: "2", `m{c="a"}`: "3", `m{ab="c"}`: "4", `m{a="bc"}`: "5"})
	})
}

func TestLabelsMayBeLongOrComeAfterSamples(t *testing.T) {
	s := newSender(t, typeV1)
	label := func(name, value string) []byte {
		return ingesttest.Field(1, ingesttest.Field(1, []byte(name)), ingesttest.Field(2, []byte(value)))
	}
	sample := func(v float64) []byte {
		return ingesttest.Field(2, must((&prompb.Sample{Timestamp: base, Value: v}).Marshal()))
	}
	long := strings.Repeat("x", 200)
	for i, value := range []string{"1", "2"} {
		s.expect(ingesttest.Field(1, label("__name__", "m"), sample(float64(i)), label("a", value)), http.StatusNoContent)
		s.write(named("long", "a", long, "b", value).with(float64(i)))
	}
	s.requireValues(map[string]string{
		`m{a="1"}`: "0", `m{a="2"}`: "1", `long{a="` + long + `", b="1"}`: "0", `long{a="` + long + `", b="2"}`: "1",
	})
}

func TestABadSeriesDoesNotSinkGoodOnes(t *testing.T) {
	inBothVersions(t, func(t *testing.T, s sender) {
		var all []input
		for i := range 100 {
			all = append(all, named("good", "i", strconv.Itoa(i)).with(1))
		}
		all[40] = named("faulty", "twin", "1", "twin", "2").with(1)
		s.expect(s.encode(all...), http.StatusBadRequest, "faulty", "twin")
		s.InEveryState(func() { require.Len(t, s.Read(), 99) })
	})
}

func TestOnlyTheSampleTooFarAheadIsRefused(t *testing.T) {
	inBothVersions(t, func(_ *testing.T, s sender) {
		now := time.Now()
		m := named("m").at(now.Add(12*time.Hour).UnixMilli(), 3).at(now.AddDate(1, 0, 0).UnixMilli(), 4)
		s.expect(s.encode(m), http.StatusBadRequest, "24 hours")
		s.write(named("m").at(now.UnixMilli()-minute, 1).at(now.UnixMilli(), 2))
		s.requireValues(map[string]string{"m": "1 2 3"})
	})
}

func TestHistogramsAndExemplarsComeBack(t *testing.T) {
	inBothVersions(t, func(t *testing.T, s sender) {
		sent := map[string]codec.Histogram{
			"int":          {Int: tsdbutil.GenerateTestHistogram(3)},
			"gauge":        {Int: tsdbutil.GenerateTestGaugeHistogram(3)},
			"float":        {Float: tsdbutil.GenerateTestFloatHistogram(3)},
			"custom":       {Int: tsdbutil.GenerateTestCustomBucketsHistogram(3)},
			"custom_float": {Float: tsdbutil.GenerateTestCustomBucketsFloatHistogram(3)},
		}
		exemplars := []exemplar.Exemplar{traced(base-1, "a"), traced(base, "b")}
		var all []input
		for name, h := range sent {
			all = append(all, input{labels: []string{"__name__", name}, samples: []codec.Sample{{T: base, H: h}}, exemplars: exemplars})
		}
		s.write(all...)
		s.InEveryState(func() {
			stored := s.Read()
			for name, h := range sent {
				got := stored[name].Samples[0].H.ToFloat()
				require.True(t, h.ToFloat().Equals(got), "%s: %v", name, got)
				require.Equal(t, name == "gauge", got.CounterResetHint == histogram.GaugeType)
				require.Equal(t, exemplars, stored[name].Exemplars)
			}
		})
	})
}

func TestFineSchemasAreReduced(t *testing.T) {
	inBothVersions(t, func(t *testing.T, s sender) {
		fine := &histogram.Histogram{Schema: 9, Count: 6, PositiveSpans: []histogram.Span{{Offset: 1, Length: 3}}, PositiveBuckets: []int64{1, 1, 1}}
		want := &histogram.FloatHistogram{Schema: 8, Count: 6, PositiveSpans: []histogram.Span{{Offset: 1, Length: 2}}, PositiveBuckets: []float64{3, 3}}
		m := named("m")
		m.samples = []codec.Sample{
			{T: base, H: codec.Histogram{Int: fine}},
			{T: base + 1, H: codec.Histogram{Float: fine.ToFloat(nil)}},
			{T: base + 2, H: codec.Histogram{Int: &histogram.Histogram{Schema: 53}}},
			{T: base + 3, H: codec.Histogram{Int: &histogram.Histogram{Schema: 9, PositiveSpans: []histogram.Span{{Length: math.MaxUint32}}}}},
		}
		s.expect(s.encode(m), http.StatusBadRequest, "schema 53")
		samples := s.Read()["m"].Samples
		require.Len(t, samples, 2)
		for _, sample := range samples {
			require.True(t, want.Equals(sample.H.ToFloat()), "%v", sample.H.ToFloat())
		}
	})
}

func TestVersion1Metadata(t *testing.T) {
	s := newSender(t, typeV1)
	request := prompb.WriteRequest{Metadata: []prompb.MetricMetadata{{Type: prompb.MetricMetadata_SUMMARY, MetricFamilyName: "m", Help: "Help.", Unit: "bytes"}}}
	s.expect(must(request.Marshal()), http.StatusNoContent)
	s.InEveryState(func() {
		require.Equal(t, []series.Metadata{{Family: "m", Type: model.MetricTypeSummary, Help: "Help.", Unit: "bytes"}}, s.Families())
	})
}

func TestVersion2TypesAndRoles(t *testing.T) {
	s := newSender(t, typeV2)
	typed := func(kind writev2.Metadata_MetricType, in input) input {
		in.kind, in.help = kind, "Help."
		return in
	}
	native := named("items_count")
	native.samples = []codec.Sample{{T: base, ST: base - 1, H: codec.Histogram{Int: tsdbutil.GenerateTestHistogram(1)}}}
	counter := named("c_total")
	counter.samples = []codec.Sample{{T: base, ST: base - 5, V: 1}}
	s.write(
		typed(writev2.Metadata_METRIC_TYPE_COUNTER, counter),
		typed(writev2.Metadata_METRIC_TYPE_GAUGE, named("g_count").with(1)),
		typed(writev2.Metadata_METRIC_TYPE_HISTOGRAM, named("h_bucket", "le", "1").with(1)),
		typed(writev2.Metadata_METRIC_TYPE_HISTOGRAM, named("h_sum").with(1)),
		typed(writev2.Metadata_METRIC_TYPE_HISTOGRAM, native),
		typed(writev2.Metadata_METRIC_TYPE_SUMMARY, named("s", "quantile", "0.5").with(1)),
		typed(writev2.Metadata_METRIC_TYPE_SUMMARY, named("s_count").with(1)),
		typed(writev2.Metadata_METRIC_TYPE_GAUGE, named("without_points")),
		named("untyped").with(1),
	)
	s.InEveryState(func() {
		stored, traits := s.Read(), map[string][2]uint8{}
		for name, one := range stored {
			traits[name] = [2]uint8{uint8(one.Traits.Type), uint8(one.Traits.Role)}
		}
		is := func(kind series.Type, role series.Role) [2]uint8 { return [2]uint8{uint8(kind), uint8(role)} }
		require.Equal(t, map[string][2]uint8{
			"c_total": is(series.Counter, series.Whole), "g_count": is(series.Gauge, series.Whole),
			`h_bucket{le="1"}`: is(series.Histogram, series.Bucket), "h_sum": is(series.Histogram, series.Sum),
			"items_count":       is(series.Histogram, series.Whole),
			`s{quantile="0.5"}`: is(series.Summary, series.Quantile), "s_count": is(series.Summary, series.Count),
			"untyped": is(series.Unknown, series.Whole),
		}, traits)
		require.EqualValues(t, base-5, stored["c_total"].Samples[0].ST)
		require.EqualValues(t, base-1, stored["items_count"].Samples[0].ST)

		var families []string
		for _, m := range s.Families() {
			families = append(families, m.Family)
		}
		require.Equal(t, []string{"c_total", "g_count", "h", "items_count", "s", "without_points"}, families)
	})
}

func TestVersion2NoticesChangedMetadataOfAKnownSeries(t *testing.T) {
	s := newSender(t, typeV2)
	m := named("m").with(1)
	for _, change := range []func(){
		func() { m.kind = writev2.Metadata_METRIC_TYPE_GAUGE }, func() { m.help = "Help." }, func() { m.unit = "bytes" },
	} {
		change()
		s.write(m)
		require.Equal(t, []series.Metadata{{Family: "m", Type: model.MetricTypeGauge, Help: m.help, Unit: m.unit}}, s.Families())
	}
}

func TestVersion2BadReferences(t *testing.T) {
	s := newSender(t, typeV2)
	sample := []writev2.Sample{{Timestamp: base, Value: 1}}
	good := writev2.TimeSeries{LabelsRefs: []uint32{1, 2}, Samples: sample}
	for want, bad := range map[string]writev2.TimeSeries{
		"symbol 3":   {LabelsRefs: []uint32{1, 3}, Samples: sample},
		"odd number": {LabelsRefs: []uint32{1, 2, 1}, Samples: sample},
		"symbol 9":   {LabelsRefs: []uint32{1, 2}, Samples: sample, Metadata: writev2.Metadata{HelpRef: 9}},
		"symbol 7":   {LabelsRefs: []uint32{1, 2}, Exemplars: []writev2.Exemplar{{LabelsRefs: []uint32{7, 7}, Timestamp: base}}},
	} {
		request := writev2.Request{Symbols: []string{"", "__name__", "m"}, Timeseries: []writev2.TimeSeries{bad, good}}
		w := s.post(must(request.Marshal()))
		require.Equal(t, http.StatusBadRequest, w.Code)
		require.Contains(t, w.Body.String(), want)
		require.Equal(t, "1", w.Header().Get("X-Prometheus-Remote-Write-Samples-Written"))
		require.Equal(t, "0", w.Header().Get("X-Prometheus-Remote-Write-Exemplars-Written"))
	}
	s.expect(must((&writev2.Request{Symbols: []string{"x"}}).Marshal()), http.StatusBadRequest, "first symbol")
}

func TestContentNegotiation(t *testing.T) {
	s := newSender(t, typeV1)
	v1, v2 := encodeV1(named("m").with(1)), encodeV2(named("m").with(1))
	for i, c := range []struct {
		contentType, encoding string
		body                  []byte
		status                int
		written               string
	}{
		{"", "", snappy.Encode(nil, v1), http.StatusNoContent, ""},
		{mediaType + "; proto=" + messageV1, "zstd", ingesttest.Zstd(v1), http.StatusNoContent, ""},
		{typeV1, "snappy", snappy.Encode(nil, nil), http.StatusNoContent, ""},
		{typeV2, "snappy", snappy.Encode(nil, v2), http.StatusNoContent, "1"},
		{typeV1, "snappy", snappy.Encode(nil, v2), http.StatusUnsupportedMediaType, ""},
		{typeV2, "snappy", snappy.Encode(nil, v1), http.StatusUnsupportedMediaType, "0"},
		{typeV1, "gzip", ingesttest.Gzip(v1), http.StatusUnsupportedMediaType, ""},
		{mediaType + ";proto=other", "snappy", snappy.Encode(nil, v1), http.StatusUnsupportedMediaType, ""},
		{"application/json", "snappy", snappy.Encode(nil, v1), http.StatusUnsupportedMediaType, ""},
		{typeV1, "snappy", v1, http.StatusBadRequest, ""},
		{typeV1, "snappy", snappy.Encode(nil, v1[:len(v1)-1]), http.StatusBadRequest, ""},
	} {
		w := s.Post(c.contentType, c.encoding, c.body)
		require.Equal(t, c.status, w.Code, "case %d: %s", i, w.Body)
		require.Equal(t, c.written, w.Header().Get("X-Prometheus-Remote-Write-Samples-Written"), "case %d", i)
	}
}

func TestOutcomesAreCounted(t *testing.T) {
	s := newSender(t, typeV1)
	registry := prometheus.NewRegistry()
	receiver := ingest.NewReceiver(s.Store, ingest.Options{}, registry)
	s.Handler = NewHandler(receiver)
	s.write(named("m").with(1, 2))
	s.expect(encodeV1(named("m").at(-1, 1).at(base, 1)), http.StatusBadRequest)
	receiver.SetOptions(ingest.Options{Admit: func() error { return errors.New("the disk is full") }})
	w := s.post(encodeV1(named("m").with(1)))
	require.Equal(t, http.StatusServiceUnavailable, w.Code)
	require.Equal(t, "2", w.Header().Get("Retry-After"))
	require.Equal(t, "the disk is full\n", w.Body.String())

	require.NoError(t, testutil.GatherAndCompare(registry, strings.NewReader(`
# HELP salar_ingest_requests_total Write requests, by how they ended.
# TYPE salar_ingest_requests_total counter
salar_ingest_requests_total{outcome="not_admitted",protocol="remote_write_1"} 1
salar_ingest_requests_total{outcome="ok",protocol="remote_write_1"} 1
salar_ingest_requests_total{outcome="partial",protocol="remote_write_1"} 1
# HELP salar_ingest_points_total Points stored.
# TYPE salar_ingest_points_total counter
salar_ingest_points_total{kind="exemplar",protocol="remote_write_1"} 0
salar_ingest_points_total{kind="histogram",protocol="remote_write_1"} 0
salar_ingest_points_total{kind="sample",protocol="remote_write_1"} 3
# HELP salar_ingest_refused_points_total Points refused in requests that were otherwise taken.
# TYPE salar_ingest_refused_points_total counter
salar_ingest_refused_points_total{protocol="remote_write_1",reason="too_old"} 1
`), "salar_ingest_requests_total", "salar_ingest_points_total", "salar_ingest_refused_points_total"))
}
