package promql

import (
	"context"
	"errors"
	"slices"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
	tables "github.com/salar/salar/storage/table"
)

// Storage is the store in the shape of Prometheus's interfaces. Every call acts for the tenant of
// its context.
type Storage struct {
	store    scan.Store
	executor *scan.Executor
}

var _ interface {
	storage.SampleAndChunkQueryable
	storage.ExemplarQueryable
	storage.AppendableV2
} = (*Storage)(nil)

// NewStorage adapts a store.
func NewStorage(store scan.Store, executor *scan.Executor) *Storage {
	return &Storage{store: store, executor: executor}
}

// Querier returns a querier whose series sets are sorted, and read their samples as they advance.
func (s *Storage) Querier(mint, maxt int64) (storage.Querier, error) {
	return &querier{store: s.store, job: s.executor.Begin(), mint: mint, maxt: maxt}, nil
}

// ChunkQuerier returns a querier that encodes samples as the chunks that every remote reader
// knows, which have no start timestamps.
func (s *Storage) ChunkQuerier(mint, maxt int64) (storage.ChunkQuerier, error) {
	return chunkQuerier{&querier{store: s.store, job: s.executor.Begin(), mint: mint, maxt: maxt, dropStarts: true}}, nil
}

type querier struct {
	store      scan.Store
	job        *scan.Job
	mint, maxt int64
	dropStarts bool
	selections []scan.Selection
}

func (q *querier) query(ctx context.Context, matchers []*labels.Matcher) series.Query {
	query := series.Query{Tenant: tenant.FromContext(ctx), Min: q.mint, Max: q.maxt}
	if len(matchers) > 0 {
		query.Selectors = [][]*labels.Matcher{matchers}
	}
	return query
}

func (q *querier) Select(ctx context.Context, _ bool, hints *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	query := q.query(ctx, matchers)
	if hints != nil {
		query.Min, query.Max = hints.Start, hints.End
	}
	selection, err := q.job.Select(ctx, q.store, query)
	if err != nil {
		return storage.ErrSeriesSet(storageError(err))
	}
	q.selections = append(q.selections, selection)
	defer q.job.Finish() // The caller sets the pace from here on, and must not hold up other queries.
	set, err := newSeriesSet(ctx, q.job, selection, newForerunners(ctx, q.job, q.store, query))
	if err != nil {
		return storage.ErrSeriesSet(err)
	}
	set.lazy, set.dropStarts = hints != nil && hints.Func == "series", q.dropStarts
	return set
}

func (q *querier) LabelValues(ctx context.Context, name string, hints *storage.LabelHints, matchers ...*labels.Matcher) ([]string, annotations.Annotations, error) {
	values, err := q.store.LabelValues(ctx, q.query(ctx, matchers), name)
	values, _ = hints.ApplyLimit(values)
	return values, nil, storageError(err)
}

func (q *querier) LabelNames(ctx context.Context, hints *storage.LabelHints, matchers ...*labels.Matcher) ([]string, annotations.Annotations, error) {
	names, err := q.store.LabelNames(ctx, q.query(ctx, matchers))
	names, _ = hints.ApplyLimit(names)
	return names, nil, storageError(err)
}

func (q *querier) Close() error {
	for _, selection := range q.selections {
		selection.Close()
	}
	q.selections = nil
	q.job.Close()
	return nil
}

type chunkQuerier struct{ *querier }

func (q chunkQuerier) Select(ctx context.Context, sorted bool, hints *storage.SelectHints, matchers ...*labels.Matcher) storage.ChunkSeriesSet {
	return storage.NewSeriesSetToChunkSet(q.querier.Select(ctx, sorted, hints, matchers...))
}

// ExemplarQuerier returns a querier whose results are sorted by series.
func (s *Storage) ExemplarQuerier(ctx context.Context) (storage.ExemplarQuerier, error) {
	return exemplarQuerier(func(start, end int64, selectors ...[]*labels.Matcher) ([]exemplar.QueryResult, error) {
		if len(selectors) == 0 {
			return nil, nil
		}
		results, err := s.exemplars(ctx, series.Query{Tenant: tenant.FromContext(ctx), Min: start, Max: end, Selectors: selectors})
		return results, storageError(err)
	}), nil
}

type exemplarQuerier func(start, end int64, selectors ...[]*labels.Matcher) ([]exemplar.QueryResult, error)

func (q exemplarQuerier) Select(start, end int64, selectors ...[]*labels.Matcher) ([]exemplar.QueryResult, error) {
	return q(start, end, selectors...)
}

func (s *Storage) exemplars(ctx context.Context, query series.Query) ([]exemplar.QueryResult, error) {
	const exemplarBytes = 128
	job := s.executor.Begin()
	defer job.Close()
	selection, err := job.Select(ctx, s.store, query)
	if err != nil {
		return nil, err
	}
	defer selection.Close()
	var results []exemplar.QueryResult
	err = selection.ReadExemplars(ctx, func(i int, exemplars []exemplar.Exemplar) error {
		results = append(results, exemplar.QueryResult{SeriesLabels: selection.Labels(i), Exemplars: slices.Clone(exemplars)})
		return job.Reserve(seriesBytes + exemplarBytes*int64(len(exemplars)))
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(results, func(a, b exemplar.QueryResult) int { return labels.Compare(a.SeriesLabels, b.SeriesLabels) })
	return results, nil
}

// storageError marks an error of the store as such, unless it has a kind of its own.
func storageError(err error) error {
	if err == nil || isTrouble(err) {
		return err
	}
	return prom.ErrStorage{Err: err}
}

// isTrouble reports whether an error is of a kind that says nothing about the data.
func isTrouble(err error) bool {
	_, limited := errors.AsType[*scan.LimitError](err)
	_, panicked := errors.AsType[*scan.PanicError](err)
	return limited || panicked || errors.Is(err, tables.ErrUnavailable) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
