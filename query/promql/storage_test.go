package promql

import (
	"math"
	"slices"
	"testing"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/scan"
)

func anyName() *labels.Matcher { return labels.MustNewMatcher(labels.MatchNotEqual, "__name__", "") }

func TestSelectIsSortedAndSkipsEmptySeries(t *testing.T) {
	e := newTestEngine(t, scan.Options{}, Options{})
	data := fleet(700, 10)
	data["early"] = ramp(1)
	write(t.Context(), t, e, data)
	write(tenant.NewContext(t.Context(), "other"), t, e, map[string][]sample{"secret": ramp(10)})

	q, err := e.Storage().Querier(minute(2).UnixMilli(), minute(5).UnixMilli())
	require.NoError(t, err)
	defer q.Close()
	var found []labels.Labels
	set := q.Select(t.Context(), true, nil, anyName())
	for set.Next() {
		samples, err := storage.ExpandSamples(set.At().Iterator(nil), nil)
		require.NoError(t, err)
		require.Len(t, samples, 4)
		found = append(found, set.At().Labels())
	}
	require.NoError(t, set.Err())
	require.Len(t, found, 700)
	require.True(t, slices.IsSortedFunc(found, labels.Compare))

	values, _, err := q.LabelValues(t.Context(), "job", &storage.LabelHints{Limit: 2})
	require.NoError(t, err)
	require.Equal(t, []string{"j0", "j1"}, values)
}

func TestResetHintsFollowALateWrite(t *testing.T) {
	const unknown, notReset = histogram.UnknownCounterReset, histogram.NotCounterReset
	e := newTestEngine(t, scan.Options{}, Options{})
	at := func(t int64, count float64) sample {
		return sample{t: t, h: &histogram.FloatHistogram{Count: count, ZeroCount: count, CounterResetHint: notReset}}
	}
	hints := func() (hints []histogram.CounterResetHint) {
		q, err := e.Storage().Querier(math.MinInt64, math.MaxInt64)
		require.NoError(t, err)
		defer q.Close()
		set := q.Select(t.Context(), false, nil, anyName())
		require.True(t, set.Next())
		for it := set.At().Iterator(nil); it.Next() != chunkenc.ValNone; {
			_, h := it.AtFloatHistogram(nil)
			hints = append(hints, h.CounterResetHint)
		}
		return hints
	}
	write(t.Context(), t, e, map[string][]sample{"h": {at(10, 1), at(30, 2)}})
	require.Equal(t, []histogram.CounterResetHint{unknown, notReset}, hints())
	write(t.Context(), t, e, map[string][]sample{"h": {at(20, 5)}})
	require.Equal(t, []histogram.CounterResetHint{unknown, notReset, unknown}, hints())
}

func TestAppenderStoresExemplarsAndNamesARefusal(t *testing.T) {
	s := newTestEngine(t, scan.Options{}, Options{}).Storage()
	good, trace := labels.FromStrings("__name__", "m"), exemplar.Exemplar{Labels: labels.FromStrings("trace_id", "a"), Value: 2, Ts: 5, HasTs: true}
	app := s.AppenderV2(t.Context())
	_, err := app.Append(0, labels.FromStrings("nameless", "yes"), 0, 5, 1, nil, nil, storage.AppendV2Options{})
	require.NoError(t, err)
	_, err = app.Append(0, good, 0, 5, 1, nil, nil, storage.AppendV2Options{Exemplars: []exemplar.Exemplar{trace}})
	require.NoError(t, err)
	require.ErrorContains(t, app.Commit(), "nameless")

	q, err := s.ExemplarQuerier(t.Context())
	require.NoError(t, err)
	results, err := q.Select(0, 10, []*labels.Matcher{anyName()})
	require.NoError(t, err)
	require.Len(t, results, 1)
	require.True(t, labels.Equal(good, results[0].SeriesLabels))
	require.True(t, slices.EqualFunc([]exemplar.Exemplar{trace}, results[0].Exemplars, exemplar.Exemplar.Equals))
}
