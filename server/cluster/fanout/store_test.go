package fanout_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/tsdb/tsdbutil"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/server/cluster/clustertest"
	"github.com/salar/salar/server/cluster/fanout/fanouttest"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/seriestest"
)

// variety returns series of every kind, on enough hosts to reach every node.
func variety() (all []stored) {
	random := rand.New(rand.NewPCG(1, 1))
	for host := range 24 {
		of := func(metric string) stored {
			return stored{labels: labels.FromStrings("__name__", metric, "instance", fmt.Sprint("hôte=", host), fmt.Sprint("only", host%5), "x")}
		}
		floats, histograms, deltas := of("floats"), of("histograms"), of("deltas_total")
		deltas.traits = series.Traits{
			Type: series.Counter, Delta: true, OriginalName: "del.tas",
			Attributes: []series.Attribute{{Label: "instance", Original: "in.stance", Kind: series.Number}},
		}
		for k := range int64(30) {
			at, h := start+k*minute+random.Int64N(1000), codec.Histogram{Int: tsdbutil.GenerateTestHistogram(k)}
			if k%7 == 3 {
				h = codec.Histogram{Float: tsdbutil.GenerateTestCustomBucketsFloatHistogram(k)}
			}
			v := []float64{random.NormFloat64(), math.Float64frombits(value.StaleNaN), math.Inf(-1), math.Copysign(0, -1)}[k%4]
			floats.samples = append(floats.samples, codec.Sample{T: at, ST: start - k%2, V: v})
			histograms.samples = append(histograms.samples, codec.Sample{T: at, H: h})
			deltas.samples = append(deltas.samples, codec.Sample{T: at, ST: at - minute, V: float64(k)})
		}
		floats.exemplars = []exemplar.Exemplar{{Labels: labels.FromStrings("trace_id", fmt.Sprint(host)), Value: 0.1, Ts: start + 1, HasTs: true}}
		all = append(all, floats, histograms, deltas)
	}
	return all
}

func TestAnyNodeAnswersAsOneMachine(t *testing.T) {
	f, alone, ctx := newFixture(t, clustertest.Options{}, scan.Options{}), scan.Local(seriestest.New(t)), t.Context()
	write(t, alone, variety()...)
	write(t, f.node(0), variety()...)
	raw := matching()
	raw.RawDeltas = true
	compare := func(seriesLeft int) {
		require.Len(t, selectContents(t, alone, raw), seriesLeft)
		for i := range f.Members {
			for _, q := range []series.Query{raw, matching(`{instance=~".*1"}`, `deltas_total{only2="x"}`), matching(`nothing`)} {
				require.Equal(t, selectContents(t, alone, q), selectContents(t, f.node(i), q))
				for _, lookUp := range []func(scan.Store) (any, error){
					func(s scan.Store) (any, error) { return s.LabelNames(ctx, q) },
					func(s scan.Store) (any, error) { return s.LabelValues(ctx, q, "instance") },
					func(s scan.Store) (any, error) { return s.MetricNames(ctx, matching()) },
					func(s scan.Store) (any, error) { return s.Cardinality(ctx, tenant.Default, 3) },
				} {
					want, err := lookUp(alone)
					require.NoError(t, err)
					got, err := lookUp(f.node(i))
					require.NoError(t, err)
					require.Equal(t, fmt.Sprint(want), fmt.Sprint(got))
				}
			}
		}
	}
	compare(72)
	require.Positive(t, f.node(0).Traffic(t, "Read"))

	require.NoError(t, alone.Delete(ctx, matching(`histograms`)))
	require.NoError(t, f.node(1).Delete(ctx, matching(`histograms`)))
	compare(48)
}

func TestListsSpanMessages(t *testing.T) {
	f := newFixture(t, clustertest.Options{}, scan.Options{})
	all := counters("long", 400, 60*minute)
	for i := range all {
		all[i].labels = labels.NewBuilder(all[i].labels).Set("text", fmt.Sprint(i, strings.Repeat("x", 12_000))).Labels()
	}
	write(t, f.node(0), all...)
	for i := range f.Members {
		values, err := f.node(i).LabelValues(t.Context(), matching(), "text")
		require.NoError(t, err)
		require.Len(t, values, 400)

		selection, err := f.node(i).Select(t.Context(), matching())
		require.NoError(t, err)
		samples := 0
		for part := range selection.Parts() {
			require.NoError(t, selection.Read(t.Context(), part, nil, func(_ int, s *codec.Samples) error { samples += s.Len(); return nil }))
		}
		selection.Close()
		require.Equal(t, 400*2, samples)
	}
}

func TestOnlyHoldersAreAsked(t *testing.T) {
	f := newFixture(t, clustertest.Options{}, scan.Options{})
	write(t, f.node(0), counters("requests_total", 20, minute)...)
	const oneHost = `requests_total{job="web",instance="host-7"}`
	require.Equal(t, 1, f.Members[0].Store.BucketsOf(matching(oneHost)).Len())
	silent := 0
	for i := range f.Members {
		answer, _, err := f.node(i).askRange(t.Context(), "sum(rate("+oneHost+"[5m]))", promql.QueryOptions{})
		require.NoError(t, err)
		require.Contains(t, answer, "1 @")
		require.Len(t, selectContents(t, f.node(i), matching(oneHost)), 1)
		if f.node(i).traffic(t) == 0 {
			silent++
		}
	}
	require.Equal(t, 1, silent, "the holder has nobody to ask")
}

func TestFleetWideAggregationsSendGroups(t *testing.T) {
	f := newFixture(t, clustertest.Options{}, scan.Options{})
	n := f.node(0)
	write(t, n, counters("few_total", 60, minute)...)
	write(t, n, counters("all_total", 1200, minute/4)...)
	for _, query := range []string{
		"sum by (%[2]s) (rate(%[1]s[5m]))",
		"SELECT rate(sum(%[1]s), 1 second) FROM Metric FACET %[2]s TIMESERIES 5 minutes LIMIT MAX",
	} {
		cost := func(metric, by string) int {
			before := n.traffic(t)
			n.mustAsk(t, fmt.Sprintf(query, metric, by))
			return n.traffic(t) - before
		}
		few, many, manyGroups := cost("few_total", "zone"), cost("all_total", "zone"), cost("all_total", "instance")
		t.Logf("%s: %d bytes for 60 series in 4 groups, %d for 1,200 in 4, %d for 1,200 in 1,200", query, few, many, manyGroups)
		require.Positive(t, few)
		require.Less(t, many, 3*few, "20 times the series and 80 times the samples, in as many groups")
		require.Less(t, many, 3000)
		require.Greater(t, manyGroups, 20*many)
	}
	require.Contains(t, n.mustAsk(t, "round(sum(rate(all_total[5m])))"), "1200 @")
	require.Contains(t, n.mustAsk(t, "SELECT rate(sum(all_total), 1 second) AS r FROM Metric"), `"r":1200`)
}

func TestCacheNoticesChangesOnAnyNode(t *testing.T) {
	f, ctx := newFixture(t, clustertest.Options{}, scan.Options{}), t.Context()
	n, all := f.node(0), counters("requests_total", 12, minute)
	write(t, n, all...)
	const query = "sum(requests_total)"
	last := ""
	check := func(changed bool) {
		t.Helper()
		want, whole, err := n.askRange(ctx, query, promql.QueryOptions{NoCache: true})
		require.NoError(t, err)
		require.Equal(t, changed, want != last)
		for again := range 2 {
			got, read, err := n.askRange(ctx, query, promql.QueryOptions{})
			require.NoError(t, err)
			require.Equal(t, want, got)
			if again == 1 {
				require.Less(t, read, whole/5, "the cache was not used")
			}
		}
		last = want
	}
	check(true)
	for i, s := range all {
		write(t, f.node(i%3), stored{labels: s.labels, samples: []codec.Sample{{T: start + 20*minute, V: -1}}})
		check(true)
	}
	for i := range 4 {
		require.NoError(t, f.node(i%3).Delete(ctx, matching(fmt.Sprintf(`{instance="host-%d"}`, i))))
		check(true)
	}

	// Changes that only a node which has since left knew of must not be forgotten.
	for _, s := range all[4:] {
		if f.Members[2].Store.BucketsOf(matching(s.labels.String())).Without(f.Members[2].Store.Held()).IsEmpty() {
			write(t, n, stored{labels: s.labels, samples: []codec.Sample{{T: start + 30*minute, V: -2}}})
		}
	}
	f.Stop(f.Members[2])
	check(true)
	f.Add()
	f.AwaitBalance()
	check(false)
}

func get(n *node, target string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	n.mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, target, nil))
	return reply
}

func TestLimitsKeepTheirKind(t *testing.T) {
	f := newFixture(t, clustertest.Options{}, scan.Options{Memory: 60 << 20})
	write(t, f.node(0), counters("requests_total", 30, minute)...)
	// Another node's queries have taken all its memory.
	var hogs []*scan.Job
	for range 2 {
		hogs = append(hogs, f.Node(2).Executor.Begin())
		require.NoError(t, hogs[len(hogs)-1].Reserve(10<<20))
	}
	for _, query := range []string{"sum(requests_total)", "requests_total", "SELECT sum(requests_total) FROM Metric", "SELECT * FROM Metric"} {
		_, err := f.node(0).ask(t.Context(), query)
		require.Equal(t, &scan.LimitError{Limit: scan.LimitServerMemory, Max: "20 MiB"}, err, query)
	}
	require.Equal(t, http.StatusServiceUnavailable, get(f.node(0), "/api/v1/labels").Code)
	for _, hog := range hogs {
		hog.Close()
	}
	f.node(0).mustAsk(t, "sum(requests_total)")

	_, err := f.node(0).promql.Instant(t.Context(), "sum(sum_over_time(requests_total[1h:5ms]))", time.UnixMilli(end), promql.QueryOptions{})
	require.Equal(t, &scan.LimitError{Limit: scan.LimitMemory, Max: "10 MiB"}, err)
}

func TestHoldersStopWhenTheCallerLeaves(t *testing.T) {
	var working atomic.Int32
	f := newFixture(t, clustertest.Options{}, scan.Options{}, func(n *fanouttest.Node) {
		n.Handle("endless", func(ctx context.Context, job *scan.Job, _ scan.Share, _ []byte) ([]byte, error) {
			working.Add(1)
			defer working.Add(-1)
			if err := job.Reserve(1000); err != nil {
				return nil, err
			}
			<-ctx.Done()
			return nil, ctx.Err()
		})
	})
	write(t, f.node(0), counters("requests_total", 30, minute)...)
	ctx, leave := context.WithCancel(t.Context())
	selection, err := f.node(0).Select(ctx, matching())
	require.NoError(t, err)
	defer selection.Close()
	require.Positive(t, f.Node(1).Executor.Reserved())

	job := f.Node(0).Executor.Begin()
	defer job.Close()
	var caller errgroup.Group
	caller.Go(func() error {
		_, err := f.node(0).Scatter(ctx, job, matching(), "endless", nil)
		return err
	})
	require.Eventually(t, func() bool { return working.Load() == 3 }, clustertest.Patience, time.Millisecond)
	leave()
	require.ErrorIs(t, caller.Wait(), context.Canceled)
	f.AwaitIdle(t)
}

func TestNodesThatAllCoordinateStillServe(t *testing.T) {
	f := newFixture(t, clustertest.Options{}, scan.Options{Workers: 1})
	write(t, f.node(0), counters("requests_total", 30, minute)...)
	// Over all time any series is heavy, so these jobs take every place of that class, on every node.
	for i := range 2 * len(f.Members) {
		job := f.Node(i / 2).Executor.Begin()
		defer job.Close()
		selection, err := job.Select(t.Context(), f.node(i/2), matching())
		require.NoError(t, err)
		defer selection.Close()
		require.Len(t, contents(t, selection, func(int) {}), 30)
	}
	for i := range f.Members {
		require.Contains(t, f.node(i).mustAsk(t, "count(count_over_time(requests_total[20y]))"), "30 @")
	}

	job := f.Node(0).Executor.Begin()
	defer job.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := job.Select(ctx, f.node(0), matching())
	require.ErrorIs(t, err, context.DeadlineExceeded, "there was a place to spare")
}
