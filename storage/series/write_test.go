package series_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/tsdbutil"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/tablet"
)

func TestBadSeriesDoNotSinkGoodOnes(t *testing.T) {
	broken := tsdbutil.GenerateTestHistogram(1)
	broken.Count++
	var many []string
	for i := range 128 {
		many = append(many, fmt.Sprint("l", i), "v")
	}
	one := at(today, 1)
	for message, bad := range map[string]input{
		`bad{a="1", a="2"}: it repeats the label name "a"`: named("bad", "a", "1", "a", "2").with(one),
		"no metric name":                    named("", "a", "1").with(one),
		"empty name":                        named("bad", "", "1").with(one),
		"not valid UTF-8":                   named("bad\xffmin").with(one),
		"limit of 128 labels":               named("bad", many...).with(one),
		"limit of 1024 bytes for a name":    named("bad", strings.Repeat("n", 1025), "v").with(one),
		"limit of 16384 bytes for a value":  named("bad", "a", strings.Repeat("v", 16385)).with(one),
		"more than 24 hours ahead":          named("bad").with(at(today+365*day, 1)),
		"before 1970":                       named("bad").with(at(-1, 1)),
		"older than the longest retention":  named("bad").with(at(today-11*day, 1)),
		"start timestamp 92233720368547758": named("bad").with(over(math.MaxInt64, today, 1)),
		"invalid histogram":                 named("bad").with(codec.Sample{T: today, H: codec.Histogram{Int: broken}}),
	} {
		f := newFixture(t, series.Options{Buckets: 2, Policy: series.Policy{Retention: 240 * time.Hour}})
		result := f.offer(named("good").with(one), bad, named("good").with(at(today+23*hour, 2)))
		require.ErrorContains(t, result.Err, message)
		require.Less(t, len(result.Err.Error()), 1000)
		require.Equal(t, series.Counts{Samples: 2}, result.Written)
		require.Len(t, result.Refusals, 1)
		require.Equal(t, 1, result.Refusals[0].Entry)
		f.expect(f.ever(), one, at(today+23*hour, 2))
	}
}

func TestEveryKindOfDataSurvives(t *testing.T) {
	f := newFixture(t, series.Options{})
	reset, notReset := tsdbutil.GenerateTestHistogram(1), tsdbutil.GenerateTestHistogram(2)
	reset.CounterResetHint, notReset.CounterResetHint = histogram.CounterReset, histogram.NotCounterReset
	in := named("latency", "http_status", "200").with(
		over(5, today-1, 0.1), codec.Sample{T: today, H: codec.Histogram{Int: reset}}, codec.Sample{T: today + 1, H: codec.Histogram{Int: notReset}})
	in.Traits = series.Traits{
		Type: series.Histogram, Role: series.Sum, OriginalName: "http.latency",
		Attributes: []series.Attribute{{Label: "http_status", Original: "http.status", Kind: series.Number}},
	}
	in.Metadata = series.Metadata{Family: "latency", Type: "histogram", Help: "How long.", Unit: "s"}
	in.exemplars = []exemplar.Exemplar{
		{Labels: labels.FromStrings("trace_id", "a"), Value: 1, Ts: today - 1, HasTs: true},
		{Labels: labels.FromStrings("trace_id", "b"), Value: 2, Ts: today, HasTs: true},
	}
	least := named("latency").with(at(today, 0.01))
	least.Traits.Role = series.Min
	f.write(in, least)
	f.flushHead()
	f.write(in, named("latency", "http_status", "200").with(in.samples[0]))

	stored := notReset.Copy()
	stored.CounterResetHint = histogram.UnknownCounterReset
	f.inEveryState(func() {
		f.expect(f.ever(), in.samples[0], in.samples[1], codec.Sample{T: today + 1, H: codec.Histogram{Int: stored}})
		require.Equal(t, []series.Metadata{in.Metadata}, f.metadata())
		require.Empty(t, f.as("other").metadata())

		selection, err := f.Select(context.Background(), f.ever("latency"))
		require.NoError(t, err)
		defer selection.Close()
		require.Equal(t, &in.Traits, selection.Traits(0))
		var exemplars []exemplar.Exemplar
		require.NoError(t, selection.ReadExemplars(context.Background(), func(_ int, found []exemplar.Exemplar) error {
			exemplars = found
			return nil
		}))
		require.Equal(t, in.exemplars, exemplars)

		hidden := f.ever(`{__name__!="latency"}`)
		require.Empty(t, f.values(hidden, "__name__"))
		hidden.Hidden = true
		require.Equal(t, []string{series.HiddenName("latency", series.Min)}, f.values(hidden, "__name__"))
		f.expect(hidden, at(today, 0.01))
	})
}

func TestDenseSeriesAndLargeCatalogsSpanCells(t *testing.T) {
	f := newFixture(t, series.Options{Buckets: 1})
	r := rand.New(rand.NewPCG(1, 2))
	dense := make([]codec.Sample, 150_000)
	for i := range dense {
		dense[i] = at(today+int64(i), r.Float64())
	}
	f.write(named("dense").with(dense[50_000:]...))
	f.flushHead()
	f.write(named("dense").with(dense[:60_000]...))
	long := strings.Repeat("m", 500)
	var wide []input
	for i := range 100 {
		wide = append(wide, named(long, "instance", fmt.Sprintf("%016000d", i)).with(at(today, 1)))
	}
	f.write(wide...)
	f.inEveryState(func() {
		found, err := readSamples(f.Store, f.ever("dense"))
		require.NoError(t, err)
		require.True(t, text(dense...) == text(found[`{__name__="dense"}`]...))
		require.Len(t, f.read(f.ever(long)), 100)
		require.Equal(t, []string{"dense", long}, f.values(f.ever(), "__name__"))
	})
	f.delete(f.query(today+10, math.MaxInt64, "dense"))
	f.delete(f.ever(`{instance=~".*[1-9]"}`))
	f.expect(f.ever("dense"), dense[:10]...)
	require.Len(t, f.read(f.ever(long)), 10)
}

func TestCorrectionWinsAfterTheClockGoesBack(t *testing.T) {
	f := newFixture(t, series.Options{})
	f.write(named("m").with(at(today-730*day, 9)))
	f.flushHead()
	f.now.Add(-365 * day)
	f.restart()
	f.write(named("m").with(at(today-730*day, 2), at(today, 3)))
	f.inEveryState(func() { f.expect(f.ever("m"), at(today-730*day, 2), at(today, 3)) })
}

func TestSeriesLimitsRefuseOnlyTheOffender(t *testing.T) {
	f := newFixture(t, series.Options{Policy: series.Policy{Limits: series.Limits{SeriesPerMetric: 2, SeriesPerTenant: 3, Series: 5, Tenants: 2}}})
	pod := func(metric, name string) input { return named(metric, "pod", name).with(at(f.now.Load(), 1)) }
	f.write(pod("a", "1"), pod("a", "2"))
	require.ErrorContains(t, f.offer(pod("a", "3")).Err, "limit of 2 active series for a metric")
	f.write(pod("a", "1"), pod("b", "1"))
	require.ErrorContains(t, f.offer(pod("c", "1")).Err, "limit of 3 active series for a tenant")
	f.as("second").write(pod("a", "1"), pod("a", "2"))
	require.ErrorContains(t, f.as("second").offer(pod("b", "1")).Err, "limit of 5 active series")
	require.ErrorContains(t, f.as("third").offer(pod("a", "1")).Err, "limit of 2 tenants")

	c := f.Cardinality("default", 10)
	require.Equal(t, []series.Tally{{Name: "a", Count: 2}, {Name: "b", Count: 1}}, c.SeriesByMetric)
	require.Equal(t, []series.Tally{{Name: "a", Count: 1}, {Name: "c", Count: 1}}, c.RefusedByMetric)

	require.Equal(t, f.now.Load(), c.MaxTime)
	require.Zero(t, f.Cardinality("third", 10).MaxTime)

	// Quiet series leave and make room, while one that goes on stays.
	for range 2 {
		f.now.Add(hour)
		f.write(pod("a", "1"))
		require.NoError(t, f.Maintain(context.Background(), time.Hour))
	}
	require.Equal(t, 1, f.Cardinality("default", 10).Series)
	f.write(pod("a", "3"))
	require.Equal(t, []string{"1", "2", "3"}, f.values(f.ever("a"), "pod"))
}

func TestMemoryLimitKeepsRoomForSmallMetrics(t *testing.T) {
	f := newFixture(t, series.Options{Memory: 4 << 20})
	var flood []input
	for i := range 5000 {
		flood = append(flood, named("runaway", "id", fmt.Sprint(i)).with(at(today, 1)))
	}
	result := f.offer(flood...)
	require.ErrorContains(t, result.Err, "memory limit")
	require.InDelta(t, 3000, result.Written.Samples, 500)
	f.write(named("modest").with(at(today, 1)))
}

func TestLayoutIsFixedAtCreation(t *testing.T) {
	fs := vfs.NewMem()
	openFixture(t, fs, series.Options{Buckets: 4, Promote: []string{"pod"}}).shut()
	engine, err := tablet.Open("data", tablet.Options{FS: fs})
	require.NoError(t, err)
	defer func() { require.NoError(t, engine.Close()) }()

	_, err = series.Open(context.Background(), engine, series.Options{Buckets: 8})
	require.ErrorContains(t, err, "created with 4 buckets")
	_, err = series.Open(context.Background(), engine, series.Options{Promote: []string{"job"}})
	require.ErrorContains(t, err, `promotes "pod"`)
	store, err := series.Open(context.Background(), engine, series.Options{})
	require.NoError(t, err)
	require.Equal(t, 4, store.Layout().Buckets)
	require.NoError(t, store.Close())
	_, err = tryWrite(store, "default", named("m").with(at(0, 1)))
	require.ErrorIs(t, err, series.ErrClosed)
}

func TestChangesReachBackToTheEarliestWrite(t *testing.T) {
	f := newFixture(t, series.Options{})
	before := f.Stamp()
	f.write(named("m").with(at(today, 1)))
	between := f.Stamp()
	f.write(named("d").deltas(over(today+minute, today+hour, 1)))
	for i := range int64(600) {
		f.write(named("m").with(at(today+hour+i, 1)))
	}
	require.Equal(t, today, f.ChangedSince("default", before))
	require.LessOrEqual(t, f.ChangedSince("default", between), today+minute)
	require.EqualValues(t, math.MaxInt64, f.ChangedSince("other", before))
	latest := f.Stamp()
	require.EqualValues(t, math.MaxInt64, f.ChangedSince("default", latest))
	f.delete(f.query(today, today, "m"))
	require.LessOrEqual(t, f.ChangedSince("default", latest), today)
}
