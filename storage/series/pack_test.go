package series_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

func daily(count int64) (samples []codec.Sample) {
	for back := count; back > 0; back-- {
		samples = append(samples, at(today-back*day, float64(back)))
	}
	return samples
}

func (f *fixture) rowsRead(q series.Query) int64 {
	selection, err := f.Select(context.Background(), q)
	require.NoError(f.t, err)
	defer selection.Close()
	for part := range selection.Parts() {
		require.NoError(f.t, selection.Read(context.Background(), part, nil, func(int, *codec.Samples) error { return nil }))
	}
	explanation, err := selection.Explain(context.Background())
	require.NoError(f.t, err)
	return explanation.RowsRead
}

// trickle flushes the samples of m a few at a time, as they would come day by day.
func (f *fixture) trickle(samples []codec.Sample) {
	for few := range slices.Chunk(samples, 3) {
		f.write(named("m").with(few...))
		f.flushHead()
	}
}

func TestSparseBackfillsGoStraightIntoPacks(t *testing.T) {
	f, g, samples := newFixture(t, series.Options{}), newGenerator(1), daily(160)
	for some := range slices.Chunk(g.Perm(len(samples)), 40) {
		for _, i := range some {
			f.write(named("m").with(at(samples[i].T, -1)), named("m").with(samples[i]))
		}
		f.flushHead()
	}
	require.EqualValues(t, 3, f.rowsRead(f.ever("m")))

	// One correction makes a row, which must not hide the next.
	f.write(named("m").with(at(samples[5].T, -2)))
	f.flushHead()
	for i := range 10 {
		samples[i].V += 1000
	}
	f.write(named("m").with(samples[:10]...))
	f.inEveryState(func() { f.expect(f.ever("m"), samples...) })
}

func TestLookUpsOverManyDaysFindEveryValue(t *testing.T) {
	f, samples := newFixture(t, series.Options{}), daily(200)
	f.write(named("m", "instance", "always").with(samples...), named("m", "instance", "once").with(samples[100]), named("n", "zone", "z").with(samples[3]))
	f.inEveryState(func() {
		require.Equal(t, []string{"always", "once"}, f.values(f.ever(), "instance"))
		require.Equal(t, []string{"always"}, f.values(f.query(samples[101].T, today), "instance"))
		names, err := f.LabelNames(t.Context(), f.ever())
		require.NoError(t, err)
		require.Equal(t, []string{"__name__", "instance", "zone"}, names)
	})
}

func TestBackfillRevivesNoExpiredDay(t *testing.T) {
	f, samples := newFixture(t, series.Options{Buckets: 1, Policy: series.Policy{Retention: days(20)}}), daily(19)
	f.write(named("m").with(samples...))
	f.flushHead()
	f.wait(days(8))
	f.SetPolicy(series.Policy{})
	f.write(named("other").with(daily(25)...))
	f.inEveryState(func() { f.expect(f.ever("m"), samples[7:]...) })
}

func TestSparseDaysArePackedAndStillTakeCorrections(t *testing.T) {
	f := newFixture(t, series.Options{})
	samples := daily(160)
	f.trickle(samples)
	require.EqualValues(t, 160, f.rowsRead(f.ever("m")))
	f.wait(days(1))
	require.EqualValues(t, 3, f.rowsRead(f.ever("m")))

	samples[70].V = -1
	f.write(named("m").with(samples[70]))
	f.inEveryState(func() { f.expect(f.ever("m"), samples...) })
	require.EqualValues(t, 3, f.rowsRead(f.ever("m")))

	gap := f.query(samples[10].T, samples[80].T, "m")
	f.delete(gap)
	f.inEveryState(func() {
		f.expect(f.ever("m"), slices.Concat(samples[:10], samples[81:])...)
		require.Empty(t, f.values(gap, "__name__"))
	})
}

func TestPackedDaysExpireOneByOne(t *testing.T) {
	rule := series.RetentionRule{Tenant: "default", Retention: days(20)}
	for _, policy := range []series.Policy{{Retention: days(20)}, {RetentionRules: []series.RetentionRule{rule}}} {
		f := newFixture(t, series.Options{Policy: policy})
		samples := daily(19)
		f.write(named("m").with(samples...))
		require.NoError(t, f.Flush(context.Background()))
		f.wait(days(5))
		f.write(named("m").with(at(today, 0)))
		f.inEveryState(func() { f.expect(f.ever("m"), append(samples[4:], at(today, 0))...) })
	}
}

func TestSelectionOutlivesPacking(t *testing.T) {
	f := newFixture(t, series.Options{})
	f.trickle(daily(10))
	selection, err := f.Select(context.Background(), f.query(0, math.MaxInt64, "m"))
	require.NoError(t, err)
	defer selection.Close()
	// The filter runs as the read is planned, just before its rows go.
	count, packed := 0, false
	keep := func(int) bool {
		if !packed {
			packed = true
			require.NoError(t, f.Flush(context.Background()))
		}
		return true
	}
	require.NoError(t, selection.Read(context.Background(), 0, keep, func(_ int, samples *codec.Samples) error {
		count = samples.Len()
		return nil
	}))
	require.Equal(t, 10, count)
}
