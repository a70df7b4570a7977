package query_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/nrql"
	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/seriestest"
)

const (
	second = int64(1000)
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
	// The data's days lie on both sides of the edge between two rollup rows. The last is today.
	firstDay = 19_998 * day
	days     = 4
)

// world is a store with a clock of its own, and both engines.
type world struct {
	t     testing.TB
	fs    vfs.FS
	opts  series.Options
	now   int64
	store *series.Store
	shut  func()
	engines
}

type engines struct {
	promEngine *promql.Engine
	nrqlEngine *nrql.Engine
}

func newEngines(store scan.Store, executor *scan.Executor) engines {
	return engines{promql.NewEngine(store, executor, promql.Options{CacheBytes: -1}), nrql.NewEngine(store, executor, nrql.Options{})}
}

func newWorld(t testing.TB, rollups time.Duration) *world {
	w := &world{t: t, fs: vfs.NewMem(), now: firstDay + days*day - 1, shut: func() {}}
	w.opts = series.Options{Manual: true, Buckets: 2, RollupRetention: rollups, Now: func() time.Time { return time.UnixMilli(w.now) }}
	w.restart()
	return w
}

func (w *world) restart() {
	w.shut()
	w.store, w.shut = seriestest.Open(w.t, w.fs, w.opts)
	w.engines = newEngines(scan.Local(w.store), scan.NewExecutor(scan.Options{}))
}

func (w *world) flush() { require.NoError(w.t, w.store.Flush(w.t.Context())) }

func (w *world) expire(policy series.Policy, after int64) {
	w.now += after
	w.store.SetPolicy(policy)
	require.NoError(w.t, w.store.Expire(w.t.Context(), time.Duration(after)*time.Millisecond))
}

func (w *world) delete(selector string, mint, maxt int64) {
	matchers, err := parser.NewParser(parser.Options{}).ParseMetricSelector(selector)
	require.NoError(w.t, err)
	require.NoError(w.t, w.store.Delete(w.t.Context(), series.Query{Tenant: tenant.Default, Min: mint, Max: maxt, Selectors: [][]*labels.Matcher{matchers}}))
}

func (w *world) rawSamples(mint, maxt int64) (count int) {
	selection, err := w.store.Select(w.t.Context(), series.Query{Tenant: tenant.Default, Min: mint, Max: maxt, RawDeltas: true})
	require.NoError(w.t, err)
	defer selection.Close()
	for part := range selection.Parts() {
		require.NoError(w.t, selection.Read(w.t.Context(), part, nil, func(_ int, samples *codec.Samples) error {
			count += samples.Len()
			return nil
		}))
	}
	return count
}

type input struct {
	labels  labels.Labels
	traits  series.Traits
	samples []codec.Sample
}

func newInput(metric string, pairs ...string) *input {
	return &input{labels: labels.FromStrings(append(pairs, "__name__", metric)...)}
}

func (in *input) add(st, t int64, v float64) {
	in.samples = append(in.samples, codec.Sample{ST: st, T: t, V: v})
}

type inputs []*input

func (in inputs) Describe(entry int, d *series.Description) error {
	in[entry].labels.Range(func(l labels.Label) { d.Labels = append(d.Labels, l) })
	d.Traits = in[entry].traits
	return nil
}

func (w *world) write(all []*input) { write(w.t, w.store, all) }

func write(t testing.TB, store series.Appender, all []*input) {
	batch := store.NewBatch(tenant.Default)
	defer store.Release(batch)
	for _, in := range all {
		batch.AddSeries(batch.Hash(fmt.Append(nil, in.labels, in.traits)))
		for _, s := range in.samples {
			if s.H.IsZero() {
				batch.AddFloat(s.T, s.ST, s.V)
			} else {
				batch.AddHistogram(s.T, s.ST, s.H)
			}
		}
	}
	result, err := store.Append(t.Context(), batch, inputs(all))
	require.NoError(t, err)
	require.NoError(t, result.Err)
}

type promAnswer struct {
	// Values has each series' times, each followed by its value or its histogram's numbers.
	Values map[string][]float64
	Notes  []string
	read   int64
}

func (w *world) promQL(query string, s span) promAnswer {
	query = strings.ReplaceAll(query, "$w", fmt.Sprint(s.width, "ms"))
	result, err := w.promEngine.Range(w.t.Context(), query, time.UnixMilli(s.start), time.UnixMilli(s.end), time.Duration(s.step)*time.Millisecond, promql.QueryOptions{})
	require.NoError(w.t, err, query)
	defer result.Close()
	a := promAnswer{Values: map[string][]float64{}, read: result.SamplesRead}
	for _, found := range result.Value.(prom.Matrix) {
		var numbers []float64
		for _, p := range found.Floats {
			numbers = append(numbers, float64(p.T-firstDay), p.F)
		}
		for _, p := range found.Histograms {
			numbers = append(numbers, float64(p.T-firstDay), p.H.Count, p.H.Sum)
			for it := p.H.AllBucketIterator(); it.Next(); {
				if b := it.At(); math.Abs(b.Count) > 1e-9 {
					numbers = append(numbers, b.Upper, b.Count)
				}
			}
		}
		a.Values[found.Metric.String()] = numbers
	}
	warnings, infos := result.Annotations.AsStrings("", 0, 0)
	a.Notes = slices.Sorted(slices.Values(append(warnings, infos...)))
	return a
}

type nrqlAnswer struct {
	Results  []map[string]any
	Metadata struct{ ResolutionSeconds int64 }
}

func (s span) nrql(query string) string {
	return fmt.Sprintf("SELECT %s SINCE %d UNTIL %d TIMESERIES %d milliseconds LIMIT MAX", query, s.start, s.end, s.step)
}

func (w *world) nrql(query string, s span) (a nrqlAnswer) {
	result, err := w.nrqlEngine.Query(w.t.Context(), s.nrql(query), nrql.QueryOptions{})
	require.NoError(w.t, err, query)
	defer result.Close()
	var text bytes.Buffer
	_, err = result.WriteTo(&text)
	require.NoError(w.t, err)
	require.NoError(w.t, json.Unmarshal(text.Bytes(), &a))
	slices.SortStableFunc(a.Results, func(x, y map[string]any) int { return strings.Compare(fmt.Sprint(x["facet"]), fmt.Sprint(y["facet"])) })
	return a
}

func (w *world) nrqlReads(query string, s span) int64 {
	explanation, err := w.nrqlEngine.Explain(w.t.Context(), s.nrql(query), nrql.QueryOptions{})
	require.NoError(w.t, err, query)
	return explanation.SamplesRead
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// scrapes returns the times of one instance's samples, with gaps. Instance 0's fall on the edges of slots.
func scrapes(r *rand.Rand, instance int) (times []int64) {
	for t := firstDay + int64(instance)*17*second; t < firstDay+days*day-hour; t += minute {
		if r.IntN(500) == 0 {
			t += minute * r.Int64N(150)
		} else {
			times = append(times, t+int64(instance)*r.Int64N(50))
		}
	}
	return times
}

// generate returns series of every kind, and apart from them some of their samples that come late.
func generate(r *rand.Rand) (early, late []*input) {
	for instance := range 2 {
		g := generator{r, fmt.Sprint(instance), scrapes(r, instance)}
		early = slices.Concat(early, []*input{
			g.counter("requests_total", true), g.counter("untyped", false), g.gauge(), g.mixed(), g.histograms("latency", false),
			g.histograms("queue", true), g.deltas("sent_total", series.Counter, series.Whole), g.deltaHistograms(),
			g.deltas("wait", series.Histogram, series.Max), g.counter("size_sum", false), g.counter("size_count", false),
			g.counter("size_bucket", false, "le", "1"), g.counter("size_bucket", false, "le", "+Inf"),
			g.counter("pair_total", false, "prometheus_replica", "a"),
		})
		g.times = scrapes(r, instance+1)
		early = append(early, g.counter("pair_total", false, "prometheus_replica", "b"))
	}
	for _, in := range early {
		at, rest := r.IntN(len(in.samples)-1500), *in
		rest.samples = slices.Clone(in.samples[at : at+1+r.IntN(100)])
		in.samples = slices.Delete(in.samples, at, at+len(rest.samples)-1)
		if last := &rest.samples[len(rest.samples)-1]; last.H.IsZero() && !math.IsNaN(last.V) {
			last.V++ // This one replaces a sample.
		}
		late = append(late, &rest)
	}
	r.Shuffle(len(late), func(i, j int) { late[i], late[j] = late[j], late[i] })
	return early, late
}

type generator struct {
	*rand.Rand
	instance string
	times    []int64
}

func (g generator) input(metric string, pairs ...string) *input {
	return newInput(metric, append(pairs, "instance", g.instance)...)
}

// spoil now and then gives a stale marker or another odd value in place of v.
func (g generator) spoil(v float64) float64 {
	if g.IntN(300) > 0 {
		return v
	}
	stale := math.Float64frombits(value.StaleNaN)
	return pick(g.Rand, stale, stale, stale, math.NaN(), math.NaN(), math.Inf(1), math.Copysign(0, -1))
}

func (g generator) counter(metric string, withStarts bool, pairs ...string) *input {
	in := g.input(metric, pairs...)
	var start int64
	total := 0.0
	for i, t := range g.times {
		if i == 0 || g.IntN(200) == 0 {
			if total = pick(g.Rand, 0, 0, total/2, total); withStarts {
				start = t - 1 - g.Int64N(minute)
			}
		}
		total += float64(g.IntN(100)) / 4
		in.add(start, t, g.spoil(total))
	}
	return in
}

func (g generator) gauge() *input {
	in := g.input("load")
	for i, t := range g.times {
		if i%1000 < 900 {
			in.add(0, t, g.spoil(float64(g.IntN(1000)-200)/10))
		} else {
			in.add(0, t, math.NaN())
		}
	}
	return in
}

// mixed goes up and down on every other day, and on the rest only up.
func (g generator) mixed() *input {
	in := g.input("mixed")
	for i, t := range g.times {
		in.add(0, t, g.spoil(float64(int64(i)+t/day%2*g.Int64N(500))))
	}
	return in
}

func (g generator) observe(h *histogram.FloatHistogram) codec.Histogram {
	for i := range h.PositiveBuckets {
		n := float64(g.IntN(4))
		h.PositiveBuckets[i], h.Count, h.Sum = h.PositiveBuckets[i]+n, h.Count+n, h.Sum+n*float64(i+1)
	}
	return codec.Histogram{Float: h.Copy()}
}

func emptyHistogram(schema int32) *histogram.FloatHistogram {
	return &histogram.FloatHistogram{Schema: schema, PositiveSpans: []histogram.Span{{Length: 3}}, PositiveBuckets: make([]float64, 3)}
}

func (g generator) histograms(metric string, gauge bool) *input {
	in, h := g.input(metric), emptyHistogram(0)
	for _, t := range g.times {
		if gauge {
			h = emptyHistogram(0)
			h.CounterResetHint = histogram.GaugeType
		} else if g.IntN(200) == 0 {
			h = emptyHistogram(g.Int32N(2))
		}
		sample := codec.Sample{T: t, H: g.observe(h)}
		if g.IntN(500) == 0 {
			sample.H.Float = &histogram.FloatHistogram{Sum: math.Float64frombits(value.StaleNaN)}
		}
		in.samples = append(in.samples, sample)
	}
	return in
}

func (g generator) deltas(metric string, kind series.Type, role series.Role) *input {
	in := g.input(metric)
	in.traits = series.Traits{Type: kind, Role: role, Delta: true}
	for i, t := range g.times[1:] {
		in.add(pick(g.Rand, g.times[i], g.times[i], g.times[i], 0, t-7*minute), t, g.spoil(float64(g.IntN(50))))
	}
	return in
}

func (g generator) deltaHistograms() *input {
	in := g.input("wait")
	in.traits = series.Traits{Type: series.Histogram, Delta: true}
	for i, t := range g.times[1:] {
		in.samples = append(in.samples, codec.Sample{ST: g.times[i], T: t, H: g.observe(emptyHistogram(0))})
	}
	return in
}
