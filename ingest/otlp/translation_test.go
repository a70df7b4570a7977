package otlp

import (
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/ingesttest"
	"github.com/salar/salar/storage/series"
)

func TestDeltasAddUpInAnyOrderAndOnce(t *testing.T) {
	s := newSender(t)
	for _, p := range [][2]int{{3, 4}, {2, 3}, {2, 3}, {1, 5}} {
		r := newRequest(nil)
		r.counter("jobs", delta, p[0]-1, p[0], int64(p[1]))
		s.write(r)
	}
	r := newRequest(nil)
	r.counter("twins", delta, 0, 1, 5)
	r.counter("twins", delta, 0, 1, 7)
	r.counter("twins", delta, 1, 2, 100).SetFlags(pmetric.DefaultDataPointFlags.WithNoRecordedValue(true))
	s.write(r)
	s.requireValues(map[string]string{"jobs_total": "0 5 8 12", "twins_total": "0 12"})
	require.Equal(t, "5 3 4", s.ReadDeltas().Values()["jobs_total"])
}

func TestDeltaHistogramsAddUpAndKeepTheirExtremes(t *testing.T) {
	s := newSender(t)
	for end := 1; end <= 2; end++ {
		r := newRequest(nil)
		explicit, native := r.histogram("h", delta, end), r.exponential("e", delta, end)
		explicit.SetMin(0.25 * float64(end))
		explicit.SetMax(3)
		native.SetMax(float64(end))
		s.write(r)
	}
	s.InEveryState(func() {
		totals, deltas := s.Read(), s.ReadDeltas()
		for name, want := range map[string]string{`h_bucket{le="0.5"}`: "0 1 2", `h_bucket{le="+Inf"}`: "0 2 4", "h_count": "0 2 4", "h_sum": "0 3.25 6.5"} {
			require.Equal(t, want, totals.Values()[name], name)
		}
		require.Equal(t, 4.0, totals["e"].Samples[2].H.ToFloat().Count)
		for name, want := range map[string]string{"h:min": "0.25 0.5", "h:max": "3 3", "e:max": "1 2", "e:min": ""} {
			require.Equal(t, want, deltas.Values()[name], name)
		}
		traits := deltas["h:min"].Traits
		require.Equal(t, []any{series.Histogram, series.Min, true, "h"}, []any{traits.Type, traits.Role, traits.Delta, traits.OriginalName})
	})
}

func TestNoRecordedValueIsAGap(t *testing.T) {
	s, r := newSender(t), newRequest(nil)
	r.counter("m", cumulative, 0, 1, 50)
	r.counter("m", cumulative, 0, 2, 0).SetFlags(pmetric.DefaultDataPointFlags.WithNoRecordedValue(true))
	r.counter("m", cumulative, 0, 3, 60)
	s.write(r)
	s.requireValues(map[string]string{"m_total": "50 stale 60"})
}

func TestSendersThatDifferAnywhereStayApart(t *testing.T) {
	s := newSender(t)
	r := newRequest(attributes{"service.name": "shop", "k8s.pod.name": "a"})
	r.gauge("m", 1, nil)
	r.resource(attributes{"service.name": "shop", "k8s.pod.name": "b"}).gauge("m", 2, nil)
	for i, version := range []string{"1", "2"} {
		r.resource(nil).gauge("m", float64(3+i), nil)
		r.scope.Scope().SetName("lib")
		r.scope.Scope().SetVersion(version)
	}
	r.resource(nil).gauge("m", 5, nil)
	r.scope.Scope().Attributes().PutStr("pool", "x")
	s.write(r)
	s.requireValues(map[string]string{
		`m{job="shop", k8s_pod_name="a", service_name="shop"}`: "1",
		`m{job="shop", k8s_pod_name="b", service_name="shop"}`: "2",
		`m{otel_scope_name="lib", otel_scope_version="1"}`:     "3",
		`m{otel_scope_name="lib", otel_scope_version="2"}`:     "4",
		`m{otel_scope_pool="x"}`:                               "5",
		`target_info{job="shop", k8s_pod_name="a"}`:            "1",
		`target_info{job="shop", k8s_pod_name="b"}`:            "1",
	})
}

func TestNoAttributeOverwritesAnother(t *testing.T) {
	for want, c := range map[string]struct{ resource, point attributes }{
		`m{host="p", resource_host="r"}`: {attributes{"host": "r"}, attributes{"host": "p"}},
		`m{host="r"}`:                    {attributes{"host": "r"}, attributes{"host": ""}},
		`m{a="p", resource_a="q", resource_resource_a="r"}`:               {attributes{"a": "r"}, attributes{"a": "p", "resource.a": "q"}},
		`m{exported_job="p", job="s", service_name="s"}`:                  {attributes{"service.name": "s"}, attributes{"job": "p"}},
		`m{job="s", service_name="s"}`:                                    {attributes{"service.name": "s"}, attributes{"job": "s"}},
		`m{job="p"}`:                                                      {nil, attributes{"job": "p"}},
		`m{instance="i", resource_instance="r", service_instance_id="i"}`: {attributes{"service.instance.id": "i", "instance": "r"}, nil},
		`m{exported___name__="p"}`:                                        {nil, attributes{"__name__": "p"}},
		`m{a_b="1;2"}`:                                                    {attributes{"a_b": "2", "a.b": "1"}, nil},
	} {
		s, r := newSender(t), newRequest(c.resource)
		r.gauge("m", 1, c.point)
		s.write(r)
		require.Contains(t, s.Read().Values(), want)
	}

	s, r := newSender(t), newRequest(nil)
	r.histogram("h", cumulative, 1).Attributes().PutStr("le", "x")
	s.write(r)
	require.Contains(t, s.Read().Values(), `h_bucket{exported_le="x", le="0.5"}`)
}

func TestOriginalsAreRemembered(t *testing.T) {
	s, r := newSender(t), newRequest(attributes{"host.name": "r", "process.pid": 7})
	fill(r.counter("http.server.io", cumulative, 0, 1, 1).Attributes(), attributes{"host.name": "p", "ok": true, "plain": "x", "ratio": 0.5})
	r.scope.Metrics().At(0).SetUnit("By")
	r.scope.Metrics().At(0).SetDescription("Bytes moved.")
	s.write(r)
	s.InEveryState(func() {
		const name = `http_server_io_bytes_total{host_name="p", ok="true", plain="x", process_pid="7", ratio="0.5", resource_host_name="r"}`
		traits := s.Read()[name].Traits
		require.Equal(t, series.Counter, traits.Type)
		require.Equal(t, "http.server.io", traits.OriginalName)
		require.ElementsMatch(t, []series.Attribute{
			{Label: "host_name", Original: "host.name"},
			{Label: "ok", Original: "ok", Kind: series.Boolean},
			{Label: "process_pid", Original: "process.pid", Kind: series.Number},
			{Label: "ratio", Original: "ratio", Kind: series.Number},
			{Label: "resource_host_name", Original: "resource.host.name"},
		}, traits.Attributes)
		want := series.Metadata{Family: "http_server_io_bytes_total", Type: model.MetricTypeCounter, Help: "Bytes moved.", Unit: "bytes"}
		require.Equal(t, []series.Metadata{want}, s.Families())
	})
}

func TestDroppedAttributesFollowTheOptions(t *testing.T) {
	s := newSender(t)
	r := newRequest(attributes{"service.instance.id": "i", "process.command_line": "secret", "process.command_args": []any{"secret"}, "zone": "z"})
	r.gauge("m", 1, nil)
	s.write(r)
	s.Receiver.SetOptions(ingest.Options{DropResourceAttributes: []string{"zone"}})
	s.write(r)
	s.Receiver.SetOptions(ingest.Options{DropResourceAttributes: []string{"zone", "process.command_args"}, KeepCommandLines: true})
	s.write(r)
	s.requireValues(map[string]string{
		`m{instance="i", service_instance_id="i", zone="z"}`:                      "1",
		`m{instance="i", service_instance_id="i"}`:                                "1",
		`target_info{instance="i", zone="z"}`:                                     "1",
		`m{instance="i", process_command_line="secret", service_instance_id="i"}`: "1",
		`target_info{instance="i", process_command_line="secret"}`:                "1",
	})
}

func TestTargetInfoFollowsThePointsAndNotTheirSpan(t *testing.T) {
	s, r := newSender(t), newRequest(attributes{"service.name": "s", "zone": "z"})
	const decade = 10 * 365 * 24 * 60
	for _, at := range []int{4, 0, 1, 2, 3, -decade} {
		r.gauge("m", 1, nil).SetTimestamp(minutes(at))
	}
	s.write(r)
	var got []int64
	for _, sample := range s.Read()[`target_info{job="s", zone="z"}`].Samples {
		got = append(got, (sample.T-base)/ingesttest.Minute)
	}
	require.Equal(t, []int64{-decade, 0, 3, 4}, got)
}

func TestExemplarsFindTheirBuckets(t *testing.T) {
	s, r := newSender(t), newRequest(nil)
	p := r.histogram("h", cumulative, 1)
	for _, v := range []float64{3, 0.5} {
		e := p.Exemplars().AppendEmpty()
		e.SetDoubleValue(v)
		e.SetSpanID([8]byte{7: 1})
		e.FilteredAttributes().PutStr("user.id", strings.Repeat("u", int(v*40)))
	}
	s.write(r)
	stored := s.Read()
	low, high := stored[`h_bucket{le="0.5"}`].Exemplars, stored[`h_bucket{le="+Inf"}`].Exemplars
	require.Len(t, append(low, high...), 2)
	require.Equal(t, labels.FromStrings("span_id", "0000000000000001", "user.id", strings.Repeat("u", 20)), low[0].Labels)
	require.Equal(t, labels.FromStrings("span_id", "0000000000000001"), high[0].Labels, "the attribute does not fit")
	require.EqualValues(t, base+ingesttest.Minute, high[0].Ts)
}

func TestZeroThresholdIsKept(t *testing.T) {
	s, r := newSender(t), newRequest(nil)
	r.exponential("e", cumulative, 1).SetZeroThreshold(0.001)
	s.write(r)
	require.Equal(t, 0.001, s.Read()["e"].Samples[0].H.ToFloat().ZeroThreshold)
}
