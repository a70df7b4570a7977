package server

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// This is what the pinned store holds. Once its format is released, none of it may change.

// pinnedNow is the clock of the store's writer and of its readers.
func pinnedNow() time.Time { return time.Date(2025, time.March, 10, 12, 0, 0, 0, time.UTC) }

// pinnedTime returns a time so many days before that, plus some minutes.
func pinnedTime(daysAgo, minutes int) int64 {
	return minute(pinnedNow().AddDate(0, 0, -daysAgo), minutes).UnixMilli()
}

type pinnedSeries struct {
	tenant    string
	labels    labels.Labels
	traits    series.Traits
	samples   []codec.Sample
	exemplars []exemplar.Exemplar
}

// pinned returns a series of the default tenant. Its labels are a name, then pairs.
func pinned(text string, samples ...codec.Sample) pinnedSeries {
	pairs := strings.FieldsFunc("__name__="+text, func(r rune) bool { return r == ' ' || r == '=' })
	return pinnedSeries{tenant: "default", labels: labels.FromStrings(pairs...), samples: samples}
}

func (p pinnedSeries) in(tenant string) pinnedSeries { p.tenant = tenant; return p }

func (p pinnedSeries) as(traits series.Traits) pinnedSeries { p.traits = traits; return p }

func (p pinnedSeries) with(name, value string) pinnedSeries {
	p.labels = labels.NewBuilder(p.labels).Set(name, value).Labels()
	return p
}

// minutely returns samples a minute apart.
func minutely(first int64, values ...float64) (samples []codec.Sample) {
	for i, v := range values {
		samples = append(samples, codec.Sample{T: first + int64(i)*minuteMillis, V: v})
	}
	return samples
}

// lasting gives each sample a start, so many milliseconds before it.
func lasting(length int64, samples []codec.Sample) []codec.Sample {
	for i := range samples {
		samples[i].ST = samples[i].T - length
	}
	return samples
}

// noise returns a number below limit that follows no pattern in i.
func noise(i, limit int) int {
	x := uint64(i+1) * 0x9e3779b97f4a7c15
	return int((x ^ x>>29) * 0xbf58476d1ce4e5b9 >> 33 % uint64(limit))
}

// generated returns n samples, 15 seconds apart from midnight yesterday, as edit leaves them.
func generated(n int, edit func(i int, s *codec.Sample)) []codec.Sample {
	samples := make([]codec.Sample, n)
	for i := range samples {
		samples[i].T = pinnedTime(1, -720) + int64(i)*15_000
		edit(i, &samples[i])
	}
	return samples
}

// pinnedColumns has a series for each encoding of a column, and of timestamps and starts.
func pinnedColumns() []pinnedSeries {
	column := func(name string, n int, v func(i int) float64) pinnedSeries {
		return pinned("column encoding="+name, generated(n, func(i int, s *codec.Sample) { s.V = v(i) })...)
	}
	whole := func(name string, n int, v func(i int) int) pinnedSeries {
		return column(name, n, func(i int) float64 { return float64(v(i)) })
	}
	sum := func(n int, term func(i int) int) (sum int) {
		for i := range n {
			sum += term(i)
		}
		return sum
	}
	timed := func(name string, n int, edit func(i int, s *codec.Sample)) pinnedSeries {
		return pinned("column encoding="+name, generated(n, edit)...)
	}
	return []pinnedSeries{
		column("one", 1, func(int) float64 { return 99.5 }),
		column("zero", 40, func(int) float64 { return 0 }),
		column("constant", 40, func(int) float64 { return -42.25 }),
		column("raw-constant", 40, func(int) float64 { return 1.0 / 3 }),
		column("exact", 40, func(i int) float64 { return float64(noise(i, 1000)) / 100 }),
		column("corrected", 40, func(i int) float64 {
			return math.Float64frombits(math.Float64bits(float64(1+noise(i, 1000))/100) + uint64(i%5/4))
		}),
		column("single", 40, func(i int) float64 { return float64(float32(noise(i, 1000)) / 100) }),
		column("patterns", 40, func(i int) float64 { return math.Sqrt(float64(2+i) * 1e-40) }),
		column("runs", 40, func(i int) float64 { return float64(i/9) / 2 }),
		column("listed", 80, func(i int) float64 { return float64(1+noise(i, 4)) / 7 }),
		whole("line", 40, func(i int) int { return 5 + 3*i }),
		whole("varints", 8, func(i int) int { return i%2 + i/7*1_000_000 }),
		whole("factor", 40, func(i int) int { return 4096 * noise(i, 256) }),
		whole("delta", 60, func(i int) int { return sum(i, func(j int) int { return noise(j, 16) * noise(j/6, 40) }) }),
		whole("double-delta", 60, func(i int) int { return 1000*i*i + noise(i, 2) }),
		whole("sparse", 100, func(i int) int { return sum(i, func(j int) int { return 3 + j%17/16*noise(j, 50) }) }),
		whole("binned", 300, func(i int) int { return noise(i, 1<<(3+noise(i+500, 1000)/900*12)) }),
		whole("listed-integers", 200, func(i int) int { return []int{200, 301, 404, 50000}[noise(i, 4)] }),
		whole("blocks", 2100, func(i int) int { return i }),
		timed("jitter", 1100, func(i int, s *codec.Sample) { s.T, s.V = s.T+int64(noise(i, 4)), 1 }),
		timed("one-start", 40, func(i int, s *codec.Sample) { s.ST, s.V = pinnedTime(2, 0), float64(i) }),
		timed("adjoining-starts", 40, func(i int, s *codec.Sample) { s.ST, s.V = s.T-15_000, float64(i) }),
		timed("even-starts", 40, func(i int, s *codec.Sample) { s.ST, s.V = s.T-1000, float64(i) }),
	}
}

func pinnedHistograms(first int64) []codec.Sample {
	stale := math.Float64frombits(value.StaleNaN)
	integer := func(hint histogram.CounterResetHint, added int64) *histogram.Histogram {
		return &histogram.Histogram{
			CounterResetHint: hint, Schema: 3, ZeroThreshold: 0x1p-128, ZeroCount: 2, Count: uint64(15 + 3*added), Sum: 18.4,
			PositiveSpans: []histogram.Span{{Offset: -2, Length: 2}, {Offset: 5, Length: 1}}, PositiveBuckets: []int64{1 + added, 2, -1},
			NegativeSpans: []histogram.Span{{Offset: 1, Length: 1}}, NegativeBuckets: []int64{7},
		}
	}
	custom := func(count int64) *histogram.Histogram {
		return &histogram.Histogram{
			Schema: histogram.CustomBucketsSchema, CustomValues: []float64{0.005, 1.0 / 3, 2.5}, Count: uint64(count * 4), Sum: -0.5,
			PositiveSpans: []histogram.Span{{Length: 4}}, PositiveBuckets: []int64{count, 0, 0, 0},
		}
	}
	samples := minutely(first, 0, 0, 0, 0, 0, 0, 0, 0, 6.5)
	for i, h := range []codec.Histogram{
		{Int: integer(histogram.UnknownCounterReset, 0)}, {Int: integer(histogram.UnknownCounterReset, 4)}, {Int: integer(histogram.CounterReset, 1)},
		{Float: &histogram.FloatHistogram{
			CounterResetHint: histogram.GaugeType, Schema: -4, ZeroThreshold: 0.001, ZeroCount: 0.25, Count: 4, Sum: math.Inf(1),
			PositiveSpans: []histogram.Span{{Length: 2}}, PositiveBuckets: []float64{1.5, 1.0 / 3},
			NegativeSpans: []histogram.Span{{Offset: -1, Length: 1}}, NegativeBuckets: []float64{0.125},
		}},
		{Int: custom(1)}, {Int: custom(2)}, {Float: custom(3).ToFloat(nil)}, {Int: &histogram.Histogram{Sum: stale}},
	} {
		samples[i].H = h
	}
	return samples
}

// pinnedAsWritten returns the series that must read back exactly as they were written. The store
// has them twice: in its tables, and still in its log.
func pinnedAsWritten(place string) []pinnedSeries {
	first := pinnedTime(1, 717) // They cross midnight.
	withExemplars := pinned("requests_total job=api instance=a:1", minutely(first, 1, 2, 3, 4, 5)...).as(series.Traits{Type: series.Counter})
	withExemplars.exemplars = []exemplar.Exemplar{
		{Ts: first, HasTs: true, Value: 0.25, Labels: labels.FromStrings("span_id", "00f067aa", "trace_id", "4bf92f35")},
		{Ts: first + 4*minuteMillis, HasTs: true, Value: 1.0 / 3, Labels: labels.FromStrings("naïve", "ü")},
	}
	extreme := series.Traits{Type: series.Summary, Role: series.Max, Delta: true, OriginalName: "took"}
	all := append(pinnedColumns(),
		pinned("odd", minutely(first, math.Float64frombits(0x7ff8_0000_dead_beef), math.Float64frombits(0xfff0_0000_0000_0001),
			math.Inf(1), math.Inf(-1), math.Copysign(0, -1), math.Float64frombits(value.StaleNaN),
			math.SmallestNonzeroFloat64, math.MaxFloat64, 0x1p64, 0.20199999999999999)...),
		pinned("histograms", pinnedHistograms(first)...).as(series.Traits{Type: series.Histogram}),
		withExemplars,
		pinned("http_server_duration_seconds_bucket le=0.5 http_status=200 secure=true", lasting(5000, minutely(first, 7))...).as(series.Traits{
			Type: series.Histogram, Role: series.Bucket, OriginalName: "http.server.duration", Attributes: []series.Attribute{
				{Label: "http_status", Original: "http.status", Kind: series.Number}, {Label: "secure", Original: "secure", Kind: series.Boolean},
			},
		}),
		pinned("sales_total", slices.Concat(lasting(minuteMillis, minutely(first, 5, 0.5, 2, 8)), lasting(30_000, minutely(first+3*minuteMillis, 1)))...).
			as(series.Traits{Type: series.Counter, Delta: true}),
		pinned("took", lasting(minuteMillis, minutely(first, 9, 4))...).as(extreme),
		pinned("température.°C job=東京 emoji=🦙", minutely(first, 21.5)...).with("instance", "zero\x00one\x01 \"quoted\"\n"),
		pinned(strings.Repeat("long_name_", 60), minutely(first, 1)...).with("job", strings.Repeat("long job ", 100)).
			with(strings.Repeat("n", 1024), strings.Repeat("v", 16<<10)),
		pinned("requests_total job=api instance=a:1", minutely(first, 100)...).in("acme"),
		pinned("requests_total job=api instance=a:1", minutely(first, 200)...).in("Zeta-2"),
	)
	for i := range all {
		all[i] = all[i].with("place", place)
	}
	return all
}

func pinnedMetadata() []series.Metadata {
	return []series.Metadata{
		{Family: "histograms", Type: model.MetricTypeHistogram, Unit: "seconds"},
		{Family: "requests_total", Type: model.MetricTypeCounter, Help: "Requêtes served.\nOn two lines."},
	}
}

func deltasOf(text string, samples ...codec.Sample) pinnedSeries {
	return pinned(text, lasting(minuteMillis, samples)...).as(series.Traits{Type: series.Counter, Delta: true}).in("history")
}

// pinnedHistory returns the series that retention, packing, rollups and deletions then work on.
// Raw samples are kept for 10 days, and rollups for 30.
func pinnedHistory() []pinnedSeries {
	sawtooth := make([]float64, 24)
	for i := range sawtooth {
		sawtooth[i] = float64(i%2*10 + i)
	}
	observed := func(daysAgo int) codec.Sample {
		return codec.Sample{T: pinnedTime(daysAgo, 0), H: pinnedHistograms(0)[0].H}
	}
	var daily []codec.Sample
	for daysAgo := 8; daysAgo >= 3; daysAgo-- {
		daily = append(daily, codec.Sample{T: pinnedTime(daysAgo, 0), V: float64(daysAgo)})
	}
	return []pinnedSeries{
		deltasOf("orders_total", slices.Concat(minutely(pinnedTime(41, 0), 1000), minutely(pinnedTime(40, 0), 2000),
			minutely(pinnedTime(20, 1), 100, 200, 300), minutely(pinnedTime(5, 0), 10))...),
		deltasOf("sizes", observed(40), observed(5), observed(1)),
		pinned("old_gauge", minutely(pinnedTime(20, 1), sawtooth...)...).in("history"),
		pinned("old_total", minutely(pinnedTime(20, 0), 10, 20, 30, 40, 5, 15, 25, 35, 45, 55, 65)...).in("history"),
		pinned("paired prometheus_replica=a", slices.Concat(minutely(pinnedTime(0, -10), 1, 2), minutely(pinnedTime(0, -6), 5))...).in("history"),
		pinned("corrected", minutely(pinnedTime(0, -10), 1, 2, 3, 4)...).in("history"),
		pinned("deleted", minutely(pinnedTime(0, -10), 1, 2, 3, 4, 5)...).in("history"),
		pinned("doomed", minutely(pinnedTime(0, -10), 1, 2, 3)...).in("history"),
		pinned("daily", daily...).in("sparse"),
	}
}

// pinnedVersions are flushed on top of the history and not merged; pinnedTail stays in the log.
func pinnedVersions() []pinnedSeries {
	return []pinnedSeries{
		pinned("corrected", minutely(pinnedTime(0, -9), 20, 30)...).in("history"),
		pinned("paired prometheus_replica=b", minutely(pinnedTime(0, -10)+1000, 1.5, 2.5, 3.5)...).in("history"),
		pinned("daily", minutely(pinnedTime(7, 0), 70)...).in("sparse"),
	}
}

func pinnedTail() []pinnedSeries {
	return []pinnedSeries{
		pinned("corrected", minutely(pinnedTime(0, -8), 300)...).in("history"),
		pinned("paired prometheus_replica=b", minutely(pinnedTime(0, -7)+1000, 4.5, 5.5)...).in("history"),
		pinned("doomed", minutely(pinnedTime(0, -9), 22)...).in("history"),
		deltasOf("orders_total", minutely(pinnedTime(0, -1), 1)...),
	}
}

// pinnedReadings returns what each tenant's queries give once all that has happened.
func pinnedReadings() map[string][]reading {
	now, old := pinnedNow(), time.UnixMilli(pinnedTime(20, 60))
	return map[string][]reading{
		"history": {
			{"corrected[1h]", now, "1 20 300 4"},
			{"paired[1h]", now, "1 2 3.5 4.5 5"},
			{"deleted[1h]", now, "1 4 5"},
			{"doomed[1h]", now, "22"},
			{"orders_total[6d]", now, "3600 3610 3610 3611"},
			{"orders_total", time.UnixMilli(pinnedTime(20, 4)), "3600"},
			{"orders_total", time.UnixMilli(pinnedTime(40, 0)), ""},
			{"histogram_count(sizes)", time.UnixMilli(pinnedTime(1, 0)), "45"},
			{"old_total[1h]", old.Add(-time.Minute), "10 20 40 5 15 25 55 65"},
			{"resets(old_total[1h])", old, "1"},
			{"sum_over_time(old_gauge[1h])", old, "396"},
			{"count_over_time(old_gauge[1h])", old, "24"},
			{"max_over_time(old_gauge[1h])", old, "33"},
			{"min_over_time(old_gauge[1h])", old, "0"},
			{"sum_over_time(old_gauge[10m])", old.Add(-45 * time.Minute), "145"},
		},
		"sparse": {{"daily[10d]", now, "8 70 6 5 4 3"}},
	}
}
