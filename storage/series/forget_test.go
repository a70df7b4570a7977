package series_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/series"
)

func (f *fixture) describe(families ...string) {
	batch := f.NewBatch(f.tenant)
	defer f.Release(batch)
	for _, family := range families {
		batch.AddMetadata(series.Metadata{Family: family, Help: "Some help."})
	}
	result, err := f.Append(f.t.Context(), batch, inputs{})
	require.NoError(f.t, err)
	require.NoError(f.t, result.Err)
}

func (f *fixture) families() (families []string) {
	for _, m := range f.metadata() {
		families = append(families, m.Family)
	}
	return families
}

func TestMetadataGoesAfterItsSamples(t *testing.T) {
	f := newFixture(t, series.Options{})
	f.SetPolicy(series.Policy{RetentionRules: []series.RetentionRule{{Matchers: f.ever(`{__name__!="kept"}`).Selectors[0], Retention: days(2)}}})
	f.describe("active", "active_not", "ended", "kept", "resent")
	f.write(named("ended").with(at(today, 1)), named("kept").with(at(today, 1)))
	for i := range 8 {
		f.write(named("active_count").with(at(f.now.Load(), 1)))
		f.describe("resent")
		if f.wait(days(1)); i < 2 {
			require.Len(t, f.families(), 5)
		}
	}
	f.inEveryState(func() { require.Equal(t, []string{"active", "kept", "resent"}, f.families()) })
}

func TestTenantWithNothingLeftFreesItsPlace(t *testing.T) {
	f := newFixture(t, series.Options{Policy: series.Policy{Limits: series.Limits{Tenants: 1}}})
	f.write(named("m").with(at(f.now.Load(), 1)))
	f.wait(days(1))
	require.ErrorContains(t, f.as("next").offer(named("m").with(at(today, 1))).Err, "limit of 1 tenants")
	stamp := f.Stamp()
	f.delete(f.ever("m"))
	f.wait(days(1))
	require.Empty(t, f.Tenants())
	require.LessOrEqual(t, f.ChangedSince("default", stamp), today)
	f.as("next").write(named("m").with(at(today, 1)))
}

func TestLateDeltaInTheHeadStaysInTheTotal(t *testing.T) {
	rule := series.RetentionRule{Tenant: "default", Retention: days(1)}
	for _, policy := range []series.Policy{{Retention: days(1)}, {RetentionRules: []series.RetentionRule{rule}}} {
		f := newFixture(t, series.Options{Policy: policy})
		f.write(named("d").deltas(at(today, 1)))
		f.wait(time.Duration(today+2*day-1000-f.now.Load()) * time.Millisecond)
		f.write(named("d").deltas(at(today+day-1, 10), at(today+day, 100)))
		f.wait(time.Minute)
		f.inEveryState(func() { f.expect(f.ever("d"), at(today+day, 111)) })
	}
}

func TestTotalOfASeriesThatARuleExpiredIsForgotten(t *testing.T) {
	f := newFixture(t, series.Options{Policy: series.Policy{RetentionRules: []series.RetentionRule{{Tenant: "default", Retention: days(1)}}}})
	f.write(named("soon").deltas(at(today, 5)), named("late").deltas(at(today, 5)))
	f.wait(days(399))
	f.write(named("soon").deltas(at(f.now.Load(), 1)))
	f.expect(f.ever("soon"), at(f.now.Load(), 6))
	f.wait(days(4))
	f.write(named("late").deltas(at(f.now.Load(), 1)))
	f.expect(f.ever("late"), at(f.now.Load(), 1))
}

func TestQuietMetricIsListedUntilItIsFlushed(t *testing.T) {
	f := newFixture(t, series.Options{Buckets: 1})
	f.write(named("quiet").with(at(f.now.Load()-hour, 1)), named("busy").with(at(f.now.Load(), 1)))
	f.Seal()
	names, err := f.MetricNames(t.Context(), f.ever())
	require.NoError(t, err)
	require.Equal(t, []string{"busy", "quiet"}, names)
}

func TestLateDeltasOfAnExpiredDayAddToItsTotal(t *testing.T) {
	for late := range int64(3) {
		rules := []series.RetentionRule{{Tenant: "default", Retention: days(1)}}
		f := newFixture(t, series.Options{RollupRetention: days(30), Policy: series.Policy{RetentionRules: rules}})
		f.write(named("d").deltas(at(today+hour, 100), at(today+2*hour, 200)))
		for range 3 {
			f.wait(days(1))
		}
		f.expect(f.ever("d"))
		for i := range late + 1 {
			f.write(named("d").deltas(at(today+(5+i)*hour, 1), at(today+hour, 100))) // The second is a retry.
		}
		require.NoError(t, f.Flush(t.Context()))
		now := f.now.Load()
		f.write(named("d").deltas(at(now, 1000)))
		f.inEveryState(func() { f.expect(f.query(now, now, "d"), at(now, float64(1301+late))) })
	}
}
