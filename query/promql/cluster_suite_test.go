//go:build slow

package promql

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/promqltest"
	"github.com/prometheus/prometheus/storage"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/server/cluster/fanout/fanouttest"
	"github.com/salar/salar/storage/series"
)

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

func mirror(first, second storage.AppenderV2) storage.AppenderV2 {
	return mirroredAppender{first, second}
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
		return &suiteStorage{Storage: newTestEngine(t, scan.Options{}, Options{CacheBytes: -1}).Storage(), engine: &e, mirror: mirror}
	})
	t.Logf("%d evaluations, %d eligible, %d subexpressions distributed", planner.evaluations, planner.eligible, distributed(engines))
	require.Less(t, planner.flagDependent, planner.evaluations/10)
	require.Greater(t, distributed(engines), planner.eligible/2)
}
