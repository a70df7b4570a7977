package promql

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/scan"
)

var seeds = flag.Uint64("seeds", 4, "how many random data sets the differential tests try")

const differentialQueries = 500

func TestPlannerAgreesWithPrometheus(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			e := newTestEngine(t, scan.Options{Workers: 1 + int(seed%3)}, Options{CacheBytes: -1})
			agreeWithPrometheus(t, seed, e, e)
		})
	}
}

// agreeWithPrometheus holds an engine to the answers of Prometheus's, which reads the store of twin.
func agreeWithPrometheus(t *testing.T, seed uint64, e, twin *Engine) {
	const queries = differentialQueries
	ctx, g, reference := t.Context(), newGenerator(seed), newReference(parser.Options{})
	data := g.data()
	if write(ctx, t, e, data); twin != e {
		write(ctx, t, twin, data)
	}
	var answered, pushed int
	for i := range queries {
		if i == queries/2 {
			require.NoError(t, e.store.(flusher).Flush(ctx))
		}
		r := g.request()
		want := askPrometheus(ctx, reference, twin.Storage(), r)
		got, pushedDown := ask(ctx, e, r)
		require.NotErrorAs(t, got.Err, new(*InvalidError), r.query)
		require.NotErrorAs(t, got.Err, new(*scan.PanicError), r.query)
		if hasClashingHistograms(want) {
			want.Warnings, got.Warnings = nil, nil
		}
		tolerance := 1e-11
		if strings.HasPrefix(r.query, "std") {
			tolerance = 1e-5 // The spread of timestamps, say, loses many digits in any order.
		}
		if err := difference(want, got, tolerance); err != nil {
			t.Errorf("%s\nfrom %d to %d every %v: %v", r.query, r.start.UnixMilli(), r.end.UnixMilli(), r.step, err)
		}
		if got.Err == nil && len(asMatrix(got.Value)) > 0 {
			if answered++; pushedDown {
				pushed++
			}
		}
	}
	require.Greater(t, answered, queries/2)
	require.Greater(t, pushed, answered*3/4)
}

// hasClashingHistograms reports whether an aggregation may have given up on a group part way, so
// that its other annotations depend on the order of the series.
func hasClashingHistograms(result *prom.Result) bool {
	return slices.ContainsFunc(result.Warnings.AsErrors(), func(err error) bool {
		return errors.Is(err, annotations.MixedExponentialCustomHistogramsWarning)
	})
}
