package load

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"testing"
	"time"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/prompb"
	writev2 "github.com/prometheus/prometheus/prompb/io/prometheus/write/v2"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/salar/salar/bench/fleet"
)

type sample struct {
	time int64
	bits uint64
}

// samples holds each series' samples in the order of their arrival.
type samples map[string][]sample

type visitor func(series labels.Labels, t int64, v float64)

func (s samples) add(series labels.Labels, t int64, v float64) {
	s[series.String()] = append(s[series.String()], sample{t, math.Float64bits(v)})
}

func testFleet(churnEvery int) *fleet.Fleet {
	return fleet.New(fleet.Config{Seed: 7, Series: 2500, Start: time.Unix(1_700_000_000, 0), Interval: 5 * time.Minute, ChurnEvery: churnEvery})
}

// decode reads requests with the protocols' own libraries.
func decode(t *testing.T, protocol Protocol, rounds []Round) samples {
	all := samples{}
	for _, round := range rounds {
		for _, bodies := range round.Bodies {
			for _, body := range bodies {
				n := 0
				decodeRequest(t, protocol, body, func(series labels.Labels, at int64, v float64) { n++; all.add(series, at, v) })
				require.Positive(t, n)
				require.LessOrEqual(t, n, RequestSamples)
			}
		}
	}
	return all
}

func decodeRequest(t *testing.T, protocol Protocol, body []byte, visit visitor) {
	if protocol.IsOTLP() {
		decodeOTLP(t, protocol, body, visit)
		return
	}
	message, err := snappy.Decode(nil, body)
	require.NoError(t, err)
	var scratch labels.ScratchBuilder
	if protocol == RemoteWrite1 {
		var request prompb.WriteRequest
		require.NoError(t, request.Unmarshal(message))
		for _, series := range request.Timeseries {
			for _, s := range series.Samples {
				visit(series.ToLabels(&scratch, nil), s.Timestamp, s.Value)
			}
		}
		return
	}
	var request writev2.Request
	require.NoError(t, request.Unmarshal(message))
	require.Empty(t, request.Symbols[0])
	for _, series := range request.Timeseries {
		set, err := series.ToLabels(&scratch, request.Symbols)
		require.NoError(t, err)
		if set.Get("__name__") == "http_requests_total" {
			require.Equal(t, writev2.Metadata_METRIC_TYPE_COUNTER, series.Metadata.Type)
			require.Equal(t, "Requests served.", request.Symbols[series.Metadata.HelpRef])
		}
		for _, s := range series.Samples {
			visit(set, s.Timestamp, s.Value)
		}
	}
}

func decodeOTLP(t *testing.T, protocol Protocol, body []byte, visit visitor) {
	if protocol == OTLP {
		reader, err := gzip.NewReader(bytes.NewReader(body))
		require.NoError(t, err)
		body, err = io.ReadAll(reader)
		require.NoError(t, err)
	}
	request, err := new(pmetric.ProtoUnmarshaler).UnmarshalMetrics(body)
	require.NoError(t, err)
	for _, resource := range request.ResourceMetrics().All() {
		for _, metric := range resource.ScopeMetrics().At(0).Metrics().All() {
			decodeMetric(t, resource.Resource(), metric, visit)
		}
	}
}

func decodeMetric(t *testing.T, resource pcommon.Resource, metric pmetric.Metric, visit visitor) {
	emit := func(attributes pcommon.Map, suffix, le string, at pcommon.Timestamp, v float64) {
		set := labels.NewBuilder(labels.FromStrings("__name__", metric.Name()+suffix, "le", le))
		for _, source := range []pcommon.Map{resource.Attributes(), attributes} {
			for name, text := range source.All() {
				set.Set(name, text.Str())
			}
		}
		set.Set("job", set.Get("service.name")).Set("instance", set.Get("service.instance.id")).Del("service.name", "service.instance.id")
		visit(set.Labels(), at.AsTime().UnixMilli(), v)
	}
	numbers := pmetric.NewNumberDataPointSlice()
	switch metric.Type() {
	case pmetric.MetricTypeGauge:
		numbers = metric.Gauge().DataPoints()
	case pmetric.MetricTypeSum:
		require.True(t, metric.Sum().IsMonotonic())
		require.Equal(t, pmetric.AggregationTemporalityCumulative, metric.Sum().AggregationTemporality())
		numbers = metric.Sum().DataPoints()
	default:
		for _, p := range metric.Histogram().DataPoints().All() {
			below := uint64(0)
			for i, bound := range append(p.ExplicitBounds().AsRaw(), math.Inf(1)) {
				below += p.BucketCounts().At(i)
				emit(p.Attributes(), "_bucket", labels.FormatOpenMetricsFloat(bound), p.Timestamp(), float64(below))
			}
			emit(p.Attributes(), "_sum", "", p.Timestamp(), p.Sum())
			emit(p.Attributes(), "_count", "", p.Timestamp(), float64(p.Count()))
		}
	}
	for _, p := range numbers.All() {
		emit(p.Attributes(), "", "", p.Timestamp(), p.DoubleValue())
	}
}

func TestEveryProtocolCarriesTheFleetsSamplesInOrder(t *testing.T) {
	const scrapes = 9
	f, want := testFleet(0), samples{}
	for slot := range f.Slots() {
		host := f.Host(slot, 0)
		for scrape := range scrapes {
			host.Scrape(scrape)
			for series, v := range host.Values {
				want.add(host.Labels(series), host.Time, v)
			}
		}
	}
	for _, protocol := range []Protocol{RemoteWrite1, RemoteWrite2, OTLP, PlainOTLP} {
		for _, backfill := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/backfill=%t", protocol, backfill), func(t *testing.T) {
				encoder := NewEncoder(f, protocol)
				encoder.Backfill = backfill
				first, err := encoder.Encode(t.Context(), 1)
				require.NoError(t, err)
				rest, err := encoder.Encode(t.Context(), scrapes-1)
				require.NoError(t, err)
				require.Len(t, rest, 2, "a round spans half an hour at most")
				require.Equal(t, len(want), Samples(first))
				require.Equal(t, len(want)*(scrapes-1), Samples(rest))
				require.Equal(t, want, decode(t, protocol, append(first, rest...)))
			})
		}
	}
}

func TestAReplacedHostsSeriesEndInAStaleMarker(t *testing.T) {
	f := testFleet(2)
	rounds, err := NewEncoder(f, RemoteWrite1).Encode(t.Context(), 3)
	require.NoError(t, err)
	ended, counted := 0, 0
	for _, series := range decode(t, RemoteWrite1, rounds) {
		counted += len(series)
		if series[len(series)-1].bits == value.StaleNaN {
			require.Len(t, series, 3)
			ended++
		}
	}
	require.Equal(t, len(f.Host(9, 0).Series), ended)
	require.Equal(t, counted-ended, Samples(rounds))
}

func TestBackfillCarriesTheSameSamplesUnderChurn(t *testing.T) {
	encode := func(backfill bool) samples {
		encoder := NewEncoder(testFleet(3), RemoteWrite1)
		encoder.Backfill, encoder.RoundSpan = backfill, 8*encoder.fleet.Interval
		rounds, err := encoder.Encode(t.Context(), 11)
		require.NoError(t, err)
		require.Len(t, rounds, 2)
		return decode(t, RemoteWrite1, rounds)
	}
	require.Equal(t, encode(false), encode(true))
}

func TestEncodingStopsAtItsMemoryLimit(t *testing.T) {
	encoder := NewEncoder(testFleet(0), PlainOTLP)
	encoder.Limit = 1 << 20
	_, err := encoder.Encode(t.Context(), 1000)
	require.ErrorContains(t, err, "limit of 1.0 MiB")
}

func BenchmarkEncode(b *testing.B) {
	for _, protocol := range []Protocol{RemoteWrite1, RemoteWrite2, OTLP} {
		b.Run(string(protocol), func(b *testing.B) {
			encoder, samples := NewEncoder(fleet.New(fleet.Config{Series: 100_000, Start: time.Now(), Interval: 15 * time.Second}), protocol), 0
			for b.Loop() {
				rounds, err := encoder.Encode(b.Context(), 10)
				require.NoError(b, err)
				samples += Samples(rounds)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(samples), "ns/sample")
			b.ReportMetric(float64(encoder.Bytes())/float64(samples), "B/sample")
		})
	}
}
