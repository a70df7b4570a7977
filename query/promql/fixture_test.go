package promql

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/seriestest"
)

// newTestEngine returns an engine on an empty store, and checks that it leaves no memory charged.
func newTestEngine(t testing.TB, executor scan.Options, opts Options) *Engine {
	return newEngineOn(t, seriestest.New(t), executor, opts)
}

func newEngineOn(t testing.TB, store *series.Store, executor scan.Options, opts Options) *Engine {
	e := NewEngine(scan.Local(store), scan.NewExecutor(executor), opts)
	t.Cleanup(func() {
		e.Close()
		require.Zero(t, e.executor.Reserved())
	})
	return e
}

// flusher is what the tests ask of a store, beyond what queries do.
type flusher interface {
	Flush(ctx context.Context) error
	FlushHead(ctx context.Context) error
}

type sample struct {
	t int64
	v float64
	h *histogram.FloatHistogram
}

// write stores series, given as selectors.
func write(ctx context.Context, t testing.TB, e *Engine, data map[string][]sample) {
	app := e.Storage().AppenderV2(ctx)
	for _, name := range slices.Sorted(maps.Keys(data)) {
		ls, err := e.parser.ParseMetric(name)
		require.NoError(t, err)
		for _, s := range data[name] {
			if _, err := app.Append(0, ls, 0, s.t, s.v, nil, s.h, storage.AppendV2Options{}); err != nil {
				t.Fatal(err)
			}
		}
	}
	require.NoError(t, app.Commit())
}

// ramp returns samples a minute apart from time zero, each greater by one.
func ramp(count int) []sample {
	samples := make([]sample, count)
	for i := range samples {
		samples[i] = sample{t: int64(i) * time.Minute.Milliseconds(), v: float64(i)}
	}
	return samples
}

func minute(n int) time.Time { return time.UnixMilli(int64(n) * time.Minute.Milliseconds()) }

// newReference returns Prometheus's engine with its default flags.
func newReference(options parser.Options) *prom.Engine {
	return prom.NewEngine(prom.EngineOpts{
		MaxSamples: 50_000_000, Timeout: time.Minute, EnableAtModifier: true, EnableNegativeOffset: true,
		NoStepSubqueryIntervalFn: func(int64) int64 { return time.Minute.Milliseconds() },
		Parser:                   parser.NewParser(options),
	})
}

func askPrometheus(ctx context.Context, engine prom.QueryEngine, store storage.Queryable, r request) *prom.Result {
	query, err := engine.NewInstantQuery(ctx, store, nil, r.query, r.start)
	if r.step != 0 {
		query, err = engine.NewRangeQuery(ctx, store, nil, r.query, r.start, r.end, r.step)
	}
	if err != nil {
		return &prom.Result{Err: err}
	}
	return query.Exec(ctx)
}

// ask also reports whether the query read the store and never needed Prometheus's engine.
func ask(ctx context.Context, e *Engine, r request) (_ *prom.Result, pushedDown bool) {
	r.explainer = newExplainer()
	result, err := e.run(ctx, r)
	if err != nil {
		return &prom.Result{Err: err}, false
	}
	result.Close()
	return &prom.Result{Value: result.Value, Warnings: result.Annotations}, !r.explainer.Engine && len(r.explainer.Scans) > 0
}

// difference describes how two results differ, beyond the order of series and a tolerance.
func difference(want, got *prom.Result, tolerance float64) error {
	if want.Err != nil || got.Err != nil {
		// A query with several faults may meet any of them first.
		if (want.Err == nil) != (got.Err == nil) {
			return fmt.Errorf("want error %w, got %w", want.Err, got.Err)
		}
		return nil
	}
	if w, g := slices.Sorted(maps.Keys(want.Warnings)), slices.Sorted(maps.Keys(got.Warnings)); !slices.Equal(w, g) {
		return fmt.Errorf("want annotations %q, got %q", w, g)
	}
	w, g := asMatrix(want.Value), asMatrix(got.Value)
	if want.Value.Type() != got.Value.Type() || len(w) != len(g) {
		return fmt.Errorf("want %d series:\n%.2000v\ngot %d:\n%.2000v", len(w), w, len(g), g)
	}
	near := func(a, b float64) bool {
		return a == b || math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b) <= tolerance*max(1, min(math.Abs(a), math.Abs(b)))
	}
	for i := range w {
		same := labels.Equal(w[i].Metric, g[i].Metric) &&
			slices.EqualFunc(w[i].Floats, g[i].Floats, func(a, b prom.FPoint) bool { return a.T == b.T && near(a.F, b.F) }) &&
			slices.EqualFunc(w[i].Histograms, g[i].Histograms, func(a, b prom.HPoint) bool {
				return a.T == b.T && a.H.Schema == b.H.Schema && slices.EqualFunc(histogramNumbers(a.H), histogramNumbers(b.H), near)
			})
		if !same {
			return fmt.Errorf("want\n%.3000v\ngot\n%.3000v", w[i], g[i])
		}
	}
	return nil
}

func histogramNumbers(h *histogram.FloatHistogram) []float64 {
	numbers := []float64{h.Count, h.Sum}
	for it := h.AllBucketIterator(); it.Next(); {
		if b := it.At(); b.Count != 0 {
			numbers = append(numbers, b.Upper, b.Count)
		}
	}
	return numbers
}

func asMatrix(value parser.Value) (m prom.Matrix) {
	switch v := value.(type) {
	case prom.Matrix:
		m = slices.Clone(v)
	case prom.String:
		m = prom.Matrix{{Metric: labels.FromStrings("string", v.V)}}
	case prom.Scalar:
		m = prom.Matrix{{Floats: []prom.FPoint{{T: v.T, F: v.V}}}}
	case prom.Vector:
		for _, s := range v {
			if s.H != nil {
				m = append(m, prom.Series{Metric: s.Metric, Histograms: []prom.HPoint{{T: s.T, H: s.H}}})
			} else {
				m = append(m, prom.Series{Metric: s.Metric, Floats: []prom.FPoint{{T: s.T, F: s.F}}})
			}
		}
	}
	sort.Sort(m)
	return m
}
