package promql

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
)

// askCached checks that the cache changes nothing, and reports whether it saved any reading.
func askCached(ctx context.Context, t *testing.T, e *Engine, r request) (saved bool) {
	t.Helper()
	run := func(noCache bool) (result *prom.Result, remarks []string, read int64) {
		r.NoCache = noCache
		answer, err := e.run(ctx, r)
		if err != nil {
			return &prom.Result{Err: err}, nil, 0
		}
		defer answer.Close()
		warnings, infos := answer.Annotations.AsStrings(r.query, 0, 0)
		return &prom.Result{Value: answer.Value}, slices.Sorted(slices.Values(append(warnings, infos...))), answer.SamplesRead
	}
	want, wantRemarks, all := run(true)
	got, gotRemarks, read := run(false)
	require.NoError(t, difference(want, got, 0), r.query)
	require.Equal(t, wantRemarks, gotRemarks, r.query)
	return read < all
}

func TestCacheNeverChangesAnAnswer(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			ctx, g := t.Context(), newGenerator(seed)
			e := newTestEngine(t, scan.Options{Workers: 2}, Options{})
			write(ctx, t, e, g.data())
			var refreshes, saved int
			for range 80 {
				r := g.request()
				for refresh := 0; refresh < 4 && r.step != 0; refresh++ {
					if refreshes++; askCached(ctx, t, e, r) {
						saved++
					}
					if g.oneIn(2) {
						name := g.pick("requests_total", "seconds", "level") + `{job="j0",mode="a",instance="` + g.pick("i0", "late") + `"}`
						write(ctx, t, e, map[string][]sample{name: {{t: dataStart + g.Int64N(dataEnd-dataStart), v: 7}}})
					}
					shift := time.Duration(g.IntN(6)-1) * r.step
					r.start, r.end = r.start.Add(shift), r.end.Add(shift)
				}
			}
			require.Greater(t, saved, refreshes/12)
		})
	}
}

func TestCacheNotices(t *testing.T) {
	ctx, other := t.Context(), tenant.NewContext(t.Context(), "other")
	for name, change := range map[string]func(*testing.T, *Engine) context.Context{
		"a correction": func(t *testing.T, e *Engine) context.Context {
			write(ctx, t, e, map[string][]sample{"m": {{t: minute(40).UnixMilli(), v: -1}}})
			return ctx
		},
		"a deletion": func(t *testing.T, e *Engine) context.Context {
			selector := []*labels.Matcher{labels.MustNewMatcher(labels.MatchEqual, "__name__", "m")}
			require.NoError(t, e.store.Delete(ctx, series.Query{
				Tenant: tenant.Default, Min: minute(30).UnixMilli(), Max: minute(50).UnixMilli(), Selectors: [][]*labels.Matcher{selector},
			}))
			return ctx
		},
		"another tenant": func(*testing.T, *Engine) context.Context { return other },
	} {
		for _, query := range []string{"m", "m offset -10m", "sum_over_time(m[5m:1m] offset -20m)", "rate(m[5m])"} {
			t.Run(name+"/"+query, func(t *testing.T) {
				e := newTestEngine(t, scan.Options{}, Options{})
				write(ctx, t, e, map[string][]sample{"m": ramp(100)})
				write(other, t, e, map[string][]sample{"m": ramp(20)})
				r := request{query: query, start: minute(0), end: minute(60), step: time.Minute}
				require.False(t, askCached(ctx, t, e, r))
				require.True(t, askCached(ctx, t, e, r))
				askCached(change(t, e), t, e, r)
			})
		}
	}
}

func TestCacheDropsAnAnnotationThatLeavesTheRange(t *testing.T) {
	e := newTestEngine(t, scan.Options{}, Options{})
	write(t.Context(), t, e, map[string][]sample{`gauge{a="1"}`: ramp(10), `m_total{a="2"}`: ramp(100)})
	for start := range 20 {
		askCached(t.Context(), t, e, request{query: `rate({a!=""}[5m])`, start: minute(start), end: minute(start + 60), step: time.Minute})
	}
}
