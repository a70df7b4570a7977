package fleet

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func testConfig(seed uint64, series int) Config {
	return Config{Seed: seed, Series: series, Start: time.Unix(1_700_000_000, 0), Interval: 30 * time.Second}
}

func take(config Config, slot, scrapes int) (*Host, *Run) {
	host, run := New(config).Host(slot, 0), &Run{}
	run.Take(host, 0, scrapes)
	return host, run
}

func TestAHostFollowsFromTheSeedAndItsSlotAlone(t *testing.T) {
	host, run := take(testConfig(1, 1000), 2, 50)
	inLargerFleet, sameRun := take(testConfig(1, 100_000), 2, 50)
	require.Equal(t, host.Target, inLargerFleet.Target)
	require.Equal(t, run, sameRun)

	withOtherSeed, otherRun := take(testConfig(2, 1000), 2, 50)
	require.NotEqual(t, host.Target, withOtherSeed.Target)
	require.NotEqual(t, run.Values(0), otherRun.Values(0))
}

func TestAFleetHasTheSeriesAskedForAllDistinct(t *testing.T) {
	f, distinct, names := New(testConfig(1, 7500)), map[string]bool{}, map[string]bool{}
	for slot := range f.Slots() {
		host := f.Host(slot, 0)
		require.Equal(t, 5, host.Target.Len())
		for series := range host.Series {
			distinct[host.Labels(series).String()] = true
			names[host.Labels(series).Get("__name__")] = true
		}
	}
	require.Len(t, distinct, 7500)
	require.Len(t, names, len(MetricNames()))
}

func TestAboutAThirdOfTheSeriesAreConstant(t *testing.T) {
	host, run := take(testConfig(1, 250), 0, 720)
	constants := 0
	for series := range host.Series {
		if slices.Min(run.Values(series)) == slices.Max(run.Values(series)) {
			constants++
		}
	}
	require.InDelta(t, 1.0/3, float64(constants)/float64(len(host.Series)), 0.04)
}

func TestScrapesKeepTheirOffsetWithOccasionalJitter(t *testing.T) {
	config := testConfig(1, 250)
	host, run := take(config, 0, 2000)
	jittered := 0
	for scrape, at := range run.Times {
		late := at - New(config).Time(scrape).UnixMilli()
		require.Less(t, late, config.Interval.Milliseconds())
		require.GreaterOrEqual(t, late, host.offset)
		if late != host.offset {
			jittered++
		}
	}
	require.InDelta(t, 100, jittered, 40)
}

func TestCountersFallOnlyAtARestartAndHistogramsAddUp(t *testing.T) {
	const scrapes = 10_000
	host, run := take(testConfig(1, 250), 0, scrapes)
	falls := 0
	for _, instrument := range host.Instruments {
		for series := instrument.First; series < instrument.End && instrument.Type != Gauge; series++ {
			for i, values := 1, run.Values(series); i < scrapes; i++ {
				if values[i] < values[i-1] {
					require.Equal(t, run.Times[i-1], run.Since[i], "%s fell", host.Series[series])
					falls++
				}
			}
		}
		if instrument.Type == Histogram {
			buckets, sum, count := host.Values[instrument.First:instrument.End-2], host.Values[instrument.End-2], host.Values[instrument.End-1]
			require.True(t, slices.IsSorted(buckets))
			require.Equal(t, buckets[len(buckets)-1], count)
			require.NotEqual(t, math.Round(sum*1e6)/1e6, sum, "the sum has full precision")
		}
	}
	require.Positive(t, falls)
}

func TestDeltasCoverTheTimeSinceThePreviousScrape(t *testing.T) {
	config := testConfig(1, 250)
	config.Delta = true
	host, run := take(config, 0, 100)
	require.Equal(t, run.Times[:99], run.Since[1:])
	require.Equal(t, "idle", host.Series[0].Get("mode"))
	require.Less(t, slices.Max(run.Values(0)), 2*config.Interval.Seconds())
}

func TestChurnReplacesATenthOfTheHostsAtATime(t *testing.T) {
	config := testConfig(1, 100*SeriesPerHost)
	config.ChurnEvery = 20
	f := New(config)
	for scrape, want := range map[int]int{19: 0, 20: 10, 21: 0, 40: 10, 220: 10} {
		replaced := 0
		for slot := range f.Slots() {
			if f.Host(slot, scrape).Target.Get("instance") != f.Host(slot, scrape-1).Target.Get("instance") {
				replaced++
			}
		}
		require.Equal(t, want, replaced, "scrape %d", scrape)
	}
}
