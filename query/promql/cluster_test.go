package promql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/promql/promqltest"
	"github.com/prometheus/prometheus/storage"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/server/cluster/clustertest"
	"github.com/salar/salar/server/cluster/fanout/fanouttest"
	"github.com/salar/salar/storage/series"
)

// newClusterEngines returns the engines of three nodes.
func newClusterEngines(t *testing.T, syntax parser.Options, opts Options) (engines []*Engine) {
	fanouttest.New(t, clustertest.Options{Buckets: 6}, scan.Options{Workers: 2}, func(n *fanouttest.Node) {
		e := NewEngine(n, n.Executor, opts)
		e.parser, engines = parser.NewParser(syntax), append(engines, e)
		t.Cleanup(e.Close)
	})
	return engines
}

// tenancy is one tenant of a cluster, whatever a request names: an empty store that takes no time to start.
type tenancy struct {
	*fanouttest.Node
	name string
}

func (s tenancy) NewBatch(string) *series.Batch { return s.Node.NewBatch(s.name) }

func (s tenancy) Select(ctx context.Context, q series.Query) (scan.Selection, error) {
	q.Tenant = s.name
	return s.Node.Select(ctx, q)
}

func (s tenancy) Scatter(ctx context.Context, job *scan.Job, q series.Query, kind string, task []byte) ([][]byte, error) {
	q.Tenant = s.name
	return s.Node.Scatter(ctx, job, q, kind, task)
}

// mirroredAppender writes to two stores.
type mirroredAppender struct{ first, second storage.AppenderV2 }

func (m mirroredAppender) Append(_ storage.SeriesRef, ls labels.Labels, st, t int64, v float64, h *histogram.Histogram, fh *histogram.FloatHistogram, opts storage.AppendV2Options) (storage.SeriesRef, error) {
	_, firstErr := m.first.Append(0, ls, st, t, v, h, fh, opts)
	_, err := m.second.Append(0, ls, st, t, v, h, fh, opts)
	return 0, errors.Join(firstErr, err)
}

func (m mirroredAppender) Commit() error { return errors.Join(m.first.Commit(), m.second.Commit()) }
func (m mirroredAppender) Rollback() error {
	return errors.Join(m.first.Rollback(), m.second.Rollback())
}

// Prometheus's own engine, to which every answer is also held, reads a copy on one machine.
func TestPromqltestOnACluster(t *testing.T) {
	t.Parallel()
	engines, stores := newClusterEngines(t, promqltest.TestParserOpts, Options{CacheBytes: -1}), 0
	planner := &plannedEngine{t: t, suite: newSuiteEngine(t), defaults: newReference(promqltest.TestParserOpts)}
	promqltest.RunBuiltinTestsWithStorage(t, planner, func(t testing.TB) storage.Storage {
		stores++
		e := *engines[stores%len(engines)]
		e.store = tenancy{e.store.(*fanouttest.Node), fmt.Sprint("suite", stores)}
		return &suiteStorage{Storage: newTestEngine(t, scan.Options{}, Options{CacheBytes: -1}).Storage(), engine: &e, mirrors: true}
	})
	t.Logf("%d evaluations, %d eligible, %d subexpressions distributed", planner.evaluations, planner.eligible, distributed(engines))
	require.Less(t, planner.flagDependent, planner.evaluations/10)
	require.Greater(t, distributed(engines), planner.eligible/2)
}

func distributed(engines []*Engine) (count int) {
	for _, e := range engines {
		count += int(testutil.ToFloat64(e.metrics.distributed))
	}
	return count
}

func TestClusterAgreesWithPrometheus(t *testing.T) {
	for seed := range max(1, *seeds/2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			engines := newClusterEngines(t, parser.Options{}, Options{CacheBytes: -1})
			agreeWithPrometheus(t, 1000+seed, engines[0], newTestEngine(t, scan.Options{}, Options{CacheBytes: -1}))
			require.Greater(t, distributed(engines), differentialQueries/2)
		})
	}
}

func TestWhatIsDistributed(t *testing.T) {
	t.Parallel()
	ctx, e, alone := t.Context(), newClusterEngines(t, parser.Options{}, Options{})[1], newTestEngine(t, scan.Options{}, Options{})
	for _, into := range []*Engine{e, alone} {
		write(ctx, t, into, newGenerator(1).data())
		for i := range 12 { // Each pair differs in its name alone, and most pairs lie on two nodes.
			write(ctx, t, into, map[string][]sample{
				fmt.Sprintf(`left%d{pair="%[1]d"}`, i):               {{t: dataEnd, v: 1}},
				fmt.Sprintf(`right%d{pair="%[1]d"}`, i):              {{t: dataEnd, v: 2}},
				fmt.Sprintf(`typed%d{__unit__="a",instance="x"}`, i): {{t: dataEnd, v: 3}},
				fmt.Sprintf(`typed%d{__unit__="b",instance="x"}`, i): {{t: dataEnd, v: 4}},
			})
		}
	}
	const whole = "the whole query"
	cases := map[string][]string{
		`sum by (job) (rate(seconds[10m] offset 5m) * (60 * 60))`:                     {whole},
		`stddev(max_over_time(abs(level)[20m:3m]))`:                                   {whole},
		`topk by (job) (2, level - time())`:                                           {whole},
		`quantile(0.3, timestamp(level))`:                                             {whole},
		`count_values("v", up)`:                                                       {whole},
		`sum(rate(native[10m]))`:                                                      {whole},
		`max(mixed)`:                                                                  {whole},
		`absent_over_time(nothing[5m])`:                                               {whole},
		`sum(-{__name__=~"up|level"} * (2 + 2))`:                                      {whole},
		`min by (host) (label_replace(level, "host", "$1", "instance", "i(.*)"))`:     {whole},
		`rate(seconds[10m])`:                                                          {whole},
		`histogram_quantile(0.9, sum by (le) (rate(latency_bucket[10m])))`:            {`sum by (le) (rate(latency_bucket[10m]))`},
		`sum(level / scalar(count(up)))`:                                              {`level`, `count(up)`},
		`sum(level / on (instance) group_left () up)`:                                 {`level`, `up`},
		`avg(rate(native[10m]))`:                                                      {`rate(native[10m])`},
		`quantile_over_time(scalar(min(up)), level[10m])`:                             {`min(up)`},
		`sum(label_replace(last_over_time(owner[5m]), "pod", "same", "pod", ".*"))`:   nil,
		`sum(label_replace(last_over_time(level[5m]), "instance", "same", "", ".*"))`: nil,
	}
	for i := range 12 {
		cases[fmt.Sprintf(`sum(abs({pair="%d"}))`, i)] = nil
		cases[fmt.Sprintf(`sum(abs(typed%d))`, i)] = nil
	}
	for query, want := range cases {
		r := request{query: query, start: time.UnixMilli(dataEnd - 3_600_000), end: time.UnixMilli(dataEnd), step: time.Minute}
		expected, _ := ask(ctx, alone, r)
		got, _ := ask(ctx, e, r)
		require.NoError(t, difference(expected, got, 1e-11), query)
		require.Equal(t, fmt.Sprint(expected.Err), fmt.Sprint(got.Err), query)
		wantWarnings, wantInfos := expected.Warnings.AsStrings(query, 0, 0)
		warnings, infos := got.Warnings.AsStrings(query, 0, 0)
		require.ElementsMatch(t, wantWarnings, warnings, query)
		require.ElementsMatch(t, wantInfos, infos, query)
		if got.Err != nil {
			require.Nil(t, want, query)
			continue
		}

		explained, err := e.Explain(ctx, query, r.start, r.end, r.step, QueryOptions{})
		require.NoError(t, err)
		explainedAlone, err := alone.Explain(ctx, query, r.start, r.end, r.step, QueryOptions{})
		require.NoError(t, err)
		if slices.Contains(want, whole) {
			want = explainedAlone.PushedDown
		}
		require.Equal(t, want, explained.Distributed, query)
		scanned := func(x *Explanation) (scans []string) {
			for _, s := range x.Scans {
				scans = append(scans, fmt.Sprint(s.Selector, s.MinTime, s.MaxTime, s.Series, s.SamplesRead > 0))
			}
			return scans
		}
		require.ElementsMatch(t, scanned(explainedAlone), scanned(explained), query)
	}

	dense, err := e.Explain(ctx, `rate(seconds[5m])`, time.UnixMilli(dataEnd-3_600_000), time.UnixMilli(dataEnd), time.Second, QueryOptions{})
	require.NoError(t, err)
	require.Empty(t, dense.Distributed, "the samples are smaller than these steps")
}
