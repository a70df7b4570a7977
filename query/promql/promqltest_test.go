package promql

import (
	"context"
	"testing"
	"time"

	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/promql/promqltest"
	"github.com/prometheus/prometheus/storage"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/seriestest"
)

func TestPromqltest(t *testing.T) {
	for state, flush := range map[string]bool{"head": false, "flushed": true} {
		suite := suiteRun{newStore: seriestest.New, flush: flush}
		t.Run(state+"/plain", suite.plain)
		t.Run(state+"/planner", suite.planned)
	}
}

// suiteRun runs Prometheus's suite, which asks for many empty stores.
type suiteRun struct {
	newStore func(testing.TB) *series.Store
	flush    bool
}

func (r suiteRun) newStorage(t testing.TB) storage.Storage {
	e := newEngineOn(t, r.newStore(t), scan.Options{Workers: 2}, Options{CacheBytes: -1})
	e.parser = parser.NewParser(promqltest.TestParserOpts)
	return &suiteStorage{Storage: e.Storage(), engine: e, flush: r.flush}
}

func (r suiteRun) plain(t *testing.T) {
	t.Parallel()
	promqltest.RunBuiltinTestsWithStorage(t, newSuiteEngine(t), r.newStorage)
}

func (r suiteRun) planned(t *testing.T) {
	t.Parallel()
	planner := &plannedEngine{t: t, suite: newSuiteEngine(t), defaults: newReference(promqltest.TestParserOpts)}
	promqltest.RunBuiltinTestsWithStorage(t, planner, r.newStorage)
	t.Logf("%d evaluations, %d changed by the suite's flags, %d eligible, %d pushed down whole",
		planner.evaluations, planner.flagDependent, planner.eligible, planner.pushedDown)
	require.Less(t, planner.flagDependent, planner.evaluations/10)
	require.Greater(t, planner.pushedDown, planner.eligible*6/10)
}

func newSuiteEngine(t *testing.T) *prom.Engine {
	return promqltest.NewTestEngine(t, false, 0, promqltest.DefaultMaxSamplesPerQuery)
}

// suiteStorage is a store that may flush after every load.
type suiteStorage struct {
	*Storage
	storage.Appendable // The suite does not use the first version of the interface.
	engine             *Engine
	flush              bool
	// mirror is set if the engine has a store of its own, which is to get the same writes.
	mirror func(first, second storage.AppenderV2) storage.AppenderV2
}

func (s *suiteStorage) StartTime() (int64, error) { return 0, nil }
func (s *suiteStorage) Close() error              { return nil }

func (s *suiteStorage) AppenderV2(ctx context.Context) storage.AppenderV2 {
	if s.mirror != nil {
		return s.mirror(s.Storage.AppenderV2(ctx), s.engine.Storage().AppenderV2(ctx))
	}
	if s.flush {
		return flushingAppender{s.Storage.AppenderV2(ctx), func() error { return s.store.(flusher).FlushHead(ctx) }}
	}
	return s.Storage.AppenderV2(ctx)
}

type flushingAppender struct {
	storage.AppenderV2
	flush func() error
}

func (a flushingAppender) Commit() error {
	if err := a.AppenderV2.Commit(); err != nil {
		return err
	}
	return a.flush()
}

// plannedEngine puts the planner's answers before the suite. The suite expects two flags that are
// off by default, delayed name removal and start timestamps. Where those change the answer, the
// planner is held to Prometheus's default answer instead.
type plannedEngine struct {
	t               *testing.T
	suite, defaults *prom.Engine

	evaluations, flagDependent, eligible, pushedDown int
}

func (p *plannedEngine) NewInstantQuery(ctx context.Context, q storage.Queryable, _ prom.QueryOpts, query string, at time.Time) (prom.Query, error) {
	return p.evaluate(ctx, q.(*suiteStorage), request{query: query, start: at, end: at}), nil
}

func (p *plannedEngine) NewRangeQuery(ctx context.Context, q storage.Queryable, _ prom.QueryOpts, query string, start, end time.Time, step time.Duration) (prom.Query, error) {
	return p.evaluate(ctx, q.(*suiteStorage), request{query: query, start: start, end: end, step: step}), nil
}

func (p *plannedEngine) evaluate(ctx context.Context, s *suiteStorage, r request) prom.Query {
	const tolerance = 1e-9
	p.evaluations++
	got, pushedDown := ask(ctx, s.engine, r)
	withFlags, byDefault := askPrometheus(ctx, p.suite, s, r), askPrometheus(ctx, p.defaults, s, r)
	if err := difference(byDefault, got, tolerance); err != nil {
		p.t.Errorf("%s at %d: %v", r.query, r.start.UnixMilli(), err)
	}
	if difference(withFlags, byDefault, tolerance) != nil {
		p.flagDependent++
		return finishedQuery{result: withFlags}
	}
	if expr, err := s.engine.ParseExpr(r.query); err == nil && got.Err == nil && len(parser.ExtractSelectors(expr)) > 0 {
		p.eligible++
	}
	if pushedDown {
		p.pushedDown++
	}
	return finishedQuery{result: got}
}

type finishedQuery struct {
	prom.Query
	result *prom.Result
}

func (q finishedQuery) Exec(context.Context) *prom.Result { return q.result }
func (q finishedQuery) Close()                            {}
