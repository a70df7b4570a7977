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

func TestSparseDaysArePackedAndStillTakeCorrections(t *testing.T) {
	f := newFixture(t, series.Options{})
	samples := daily(160)
	f.write(named("m").with(samples...))
	f.flushHead()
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
	f.write(named("m").with(daily(10)...))
	f.flushHead()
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
