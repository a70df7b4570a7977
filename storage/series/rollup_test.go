package series_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// every returns samples of one value from one time up to another.
func every(interval, from, to int64, v float64) (samples []codec.Sample) {
	for t := from; t < to; t += interval {
		samples = append(samples, at(t, v))
	}
	return samples
}

// rolledSum adds up a query's samples, from the rollups wherever they serve. Both tiers and the
// estimate must agree. Beyond says whether any stood for expired samples.
func (f *fixture) rolledSum(q series.Query) (sum float64, beyond bool) {
	f.t.Helper()
	for i, slot := range []int64{hour, 5 * minute, 0} {
		selection, err := f.Select(context.Background(), q)
		require.NoError(f.t, err)
		history, total := selection.History(), 0.0
		add := func(_ int, samples *codec.Samples) error {
			for _, v := range samples.V {
				total += v
			}
			return nil
		}
		take := func(i int, r *series.Rollup) (bool, error) { return slot > 0, add(i, r.Column(series.Sums)) }
		for part := range selection.Parts() {
			if slot > 0 {
				err = errors.Join(err, history.ReadRollups(context.Background(), part, nil, slot, take, add))
			} else {
				err = errors.Join(err, history.Read(context.Background(), part, nil, add))
			}
		}
		selection.Close()
		require.NoError(f.t, err)
		if i == 0 {
			sum, beyond = total, history.Resolution() > 0
		}
		require.Equal(f.t, sum, total, "in slots of %d ms", slot)
	}
	return sum, beyond
}

func (f *fixture) expectSum(q series.Query, want float64, wantBeyond bool) {
	f.t.Helper()
	sum, beyond := f.rolledSum(q)
	require.Equal(f.t, want, sum)
	require.Equal(f.t, wantBeyond, beyond)
}

func TestRollupsOutliveRawSamples(t *testing.T) {
	for name, interval := range map[string]int64{"dense": minute, "packed": 2 * hour} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, series.Options{Buckets: 2, RollupRetention: days(20), Policy: series.Policy{Retention: days(7)}})
			f.write(named("m", "host", "a").with(every(interval, today-6*day, today, 1)...))
			perDay := float64(day / interval)
			f.flushHead()

			// Retention comes round before the days are rolled up, and has to leave them.
			f.now.Add(10 * day)
			require.NoError(t, f.Expire(t.Context(), days(10)))
			f.expectSum(f.ever(), 6*perDay, false)

			f.wait(time.Minute)
			f.wait(time.Minute)
			f.opts.RollupRetention = 0 // The store's own holds.
			f.inEveryState(func() {
				f.expect(f.ever())
				f.expectSum(f.ever(`{host="a"}`), 6*perDay, true)
				require.Equal(t, []string{"a"}, f.values(f.query(today-day, today), "host"))
			})

			f.wait(days(8))
			f.inEveryState(func() { f.expectSum(f.ever(), 2*perDay, true) })
			f.wait(days(40))
			f.inEveryState(func() {
				f.expectSum(f.ever(), 0, false)
				require.Empty(t, f.values(f.ever(), "host"))
			})
		})
	}
}

func TestLateSampleInTheHeadIsRolledUpBeforeItsDayExpires(t *testing.T) {
	f := newFixture(t, series.Options{RollupRetention: days(20), Policy: series.Policy{Retention: days(2)}})
	f.write(named("m").with(every(minute, today-day, today, 1)...))
	require.NoError(t, f.Flush(t.Context()))
	f.write(named("m").with(at(today-day+90*second, 1000)))
	f.now.Add(3 * day)
	require.NoError(t, f.Expire(t.Context(), days(3)))
	f.expectSum(f.ever(), 2440, false)
	f.wait(2 * time.Hour)
	f.wait(time.Minute)
	f.expectSum(f.ever(), 2440, true)
}

func TestHistoryPastTheRawRetentionIsKeptAsRollups(t *testing.T) {
	f := newFixture(t, series.Options{Buckets: 1, RollupRetention: days(20), Policy: series.Policy{Retention: days(2)}})
	history := every(minute, today-10*day, today-8*day, 1)
	require.ErrorContains(t, f.offer(named("m").with(at(today-21*day, 1))).Err, "older than the longest retention")
	// The second round finds the days expired already. The third repeats the first.
	for round, metric := range []string{"m", "n", "m"} {
		f.write(named(metric).with(history...))
		f.wait(time.Minute)
		for range 3 {
			f.wait(2 * time.Hour)
		}
		f.expect(f.ever())
		f.inEveryState(func() { f.expectSum(f.ever(), float64(min(round+1, 2)*len(history)), true) })
	}
}

func TestRetentionRulesLeaveRollups(t *testing.T) {
	f := newFixture(t, series.Options{Buckets: 1, RollupRetention: days(20)})
	rule := series.RetentionRule{Matchers: f.ever("short").Selectors[0], Retention: days(1)}
	f.opts.Policy.RetentionRules = []series.RetentionRule{rule}
	f.restart()
	morning := every(minute, today-3*day, today-3*day+6*hour, 1)
	f.write(named("short").with(morning...), named("long").with(morning...))
	for range 3 {
		f.wait(2 * time.Hour)
	}
	f.expect(f.ever("short"))
	f.expectSum(f.ever("short"), 360, true)
	f.expectSum(f.ever("long"), 360, false)

	// An hour that is sent again, whole or in part, does not count twice. A new hour counts.
	f.write(named("short").with(morning[:90]...), named("short").with(at(today-3*day+7*hour, 1000)), named("long").with(at(today-3*day+second, 1000)))
	check := func() {
		f.expectSum(f.ever("short"), 1360, true)
		f.expectSum(f.ever("long"), 1360, false)
	}
	check()
	for range 3 {
		f.wait(days(1))
	}
	f.expect(f.ever("short"))
	f.inEveryState(check)

	f.wait(days(20))
	require.Equal(t, []string{"long"}, f.values(f.ever(), "__name__"))
	f.expectSum(f.ever(), 1360, false)
}

func TestDeletionReachesExpiredRollups(t *testing.T) {
	f := newFixture(t, series.Options{RollupRetention: days(90), Policy: series.Policy{Retention: days(40)}})
	samples := every(minute, today-35*day+second, today-30*day, 1)
	f.write(named("m", "host", "a").with(samples...), named("m", "host", "b").with(samples...),
		named("d").deltas(over(today-35*day, today-35*day+minute, 5), over(today-35*day+hour, today-35*day+61*minute, 7), over(today-minute, today, 1)))
	require.NoError(t, f.Flush(t.Context()))
	f.wait(days(20))

	f.delete(f.ever(`{host="a"}`))
	f.delete(f.query(today-34*day+10*minute, today-31*day+20*minute, `{host="b"}`))
	f.delete(f.query(today-35*day, today-35*day+10*minute, "d"))
	f.inEveryState(func() {
		f.expectSum(f.ever("m"), 2*1440-10, true)
		require.Equal(t, []string{"b"}, f.values(f.ever(), "host"))
		require.Empty(t, f.values(f.query(today-33*day, today-31*day-1), "host"))
		f.expect(f.query(today, today, "d"), at(today, 8))
	})
}

func TestSizeLimitTakesRawSamplesFirst(t *testing.T) {
	f, r := newFixture(t, series.Options{Buckets: 1, RollupRetention: days(90)}), rand.New(rand.NewPCG(1, 1))
	samples, want := every(second, today-3*day, today, 0), 0.0
	for i := range samples {
		samples[i].V = float64(r.IntN(1 << 30))
		want += samples[i].V
	}
	f.write(named("m").with(samples...))
	require.NoError(t, f.Flush(t.Context()))
	f.SetPolicy(series.Policy{RetentionSize: 900 << 10})
	f.wait(time.Minute)
	f.expect(f.query(0, today-2*day-1))
	selection, err := f.Select(t.Context(), f.ever())
	require.NoError(t, err)
	defer selection.Close()
	require.NoError(t, selection.History().ReadRollups(t.Context(), 0, nil, hour, func(_ int, r *series.Rollup) (bool, error) {
		for _, v := range r.Column(series.Sums).V {
			want -= v
		}
		return true, nil
	}, nil))
	require.Zero(t, want)
}

func TestPowerLossLeavesRollupsRightOrDue(t *testing.T) {
	disk := newFailingDisk(3)
	opts := series.Options{Buckets: 1, RollupRetention: days(90), Policy: series.Policy{Retention: days(3)}}
	f := openFixture(t, disk, opts)
	settle := func() { f.wait(2 * time.Hour); f.wait(2 * time.Hour) }
	steps := []struct {
		do  func()
		sum float64
	}{
		{func() { f.write(named("m").with(every(minute, today-2*day+second, today, 1)...)) }, 2880},
		{settle, 2880},
		{func() { f.write(named("m").with(at(today-day-hour, 1000))) }, 3880},
		{settle, 3880},
		{func() { f.delete(f.query(today-day-7*minute, today-day+13*minute, "m")) }, 3860},
		{func() { f.wait(days(5)); settle() }, 3860},
		{func() { f.delete(f.query(today-day-30*minute, today-day+30*minute, "m")) }, 3820},
	}
	for i, s := range steps {
		disk.begin(i)
		s.do()
	}
	f.expectSum(f.ever(), 3820, true)
	f.shut()

	during := map[int]int{}
	for _, c := range disk.crashes {
		recovered, allowed := openFixture(t, c.fs, opts), []float64{steps[c.step].sum, 0}
		if c.step > 0 {
			allowed[1] = steps[c.step-1].sum
		}
		recovered.now.Store(f.now.Load())
		sum, _ := recovered.rolledSum(recovered.ever())
		require.Contains(t, allowed, sum, "during step %d", c.step)
		for range 3 {
			recovered.wait(days(3))
		}
		recovered.expect(recovered.ever())
		recovered.expectSum(recovered.ever(), sum, sum > 0)
		recovered.shut()
		during[c.step]++
	}
	require.Len(t, during, len(steps))
}

func TestReadUnderWayAsSamplesExpireMissesNothing(t *testing.T) {
	f := newFixture(t, series.Options{Buckets: 1, RollupRetention: days(90), Policy: series.Policy{Retention: days(3)}})
	f.write(named("m").with(every(minute, today-day+second, today, 1)...))
	require.NoError(t, f.Flush(context.Background()))
	selection, err := f.Select(context.Background(), f.ever())
	require.NoError(t, err)
	defer selection.Close()

	// The filter runs once the read has chosen the raw samples, and before it has them.
	history, count := selection.History(), 0
	keep := func(int) bool {
		f.wait(days(5))
		return true
	}
	require.NoError(t, history.Read(context.Background(), 0, keep, func(_ int, samples *codec.Samples) error {
		count = samples.Len()
		return nil
	}))
	require.Equal(t, 1440, count)
	require.Positive(t, history.Resolution())
}
