package promql

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/server/cluster/clustertest"
	"github.com/salar/salar/server/cluster/fanout/fanouttest"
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
