package series_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

func days(n int) time.Duration { return time.Duration(n) * 24 * time.Hour }

// wait lets time really pass.
func (f *fixture) wait(d time.Duration) {
	f.t.Helper()
	f.now.Add(d.Milliseconds())
	require.NoError(f.t, f.Maintain(context.Background(), d))
}

func TestRetentionDropsWholeDays(t *testing.T) {
	f := newFixture(t, series.Options{Policy: series.Policy{Retention: days(3)}})
	f.write(named("old").with(at(today-2*day, 1)), named("m").with(at(today-day-1, 1), at(today-day, 2)))
	f.wait(days(1))
	require.Len(t, f.read(f.ever()), 2)
	stamp := f.Stamp()
	f.wait(days(1))
	require.LessOrEqual(t, f.ChangedSince("default", stamp), today-2*day)
	f.inEveryState(func() {
		f.expect(f.ever(), at(today-day, 2))
		require.Equal(t, []string{"m"}, f.values(f.ever(), "__name__"))
	})
}

func TestClockJumpsExpireNothing(t *testing.T) {
	f := newFixture(t, series.Options{Policy: series.Policy{Retention: days(2)}})
	f.write(named("m").with(at(today-day, 1)))
	f.flushHead()
	for _, jump := range []int64{365 * day, -730 * day, 365 * day} {
		f.now.Add(jump)
		f.restart()
		for range 300 {
			require.NoError(t, f.Expire(context.Background(), time.Minute))
		}
		f.write(named("current").with(at(today+12*hour, 1)))
		f.expect(f.ever("m"), at(today-day, 1))
	}
}

func TestRetentionCatchesUpAfterDowntime(t *testing.T) {
	f := newFixture(t, series.Options{Policy: series.Policy{Retention: days(1)}})
	f.write(named("m").with(at(today, 1)))
	f.flushHead()
	f.now.Add(3 * day)
	f.restart()
	f.write(named("current").with(at(f.now.Load(), 1)))
	for range 150 {
		require.NoError(t, f.Expire(context.Background(), time.Minute))
	}
	f.expect(f.ever("m"))
}

func TestRetentionRules(t *testing.T) {
	f := newFixture(t, series.Options{})
	f.SetPolicy(series.Policy{Retention: days(3), RetentionRules: []series.RetentionRule{
		{Matchers: f.ever(`{keep="yes"}`).Selectors[0]},
		{Tenant: "brief", Retention: days(1)},
	}})
	for _, tenant := range []string{"default", "brief"} {
		f.as(tenant).write(named("m", "keep", "yes").with(at(today, 1)), named("m", "keep", "no").with(at(today, 1)))
	}
	f.wait(days(2))
	require.Equal(t, []string{"no", "yes"}, f.values(f.ever(), "keep"))
	require.Equal(t, []string{"yes"}, f.values(f.as("brief").ever(), "keep"))
	f.wait(days(2))
	f.inEveryState(func() {
		require.Equal(t, []string{"yes"}, f.values(f.ever(), "keep"))
		f.expect(f.ever(), at(today, 1))
	})
}

func TestRetentionSizeDropsTheOldestDays(t *testing.T) {
	f := newFixture(t, series.Options{Buckets: 1, Policy: series.Policy{RetentionSize: 1 << 20}})
	r := rand.New(rand.NewPCG(1, 2))
	for back := range int64(8) {
		noise := make([]codec.Sample, 40_000)
		for i := range noise {
			noise[i] = at(today-back*day+int64(i), r.Float64())
		}
		f.write(named("m", "back", fmt.Sprint(back)).with(noise...))
	}
	require.NoError(t, f.Flush(context.Background()))
	f.wait(time.Minute)
	require.Equal(t, []string{"0", "1", "2"}, f.values(f.ever(), "back"))
}

func TestDeltaTotalsOutliveRetention(t *testing.T) {
	rule := series.RetentionRule{Tenant: "default", Retention: days(2)}
	for _, policy := range []series.Policy{{Retention: days(2)}, {RetentionRules: []series.RetentionRule{rule}}} {
		f := newFixture(t, series.Options{Policy: policy})
		for i := range int64(6) {
			f.write(named("d").deltas(at(today+i*day, 1)))
			f.wait(days(1))
		}
		f.inEveryState(func() { f.expect(f.ever("d"), at(today+4*day, 5), at(today+5*day, 6)) })
		f.wait(days(10))
		f.write(named("d").deltas(at(f.now.Load(), 1)))
		f.inEveryState(func() { f.expect(f.ever("d"), at(f.now.Load(), 7)) })
	}
}
