package series_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

func stale(t int64) codec.Sample { return at(t, math.Float64frombits(value.StaleNaN)) }

func TestDeltasAddUpInAnyOrder(t *testing.T) {
	f := newFixture(t, series.Options{})
	start := today - 90*second
	points := []codec.Sample{over(start, start+minute, 5), over(start+minute, start+2*minute, 3), over(start+2*minute, start+3*minute, 4)}
	f.write(named("d").deltas(points[2], points[1]))
	f.flushHead()
	f.write(named("d").deltas(points[1], points[0]))
	f.inEveryState(func() {
		f.expect(f.ever("d"), at(start, 0), at(start+minute, 5), at(start+2*minute, 8), at(start+3*minute, 12))
		f.expect(f.query(today, today+hour, "d"), at(start+2*minute, 8), at(start+3*minute, 12))
		raw := f.ever("d")
		raw.RawDeltas = true
		f.expect(raw, points...)
	})
}

func TestDeltaThatStartsBeforeMidnightShowsOnThatDay(t *testing.T) {
	f := newFixture(t, series.Options{})
	f.write(named("d").deltas(over(today-minute, today+minute, 5), over(today-minute, today+minute, 7)))
	f.inEveryState(func() {
		f.expect(f.query(today-hour, today-1, "d"), at(today-minute, 0))
		f.expect(f.query(today, today+hour, "d"), at(today+minute, 12))
	})
	f.delete(f.query(today, today+hour, "d"))
	require.Empty(t, f.values(f.ever(), "__name__"))
}

func TestDeltaThatIsNotFiniteDoesNotSpoilTheTotal(t *testing.T) {
	f := newFixture(t, series.Options{})
	f.write(named("d").deltas(at(today-2, 1), at(today-1, math.Inf(1)), stale(today), at(today+1, 2)))
	f.inEveryState(func() {
		f.expect(f.ever("d"), at(today-2, 1), at(today-1, math.Inf(1)), stale(today), at(today+1, 3))
		f.expect(f.query(today+1, today+1, "d"), at(today+1, 3))
	})
}

func TestRawDeltasLeaveOutNoCumulativeSample(t *testing.T) {
	for _, switched := range []int64{today - 2*day + hour, today} {
		f := newFixture(t, series.Options{})
		cumulative, deltas := []codec.Sample{at(today-2*day, 5)}, []codec.Sample{over(switched, switched+minute, 2)}
		f.write(named("m").with(cumulative...), named("m").deltas(deltas...), named("m", "only", "deltas").deltas(deltas...))
		q := f.ever("m")
		q.RawDeltas = true
		f.inEveryState(func() {
			selection, err := f.Select(t.Context(), q)
			require.NoError(t, err)
			defer selection.Close()
			got := answer{}
			for part := range selection.Parts() {
				require.NoError(t, selection.Read(t.Context(), part, nil, func(i int, samples *codec.Samples) error {
					require.Equal(t, 1, samples.Len())
					got[fmt.Sprint(selection.Label(i, "only"), selection.Traits(i).Delta)] = text(samples.At(0))
					return nil
				}))
			}
			require.Equal(t, 3, selection.Len())
			require.Equal(t, answer{"false": text(cumulative...), "true": text(deltas...), "deltastrue": text(deltas...)}, got)
		})
	}
}

func TestDeltaHistogramsAddUp(t *testing.T) {
	f := newFixture(t, series.Options{})
	delta := func(t int64, schema int32) codec.Sample {
		h := &histogram.Histogram{Schema: schema, Count: 2, Sum: 1.5, PositiveSpans: []histogram.Span{{Length: 1}}, PositiveBuckets: []int64{2}}
		return codec.Sample{ST: t - minute, T: t, H: codec.Histogram{Int: h}}
	}
	total := func(t int64, count float64) codec.Sample {
		h := &histogram.FloatHistogram{Count: count, Sum: count * 0.75, PositiveSpans: []histogram.Span{{Length: 1}}, PositiveBuckets: []float64{count}}
		return codec.Sample{T: t, H: codec.Histogram{Float: h}}
	}
	f.write(named("h").deltas(delta(today-day, 0), delta(today+hour, 1)))
	f.inEveryState(func() { f.expect(f.query(today, today+day, "h"), total(today+hour-minute, 2), total(today+hour, 4)) })
}

// scrapes returns a counter of seconds as seen every 15 s, from one time up to another.
func scrapes(from, to int64) (samples []codec.Sample) {
	for t := from; t < to; t += 15 * second {
		samples = append(samples, at(t, float64(t/second)))
	}
	return samples
}

func TestReplicasReadAsOneSeries(t *testing.T) {
	start, end := today-10*minute, today+10*minute
	for _, offset := range []int64{0, 1, 7500, 14_000} {
		f := newFixture(t, series.Options{Buckets: 2})
		a := slices.Concat(scrapes(start, today-minute), []codec.Sample{stale(today - minute)}, scrapes(today+2*minute, end))
		f.write(named("m", "prometheus_replica", "b", "shard", "1").with(scrapes(start+offset, end)...))
		f.flushHead()
		f.write(named("m", "prometheus_replica", "a", "shard", "1").with(a...), named("m", "__replica__", "b", "shard", "2").with(at(today, 1)))
		f.inEveryState(func() {
			require.Empty(t, f.values(f.ever(), "prometheus_replica"))
			f.expect(f.ever(`m{shard="2"}`), at(today, 1))
			found, err := readSamples(f.Store, f.ever(`m{shard="1"}`))
			require.NoError(t, err)
			samples := found[`{__name__="m", shard="1"}`]
			require.InDelta(t, 80, len(samples), 1)
			for i := 1; i < len(samples); i++ {
				require.Greater(t, samples[i].V, samples[i-1].V)
				require.InDelta(t, 16*second, samples[i].T-samples[i-1].T, float64(9*second))
			}
			// The choice of replica owes nothing to the query's range.
			split := slices.IndexFunc(samples, func(s codec.Sample) bool { return s.T >= today })
			f.expect(f.query(start, today-1, `m{shard="1"}`), samples[:split]...)
			f.expect(f.query(today, end, `m{shard="1"}`), samples[split:]...)
		})
	}
}

func TestSeriesThatBothReplicasLoseGoesStale(t *testing.T) {
	f := newFixture(t, series.Options{})
	a, b := scrapes(today, today+minute), scrapes(today+5*second, today+minute)
	f.write(named("m", "__replica__", "a").with(append(a, stale(today+minute))...), named("m", "__replica__", "b").with(append(b, stale(today+65*second))...))
	f.expect(f.ever("m"), append(a, stale(today+65*second))...)
}
