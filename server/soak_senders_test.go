package server

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"
	writev2 "github.com/prometheus/prometheus/prompb/io/prometheus/write/v2"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/rowkey"
)

// fleet is a tenant's senders, and the model of what the server must hold of theirs.
type fleet struct {
	tenant string
	pods   []int
	// Every so many hours each pod sends a burst of samples, a minute apart.
	hours, burst int64
	series       []*modelSeries
}

func (s *soak) newFleet(name string, pods int, hours, burst int64) *fleet {
	f := &fleet{tenant: name, hours: hours, burst: burst}
	for range pods {
		s.serial++
		f.pods = append(f.pods, s.serial)
	}
	return f
}

func (f *fleet) seriesOf(pod int) []*modelSeries {
	of := func(name, kind string, short bool) *modelSeries {
		return f.model(modelSeries{id: fmt.Sprint(name, "-", pod), name: name, pod: fmt.Sprint(pod), kind: kind, short: short})
	}
	return []*modelSeries{
		of("load", floatKind, false), of("requests_total", floatKind, true), of("latency", histogramKind, false),
		of("orders_total", deltaKind, false), of("errors_total", deltaKind, true),
	}
}

// scrape sends the points after one time and up to another, and a few late ones.
func (s *soak) scrape(f *fleet, from, to int64) {
	out := newSending()
	for tick := from + hourMillis; tick <= to; tick += hourMillis {
		if tick/hourMillis%f.hours != 0 {
			continue
		}
		for _, pod := range f.pods {
			for _, m := range f.seriesOf(pod) {
				for i := range f.burst {
					s.observe(out, m, tick-(f.burst-1-i)*minuteMillis)
				}
			}
		}
		// A metric's name lasts a day.
		name := fmt.Sprint("build_", rowkey.DayOf(tick))
		s.observe(out, f.model(modelSeries{id: name, name: name, kind: floatKind}), tick)
	}
	// The first pod lasts, so that its running totals outlive their points.
	if len(f.pods) > 1 {
		replaced := &f.pods[1+s.serial%(len(f.pods)-1)]
		out.add(f.seriesOf(*replaced)[0], to, math.Float64frombits(value.StaleNaN))
		s.serial++
		*replaced = s.serial
	}
	s.observeLate(out, f)
	s.deliver(out, f)
	if s.chance(0.1) {
		s.deliver(out, f) // a retry
	}
}

func (s *soak) observe(out *sending, m *modelSeries, t int64) {
	v := float64(1 + s.random.IntN(1000))
	if m.kind != deltaKind && s.chance(0.3) {
		t -= s.random.Int64N(50)
	}
	if m.name == "requests_total" || m.kind == histogramKind {
		v += float64(t / minuteMillis % 3000 * 1000) // It rises, and now and then resets.
	}
	out.add(m, t, v)
}

// observeLate fills in or corrects points of the lasting pod, anywhere in their retention.
func (s *soak) observeLate(out *sending, f *fleet) {
	for range s.random.IntN(4) {
		m := pick(s.random, f.seriesOf(f.pods[0])...)
		first := max(s.firstRaw(m.short), s.now()-int64(s.long)*rowkey.DayMillis) + minuteMillis
		t := first + s.random.Int64N((s.now()-first)/minuteMillis)*minuteMillis
		if times := m.times(first, s.now()); len(times) > 0 && m.kind != deltaKind && s.chance(0.5) {
			out.add(m, pick(s.random, times...), 7)
		} else if _, taken := m.points[t]; !taken {
			s.observe(out, m, t)
		}
	}
}

// deleteSome deletes a stretch of a pod or a metric. Its ends are those of a rollup's slots, so
// that it takes the same points whether or not they have expired.
func (s *soak) deleteSome(f *fleet) {
	const slot = 5 * minuteMillis
	victim, first := pick(s.random, f.series...), s.firstKept(false)
	from := first + s.random.Int64N((s.now()-first)/slot)*slot
	to := from + s.random.Int64N(pick[int64](s.random, 30, 600))*slot
	selector, matches := fmt.Sprintf(`{job="app",pod=%q}`, victim.pod), func(m *modelSeries) bool { return m.pod == victim.pod }
	if s.chance(0.5) {
		selector, matches = victim.name, func(m *modelSeries) bool { return m.name == victim.name }
	}
	form := url.Values{"match[]": {selector}, "start": {timeText(from)}, "end": {timeText(to)}}
	s.expect(s.do(http.MethodPost, "/api/v1/admin/tsdb/delete_series?"+form.Encode(), nil, tenant.Header, f.tenant), http.StatusNoContent, "")
	for _, m := range f.series {
		if matches(m) {
			m.remove(from, to)
		}
	}
}

func timeText(t int64) string { return time.UnixMilli(t).UTC().Format(time.RFC3339Nano) }

// sending is a remote-write request, and an OTLP one for the deltas.
type sending struct {
	symbols writev2.SymbolsTable
	series  []writev2.TimeSeries
	deltas  pmetricotlp.ExportRequest
}

func newSending() *sending {
	out := &sending{symbols: writev2.NewSymbolTable(), deltas: pmetricotlp.NewExportRequest()}
	resource := out.deltas.Metrics().ResourceMetrics().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "app")
	resource.ScopeMetrics().AppendEmpty()
	return out
}

// add puts a point in the request and in the model. A histogram is modelled by its count.
func (out *sending) add(m *modelSeries, t int64, v float64) {
	if m.points[t] = v; m.kind == deltaKind {
		out.addDelta(m, t, v)
		return
	}
	refs := func(texts ...string) (refs []uint32) {
		for _, text := range texts {
			refs = append(refs, out.symbols.Symbolize(text))
		}
		return refs
	}
	one := writev2.TimeSeries{
		LabelsRefs: refs(slices.Concat([]string{"__name__", m.name, "job", "app"}, m.labels())...),
		Metadata:   writev2.Metadata{HelpRef: refs(strings.Repeat("Long enough to show in memory. ", 30))[0]},
	}
	if count := int64(v); m.kind == histogramKind {
		one.Histograms = append(one.Histograms, writev2.FromIntHistogram(0, t, &histogram.Histogram{
			Count: uint64(count), Sum: v / 4, ZeroCount: 1,
			PositiveSpans: []histogram.Span{{Length: 2}}, PositiveBuckets: []int64{count / 3, count - 1 - count/3*2},
		}))
	} else if one.Samples = []writev2.Sample{{Timestamp: t, Value: v}}; m.name == "requests_total" && count%8 == 0 {
		one.Exemplars = []writev2.Exemplar{{LabelsRefs: refs("trace_id", fmt.Sprint(t)), Timestamp: t, Value: v}}
	}
	out.series = append(out.series, one)
}

func (out *sending) addDelta(m *modelSeries, t int64, v float64) {
	metric := out.deltas.Metrics().ResourceMetrics().At(0).ScopeMetrics().At(0).Metrics().AppendEmpty()
	metric.SetName(strings.TrimSuffix(m.name, "_total"))
	sum := metric.SetEmptySum()
	sum.SetIsMonotonic(true)
	sum.SetAggregationTemporality(pmetric.AggregationTemporalityDelta)
	point := sum.DataPoints().AppendEmpty()
	point.SetStartTimestamp(pcommon.NewTimestampFromTime(time.UnixMilli(t - minuteMillis)))
	point.SetTimestamp(pcommon.NewTimestampFromTime(time.UnixMilli(t)))
	point.SetDoubleValue(v)
	for pair := range slices.Chunk(m.labels(), 2) {
		point.Attributes().PutStr(pair[0], pair[1])
	}
}

func (s *soak) deliver(out *sending, f *fleet) {
	s.expect(s.sendSnappy(&writev2.Request{Symbols: out.symbols.Symbols(), Timeseries: out.series},
		"Content-Type", "application/x-protobuf;proto=io.prometheus.write.v2.Request", tenant.Header, f.tenant), http.StatusNoContent, "")
	body, err := out.deltas.MarshalProto()
	require.NoError(s.t, err)
	reply := s.do(http.MethodPost, "/v1/metrics", body, "Content-Type", "application/x-protobuf", tenant.Header, f.tenant)
	s.expect(reply, http.StatusOK, "")
	response := pmetricotlp.NewExportResponse()
	require.NoError(s.t, response.UnmarshalProto([]byte(reply.body)))
	require.Empty(s.t, response.PartialSuccess().ErrorMessage())
}
